"""The formula language. Text is parsed by a grammar over declared names, and never runs as code."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, reduce
from itertools import accumulate, pairwise
from typing import Any, NoReturn, Protocol

import sympy
from lark import Lark, Token, Tree, UnexpectedInput
from sympy import Add, Expr, Mul, Rational, S, Symbol

from symcrlb.errors import FormulaError, LimitError, undeclared
from symcrlb.expr.building import BUILDERS, MAX_EXACT_BITS, subtracted
from symcrlb.expr.choice import GAP, Choice, greater, smaller
from symcrlb.expr.conditions import RELATIONS, Cause, Condition, only_where, requirements, requirements_of
from symcrlb.expr.functions import ABBREVIATIONS, GAMMA_LIKE, RECORDS
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Abs, InfimumOver, IntegralOver, MinimumOver, ProductOver, SumOver, Total
from symcrlb.expr.spelling import plain

MAX_LENGTH = 100_000
MAX_DEPTH = 50
MAX_EXPONENT = 100_000
MAX_DIGITS = 4000
MAX_COMPARED = 5
MAX_BRANCHED = 50_000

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
     | TOTAL "(" sum "," NAME RELATION sum ".." sum ")" -> total
     | TOTAL "(" sum "," NAME NAME "(" sum "," sum ")" ")" -> total
     | PIECEWISE "(" piece ("," piece)* ")" -> piecewise
     | ROOT atom -> root
piece: "(" sum "," chain ")"
?index: NAME | NUMBER
RELATION.2: /<=|>=|!=|==|<|>|=/
SIGN: /[-+]/
POWER.2: /\^|\*\*/
TIMES: /[*\/]/
BANG: "!"
ROOT: "√"
NUMBER: /([0-9]+\.(?!\.)[0-9]*|\.[0-9]+|[0-9]+)([eE][-+]?[0-9]+)?/
NAME: /[^\W\d_]\w*'*/
%declare PIECEWISE FUNCTION TOTAL _SUBSCRIPT
%ignore " "
"""

_RECORDS = {name: f for f in RECORDS.values() for name in ((f.head.__name__,) if f.names is None else f.names)}
_TOTALS = {"sum": SumOver, "product": ProductOver, "integral": IntegralOver}
_EXTREMES = {"min": smaller, "max": greater, "Min": smaller, "Max": greater}
_FUNCTIONS = ["Piecewise", *_EXTREMES, *_RECORDS, *ABBREVIATIONS, *_TOTALS]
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
    return Lark(_GRAMMAR, start="chain", parser="lalr", lexer="basic", propagate_positions=True)


def _span(node: Any) -> tuple[int, int]:
    place = node.meta if isinstance(node, Tree) else node
    return place.start_pos, place.end_pos


def _base(node: Any) -> Any:
    while isinstance(node, Tree) and node.data in ("power", "factorial"):
        node = node.children[0]
    return node


def _form_of(total: str) -> str:
    return f"Write {total}(f, {'t in (0, oo)' if total == 'integral' else 'k = 0..m'})."


def exact_decimal(text: str) -> Rational:
    mantissa, _, exponent = text.lower().partition("e")
    if len(mantissa) > MAX_DIGITS or len(exponent) > 6 or abs(int(exponent or 0)) > MAX_DIGITS:
        raise LimitError(f"A number may have at most {MAX_DIGITS} digits, and an exponent up to {MAX_DIGITS}.")
    value = int(text) if text.isdecimal() else Fraction(text)
    return Rational(value.numerator, value.denominator)


