"""The formula language. Text is parsed by a grammar over declared names, and never runs as code."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NoReturn, Protocol

import sympy
from lark import Lark, Token, Tree, UnexpectedInput
from sympy import Add, Expr, Mul, Rational, S

from symcrlb.errors import FormulaError, LimitError, undeclared
from symcrlb.expr.conditions import Condition, requirements_of
from symcrlb.expr.functions import ABBREVIATIONS, GAMMA_LIKE, RECORDS
from symcrlb.expr.names import MAX_EXACT_BITS, multiplied, power
from symcrlb.expr.spelling import plain

MAX_LENGTH = 100_000
MAX_DEPTH = 50
MAX_EXPONENT = 100_000
MAX_DIGITS = 4000

_GRAMMAR = r"""
chain: sum (RELATION sum)*
?sum: product (SIGN product)*
?product: signed (TIMES signed)*
?signed: implied | SIGN signed
?implied: power+
?power: postfix (POWER exponent)?
?exponent: power | SIGN exponent -> signed
?postfix: atom | postfix BANG -> factorial
     | postfix _SUBSCRIPT index ("," index)* "]" -> entry
?atom: NUMBER | NAME
     | "(" sum ")" -> group
     | "{" sum "}" -> group
     | "[" sum ("," sum)* "]" -> brackets
     | FUNCTION "(" sum ("," sum)* ")" -> call
     | ROOT atom -> root
