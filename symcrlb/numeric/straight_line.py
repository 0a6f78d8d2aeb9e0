"""A formula as a list of scalar assignments that keeps its named pieces, and that floating point can run.

M^(n-2) and Z^n each leave the range of a double long before their product does. So every value is carried as
`factor * exp(scale)`, and the exponential is taken once the scales have met.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Add, Dummy, Expr, Function, Mul, S, Symbol

from symcrlb.errors import UndecidedError
from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.conditions import NONPOSITIVE
from symcrlb.expr.functions import RECORDS
from symcrlb.expr.matrices import Rows, array_rows
from symcrlb.expr.names import Definitions, size
from symcrlb.expr.nodes import (
    Array,
    Datum,
    Det,
    Diagonal,
    Entry,
    Grid,
    Held,
    MinimumOver,
    Phi,
    ProductOver,
    SumOver,
    Total,
    Trace,
    Transpose,
    phi,
)
from symcrlb.expr.special import besseli, besselk
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.text import brief

MAX_PLAIN_EXPONENT = 16
MAX_PLAIN_BITS = 500
MAX_TERMS = 100_000
MIN_NAMED_SIZE = 8
ALPHA = Symbol("alpha")

# SymPy knows nothing of these, so it cannot take exp(u + log(v)) apart again.
EXP, LOG, EXPM1, LOGADDEXP, LOGPHI = map(Function, ("exp", "log", "expm1", "logaddexp", "logPhi"))
ABS, MAX, MIN, LOG1P, LOGGAMMA = map(Function, ("Abs", "max", "min", "log1p", "loggamma"))
# The term of an endless sum, with the probability of its outcome.
_BESIDE = Function("beside")


class Unwritable(UndecidedError):
    """A part of a formula that no list of assignments computes."""


class Scaled(NamedTuple):
    factor: Expr
    scale: Expr = S.Zero

    @property
    def plain(self) -> Expr:
        return self.factor if self.scale is S.Zero else self.factor * EXP(self.scale)

    @property
    def logarithm(self) -> Expr:
        if self.factor.is_Pow and not self.factor.exp.is_Integer:
            return self.scale + self.factor.exp * LOG(self.factor.base)
        return self.scale if self.factor is S.One else self.scale + LOG(self.factor)


class ScaledRows(NamedTuple):
    rows: Rows
    scale: Expr = S.Zero


class Assignment(NamedTuple):
    name: Symbol
    value: Expr


class Loop(NamedTuple):
    """The totals share their range. The body gives what their terms need.

    An endless sum stops once `rest`, which is computed after each term, is not positive. If it never is, it gives nan.
    """

    totals: dict[Symbol, Total]
    body: "list[Assignment | Loop]"
    rest: Assignment | None = None


def _endless(totals: dict[Symbol, Total], body: list[Assignment | Loop]) -> Loop:
    """Small terms alone would end a sum before its bulk, so the probabilities must also have reached 1."""
    summand, x, low, _ = next(iter(totals.values())).args
    terms = {u: Assignment(Dummy(f"{u.name}_term"), total.summand.args[0]) for u, total in totals.items()}
    mass = Dummy("mass")
    sums = {u: term.name for u, term in terms.items()} | {mass: summand.args[1]}
    tail = (x - low + 1) * Add(*(ABS(term.name) for term in terms.values()))
    rest = MAX(sympy.Float("0.999999999") - mass, tail - sympy.Float("1e-16") * reduce(MIN, map(ABS, totals)))
    finite = {u: SumOver(term, x, low, low + MAX_TERMS) for u, term in sums.items()}
    return Loop(finite, [*body, *terms.values()], Assignment(Dummy("rest"), rest))


class StraightLine:
    """`lines` has the assignments. A total is only ever the whole of one, and its variable is its own."""

    def __init__(self, domain: Domain, for_speed: bool = False) -> None:
        """For speed, no repeat is computed twice, and powers of one base share its logarithm."""
        self.for_speed = for_speed
        self.lines, self._names = Definitions(), dict[Expr, Symbol]()
        self.pivots: list[Expr] = []  # each over its diagonal entry: near 0, an inverse has lost its digits
        self.top = _Scope(self, domain)

    def named(self, name: str, formula: Expr) -> Expr:
        if formula.is_Atom:
            return formula
        if formula not in self._names:
            self._names[formula] = Dummy(name)
            self.lines[self._names[formula]] = formula
        return self._names[formula]

    def entries(self, value: Expr) -> list[Expr]:
        """Row by row."""
        if isinstance(value, Grid):
            return [self.top.plain(entry) for row in value.rows for entry in row]
        rows, scale = self.top.matrix(value)
        common = Scaled(S.One, scale).plain
        common = self.named("scale", common) if len(rows) * len(rows[0]) > 1 else common
        return [entry * common for row in rows for entry in row]

    def program(self, outputs: Sequence[Expr]) -> tuple[list[Assignment | Loop], list[Expr]]:
        """The statements in order, and the outputs over them. What is repeated gets a name."""
        used, least = self.lines.used_by(*outputs), 0 if self.for_speed else MIN_NAMED_SIZE
        counts, pending = Counter[Expr](), [*used.values(), *outputs]
        while pending:
            counts[node := pending.pop()] += 1
            pending += node.args if counts[node] == 1 else ()
        lines, done = Definitions(), dict[Expr, Expr]()

        def shortened(node: Expr, name: Symbol | None = None) -> Expr:
            if node.args and node not in done:
                parts = tuple(map(shortened, node.args))
                done[node] = node if parts == node.args else node.func(*parts)
                # 1/u is a division where it is used.
                is_divisor = node.is_Pow and node.exp == -1
                if name is None and counts[node] > 1 and size(done[node], 99) >= least and not is_divisor:
                    name = Dummy("u")
                if name is not None:
                    lines[name], done[node] = done[node], name
            return done.get(node, node)

        for name, formula in used.items():
            done[name] = shortened(formula, name)
        outputs = list(map(shortened, outputs))
        return _scheduled(lines, outputs, set(), set()), outputs


def _scheduled(lines: Definitions, wanted: Iterable[Expr], known: set[Symbol], around: set[Symbol]) -> list:
    """Each line stands outside every loop that it can. Totals of one range share a loop, unless one needs another."""
    variables = {total.variable for total in lines.values() if isinstance(total, Total)} - around
    due = [u for u in lines.used_by(*wanted) if u not in known and variables.isdisjoint(lines.free(u))]
    needs = {u: lines.nodes(lines[u]).intersection(due) for u in due}
    statements, known = list[Assignment | Loop](), set(known)
    while due:
        ready = (u for u in due if needs[u] <= known and not isinstance(lines[u], Total))
        name = next(ready, due[0])
        if isinstance(first := lines[name], Total):
            alike = (u for u in due if isinstance(lines[u], Total) and lines[u].args[1:] == first.args[1:])
            totals = {u: lines[u] for u in alike if needs[u] <= known}
            terms = [total.summand for total in totals.values()]
            body = _scheduled(lines, terms, known, around | {first.variable})
            statements.append((_endless if first.is_endless else Loop)(totals, body))
            known.update(totals)
        else:
            statements.append(Assignment(name, first))
            known.add(name)
        due = [u for u in due if u not in known]
    return statements


def flattened(statements: Iterable[Assignment | Loop]) -> Iterator[Assignment]:
    for statement in statements:
        if isinstance(statement, Loop):
            yield from flattened(statement.body)
            yield from map(Assignment._make, statement.totals.items())
        else:
            yield statement


class _Scope:
    """Translates formulas, at the top or within the total over a variable."""

    def __init__(self, line: StraightLine, domain: Domain, outer: "_Scope | None" = None, variable: Expr = GAP) -> None:
        self._line, self._domain, self._outer, self._variable = line, domain, outer, variable
        self._pieces, self._named = domain.definitions, line.named
        self._scalars: dict[Expr, Scaled] = {variable: Scaled(Dummy(variable.name))} if outer else {}
        self._matrices: dict[Expr, ScaledRows] = {}
        self._inner: dict[tuple[Expr, ...], _Scope] = {}

    def plain(self, expr: Expr) -> Expr:
        return self.scalar(expr).plain

    def scalar(self, expr: Expr, name: str = "total") -> Scaled:
        if self._outer and self._variable not in self._pieces.free(expr):
            return self._outer.scalar(expr, name)
        if expr not in self._scalars:
            self._scalars[expr] = self._total(expr, name) if isinstance(expr, Total) else self._scalar(expr)
        return self._scalars[expr]

    def _is_steep(self, scale: Expr) -> bool:
        """Whether it grows with a count, such as the size of the sample."""
        nodes = self._line.lines.nodes(scale)
        return any(
            u in self._domain.integers
            or isinstance(u, Total)
            or u.func == LOGGAMMA
            or (u.is_Mul and abs(u.as_coeff_Mul()[0]) > MAX_PLAIN_EXPONENT)
            for u in nodes
        )

    def _piece(self, name: str, formula: Expr) -> Scaled:
        name = name.partition("(")[0]
        factor, scale = value = self.scalar(formula, name)
        if scale is S.Zero or not (factor.is_number or self._is_steep(scale)):
            return Scaled(self._named(name, value.plain))
        if factor is S.One or self._domain.is_positive(formula):
            return Scaled(S.One, self._named(f"log_{name}", value.logarithm))
        return Scaled(self._named(f"{name}_scaled", factor), scale)

    def _scalar(self, expr: Expr) -> Scaled:
        if expr in self._pieces:
            return self._piece(expr.name, self._pieces[expr])
        if expr.is_Rational and abs(expr.p.bit_length() - expr.q.bit_length()) > MAX_PLAIN_BITS:
            return Scaled(sympy.sign(expr), sympy.log(abs(expr).evalf(20)))
        if expr.is_Atom:
            return Scaled(expr)
        if expr.is_Mul:
            factors, scales = zip(*map(self.scalar, expr.args), strict=True)
            return Scaled(Mul(*factors), Add(*scales))
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, Held):
            return self.scalar(expr.args[0])
        if isinstance(expr, Datum):
            return Scaled(Datum(expr.args[0], self.plain(expr.args[1])))
        if isinstance(expr, Choice):
            return self._choice(expr)
        if isinstance(expr, Entry | Trace | Det):
            rows, scale = self.matrix(expr.args[0])
            if isinstance(expr, Det):
                return Scaled(Mul(*self._swept(rows)[0]), len(rows) * scale)
            places = [expr.args[1:]] if isinstance(expr, Entry) else [(k, k) for k in range(len(rows))]
            return Scaled(Add(*(rows[i][j] for i, j in places)), scale)
        if expr.func not in RECORDS:
            raise Unwritable(f"{brief(expr)} has no closed form")
        return self._function(expr)

    def _choice(self, expr: Choice) -> Scaled:
        test, branches = self.plain(expr.test), list(map(self.scalar, expr.args[1:]))
        return Scaled(*(Choice(test, *parts) for parts in zip(*branches, strict=True)))

    def _function(self, expr: Expr) -> Scaled:
        head, last = expr.func, expr.args[-1]
        if head in (phi, sympy.factorial, sympy.binomial, sympy.cot) and (same := RECORDS[head].synonym):
            # Held keeps SymPy from writing out the gamma function of a number.
            return self.scalar(same(*(Held(u) if u.is_number and u is not last else u for u in expr.args)))
        if head is sympy.log and self.scalar(last).scale is not S.Zero:
            return Scaled(self.scalar(last).logarithm)
        if head is sympy.erfc:
            return Scaled(S(2), LOGPHI(-sympy.sqrt(2) * self.plain(last)))
        if head in (sympy.cosh, sympy.sinh):
            height = ABS(u := self.plain(last))
            odd = Choice(u, S.One, S.One, S.NegativeOne) * EXPM1(-2 * height)
            return Scaled((1 + EXP(-2 * height) if head is sympy.cosh else odd) / 2, height)
        if logarithm := {sympy.exp: S, sympy.gamma: LOGGAMMA, Phi: LOGPHI}.get(head):
            return Scaled(S.One, logarithm(self.plain(last)))
        if head is sympy.polygamma and expr.args[0] == 0:
            return Scaled(Function("digamma")(self.plain(last)))
        call = Function(head.__name__)(*map(self.plain, expr.args))
        return Scaled(call, {besseli: ABS(self.plain(last)), besselk: -self.plain(last)}.get(head, S.Zero))

    def _power(self, base: Expr, exponent: Expr) -> Scaled:
        (factor, scale), times = self.scalar(base), self.plain(exponent)
        is_mild = abs(times) <= MAX_PLAIN_EXPONENT if times.is_Rational else self._pieces.free(exponent) <= {ALPHA}
        if factor is S.One or (factor.is_Rational and factor <= 0):
            return Scaled(factor**times, scale * times)
        if is_mild:
            by_logarithm = self._line.for_speed and not times.is_Rational
            return Scaled(EXP(times * LOG(factor)) if by_logarithm else factor**times, scale * times)
        # Any other power is defined only for a positive base.
        if not self._domain.is_whole(exponent) or self._domain.is_positive(base):
            return Scaled(S.One, times * Scaled(factor, scale).logarithm)
        sign = Choice(factor, S.NegativeOne, S.Zero, S.One)
        return Scaled(sign**times, times * (scale + LOG(Choice(factor, -factor, S.One, factor))))

    def _sum(self, total: Expr) -> Scaled:
        constant, rest = total.as_coeff_Add()
        weight, function = rest.as_coeff_Mul()
        function = self._pieces.get(function, function)
        # In a tail these cancel.
        if isinstance(function, Phi) and constant == -weight:
            return Scaled(constant, LOGPHI(-self.plain(function.args[0])))
        if isinstance(function, sympy.erf) and abs(constant) == abs(weight):
            return Scaled(2 * constant, LOGPHI(sympy.sqrt(2) * weight / constant * self.plain(function.args[0])))
        # So does the chance 1 - (1 - u)^k that a rare event happens at all.
        base, exponent = function.as_base_exp()
        is_chance = constant == -weight and base.as_coeff_Add()[0] == 1 and self._domain.is_positive(base)
        if is_chance and self._domain.sign((base - 1) * exponent) <= NONPOSITIVE:
            return Scaled(weight * EXPM1(self.plain(exponent) * LOG1P(self.plain(base - 1))))
        groups: dict[Expr, Expr] = {}
        for factor, scale in map(self.scalar, total.args):
            groups[scale] = groups.get(scale, S.Zero) + factor
        terms = [Scaled(factor, scale) for scale, factor in groups.items()]
        if len(terms) == 1:
            return terms[0]
        if len(terms) == 2 and terms[0].factor + terms[1].factor == 0 and terms[0].factor.is_Rational:
            less, more = sorted(terms, key=lambda term: term.factor)
            if less.scale is S.Zero and not self._is_steep(more.scale) and not self._domain.is_positive(total):
                return Scaled(more.factor * EXPM1(more.scale))
            if more.scale is S.Zero or self._domain.is_positive(total):
                return Scaled(less.factor * EXPM1(less.scale - more.scale), more.scale)
        is_steep = any(self._is_steep(term.scale) for term in terms)
        has_exp = any(isinstance(u, sympy.exp) for term in total.args for u in Mul.make_args(term))
        if (is_steep or has_exp) and all(map(self._domain.is_positive, total.args)):
            return Scaled(S.One, reduce(LOGADDEXP, (term.logarithm for term in terms)))
        top = self._highest(list(groups)) if is_steep else S.Zero
        return Scaled(Add(*(Scaled(factor, scale - top).plain for factor, scale in terms)), top)

    def _highest(self, scales: Sequence[Expr]) -> Expr:
        distinct = list(dict.fromkeys(scales))
        return distinct[0] if len(distinct) == 1 else self._named("largest", reduce(MAX, distinct))

    def _total(self, total: Total, name: str) -> Scaled:
        law = [u for u in self._pieces.used_by(total.summand) if u.name == f"p({total.variable})"]
        # Where the outcome stands in no exponent, the tail is too heavy to be summed term by term.
        exponents = (u.args[-1] for u in self._pieces.nodes(*law) if u.is_Pow or isinstance(u, sympy.exp))
        is_light = any(total.variable in self._pieces.free(u) for u in exponents)
        can_stop = isinstance(total, SumOver) and is_light and total.limits[0].is_Integer
        if not isinstance(total, SumOver | ProductOver | MinimumOver) or (total.is_endless and not can_stop):
            kind = "endless sum" if total.is_discrete else "integral"
            raise Unwritable(f"the {kind} over {total.variable} has no closed form")
        if total.args[1:] not in self._inner:
            self._inner[total.args[1:]] = _Scope(self._line, self._domain.within(total), self, total.variable)
        inner = self._inner[total.args[1:]]
        span, term = list(map(self.plain, total.limits)), inner.scalar(total.summand)
        variable = inner.plain(total.variable)
        if isinstance(total, ProductOver) and (term.factor is S.One or inner._domain.is_positive(total.summand)):
            return Scaled(S.One, self._named(f"log_{name}", SumOver(term.logarithm, variable, *span)))
        fixed = [u for u in Add.make_args(term.scale) if variable not in self._line.lines.free(u)]
        scale = Add(*filter(self._is_steep, fixed)) if isinstance(total, SumOver) else S.Zero
        if scale.has(LOGGAMMA):  # It belongs with the other factorials of a binomial coefficient.
            scale = S.Zero
        summand = Scaled(term.factor, term.scale - scale).plain
        if total.is_endless:
            summand = _BESIDE(summand, inner.plain(law[0]))
        return Scaled(self._named(name, total.func(summand, variable, *span)), scale)

    def matrix(self, expr: Expr, name: str = "A") -> ScaledRows:
        if self._outer and self._variable not in self._pieces.free(expr):
            return self._outer.matrix(expr, name)
        if expr not in self._matrices:
            self._matrices[expr] = self._matrix(expr, name)
        return self._matrices[expr]

    def _labels(self, piece: Expr, name: str, rows: Rows) -> Callable[[int, int], str]:
        axes = {len(axis): axis for axis in self._pieces.axes.get(piece, ())}
        down, across = (axes.get(count, range(1, count + 1)) for count in (len(rows), len(rows[0])))
        return lambda i, j: f"{name}_{down[i]}_{across[j]}" if len(across) > 1 else f"{name}_{down[i]}"

    def _all_named(self, rows: Rows, name: str, piece: Expr = GAP) -> Rows:
        label = self._labels(piece, name, rows)
        return [[self._named(label(i, j), u) for j, u in enumerate(row)] for i, row in enumerate(rows)]

    def _matrix(self, expr: Expr, name: str) -> ScaledRows:
        if expr.is_commutative:
            factor, scale = self.scalar(expr)
            return ScaledRows([[factor]], scale)
        if expr in self._pieces:
            name = expr.name.partition("(")[0]
            if isinstance(formula := self._pieces[expr], Grid | Array):
                rows, scale = self._listed(formula, name, expr)
            else:
                rows, scale = self.matrix(formula, name)
            return ScaledRows(self._all_named(rows, name if scale is S.Zero else f"{name}_scaled", expr), scale)
        if isinstance(expr, Grid | Array):
            return self._listed(expr, name, expr)
        if expr.is_Add:
            return self._matrix_sum(expr, name)
        if expr.is_Mul:
            scalars, matrices = expr.args_cnc()
            factor, scale = self.scalar(Mul(*scalars))
            parts = [self.matrix(u, name) for u in matrices]
            rows = self._product([part.rows for part in parts])
            return ScaledRows([[factor * u for u in row] for row in rows], scale + Add(*(u.scale for u in parts)))
        if not (isinstance(expr, Transpose | Diagonal) or (expr.is_Pow and expr.exp.is_Integer)):
            raise Unwritable(f"the entries of {brief(expr)} are not known")
        rows, scale = self.matrix(base := expr.args[0], name)
        if isinstance(expr, Transpose):
            return ScaledRows(list(map(list, zip(*rows, strict=True))), scale)
        if isinstance(expr, Diagonal):
            return ScaledRows(
                [[u if i == j else S.Zero for j in range(len(rows))] for i, (u,) in enumerate(rows)], scale
            )
        if expr.exp < 0:
            stem = base.name if base.is_Symbol else name
            rows = self._all_named(self._swept(rows)[1], f"{stem}_inverse", base)
        return ScaledRows(self._product([rows] * abs(expr.exp.p)), scale * expr.exp)

    def _listed(self, matrix: Expr, name: str, piece: Expr) -> ScaledRows:
        rows = matrix.rows if isinstance(matrix, Grid) else array_rows(matrix)
        label = self._labels(piece, name, rows)
        entries = [[self.scalar(u, label(i, j)) for j, u in enumerate(row)] for i, row in enumerate(rows)]
        scales = [u.scale for row in entries for u in row if u.factor is not S.Zero] or [S.Zero]
        top = self._highest(scales) if all(map(self._is_steep, scales)) else S.Zero
        return ScaledRows([[Scaled(u.factor, u.scale - top).plain for u in row] for row in entries], top)

    def _matrix_sum(self, total: Expr, name: str) -> ScaledRows:
        terms = [self.matrix(u, name) for u in total.args]
        scales = [term.scale for term in terms]
        top = self._highest(scales) if any(map(self._is_steep, scales)) else S.Zero
        shape = max((term.rows for term in terms), key=lambda rows: len(rows) * len(rows[0]))
        rows = [[S.Zero] * len(row) for row in shape]
        for u, (entries, scale) in zip(total.args, terms, strict=True):
            for i, j in product(range(len(rows)), range(len(rows[0]))):
                # A scalar is a multiple of the identity.
                entry = entries[i][j] if not u.is_commutative else entries[0][0] if i == j else S.Zero
                rows[i][j] += Scaled(entry, scale - top).plain
        return ScaledRows(rows, top)

    def _product(self, factors: Sequence[Rows]) -> Rows:
        def times(left: Rows, right: Rows) -> Rows:
            left, right = self._all_named(left, "A"), self._all_named(right, "B")
            return [[Add(*map(Mul, row, column)) for column in zip(*right, strict=True)] for row in left]

        return reduce(times, factors)

    def _swept(self, rows: Rows) -> tuple[list[Expr], Rows]:
        """The pivots and the inverse, by the sweep operator, which keeps a symmetric matrix symmetric."""
        rows = start = self._all_named(rows, "A")
        pivots, order = list[Expr](), range(len(rows))
        for k in order:
            pivots.append(pivot := rows[k][k])
            if pivot is S.Zero:
                raise Unwritable("it inverts a matrix that is not definite")
            self._line.pivots.append(pivot / (start[k][k] or 1))
            swept = [[rows[i][j] - rows[i][k] * rows[k][j] / pivot for j in order] for i in order]
            for i in order:
                swept[i][k], swept[k][i] = rows[i][k] / pivot, rows[k][i] / pivot
            swept[k][k] = -1 / pivot
            rows = self._all_named(swept, f"sweep{k + 1}") if k + 1 in order else swept
        return pivots, [[-u for u in row] for row in rows]