def guard_size(function: type, arguments: tuple[Expr, ...]) -> None:
    """Refuse an operation on numbers that SymPy would carry out at any cost."""
    if function is sympy.Pow and arguments[1].is_Rational:
        base, exponent = arguments
        numbers = [factor.as_base_exp()[0] for factor in Mul.make_args(base)]
        bits = sum((abs(b.p) * b.q or 1).bit_length() - 1 for b in numbers if b.is_Rational)
        if abs(exponent.p) > MAX_EXPONENT * exponent.q or bits * abs(exponent.p) > 5 * MAX_EXACT_BITS * exponent.q:
            raise LimitError(
                f"A power is too large: exponents go up to {MAX_EXPONENT:,} and exact numbers to 30,000 digits."
            )
    if function in GAMMA_LIKE and any(a.is_Rational and abs(a) > MAX_EXPONENT // 10 for a in arguments):
        raise LimitError(f"The {function.__name__} of a number above {MAX_EXPONENT // 10:,} is too large to write out.")


def _bounded(formula: Expr) -> Expr:
    """A choice holds a branch once for each sign, so nested ones multiply."""
    if size(formula, MAX_BRANCHED) >= MAX_BRANCHED:
        raise LimitError("There are too many pieces, or min and max nest too deep. About ten is the most.")
    return formula


def needs_of_total(total: Expr, of_summand: list[Condition]) -> Iterator[Condition]:
    """What the summand needs, it needs throughout the range. A sum may be empty, but an integral is not reversed."""
    if not isinstance(total, Total):
        return
    least, (low, high) = MinimumOver if total.is_discrete else InfimumOver, total.limits
    if not (total.is_discrete or low.is_infinite or high.is_infinite or (high - low).is_positive):
        yield Condition(high - low, ">=", cause=Cause.DEFINED)
    for need in of_summand:
        value, relation = (Abs(need.lhs), ">") if need.relation == "!=" else (need.lhs, need.relation)
        is_varying = need.lhs.has_free(total.variable)
        yield replace(need, lhs=least(value, *total.args[1:]), relation=relation) if is_varying else need


class Parser:
    """Reads formulas in one scope. `requirements` collects where all that it has read is defined."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.requirements: list[Condition] = []
        self.totals: list[Expr] = []  # SymPy may cancel one that diverges
        self._text = ""
        self._bound: list[str] = []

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
        token, totals = None, list[str]()
        try:
            for token in parser.lexer_thread.lex(parser.parser_state):
                if token.type == "NAME":
                    token.type = self._kind(token)
                    totals += [token] if token.type == "TOTAL" else []
                elif token == "[" and self._opens_subscript(token.start_pos):
                    token.type = "_SUBSCRIPT"
                parser.feed_token(token)
            return parser.feed_eof(token).children
        except UnexpectedInput as error:
            if getattr(error, "token", Token("", "")).type == "$END":
                self._fail(len(text), "The formula ends too soon: a term or a closing bracket is missing.")
            position = error.pos_in_stream or 0
            hint = " A decimal is written with a point." if re.match(r"\d,\d", text[position - 1 :]) else ""
            hint = f" {_form_of(totals[-1])}" if totals else hint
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
        if name == "Piecewise" and name not in self.scope.names:
            return "PIECEWISE"
        following = self._text[name.end_pos : (name.end_pos or 0) + 2].lstrip()[:1]
        if following != "(" or (name in self.scope.names and name not in self.scope.functions):
            return "NAME"
        if name in self.scope.functions or name in _FUNCTIONS:
            return "TOTAL" if name in _TOTALS and name not in self.scope.functions else "FUNCTION"
        if name not in ("in", *_CONSTANTS) and not re.search(rf", ?{name}( ?=| in )", self._text):
            self._name(name)  # An unknown function is named before the commas in its call are met.
        return "NAME"

    def _name(self, name: Token) -> Expr:
        if name in self._bound:
            return Symbol(str(name))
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
            elif (condition.lhs.p > 0) - (condition.lhs.p < 0) not in condition.signs:
                raise FormulaError(f"'{self._text[:200]}' has no real value: it needs {condition}.")
        is_written_out = function is sympy.Pow and arguments[0].is_number and arguments[1] is not S.NegativeOne
        return (function if is_written_out else BUILDERS.get(function, function))(*arguments)

    def _build(self, node: Any, depth: int) -> Expr:
        if isinstance(node, Token):
            if node.type == "NAME":
                return self._name(node)
            if (letter := re.search("[eE]([0-9]+|(?=[-+]))", node)) and letter[0] in self.scope.names:
                start = node[: letter.start()]
                self._ambiguous(
                    node, f"({start}*10^({node[letter.start() + 1 :]}))", f"{start} {node[letter.start() :]}"
                )
            return exact_decimal(node)
        if depth > 4 * MAX_DEPTH:
            raise LimitError(f"Operations may nest at most {MAX_DEPTH} deep. Name inner parts under [let].")
        node.data, children = str(node.data), node.children  # A token is slow to compare.
        if node.data == "entry":
            assert self.scope.matrices
            return self.scope.matrices.entry(self._build(children[0], depth + 1), list(map(str, children[1:])))
        if node.data == "total":
            return self._total(depth + 1, *children)
        if node.data == "product":
            node.children = children = [part for pair in pairwise([None, *children]) for part in self._divisor(*pair)]
        if node.data == "piecewise":
            value = self._pieces(children[1:], depth + 1)
            # In a claim SymPy may cancel it, gaps and all. Those of a model or a total are examined part by part.
            if self.scope.matrices and value.has(GAP) and not self._bound:
                self.requirements += requirements(value)
            return value
        self._refuse_ambiguity(node)
        operators = [c for c in children if isinstance(c, Token) and c.type not in ("NAME", "NUMBER")]
        operands = [self._build(c, depth + 1) for c in children if isinstance(c, Tree) or c.type in ("NAME", "NUMBER")]
        match node.data:
            case "sum":
                pairs = zip(["+", *operators], operands, strict=True)
                return self._apply(Add, *(subtracted(S.Zero, u) if sign == "-" else u for sign, u in pairs))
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

    def _divisor(self, operator: Any, operand: Any) -> list[Any]:
        """A divisor in brackets, or a call, ends at a space: c/(a b) exp(x). But 1/gamma(a) gamma(b) may mean both."""
        if operator != "/" or not isinstance(operand, Tree) or operand.data != "implied":
            return [operand]
        divisor, *rest = operand.children
        first, second = _base(divisor), _base(rest[0])
        is_closed = isinstance(first, Tree) and first.data in ("group", "brackets", "call", "total")
        is_twin = is_closed and first.data == getattr(second, "data", "") == "call"
        is_twin = is_twin and first.children[0] == second.children[0]
        if not is_closed or is_twin or self._text[_span(divisor)[1]] != " ":
            return [operand]
        return [divisor, Token("TIMES", "*"), Tree("implied", rest)]

    def _end(self, end: Any, depth: int) -> Expr:
        written = self._text[slice(*_span(end))].replace(" ", "")
        if written in ("oo", "+oo", "-oo") and "oo" not in self.scope.names:
            return -sympy.oo if written == "-oo" else sympy.oo
        return self._build(end, depth)

    def _total(self, depth: int, name: Token, body: Any, variable: Token, link: Token, *span: Any) -> Expr:
        if link != ("in" if name == "integral" else "="):
            self._fail(link, _form_of(name))
        x, ends, start = Symbol(str(variable)), [self._end(end, depth) for end in span], len(self.requirements)
        self._bound.append(variable)
        try:
            total = _TOTALS[name](summand := self._build(body, depth), x, *ends)
        finally:
            self._bound.pop()
        if not all(part.is_commutative for part in (summand, *ends)):
            self._fail(name, f"A matrix cannot stand in this {name}.")
        if any(end.has_free(x) for end in ends) or (ends[0] is sympy.oo or ends[1] is -sympy.oo):
            self._fail(span[0], f"The ends must rise, and be free of {x}.")
        if all(end.is_number for end in ends) and ends[0] > ends[1]:
            self._fail(span[0], "The range ends below its start.")
        if name != "integral" and any(end.is_Rational and not end.is_Integer for end in ends):
            self._fail(span[0], f"The ends of a {name} must be integers.")
        if name == "product" and any(end.is_infinite for end in ends):
            self._fail(span[0], "A product must have finitely many factors.")
        self.requirements[start:] = needs_of_total(total, self.requirements[start:])
        self.totals.append(total)
        return total

    def _pieces(self, pieces: list[Any], depth: int) -> Expr:
        """The first piece whose comparisons hold. What a piece needs in order to be defined, it needs only there."""
        if not pieces:
            return GAP
        formula, chain = pieces[0].children
        if chain.children in (["True"], ["otherwise"]):
            if pieces[1:]:
                self._fail(pieces[1], "No piece can follow the one that always holds.")
            return self._build(formula, depth + 1)
        if len(chain.children) == 1:
            self._fail(chain, "A piece holds under a comparison, such as x < c, or under True.")
        sides = [self._build(side, depth + 1) for side in chain.children[::2]]
        tests = [
            (a - b, RELATIONS[r.replace("==", "=")])
            for (a, b), r in zip(pairwise(sides), chain.children[1::2], strict=True)
        ]
        start = len(self.requirements)
        value = self._build(formula, depth + 1)
        middle = len(self.requirements)
        rest, holds = self._pieces(pieces[1:], depth + 4), S.One
        for test, signs in reversed(tests):
            value, holds = Choice.where(test, signs, value, rest), Choice.where(test, signs, holds, S.Zero)
        needs = ((">", self.requirements[start:middle]), ("=", self.requirements[middle:]))
        self.requirements[start:] = [only_where(holds, RELATIONS[r], c) for r, each in needs for c in each]
        if not all(u.is_commutative for u in (*sides, *value.args)):
            self._fail(formula, "The pieces of a Piecewise are numbers, not matrices.")
        return _bounded(value)

    def _call(self, name: Token, arguments: list[Expr]) -> Expr:
        if name in self.scope.functions:
            return self.scope.functions[name](*arguments)
        if name in _EXTREMES:
            if not 2 <= len(arguments) <= MAX_COMPARED or not all(u.is_commutative for u in arguments):
                self._fail(name, f"{name} takes from 2 to {MAX_COMPARED} numbers.")
            return _bounded(reduce(_EXTREMES[name], arguments))
        record = _RECORDS.get(name)
        count = record.arity if record else ABBREVIATIONS[name][0]
        if len(arguments) != count:
            usage = f" {record.usage}" if record and record.usage else ""
            self._fail(name, f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}.{usage}")
        if record and record.has_order and not (arguments[0].is_Integer and arguments[0] >= 0):
            self._fail(name, f"The order of {name} must be a whole number.")
        return self._apply(record.head, *arguments) if record else ABBREVIATIONS[name][1](self._apply, *arguments)

    def _ambiguous(self, place: Any, *readings: str) -> NoReturn:
        self._fail(place, "This is ambiguous. Write '" + "' or '".join(readings) + "'.")

    def _written(self, node: Any) -> str:
        return self._text[slice(*_span(node))]

    def _readings(self, product: Tree[Token], divisor: Tree[Token]) -> Iterator[str]:
        """The divisor may end after any of its factors, as in 1/2 pi exp(x)."""
        factors = list(map(self._written, divisor.children))
        (start, end), (left, right) = _span(product), _span(divisor)
        before, after = self._text[start:left], self._text[right:end]
        for count in dict.fromkeys([len(factors), *range(min(len(factors), 4), 0, -1)]):
            below, above = " ".join(factors[:count]), "".join(f" {u}" for u in factors[count:]) + after
            yield f"{before}({below}){above}" if count > 1 else f"({before}{below}){above}"

    def _refuse_ambiguity(self, node: Tree[Token]) -> None:
        for left, right in pairwise(node.children):
            first = right
            while isinstance(first, Tree) and first.data in ("power", "signed"):
                first = first.children[first.data == "signed"]
            if node.data == "product" and left == "/" and isinstance(first, Tree) and first.data == "implied":
                self._ambiguous(left, *self._readings(node, first))
            if node.data == "factorial" and isinstance(left, Tree) and left.data == "factorial":
                self._fail(right, "This is ambiguous: write (x!)! if that is meant.")
            if node.data in ("power", "factorial") and isinstance(left, Tree) and left.data == "root":
                root, rest = self._written(left), self._text[_span(left)[1] : _span(node)[1]]
                self._ambiguous(right, f"√({root[1:]}{rest})", f"({root}){rest}")
            if node.data == "implied" and isinstance(first, Token):
                joined = self._text[(first.start_pos or 0) - 1].isdigit()
                # 2 3^x is a product, but 1.2.3^x and 1 000^x are mistyped numbers.
                mistyped = joined or re.match(r"0\d", first) or (isinstance(left, Token) and first is right)
                if first.type == "NUMBER" and mistyped:
                    self._fail(first, "An operator is missing before this number.")
                if joined and isinstance(left, Tree) and left.data in ("power", "root"):
                    last = left.children[-1]
                    head, tail, after = self._text[_span(left)[0] : _span(last)[0]], *map(self._written, (last, right))
                    self._ambiguous(first, f"{head}({tail} {after})", f"{head}({tail}) {after}")
