"""The bound on the whole simplex. There the inverse of G_n is known outright, because the gradient of a mean is."""

from sympy import Expr, S

from symcrlb.expr.matrices import array
from symcrlb.expr.names import power, substitute
from symcrlb.expr.nodes import Diagonal, Transpose, column
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Estimator
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Squares, Term, Vector
from symcrlb.kernel.rules.simplex import Contraction
from symcrlb.kernel.spaces import Probability, Statistic, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Statistics
from symcrlb.symbolic.simplify.factor import merged
from symcrlb.theory.context.context import Context
from symcrlb.theory.divergences.forms import general, power_of_p
from symcrlb.theory.lemmas import definiteness
from symcrlb.theory.lemmas.general import defined, entries, masses, opened, outermost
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
    terms = [Term(fact.statement, z)]
    return study.step(Combination, z * m, S.One, *masses(study), relation=">=", terms=terms, subproofs=(fact,))


def _formula(n: Expr, covariance: Expr, spread: Expr, cross: Expr) -> Expr:
    if n == 1:
        return covariance
    return (covariance - (n - 1) * cross / (n * spread - n + 1)) / (n * power(spread, n - 1))


def simplex_bound(study: Study, quantity: Expr) -> Step | None:
    """By Theorem 1, G^-1 is Z times the escort's covariance of the cells' indicators; G_n^-1 is a rank-one update."""
    problem, x, n, axes = quantity.args[1], study.x, study.n, (study.labels,)
    tilt = study.tilt(problem)
    if not (positions := cells_of_parameters(study)) or (tilt != 1 and power_of_p(general(tilt, x)) is None):
        return None
    inverse_weight = merged(x.p / tilt, study.domain)
    normalizer = escort_mass(study, x.total(inverse_weight))
    mass = Moments(study, tilt).mass() if n != 1 else normalizer
    shares = [study.name(f"q_{i + 1}", observation(study).term(inverse_weight, i) / normalizer.rhs) for i in positions]
    escort, spread = study.name("q", column(shares), axes), normalizer.rhs * mass.rhs
    shifts = column([study.put(parameter) - share for parameter, share in zip(study.parameters, shares, strict=True)])
    shift = study.name("d", shifts, axes) if n != 1 and spread != 1 else S.Zero
    covariance = Diagonal(escort) - escort * Transpose(escort)
    value, plain = _formula(n, covariance, spread, shift * Transpose(shift)), study.in_plain_totals(problem.weight(x))

    def build() -> Step:
        return _proof(study, quantity, positions, (normalizer, mass), escort, shift, value)

    return study.postponed(quantity.formula, value, build, normalizer, mass, plain)


def _proof(
    study: Study,
    quantity: Expr,
    positions: list[int],
    totals: tuple[Step, Step],
    escort: Expr,
    shift: Expr,
    value: Expr,
) -> Step:
    problem, experiment, x, n = quantity.args[1], study.experiment, study.x, study.n
    i, j, m, r, tilt = experiment.i, experiment.j, experiment.m, experiment.r, study.tilt(problem)
    labels = [outcome.label for outcome in study.support.outcomes]
    rules = tuple({label: S(int(label == labels[k])) for label in labels} for k in positions)
    cells = Estimator(experiment, Statistics(rules, {}), len(rules))
    cells.labels = study.labels
    z, big_m, needing = totals[0].lhs, Moments(study, tilt).total(), study.conditions(*totals)
    unit = merged(x.p / tilt, study.domain)

    def indicator(index: Expr) -> Expr:
        return Statistic(x, index, cells)

    def mean(function: Expr, index: Expr) -> Expr:
        return x.total(function * indicator(index))

    # The tangent whose product with any other, in the sample's metric, is the slope of an indicator's mean.
    metric, whole = definitions.sample_metric(problem), definitions.normalizer(problem)
    form, total = opened(study, metric), opened(study, whole)
    sums = masses(study, form.rhs)
    form = study.equal(metric, substitute(form.rhs, {s.lhs: s.rhs for s in sums}), form, *sums)
    scale = (definiteness.weight_of(study, problem, x) * unit).simplify()
    d_i, d_j = (mean(x.p, k) - mean(unit, k) / z for k in (i, j))
    tangent = unit * (indicator(j) - mean(unit, j) / z) - (n - 1) * d_j * (z * x.p - unit) / (n * z * big_m - n + 1)
    tangent /= scale * n * power(big_m, n - 1)
    entry = _formula(
        n, x.total(unit * indicator(i) * indicator(j)) / z - mean(unit, i) * mean(unit, j) / z**2, z * big_m, d_i * d_j
    )
    above = spread_above_one(study, tilt, needing)
    divisor = study.step(
        Combination,
        n * z * big_m - n + 1,
        S.Zero,
        relation=">",
        subproofs=(above,),
        terms=[Term(above.statement, n), Term(Signs(S.One, S.Zero, study.domain, relation=">").statement)],
    )
    known = [divisor, *masses(study, Probability(x, m), Probability(x, r))]
    slopes = array(mean(Probability(x, j), i), i, j)
    unit_matrix = study.evaluate(slopes)
    definite = definiteness.definite_metric(
        study,
        metric,
        definiteness.identified(study, definiteness.own_moments(study, problem), study.where(value, needing)),
    )
    invertible = definiteness.has_inverse(definiteness.transferred(form.rhs, definite, form))
    product, inverse = slopes * form.rhs**-1 * Transpose(slopes), array(entry * total.rhs, i, j)
    details = {"space": x, "metric": form.rhs, "products": [(mean(Probability(x, m), i), tangent)]}
    contraction = study.step(Contraction, product, inverse, *known, subproofs=(invertible,), **details)
    cleared = study.equal(form.rhs**-1, product, unit_matrix, invertible)
    inverted = definitions.inverse(problem, metric)
    chain = defined(study, inverted, study.equal(inverted.formula, inverse, form, cleared, contraction))
    general_bound = study.equal(quantity.formula, array(entry, i, j), chain, total, divisor)
    return study.equal(
        quantity.formula, value, general_bound, _in_the_model(study, general_bound.rhs, value, totals, divisor)
    )


def _in_the_model(study: Study, general_bound: Expr, value: Expr, totals: tuple[Step, Step], divisor: Step) -> Step:

    known = {step.lhs: step for step in totals}
    used = [t for row in entries(general_bound) for entry in row for t in outermost(entry, is_general_total)]
    steps = [known.get(total) or study.evaluate(total) for total in dict.fromkeys(used)]
    concrete = study.step(
        Combination,
        substitute(divisor.lhs, {s.lhs: s.rhs for s in totals}),
        S.Zero,
        *totals,
        relation=">",
        terms=[Term(divisor.statement)],
        subproofs=(divisor,),
    )
    return study.equal(general_bound, value, *steps, concrete)
