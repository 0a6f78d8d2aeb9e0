"""A study evaluates the kernel's definitions in one model: each general term is replaced by a step to its value."""

from collections.abc import Callable
from importlib import import_module

from sympy import Add, Expr, Mul, S, expand_mul

from symcrlb.expr.building import multiplied
from symcrlb.expr.matrices import array
from symcrlb.expr.names import at_values, size, substitute
from symcrlb.expr.nodes import Array, Component, Generic, Index, Total, Transpose
from symcrlb.kernel.definitions import At, Eguchi, Quantity, Weight
from symcrlb.kernel.rules.totals import AtOutcome
from symcrlb.kernel.signs.domain import range_conditions
from symcrlb.kernel.spaces import MOVING, Space, Statistic, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.factor import merged, product_of
from symcrlb.theory.context.context import Context, is_zero_matrix, outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import FIRST, general, is_slope, placed, power_of_p, split_constant
from symcrlb.theory.lemmas.general import by_formula, defined, entries, general_totals, instance, put_in, substituted
from symcrlb.theory.quantities.outliers import off_corners
from symcrlb.theory.samples.base import Summand, Totaller
from symcrlb.theory.samples.independent import Independent
from symcrlb.theory.samples.listed import Multisets, Tuples
from symcrlb.theory.samples.moments import Moments, escort_mass
from symcrlb.theory.samples.observation import closed, observation
from symcrlb.theory.samples.rows import over_rows

# For a quantity by its name, a step about its formula that is better than evaluating that part by part.
Method = Callable[..., Step | None]
METHODS: dict[str, Method] = {}


def method(function: Method) -> Method:
    """Registers function(study, quantity) under its name."""
    METHODS[function.__name__.strip("_")] = function
    return function


