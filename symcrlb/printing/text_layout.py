"""A result as lines of text: its equations, its pieces and its conditions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import ne

import sympy
from sympy import Expr, Symbol

from symcrlb.expr import nodes
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.printing.display import Display, Equation
from symcrlb.printing.text import WIDTH, chain_text, text

MAX_UNBROKEN = 50
_ANY_SPACE = r"(?<![-+/]) "
_OTHER_NAMES = {"gamma": "Gamma", "phi": "normal_pdf", "zeta": "Zeta"}


def _filled(start: str, parts: Iterable[str], indent: int) -> str:
    lines = [start]
    for part in parts:
        if len(lines[-1]) + len(part) > WIDTH and len(lines[-1]) > indent + 1:
            lines.append(" " * (indent - 1))
        lines[-1] += " " + part
    return "\n".join(lines)


def equation_name(equation: Equation) -> str:
    index = "any other" if equation.otherwise else ", ".join(equation.index)
    return equation.name + f"[{index}]" * bool(index)


def _unbroken_parts(written: str, space: str = r" (?=[-+] )") -> Iterator[str]:
    """A line may break before a sign, unless that is inside a short bracket such as an exponent."""
    opened: list[int] = []
    breaks: list[int] = []
    for match in re.finditer(f"[()]|{space}", written):
        if match[0] == "(":
            opened.append(match.start())
        elif match[0] == " ":
            breaks.append(match.start())
        elif opened and match.start() - (start := opened.pop()) < MAX_UNBROKEN:
            while breaks and breaks[-1] > start:
                breaks.pop()
    for start, end in pairwise([-1, *breaks, len(written)]):
        piece = written[start + 1 : end]
        # A long product breaks between its factors.
        yield from _unbroken_parts(piece, _ANY_SPACE) if len(piece) > WIDTH - 25 and space != _ANY_SPACE else [piece]


def _equation(equation: Equation, margin: str) -> str:
    start = f"{margin}{equation_name(equation)} ="
    if isinstance(equation.value, nodes.Grid):
        rows = [f"[{', '.join(map(text, row))}]" for row in equation.value.rows]
        return f"{start} [" + f",\n{' ' * (len(start) + 2)}".join(rows) + "]"
    written = text(equation.value)
    return _filled(
        start, _unbroken_parts(written) if len(start + written) > WIDTH else [written], min(len(start), 20) + 1
    )


def _equations(equations: Sequence[Equation], margin: str) -> list[str]:
    lines = []
    for name, group in groupby(equations, key=lambda equation: equation.name):
        members = list(group)
        lines += [_equation(equation, margin) for equation in members]
        if members[0].symmetric and not margin:
            lines.append(f"({name} is symmetric)")
    return lines


def _twins_joined(pieces: Sequence[Equation]) -> list[str]:
    """Two short pieces that differ only in one symbol share a line, as the standardised ends of a range do."""
    lines: list[str] = []
    for _, group in groupby(pieces, key=lambda e: (e.name.rstrip("0123456789"), e.index and e.name)):
        members = list(group)
        written, values = _equations(members, "  "), [equation.value for equation in members]
        are_twins = len(members) == 2 and not members[0].index and _differ_in_one_symbol(*values)
        lines += [",".join(written)] if are_twins and sum(map(len, written)) < WIDTH else written
    return lines


def _differ_in_one_symbol(first: Expr, second: Expr) -> bool:
    words = [re.split(r"(\w+)", text(formula)) for formula in (first, second)]
    return first.is_commutative and len(words[0]) == len(words[1]) and sum(map(ne, *words)) == 1


def _unshadowed(display: Display) -> Display:
    """Where a model has its own pi, gamma or phi, the number is written Pi, and the function by its other name."""
    formulas = [equation.value for equation in (*display.results, *display.pieces)]
    names = {node.name for node in Definitions().nodes(*formulas) if node.is_Symbol}

    def change(node: Expr) -> Expr | None:
        if node.is_Function and (name := node.func.__name__) in names and name in _OTHER_NAMES:
            return sympy.Function(_OTHER_NAMES[name])(rewrite(node.args[0], change, {}))
        return Symbol("Pi") if node is sympy.pi and "pi" in names else None

    def changed(equations: Sequence[Equation]) -> list[Equation]:
        return [equation._replace(value=rewrite(equation.value, change, {})) for equation in equations]

    if names.isdisjoint({"pi", *_OTHER_NAMES}):
        return display
    return replace(display, results=changed(display.results), pieces=changed(display.pieces))


def display_text(display: Display) -> str:
    display = _unshadowed(display)
    lines = _equations(display.results, "")
    if display.pieces:
        lines += ["where", *_twins_joined(display.pieces)]
    stated = [chain_text(chain) for chain in display.conditions]
    if display.integers:
        *others, last = (symbol.name for symbol in display.integers)
        names = f"{', '.join(others)} and {last}" if others else last
        stated.append(f"{names} {'integers' if len(display.integers) > 1 else 'an integer'}")
    if stated:
        lines.append(_filled("for", [f"{part}," for part in stated[:-1]] + stated[-1:], 4))
    lines += [f"{name} also needs {', '.join(map(chain_text, needed))}" for name, needed in display.provisos]
    return "\n".join([*lines, *display.notes])
