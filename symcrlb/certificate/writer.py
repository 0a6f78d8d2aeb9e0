"""A script that holds each result to its definition with SymPy alone, so that a referee need not trust symcrlb."""

import inspect
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice

from sympy import Expr, Rational, S

from symcrlb import __version__
from symcrlb.certificate.script import EXAMPLE_POINT, PARTS, Script, Unwritable
from symcrlb.expr.nodes import Generic, Index, Token, Total
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, MOVING, N, Space
from symcrlb.kernel.step import Step
from symcrlb.numeric.sampler import Point, points
from symcrlb.printing.text import brief
from symcrlb.theory.results.derivation import Derivation

# Small samples can be listed, and a larger one shows a wrong power of n. A point is free to differ if it must.
WISHES = [{N: S(2), ALPHA: Rational(1, 5)}, {N: S(3), ALPHA: Rational(3, 7)}, {N: S(7), ALPHA: Rational(2, 9)}]

HEAD = '''"""A certificate, written by symcrlb {version}. Run it with Python 3.11 or later; it needs only SymPy.

A small evaluator comes first. Then the model and the divergence are stated, and each result is compared with its
definition. A line of output says "proved" for an exact proof, and "agrees" for a comparison in numbers. The exit status
is 1 if a check FAILED, and 3 if one is UNDECIDED: neither proved nor compared. Otherwise it is 0.
"""
'''


def _plain_domain(domain: Domain) -> Domain:
    """Without the conditions in general terms, if those only say what holds at nearly every point."""
    nodes = domain.definitions.nodes
    general = [c for c in domain.conditions if any(isinstance(u, Index | Token | Generic) for u in nodes(c.lhs, c.rhs))]
    if any(condition.relation not in ("!=", "exists") for condition in general):
        raise Unwritable
    kept = [condition for condition in domain.conditions if condition not in general]
    return Domain(kept, domain.symbols, domain.integers, domain.definitions) if general else domain


class _Certificate:
    def __init__(self) -> None:
        self.script = Script()
        self._last: list[Point] = [{} for _ in WISHES]
        self._few_rows: Point = {}
        self._point, self._plain = cache(self._point_of), cache(_plain_domain)

    def _point_of(self, domain: Domain, symbols: frozenset[Expr], k: int) -> Point | None:
        """The last point serves again if it can, since the script remembers its values there."""
        used, wish = {*domain.symbols, *symbols}, WISHES[k]
        is_tied = any(c.relation == "=" and c.lhs.is_Symbol and c.rhs.free_symbols for c in domain.conditions)
        for given in (
            wish | self._few_rows | self._last[k],
            wish | self._few_rows,
            wish,
            {N: wish[N]},
            {ALPHA: wish[ALPHA]},
            {},
        ):
            found = points(domain, symbols, {s: v for s, v in given.items() if s in used}, attempts=12)
            # The sampler always begins alike, so each wish takes a later point.
            for point in list(islice(found, k + 1))[-1:]:
                self._last[k] |= {} if is_tied else point
                return point
        return None

    def check(self, label: str, lhs: Expr, rhs: Expr, domain: Domain, count: int) -> None:
        script, definitions = self.script, domain.definitions
        symbols = (definitions.free(lhs) | definitions.free(rhs)) - {MOVING}
        indices = sorted((symbol for symbol in symbols if isinstance(symbol, Index)), key=str)
        symbols = symbols.difference(indices)
        if any(isinstance(symbol, Token) for symbol in symbols):
            raise Unwritable
        domain = self._plain(domain)
        sides = [script.code(side, definitions) for side in (lhs, rhs)]
        tokens = [node for node in definitions.nodes(lhs, rhs) if isinstance(node, Problem | Space)]
        fixed = {symbol: value for token in tokens for symbol, value in token.experiment.fixed.items()}
        for family in filter(None, (token.experiment.family for token in tokens)):
            self._few_rows |= {s: S(len(family.parameters) + 1) for a in family.rows for s in a.high.free_symbols}
        instance = {index: S(k % 2) for k, index in enumerate(indices)}
        if any(token.experiment.family is None for token in tokens):
            instance |= EXAMPLE_POINT
        positive = [
            c.difference if c.relation == ">" else -c.difference
            for c in domain.conditions
            if c.relation in "<>" and not any(isinstance(node, Total) for node in definitions.nodes(c.difference))
        ]
        chosen = (self._point(domain, symbols, k) for k in range(count))
        distinct = dict.fromkeys(script.values("point", point | instance) for point in chosen if point is not None)
        arguments = [f"[{', '.join(distinct)}]"]
        arguments += [f"fixed={script.values('fixed', fixed)}"] if fixed else []
        listed = f"[{script.codes(positive, definitions)}]"
        arguments += ["is_instance=True" if instance else f"positive={script.declare(listed, 'positive', listed)}"]
        script.statement(f"check({label!a}, ", *sides, *arguments)

    def add_result(self, result: Derivation) -> None:
        """The formula is the one that is printed. Of its proof, only the name of the definition is used."""
        conclusion, label = result.steps[-1], f"{result.name} is what its definition gives"
        try:
            self.check(label, conclusion.lhs, result.value, conclusion.domain, len(WISHES))
        except Unwritable:
            self.script.lines.append(f"tell('UNDECIDED', {label + ': this script cannot state it'!a})")

    def add_step(self, step: Step) -> bool:
        """Whether it is checked."""
        if step.relation != "=":
            return False
        try:
            self.check(f"{brief(step.lhs, 50)} = {brief(step.rhs, 40)}", step.lhs, step.rhs, step.domain, 1)
        except Unwritable:
            return False
        return True


def _says_something(step: Step) -> bool:
    unfold = step.domain.definitions.unfold
    return step.relation != "=" or unfold(step.lhs) != unfold(step.rhs)


def certificate(title: str, steps: Sequence[Step], results: Sequence[Derivation] = ()) -> str:
    written = _Certificate()
    for result in results:
        written.add_result(result)
    conclusions = {result.steps[-1].statement for result in results}
    others = {step.statement: step for step in steps if step.statement not in conclusions and _says_something(step)}
    written.script.lines.append("print('The steps, each by itself:')")
    left_out = sum(not written.add_step(step) for step in others.values())
    closing = [f"print('Steps that are not re-checked here: {left_out}')"] if left_out else []
    sources = map(inspect.getsource, PARTS)
    parts = (re.sub(r"^from symcrlb.* import (\([^)]*\)|.*)\n", "", source, flags=re.MULTILINE) for source in sources)
    body = "\n".join(["R = sp.Rational", f"print({title!a})", *written.script.lines, *closing, "finish()\n"])
    return "\n\n".join([HEAD.format(version=__version__), *parts, body])
