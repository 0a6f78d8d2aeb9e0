"""A formula in the notation of print. LaTeX and MathML are both written from it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import sympy
from flint import fmpz
from sympy import Expr, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.expr import nodes
from symcrlb.expr.choice import Choice, MixedOver, atoms_of
from symcrlb.expr.cuts import cut_of, uncut
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.names import Definitions
from symcrlb.expr.spelling import GREEK
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Fence, Glyphs, Kind, Over, Row, Script, listing, mark, number, row, word
from symcrlb.printing.choices import known_as, pieces_of
from symcrlb.printing.display import Chain
from symcrlb.printing.general import Evaluated, Limit, is_general, spelled
from symcrlb.printing.gradients import Gradient, Summed
from symcrlb.printing.names import Names
from symcrlb.printing.order import Bracketed, fraction, is_negative, terms

MAX_SHOWN_DATA = 24
MAX_EXPONENT_OF_E = 6.0
TERMS_BEFORE_ELLIPSIS = 8

_E = word("e")
_CONSTANTS: dict[Expr, Box] = {
    S.Exp1: _E,
    S.Infinity: mark("∞"),
    S.NegativeInfinity: Row([boxes.NEGATIVE, mark("∞")]),
    S.EulerGamma: Script(Glyphs(Kind.LETTER, "γ"), word("Euler")),
}
_NOTATIONS: dict[type, str | None] = {nodes.Det: "det", nodes.Diagonal: "diag", nodes.Trace: "tr"}
_NOTATIONS |= {nodes.LeastSquares: "least squares", nodes.BestValue: "best value"}
_NOTATIONS |= {head: record.notation for head, record in RECORDS.items()}
# For a function whose letter has another meaning on the page.
_SPELLED_OUT = {"Γ": "Gamma", "ψ^": "polygamma", "ζ": "zeta"}
_TOTALS = {nodes.SumOver: "∑", nodes.ProductOver: "∏", nodes.IntegralOver: "∫", nodes.MinimumOver: "min"}


def names_in(formulas: Iterable[Expr]) -> set[str]:
    return {node.name for node in Definitions().nodes(*formulas) if isinstance(node, Symbol)}


def _head(notation: str) -> Box:
    first, *rest = (Glyphs(Kind.LETTER, part) if len(part) == 1 else word(part) for part in notation.split())
    return Row([first, boxes.GAP, *rest]) if rest else first


def _moves(value: Evaluated) -> bool:
    """Whether it puts in t/2 for t, say, which is no equation."""
    return not value.args[1].free_symbols.isdisjoint(value.args[2].free_symbols)


def _first(box: Box) -> Box:
    return _first(box.items[0] if isinstance(box, Row) else box.base) if isinstance(box, Row | Script) else box


def _is_wordy(box: Box) -> bool:
    first = _first(box)
    return isinstance(first, Glyphs) and (len(first.text) > 1 or first.text == "∂") and first.kind is not Kind.NUMBER


class Notation(Names):
    """Formulas over a set of names. A sum of more than `most_terms` terms shows its first few and its last."""

    def __init__(self, names: Iterable[str] = (), most_terms: int | None = None) -> None:
        super().__init__(names)
        self.most_terms = most_terms
        self._terms: dict[Expr, list[Expr]] = {}
        self._done: dict[tuple[Expr, bool], Box] = {}

    def __call__(self, expr: Expr, flat: bool = False) -> Box:
        """A `flat` formula, as in an exponent, has slashes for fractions."""
        if (box := self._done.get((expr, flat))) is None:
            box = self._done[expr, flat] = self._box(expr, flat)
        return box

    def whole(self, side: Expr) -> Box:
        """A side of an equation needs no brackets round it."""
        box = self(side)
        return box.body if isinstance(side, MixedOver) and isinstance(box, Fence) else box

    def call(self, formula: Expr, name: Symbol) -> None:
        """From now on the formula is written as this name."""
        self._done[formula, True] = self._done[formula, False] = self(name)

    def write_as(self, name: str, other: str) -> None:
        self.written_as[name] = self.written_as.get(other, other)

    def is_taken(self, name: str) -> bool:
        return name in self.known and name not in self.written_as

    def chain(self, chain: Chain, flat: bool = False) -> Box:
        links = zip(chain.relations, chain.sides[1:], strict=True)
        return Row(
            [self(chain.sides[0], flat), *(b for r, side in links for b in (boxes.relation(r), self(side, flat)))]
        )

    def _box(self, expr: Expr, flat: bool) -> Box:
        if is_general(expr):
            return self(spelled(expr), flat)
        if expr.is_Symbol:
            return self.entry(expr.name, ())
        if expr.is_Integer and expr.p >= 0:
            return number(fmpz(expr.p))
        if expr.is_Add:
            return self._sum(expr, flat)
        if expr.is_Mul or expr.is_Rational or (expr.is_Pow and fraction(expr).below):
            return self._product(expr, flat)
        if expr.is_Pow:
            if expr.exp is S.Half:
                return boxes.Root(self(expr.base, flat))
            return boxes.raised(self._primary(expr.base, flat), self(expr.exp, True))
        if expr is S.Pi:
            return word("pi") if "pi" in self.known else self.name("pi")
        if isinstance(expr, nodes.Total):
            return self._total(expr, flat)
        if isinstance(expr, nodes.Supremum):
            return self._supremum(expr.args[0], flat)
        if isinstance(expr, Choice):
            return self._choice(expr, flat)
        if not expr.args:
            return _CONSTANTS.get(expr) or word(str(expr))
        return self._matrix_operation(expr, flat) or self._function(expr, flat)

    def _shown_terms(self, total: Expr) -> list[Expr]:
        if total not in self._terms:
            ordered = terms(total)
            is_long = self.most_terms is not None and len(ordered) > self.most_terms
            self._terms[total] = [*ordered[:TERMS_BEFORE_ELLIPSIS], ordered[-1]] if is_long else ordered
        return self._terms[total]

    def symbols_shown(self, expr: Expr) -> Iterator[Symbol]:
        if expr.is_Symbol:
            yield expr
        for argument in self._shown_terms(expr) if expr.is_Add else expr.args:
            yield from self.symbols_shown(argument)

    def _sum(self, expr: Expr, flat: bool) -> Box:
        shown = self._shown_terms(expr)
        items: list[Box] = []
        for term in shown:
            if term is shown[-1] and len(shown) < len(expr.args):
                items += [boxes.PLUS, Fence(boxes.prose(f"{len(expr.args) - len(shown):,} more terms"), "[]")]
            box = self._primary(term, flat) if term.is_Add else self(term, flat)
            if items and is_negative(term) and isinstance(box, Row) and box.items[0] is boxes.NEGATIVE:
                items += [boxes.MINUS, *box.items[1:]]
            else:
                items += [boxes.PLUS, box] if items else [box]
        return Row(items)

    def _primary(self, expr: Expr, flat: bool) -> Box:
        """The formula as something that can take an exponent."""
        if isinstance(expr, nodes.Held):
            return self(expr, flat)
        compound = nodes.Total | nodes.Partial | nodes.Transpose | nodes.Sole | Limit | sympy.exp | sympy.factorial
        compound |= Summed
        if isinstance(expr, Choice) and not known_as(expr):
            return Fence(self(expr, flat))
        bare = not (expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, compound) or is_negative(expr))
        return self(expr, flat) if bare and not (expr.is_Rational and expr.q > 1) else Fence(self(expr, flat))

    def _factors(self, factors: Sequence[Expr], flat: bool, followed: bool = False) -> Box:
        """A total or a derivative reaches to the right, so it is bracketed if it would take in what follows."""
        items: list[Box] = []
        totals = sum(isinstance(factor, nodes.Total | Summed) for factor in factors)
        for i, factor in enumerate(factors):
            later = factors[i + 1 :]
            reaches = isinstance(factor, nodes.Total | Summed | Limit) and bool(later or followed or totals > 1)
            reaches |= isinstance(factor, nodes.Partial) and any(not isinstance(f, nodes.Partial) for f in later)
            reaches |= isinstance(factor, Choice) and not known_as(factor) and bool(later or followed)
            is_sum_inside = isinstance(factor, nodes.Sole) and factor.args[0].is_Add
            box = Fence(self(factor, flat)) if factor.is_Add or reaches or is_sum_inside else self(factor, flat)
            if items and isinstance(first := _first(box), Glyphs) and first.kind is Kind.NUMBER:
                items.append(boxes.DOT)
            elif items and (_is_wordy(box) or _is_wordy(items[-1]) or not isinstance(items[-1], Glyphs | Fence)):
                items.append(boxes.GAP)
            items.append(box)
        return number(1) if not items else items[0] if len(items) == 1 else Row(items, product=True)

    def _product(self, expr: Expr, flat: bool) -> Box:
        negative, above, below, matrices = fraction(expr)
        # What is tall stands beside a fraction, as a matrix does, and not on top of it.
        is_beside = bool(below) and not flat
        beside = [f for f in above if (is_beside and self(f).height > 1) or (isinstance(f, nodes.Total) and not flat)]
        beside += matrices
        above = [factor for factor in above if factor not in beside]
        if not below:
            box = self._factors(above + beside, flat)
        elif flat:
            bottom = self._factors(below, flat)
            alone = len(below) == 1 and not isinstance(below[0], nodes.Total | nodes.Partial)
            box = Row([self._factors(above + beside, flat, True), mark("/"), bottom if alone else Fence(bottom)])
        else:
            top, bottom = (self(side[0]) if len(side) == 1 else self._factors(side, False) for side in (above, below))
            box = Over(top, bottom)
            box = Row([box, boxes.GAP, self._factors(beside, flat)], product=True) if beside else box
        return Row([boxes.NEGATIVE, box]) if negative else box

    def _choice(self, expr: Choice, flat: bool) -> Box:
        if known := known_as(expr):
            return Row([word(known[0]), Fence(listing(self(u, flat) for u in known[1]))])
        rows = [
            [
                self(u),
                Row([boxes.prose("if "), self(c.lhs, True), boxes.relation(c.relation), self(c.rhs, True)])
                if c
                else boxes.prose("otherwise"),
            ]
            for u, c in pieces_of(expr)
        ]
        return boxes.Matrix(rows, is_cases=True)

    def _total(self, expr: nodes.Total, flat: bool, name: str = "") -> Box:
        if isinstance(expr, MixedOver):
            points = listing(self(atom, True) for atom in atoms_of(expr))
            masses = Script(Glyphs(Kind.LARGE, "∑"), Row([self(expr.variable), boxes.EQUALS, points]))
            return Fence(Row([self(expr.integral, flat), boxes.PLUS, masses, self._factors([expr.summand], flat)]))
        sign, variable = Glyphs(Kind.LARGE, name or _TOTALS.get(expr.func, "inf")), self(expr.variable)
        ends = [self(end, True) for end in uncut(expr.limits)]
        body = self(expr.summand, flat)
        body = Fence(body) if expr.summand.is_Add or is_negative(expr.summand) else body
        if cut := cut_of(expr.limits):
            pairs = zip("><", ends, uncut(expr.limits), strict=True)
            kept = [Row([variable, boxes.relation(r), shown]) for r, shown, end in pairs if not end.is_infinite]
            kept.append(Row([self(cut.at(expr.variable), True), boxes.relation(">"), self(S.Zero)]))
            measure = [boxes.GAP, Row([boxes.DIFFERENTIAL, variable])] if isinstance(expr, nodes.IntegralOver) else []
            return Row([Script(sign, listing(kept)), body, *measure])
        if isinstance(expr, nodes.IntegralOver):
            return Row([Script(sign, *ends) if ends else sign, body, boxes.GAP, Row([boxes.DIFFERENTIAL, variable])])
        if not ends:
            return Row([Script(sign, variable), body])
        if isinstance(expr, nodes.SumOver | nodes.ProductOver):
            return Row([Script(sign, Row([variable, boxes.EQUALS, ends[0]]), ends[1]), body])
        less = boxes.relation("<=" if expr.is_discrete else "<")
        return Row([Script(sign, Row([ends[0], less, variable, less, ends[1]])), body])

    def _supremum(self, total: nodes.Total, flat: bool) -> Box:
        least = nodes.MinimumOver if total.is_discrete else nodes.InfimumOver
        return self._total(least(*total.args), flat, "sup")

    def _matrix_operation(self, expr: Expr, flat: bool) -> Box | None:
        if isinstance(expr, nodes.Grid):
            return boxes.Matrix([[self(entry) for entry in entries] for entries in expr.rows])
        if isinstance(expr, nodes.Array):
            indices = [self(index) for index in expr.args[1:] if index.is_Symbol]
            entries = Fence(self(expr.args[0], flat), "[]")
            return Script(entries, listing(indices)) if indices else entries
        if isinstance(expr, Gradient):
            return Row([self.name("nabla"), self(expr.args[0], flat)])
        if isinstance(expr, nodes.Transpose) and isinstance(expr.arg, nodes.Grid) and len(expr.arg.rows) == 1:
            return boxes.raised(self(expr.arg.args[0]), mark("⊤"))
        if isinstance(expr, nodes.Transpose):
            return boxes.raised(self._primary(expr.args[0], flat), mark("⊤"))
        if isinstance(expr, nodes.Sole | Summed):
            return self(expr.args[0], flat)
        if isinstance(expr, nodes.Entry):
            return Script(Fence(self(expr.args[0], flat), "[]"), listing(number(i + 1) for i in expr.args[1:]))
        if isinstance(expr, nodes.Datum) and not expr.values:
            return self.name(f"{expr.args[0].name.rpartition('_')[0]}_{expr.args[1]}")
        if isinstance(expr, sympy.Tuple):
            return Fence(listing(self(entry, True) for entry in expr))
        if isinstance(expr, nodes.Datum):
            values = expr.args[0].values
            shown = [self(value, True) for value in values[:MAX_SHOWN_DATA]]
            return Script(Fence(listing(shown + [mark("…")] * (len(values) > len(shown)))), self(expr.args[1], True))
        return None

    def _function(self, expr: Expr, flat: bool) -> Box:
        first, last = expr.args[0], expr.args[-1]
        if isinstance(expr, nodes.Held):
            return self._primary(first, flat)
        if isinstance(expr, Bracketed):
            return Fence(self(first, True))
        if isinstance(expr, nodes.Root):
            root = Script(word("root"), self.name(expr.name.partition("_")[2]))
            return Row([root, Fence(listing(self(u, flat) for u in expr.args[2:]))]) if expr.args[2:] else root
        if isinstance(expr, Evaluated | Limit):
            sign = boxes.relation("->" if isinstance(expr, Limit) or _moves(expr) else "=")
            place = Row([self(expr.args[1], True), sign, self(last, True)])
            if isinstance(expr, Limit):
                return Row([Script(Glyphs(Kind.LARGE, "lim"), place), self._primary(first, flat)])
            return Script(Fence(self(first, flat), "[]"), place)
        if isinstance(expr, nodes.Partial):
            orders = ((self(v, True), len(list(run))) for v, run in groupby(expr.args[1:]))
            signs = (Script(mark("∂"), v, number(order) if order > 1 else None) for v, order in orders)
            return Row([*signs, self._primary(first, flat)])
        if isinstance(expr, nodes.Abs | sympy.Abs):
            return Fence(self(first, flat), "||")
        if isinstance(expr, sympy.factorial):
            return row(self._primary(first, flat), mark("!"))
        if isinstance(expr, sympy.binomial):
            return Over(self(first, True), self(last, True), rule=False)
        if isinstance(expr, sympy.exp) and not flat and self(first, True).small < MAX_EXPONENT_OF_E:
            return Script(_E, sup=self(first, True))
        name = _NOTATIONS.get(expr.func) or expr.func.__name__
        head = self.name(name) if isinstance(expr, AppliedUndef) else _head(name.rstrip("^_"))
        if expr.func in RECORDS and name in _SPELLED_OUT and self.is_taken(GREEK[name[0]]):
            name = _SPELLED_OUT[name]
            head = word(name)
        if isinstance(expr, nodes.Det) and isinstance(first, nodes.Grid):
            return Row([head, self(first, flat)])
        if name == "ψ^" and first in (0, 1):
            return Row([Script(head, sup=mark("′")) if first else head, Fence(self(last, flat))])
        if expr.func in RECORDS and name.endswith(("^", "_")):
            order = self(first, True)
            head = Script(head, sup=Fence(order)) if name.endswith("^") else Script(head, order)
            return Row([head, Fence(self(last, flat))])
        return Row([head, Fence(listing(self(argument, flat) for argument in expr.args))])
