"""The bound on the whole simplex. There the inverse of G_n is known outright, because the gradient of a mean is."""

from typing import NamedTuple

from sympy import Expr, Mul, S, expand_mul

from symcrlb.expr.building import power
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array, general_entry
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Diagonal, Transpose, column, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Estimator, Problem
from symcrlb.kernel.rules.order import Squares, Vector
from symcrlb.kernel.rules.simplex import Contraction
from symcrlb.kernel.spaces import Probability, Statistic
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Statistics
from symcrlb.symbolic.simplify.factor import merged
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas import definiteness
from symcrlb.theory.lemmas.general import combined, defined, entries, general_totals, masses, opened, put_in
from symcrlb.theory.samples.moments import Moments, escort_mass
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study


def cells_of_parameters(study: Study) -> list[int] | None:
    """If the model is the whole simplex, with probabilities for parameters: the position of each one's outcome."""
    probabilities = [outcome.probability for outcome in study.support.outcomes]
    whole = len(probabilities) == len(study.parameters) + 1 > 2 and not study.model.design
    if whole and set(study.parameters) <= set(probabilities):
        return [probabilities.index(parameter) for parameter in study.parameters]
    return None


def spread_above_one(study: Context, tilt: Expr, needing: list) -> Step:
    """Z M >= 1, since Z M - 1 is Z times the total of (p/t) (t - 1/Z)^2."""
    x = study.x
    z, m = x.total(merged(x.p / tilt, study.domain)), Moments(study, tilt).total()
    squares = x.total(x.p / tilt * (tilt - 1 / z) ** 2)
    details = {"space": x, "weight": x.p / tilt, "parts": [(S.One, Vector(tilt - 1 / z))]}
    fact = study.step(Squares, squares, S.Zero, relation=">=", needing=needing, **details)
    return combined(z * m, ">=", S.One, [(fact, z)], *masses(study))


def _formula(n: Expr, covariance: Expr, spread: Expr, cross: Expr) -> Expr:
    if n == 1:
        return covariance
    return (covariance - (n - 1) * cross / (n * spread - n + 1)) / (n * power(spread, n - 1))


class _Simplex(NamedTuple):
    """The steps to Z and M, and the columns of the escort's shares q and of d = p - q."""

    normalizer: Step
    mass: Step
    escort: Expr
    shift: Expr


def simplex_bound(study: Study, quantity: Expr) -> Step | None:
    """By Theorem 1, G^-1 is Z times the escort's covariance of the cells' indicators; G_n^-1 is a rank-one update."""
    problem, x, n, axes = quantity.args[1], study.x, study.n, (study.labels,)
    if not (positions := cells_of_parameters(study)) or not study.factorises(problem):
        return None
    unit = study.escort_weight(problem)
    normalizer = escort_mass(study, x.total(unit))
    mass = Moments(study, study.tilt(problem)).mass() if n != 1 else normalizer
    shares = [study.name(f"q_{i + 1}", observation(study).term(unit, i) / normalizer.rhs) for i in positions]
    escort, spread = study.name("q", column(shares), axes), normalizer.rhs * mass.rhs
    shifts = column([study.put(parameter) - share for parameter, share in zip(study.parameters, shares, strict=True)])
    shift = study.name("d", shifts, axes) if n != 1 and spread != 1 else S.Zero
    value = _formula(n, Diagonal(escort) - escort * Transpose(escort), spread, shift * Transpose(shift))
    used = [normalizer, mass, *([] if problem.divergence is None else [study.in_plain_totals(problem.weight(x))])]

    def build() -> Step:
        proof = _Proof(study, problem, positions, study.conditions(*used))
        return proof.in_the_model(_Simplex(normalizer, mass, escort, shift), value)

    return study.postponed(quantity.formula, value, build, *used)