class Study(Context):
    """Study(model, values, divergence): one model under one divergence, at some fixed values."""

    def evaluate(self, formula: Expr) -> Step:
        return self.once(("value", formula), lambda: self._evaluate(formula))

    def _is_general(self, node: Expr) -> bool:
        if isinstance(node, Array):
            return not node.has(Component)
        if isinstance(node, Total):  # The summand of a total over a space may be a constant.
            return is_general_total(node) or MOVING in self.definitions.free(node)
        return isinstance(node, Generic)

    def general_parts(self, formula: Expr) -> list[Expr]:
        return outermost(formula, self._is_general)

    def _evaluate(self, formula: Expr) -> Step:
        if isinstance(formula, Quantity):
            import_module("symcrlb.theory.quantities.registry")  # No result may turn on which methods were imported.
            better = METHODS[formula.name](self, formula) if formula.name in METHODS else None
            step = better or self.evaluate(formula.formula)
            return step if step.lhs == formula else defined(self, formula, step)
        if isinstance(formula, Eguchi):
            return self.then(self.differentiated(formula))
        if isinstance(formula, At):
            return self._at_outcome(formula)
        if isinstance(formula, Array) and self._is_general(formula):
            return self._array(formula)
        if is_general_total(formula):
            return self._total(formula)
        if isinstance(formula, Total) and self._is_general(formula):
            return self._over_range(formula)
        return substituted(self, formula, list(map(self.evaluate, self.general_parts(formula))))

    def tilt(self, problem: Expr) -> Expr:
        """p w(p) without its constant factor, which is p^alpha for BHHJ."""
        if problem.divergence is None:
            return S.One

        def derive() -> Expr:
            return merged(placed(split_constant(multiplied(weights.weight(self), FIRST))[1], self.x), self.domain)

        return self.once(("tilt", "own"), derive)

    def escort_weight(self, problem: Expr) -> Expr:
        """p over the tilt: the escort before it is normalised."""
        return merged(self.p / self.tilt(problem), self.domain)

    def factorises(self, problem: Expr) -> bool:
        """Whether the tilt is a power of p, so that a sample's is the product of its draws'."""
        return power_of_p(general(self.tilt(problem), self.x)) is not None

    def differentiated(self, node: Eguchi) -> Step:
        """Eguchi's rule is applied once at any indices, and each component is an instance of that."""
        space, problem, first, second = node.args
        experiment, indices = self.experiment, (*first, *second)
        letters = (experiment.i, experiment.j, experiment.k, experiment.l)[: len(indices)]
        rule = weights.derivative(self, problem.eguchi(space, letters[: len(first)], letters[len(first) :]))
        return instance(self, rule, {letter: i for letter, i in zip(letters, indices, strict=True) if letter != i})

    def in_plain_totals(self, formula: Expr) -> Step:
        """With Eguchi's rule applied, and with constant factors in front of each total."""
        nodes = outermost(formula, lambda node: isinstance(node, Eguchi | Weight | Quantity))
        steps = [self.evaluate(u) if isinstance(u, Quantity) else weights.derivative(self, u) for u in nodes]
        if any(not isinstance(node, Quantity) for node in nodes) and weights.is_sum(self):
            self.tilt(self.problem)
        written, plain = put_in(formula, steps), {}
        for total in general_totals(written):
            factors = Mul.make_args(merged(total.summand, self.domain))
            inside = [factor for factor in factors if total.variable in self.definitions.free(factor)]
            plain[total] = multiplied(*(u for u in factors if u not in inside), total.of(multiplied(*inside)))
        return self.equal(formula, substitute(written, plain), *steps)

    def totaller(self, total: Total) -> Totaller:
        """The way in which a total is taken."""
        space: Space = total.variable
        if space.size is None:
            return observation(self)
        if drawn := [statistic for statistic in total.atoms(Statistic) if not statistic.is_additive]:
            draws = len(drawn[0].args[2].meaning.used)
            return self.once(("tuples", space, draws), lambda: Tuples(self, space, draws))
        kind = Multisets if Summand.of(total).exponent(space) is None else Independent
        return self.once((kind, space), lambda: kind(self, space))

    def _total(self, total: Total) -> Step:
        plain = self.in_plain_totals(total)
        return self.totaller(total).total(total) if plain.rhs == total else self.then(plain)

    def _over_range(self, total: Total) -> Step:
        """A sum over a design's rows, or a mean over a range of outliers."""
        steps = list(map(self.evaluate, self.general_parts(total.summand)))
        if any(total.variable == axis.variable for axis in self.model.rows):
            return over_rows(self, total, *steps, summand=put_in(total.summand, steps))
        ranges = [node for node in (total, *total.summand.atoms(Total)) if node.limits and self._is_general(node)]
        if len(ranges) > 1:
            steps = list(map(self.evaluate, outermost(total, lambda node: isinstance(node, At))))
        closing = closed(self, _innermost(put_in(total, steps), lambda term: merged(term, self.domain.within(total))))
        return self.equal(total, closing.rhs, self.equal(total, closing.lhs, *steps), closing)

    def _at_outcome(self, node: At) -> Step:
        token, formula = node.args
        named, used = self.once(("named totals", formula), lambda: self.with_named_totals(formula))
        value, place = observation(self).at(named, token.meaning), token.meaning.values
        corners = off_corners(self, token.meaning) if any(map(is_slope, formula.atoms(Generic))) else []
        ranges = (c for axis in self.model.ranges.axes if place for c in range_conditions(axis.total(S.One)))
        inside = (c.map(lambda side: self.put(at_values(side, place, self.model.definitions))) for c in ranges)
        return self.step(AtOutcome, node, value, *used, needing=self.needed(*corners, *inside))

    def with_named_totals(self, formula: Expr) -> tuple[Expr, list[Step]]:
        plain = self.in_plain_totals(formula)
        totals = [self.named_total(total) for total in general_totals(plain.rhs)]
        return put_in(plain.rhs, totals), totals if plain.lhs == plain.rhs else [plain, *totals]

    def named_total(self, total: Total) -> Step:
        """A total of one observation, under the name that the moments give it."""
        summand = Summand.of(total)
        tilted = (merged(total.summand * tilt, self.domain) for tilt in self.remembered("tilt"))
        if not summand.slopes and self.p in tilted:
            return escort_mass(self, total)
        positions = [int(i) for slope in summand.slopes for i in slope.args[1:]]
        stem = ("M", "xi", "G")[min(len(positions), 2)]
        return self.named(self.subscripted(stem, *positions, rows=True), self.evaluate(total))

    def _array(self, node: Array) -> Step:
        """As a formula in arrays of single totals if it is one, and otherwise entry by entry."""
        entry, row, column = node.args
        plain = self.in_plain_totals(entry)
        if plain.rhs != entry:
            return _collected(self, self.then(self.equal(node, _as_matrices(plain.rhs, row, column), plain)))
        if (matrices := _as_matrices(entry, row, column)) != node:
            return _collected(self, self.then(self.equal(node, matrices)))
        if is_general_total(entry) and (better := self._array_of_totals(node)):
            return better
        return self.entry_by_entry(node, [list(map(self.evaluate, row)) for row in entries(node)])

    def _array_of_totals(self, node: Array) -> Step | None:
        total, summand = node.args[0], Summand.of(node.args[0])
        if total.variable.size is not None:
            return self.totaller(total).array(node)
        if not summand.has_only_slopes_of(node):
            return None
        tilt = product_of([(summand.kernel, S.One), (self.p, S(len(summand.slopes) - 1))], self.domain)
        moments = Moments(self, tilt)
        return by_formula(self, node, lambda value: value, moments.drift() if node.args[2] == 0 else moments.metric())


def _collected(study: Study, step: Step) -> Step:
    """Without the products of a zero matrix, and multiplied out if terms then cancel."""
    if not step.rhs.is_Add or step.rhs.is_commutative:
        return step
    kept = [term for term in step.rhs.args if not any(map(is_zero_matrix, Mul.make_args(term)))]
    value = min(Add(*kept), Add(*map(expand_mul, kept)), key=size) if kept else step.rhs
    return study.equal(step.lhs, value, step)


def _innermost(total: Expr, change: Callable[[Expr], Expr]) -> Expr:
    return total.of(_innermost(total.summand, change)) if isinstance(total, Total) else change(total)


def _as_matrices(entry: Expr, row: Expr, column: Expr) -> Expr:
    """c T_ij + d U_i V_j as c T + d U V^T, where T, U and V are arrays of single totals."""

    def matrix(term: Expr) -> Expr:
        scalars, parts = list[Expr](), list[Expr]()
        for factor in Mul.make_args(term):
            (parts if factor.free_symbols & {row, column} else scalars).append(factor)
        parts.sort(key=lambda part: column in part.free_symbols)
        if len(parts) == 2 and column not in parts[0].free_symbols and row not in parts[1].free_symbols:
            second = substitute(parts[1], {column: row}) if Index.partner(row) == column else parts[1]
            index = row if second != parts[1] else column
            return Mul(*scalars) * array(parts[0], row) * Transpose(array(second, index))
        return Mul(*scalars) * Array(Mul(*parts), row, column)

    return Add(*map(matrix, Add.make_args(entry)))