?index: NAME | NUMBER
RELATION.2: /<=|>=|!=|==|<|>|=/
SIGN: /[-+]/
POWER.2: /\^|\*\*/
TIMES: /[*\/]/
BANG: "!"
ROOT: "√"
NUMBER: /([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /[^\W\d_]\w*/
%declare FUNCTION _SUBSCRIPT
%ignore " "
"""

_RECORDS = {name: f for f in RECORDS.values() for name in ((f.head.__name__,) if f.names is None else f.names)}
_FUNCTIONS = [*_RECORDS, *ABBREVIATIONS]
_CONSTANTS = {"pi": sympy.pi, "Pi": sympy.pi, "e": sympy.E, "EulerGamma": sympy.EulerGamma}


class Matrices(Protocol):
    """What matrix notation means, in a scope that has it. A matrix is a noncommutative expression."""

    indexed: frozenset[str]

    def entry(self, matrix: Expr, labels: list[str]) -> Expr: ...

    def brackets(self, items: list[Expr]) -> Expr: ...

    def apply(self, function: type, arguments: tuple[Expr, ...]) -> Expr: ...


@dataclass(frozen=True)
class Scope:
    """What a formula may mention. A declared name wins over a built-in one.

    `functions` are further calls, such as `sum`.
    """

    names: Mapping[str, Expr]
    functions: Mapping[str, Callable[..., Expr]] = field(default_factory=dict)
    matrices: Matrices | None = None


@cache
def _grammar() -> Lark:
    return Lark(_GRAMMAR, start="chain", parser="lalr", lexer="basic")


def exact_decimal(text: str) -> Rational:
    mantissa, _, exponent = text.lower().partition("e")
    if len(mantissa) > MAX_DIGITS or len(exponent) > 6 or abs(int(exponent or 0)) > MAX_DIGITS:
        raise LimitError(f"A number may have at most {MAX_DIGITS} digits, and an exponent up to {MAX_DIGITS}.")
    value = Fraction(text)
    return Rational(value.numerator, value.denominator)


def guard_size(function: type, arguments: tuple[Expr, ...]) -> None:
    """Refuse an operation on numbers that SymPy would carry out at any cost."""
    if function is sympy.Pow and arguments[1].is_Rational:
        base, exponent = arguments
        numbers = [factor.as_base_exp()[0] for factor in Mul.make_args(base)]
        bits = sum((abs(b.p) * b.q or 1).bit_length() - 1 for b in numbers if b.is_Rational)
        if abs(exponent) > MAX_EXPONENT or bits * abs(exponent) > 5 * MAX_EXACT_BITS:
            raise LimitError(
                f"A power is too large: exponents go up to {MAX_EXPONENT:,} and exact numbers to 30,000 digits."
            )
    if function in GAMMA_LIKE and any(a.is_Rational and abs(a) > MAX_EXPONENT // 10 for a in arguments):
        raise LimitError(f"The {function.__name__} of a number above {MAX_EXPONENT // 10:,} is too large to write out.")


class Parser:
    """Reads formulas in one scope. `requirements` collects where all that it has read is defined."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.requirements: list[Condition] = []
        self._text = ""

    def formula(self, text: str) -> Expr:
        sides = self._parse(text)
        if len(sides) > 1:
            self._fail(sides[1], "A formula was expected here, not a comparison.")
        return self._build(sides[0], 0)

    def comparisons(self, text: str) -> list[Condition]:
        """`0 < a < 1` gives two conditions."""
        parts = self._parse(text)
        if len(parts) == 1:
            raise FormulaError(f"'{text}' compares nothing. Write a relation, such as '{text} > 0'.")
        sides = [self._build(part, 0) for part in parts[::2]]
        relations = ["=" if token == "==" else str(token) for token in parts[1::2]]
        return [Condition(a, relation, b) for (a, b), relation in zip(pairwise(sides), relations, strict=True)]

    def _fail(self, place: Any, message: str) -> NoReturn:
        while isinstance(place, Tree):
            place = place.children[0]
        position = (place.start_pos or 0) if isinstance(place, Token) else place
        start = max(0, position - 50)
        raise FormulaError(f"{message}\n    {self._text[start : position + 30]}\n    {' ' * (position - start)}^")

    def _parse(self, text: str) -> list[Any]:
        if len(text) > MAX_LENGTH:
            raise LimitError(f"A formula may have at most {MAX_LENGTH:,} characters. Name its parts under [let].")
        self._text = text = plain(text)
        if max(accumulate((c in "([{") - (c in ")]}") for c in text), default=0) > MAX_DEPTH:
            raise LimitError(f"Brackets may nest at most {MAX_DEPTH} deep. Name inner parts under [let].")
        parser = _grammar().parse_interactive(text)
        token = None
        try:
            for token in parser.lexer_thread.lex(parser.parser_state):
                if token.type == "NAME":
                    token.type = self._kind(token)
                elif token == "[" and self._opens_subscript(token.start_pos):
                    token.type = "_SUBSCRIPT"
                parser.feed_token(token)
            return parser.feed_eof(token).children
        except UnexpectedInput as error:
            if getattr(error, "token", Token("", "")).type == "$END":
                self._fail(len(text), "The formula ends too soon: a term or a closing bracket is missing.")
            position = error.pos_in_stream or 0
            hint = " A decimal is written with a point." if re.match(r"\d,\d", text[position - 1 :]) else ""
            self._fail(position, f"Syntax error: '{text[position]}' cannot stand here.{hint}")

    def _opens_subscript(self, place: int) -> bool:
        """metric[a, b] and (metric^-1)[a, b] are entries; any other square bracket groups or lists."""
        if self.scope.matrices is None:
            return False
        before = re.search(r"(\w+) ?$|\)$", self._text[max(0, place - 80) : place])
        if before and before[1]:
            return before[1] in self.scope.matrices.indexed
        return bool(before and re.match(r"\[ ?\w+ ?(, ?\w+ ?)*\]", self._text[place:]))

    def _kind(self, name: Token) -> str:
        following = self._text[name.end_pos : (name.end_pos or 0) + 2].lstrip()[:1]
        if name in self.scope.functions or (name in _FUNCTIONS and name not in self.scope.names):
            return "FUNCTION" if following == "(" else "NAME"
        return "NAME"

    def _name(self, name: Token) -> Expr:
        if name in self.scope.names:
            return self.scope.names[str(name)]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        called = self._text[name.end_pos :].startswith("(")
        self._fail(name, undeclared(name, self.scope.names, self.scope.functions, _FUNCTIONS, called))

    def _apply(self, function: type, *arguments: Expr) -> Expr:
        if self.scope.matrices and not all(argument.is_commutative for argument in arguments):
            return self.scope.matrices.apply(function, arguments)
        guard_size(function, arguments)
        for condition in requirements_of(function, arguments):
            if not condition.lhs.is_Rational:
                self.requirements.append(condition)
            elif sympy.sign(condition.lhs) not in condition.signs:
                raise FormulaError(f"'{self._text[:200]}' has no real value: it needs {condition}.")
        if function is sympy.Pow and not arguments[0].is_number:
            return power(*arguments)
        return multiplied(*arguments) if function is sympy.Mul else function(*arguments)

    def _build(self, node: Any, depth: int) -> Expr:
        if isinstance(node, Token):
            if node.type == "NAME":
                return self._name(node)
            if (letter := re.search("[eE]([0-9]+|(?=[-+]))", node)) and letter[0] in self.scope.names:
                self._fail(node, f"'{node}' is ambiguous, since {letter[0]} is declared. Put in a '*' or a space.")
            return exact_decimal(node)
        if depth > 4 * MAX_DEPTH:
            raise LimitError(f"Operations may nest at most {MAX_DEPTH} deep. Name inner parts under [let].")
        children = node.children
        if node.data == "entry":
            assert self.scope.matrices
            return self.scope.matrices.entry(self._build(children[0], depth + 1), list(map(str, children[1:])))
        self._refuse_ambiguity(node)
        operators = [c for c in children if isinstance(c, Token) and c.type not in ("NAME", "NUMBER")]
        operands = [self._build(c, depth + 1) for c in children if isinstance(c, Tree) or c.type in ("NAME", "NUMBER")]
        match node.data:
            case "sum":
                pairs = zip(["+", *operators], operands, strict=True)
                return self._apply(Add, *(-u if sign == "-" else u for sign, u in pairs))
            case "product":
                pairs = zip(["*", *operators], operands, strict=True)
                return self._apply(Mul, *(self._apply(sympy.Pow, u, -S.One) if sign == "/" else u for sign, u in pairs))
            case "implied":
                return self._apply(Mul, *operands)
            case "signed":
                return -operands[0] if operators[0] == "-" else operands[0]
            case "power":
                return self._apply(sympy.Pow, *operands)
            case "factorial":
                return self._apply(sympy.factorial, *operands)
            case "root":
                return self._apply(sympy.Pow, *operands, S.Half)
            case "brackets" if self.scope.matrices:
                return self.scope.matrices.brackets(operands)
            case "brackets" if len(operands) > 1:
                self._fail(children[1], "A list cannot stand in this formula. A decimal is written with a point.")
            case "call":
                return self._call(operators[0], operands)
        return operands[0]

    def _call(self, name: Token, arguments: list[Expr]) -> Expr:
        if name in self.scope.functions:
            return self.scope.functions[name](*arguments)
        record = _RECORDS.get(name)
        count = record.arity if record else ABBREVIATIONS[name][0]
        if len(arguments) != count:
            self._fail(name, f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}.")
        if record and record.has_order and not (arguments[0].is_Integer and arguments[0] >= 0):
            self._fail(name, f"The order of {name} must be a whole number.")
        return self._apply(record.head, *arguments) if record else ABBREVIATIONS[name][1](self._apply, *arguments)

    def _refuse_ambiguity(self, node: Tree[Token]) -> None:
        for left, right in pairwise(node.children):
            first = right
            while isinstance(first, Tree) and first.data in ("power", "signed"):
                first = first.children[first.data == "signed"]
            if node.data == "product" and left == "/" and isinstance(first, Tree) and first.data == "implied":
                self._fail(left, "This is ambiguous: a/b c may mean a/(b c) or (a/b) c. Add brackets.")
            if node.data == "factorial" and isinstance(left, Tree) and left.data == "factorial":
                self._fail(right, "This is ambiguous: write (x!)! if that is meant.")
            if node.data in ("power", "factorial") and isinstance(left, Tree) and left.data == "root":
                self._fail(right, "This is ambiguous: the root may take all of it. Add brackets.")
            if node.data == "implied" and isinstance(first, Token):
                joined = self._text[(first.start_pos or 0) - 1].isdigit()
                # 2 3^x is a product, but 1.2.3^x and 1 000^x are mistyped numbers.
                mistyped = joined or re.match(r"0\d", first) or (isinstance(left, Token) and first is right)
                if first.type == "NUMBER" and mistyped:
                    self._fail(first, "An operator is missing before this number.")
                if joined and isinstance(left, Tree) and left.data in ("power", "root"):
                    self._fail(first, "This is ambiguous: a^2b may mean a^(2 b) or a^2 b. Add brackets or a space.")