class _Proof:
    """It is in the totals of the cells' indicators T_i, at any indices. Only its last step lists them."""

    def __init__(self, study: Study, problem: Problem, positions: list[int], needing: list[Condition]) -> None:
        self.study, self.problem = study, problem
        x, tilt, labels = study.x, study.tilt(problem), [outcome.label for outcome in study.support.outcomes]
        rules = tuple({label: S(int(label == labels[k])) for label in labels} for k in positions)
        self.cells = Estimator(study.experiment, Statistics(rules, {}), len(rules))
        self.unit = study.escort_weight(problem)
        self.z, self.m = x.total(self.unit), Moments(study, tilt).total()
        parts = [(spread_above_one(study, tilt, needing), study.n), (Condition(S.One, ">"),)]
        self.divisor = combined(expand_mul(study.n * (self.z * self.m - 1) + 1), ">", S.Zero, parts)

    def _indicator(self, index: Expr) -> Expr:
        return Statistic(self.study.x, index, self.cells)

    def _total(self, function: Expr, *indices: Expr) -> Expr:
        return self.study.x.total(Mul(function, *map(self._indicator, indices)))

    def _shift(self, index: Expr) -> Expr:
        return self._total(self.study.p, index) - self._total(self.unit, index) / self.z

    def _gradient(self, index: Expr) -> Expr:
        """The tangent whose product with any other, in the sample's metric, is the slope of an indicator's mean."""
        study, unit, z, n = self.study, self.unit, self.z, self.study.n
        scale = merged(definiteness.weight_of(study, self.problem, study.x) * unit, study.domain)
        centred = unit * (self._indicator(index) - self._total(unit, index) / z)
        update = (n - 1) * self._shift(index) * (z * study.p - unit) / self.divisor.lhs
        return (centred - update) / (scale * n * power(self.m, n - 1))

    def _inverse(self, inverse: Expr) -> Step:
        """That G_n has this inverse. The means' Jacobian is the identity, so it may stand on either side of G_n^-1."""
        study, x, experiment = self.study, self.study.x, self.study.experiment
        metric, i, j, m = definitions.sample_metric(self.problem), experiment.i, experiment.j, experiment.m
        form, sums = opened(study, metric), masses(study, *(Probability(x, u) for u in (i, j, m, experiment.r)))
        form = study.equal(metric, put_in(form.rhs, sums), form, *sums)
        invertible = definiteness.positive_determinant(study, form, self.divisor.domain)
        jacobian = array(self._total(Probability(x, j), i), i, j)
        product = jacobian * form.rhs**-1 * Transpose(jacobian)
        products = [(self._total(Probability(x, m), i), self._gradient(j))]
        details = {"space": x, "metric": form.rhs, "products": products, "subproofs": (invertible,)}
        contraction = study.step(Contraction, product, inverse, self.divisor, *sums, **details)
        cleared = study.equal(form.rhs**-1, product, self._listed(jacobian), invertible)
        quantity = definitions.inverse(self.problem, metric)
        return defined(study, quantity, study.equal(quantity.formula, inverse, form, cleared, contraction))

    def _listed(self, matrix: Expr, *known: Step) -> Step:
        """An array's entries. A total that is known keeps its name."""
        rows, steps = entries(matrix), {step.lhs: step for step in known}
        totals = dict.fromkeys(total for row in rows for entry in row for total in general_totals(entry))
        used = [steps.get(total) or observation(self.study).total(total) for total in totals]
        values = {step.lhs: step.rhs for step in used}
        return self.study.equal(matrix, grid([[substitute(entry, values) for entry in row] for row in rows]), *used)

    def _in_shares(self, parts: _Simplex) -> list[Step]:
        """Z, and each cell's term as its share of Z. So no later step has to open that long sum."""
        study, steps = self.study, [parts.normalizer]
        for k, (share,) in enumerate(study.definitions.get(parts.escort, parts.escort).rows):
            named = [study.equal(share, study.definitions[share])] if share in study.definitions else []
            for total in (self._total(self.unit, S(k)), self._total(self.unit, S(k), S(k))):
                steps.append(study.equal(total, share * parts.normalizer.rhs, observation(study).total(total), *named))
        return steps

    def in_the_model(self, parts: _Simplex, value: Expr) -> Step:
        study, i, j, z, n = self.study, self.study.experiment.i, self.study.experiment.j, self.z, self.study.n
        squares = array(self._total(self.unit, i, j) / z, i, j)
        escort, shift = array(self._total(self.unit, i) / z, i), array(self._shift(i), i)
        bound = _formula(n, squares - escort * Transpose(escort), z * self.m, shift * Transpose(shift))
        formula, whole = definitions.bound(self.problem).formula, opened(study, definitions.normalizer(self.problem))
        inverse = self._inverse(array(general_entry(bound, i, j, study.definitions) * whole.rhs, i, j))
        steps = [study.equal(formula, bound, inverse, whole, self.divisor), parts.normalizer]
        arrays = {squares: Diagonal(parts.escort), escort: parts.escort}
        if n != 1:
            arrays[shift] = parts.shift or column([S.Zero] * len(study.labels))
            divisor = put_in(self.divisor.lhs, [parts.normalizer, parts.mass])
            steps += [parts.mass, definiteness.transferred(divisor, self.divisor, parts.normalizer, parts.mass)]
        known = self._in_shares(parts)
        steps += [study.equal(matrix, named, self._listed(matrix, *known)) for matrix, named in arrays.items()]
        return study.equal(formula, value, *dict.fromkeys(steps))
