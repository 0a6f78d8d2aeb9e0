"""An estimator's mean under the model, its covariance under the escort, and the bound that it is held to."""

from functools import cache
from itertools import islice
from typing import Any

from sympy import Expr, S, Tuple

from symcrlb.errors import InputError, ModelError
from symcrlb.expr.building import multiplied
from symcrlb.expr.conditions import NONZERO, Condition
from symcrlb.expr.matrices import Entries, array
from symcrlb.expr.names import at_values, size
from symcrlb.expr.nodes import Entry, Index, Total, Transpose, column, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Estimator
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.spaces import Probability, Statistic
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Statistics
from symcrlb.models.normalisers import require_no_moving_break
from symcrlb.models.validation import unproved
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import brief, point_text
from symcrlb.symbolic.simplify.factor import factored, shortest, tidy
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.lemmas.general import by_formula, entries, general_totals, put_in
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.targets import named_jacobian
from symcrlb.theory.samples.listed import Tuples
from symcrlb.theory.samples.moments import escort_mass, symmetric
from symcrlb.theory.samples.observation import observed
from symcrlb.theory.samples.rows import summed
from symcrlb.theory.study import Study, method


def _where_defined(study: Study, statistics: Statistics, requirements: tuple[Condition, ...]) -> list[Condition]:
    """What the estimator's formulas need at every outcome, or at every sample."""
    definitions, draws, conditions = study.model.definitions, statistics.used, []
    space = study.experiment.sample(S(len(draws)), "u")
    way = Tuples(study, space, len(draws)).way if draws else None
    cases, _, axes = way.listing(space) if way else ([[(o, 1)] for o in study.support.outcomes], (), study.support.axes)
    for case in cases if requirements else ():
        outcomes = [outcome for outcome, _ in case]
        drawn = {u: outcomes[draws.index(k)].values[x] for u, (x, k) in statistics.draws.items()} or outcomes[0].values
        needed = [c.map(lambda side: study.put(at_values(side, drawn, definitions))) for c in requirements]  # noqa: B023
        for condition in unproved(needed, [*study.experiment.rows, *axes], study.domain):
            if draws and not axes:
                raise ModelError(f"The estimator is not shown to be defined at {point_text(drawn)}. Correct it.")
            if not draws and study.domain.decide(condition) is False:
                raise ModelError(f"The estimator is undefined at the outcome '{outcomes[0].label}'. Correct it.")
            conditions += study.needed(condition)
    return conditions


def estimator_of(study: Study, given: Any = None) -> Estimator:
    """The kernel's estimator, which here also has its `labels`, its `targets` and the `conditions` that it needs."""

    def build() -> Estimator:
        read = study.model.estimator if given is None else study.model.read_estimator(given)
        if read is None:
            raise InputError('This quantity needs an estimator. Add one to the model, such as [estimator] theta = "x".')
        targets = [study.apart(statistic.target) for statistic in read.statistics]
        require_no_moving_break(Tuple(*targets), study.parameters, study.model.definitions)
        rules = (study.apart(s.rule) if isinstance(s.rule, Expr) else s.rule for s in read.statistics)
        statistics = Statistics(tuple(rules), read.draws)
        if read.draws and not (study.n.is_Integer and study.n >= statistics.used[-1]):
            last = statistics.used[-1]
            raise InputError(f"The estimator uses draw {last}, so it needs a fixed n of at least that. Give n={last}.")
        if read.draws and study.model.design:
            raise InputError("In a design the estimator must be a sample mean. Write it in x and the columns.")
        estimator = Estimator(study.experiment, statistics, len(read.statistics))
        estimator.labels = tuple(statistic.label for statistic in read.statistics)
        estimator.targets = list(map(study.put, targets))
        estimator.conditions = _where_defined(study, statistics, tuple(c.map(study.apart) for c in read.requirements))
        return estimator

    return study.once(("estimator", repr(given)), build)


def _request(study: Study, name: str, given: Any, rank: int) -> Request:
    estimator = estimator_of(study, given)
    return Request(study.problem.quantity(name, estimator), (estimator.labels,) * rank, estimator.conditions)


@Quantity
def estimator_mean(study: Study, estimator: Any = None) -> Request:
    """The estimator's mean under the model."""
    return _request(study, "estimator_mean", estimator, 1)


@Quantity
def escort_variance(study: Study, estimator: Any = None) -> Request:
    """The estimator's covariance under the escort of the sample: the left side of (17)."""
    return _request(study, "escort_variance", estimator, 2)


@Quantity
def estimator_bound(study: Study, estimator: Any = None) -> Request:
    """The bound for the estimator's own mean, biased or not (Corollary 2)."""
    return _request(study, "estimator_bound", estimator, 2)


@Quantity
def gap(study: Study, estimator: Any = None) -> Request:
    """`escort_variance` less `estimator_bound`, which (17) shows to be semidefinite."""
    note = (
        "The gap is zero exactly when A - H G_n^-1 w(P) grad(P) is the same for every sample, where A is the "
        "estimator, H the Jacobian of its mean, P the sample's probability and w the weight."
    )
    return _request(study, "gap", estimator, 2)._replace(notes=() if study.divergence == BHHJ else (note,))


@Quantity
def mean_gradient(study: Study, estimator: Any = None) -> Request:
    """The gradient (9) of the estimator's mean in the sample's metric, G_n^-1 H^T: a column for each component."""
    request = _request(study, "mean_gradient", estimator, 1)
    return request._replace(axes=(study.labels, *request.axes))


def _simplified(study: Study, value: Expr) -> Expr:
    if size(value) < 3:
        return value
    return shortest(factored(value, study.domain, study.definitions, True, 100_000), tidy(value, study.domain))


def _count(study: Study) -> Step:
    """The observations in one replication."""
    return summed(study, study.equal(S.One, S.One))


def _expectations(study: Study, formula: Expr, estimator: Estimator, j: Expr | None = None) -> Step:
    """The estimator's mean or, with an index j, its Jacobian. That of a sample mean is one observation's."""
    x, a, order = study.x, estimator.a, [None] if j is None else Index.values(j)

    def total(a: Expr, j: Expr | None) -> Expr:
        return x.total(multiplied(Statistic(x, a, estimator), x.p if j is None else Probability(x, j)))

    if estimator.meaning.draws:
        step = study.evaluate(formula)
    else:
        rows = [[summed(study, observed(study, total(k, i))) for i in order] for k in Index.values(a)]
        sums = study.entry_by_entry(array(study.experiment.over_rows(total(a, j)), a, j or S.Zero), rows)
        step = by_formula(study, formula, lambda matrix, count: matrix / count, sums, _count(study))
    short = [[_simplified(study, entry) for entry in row] for row in Entries(study.definitions).rows(step.rhs)]
    return study.equal(formula, grid(short), step, needing=estimator.conditions)


@method
def _estimator_mean(study: Study, quantity: Expr) -> Step:
    estimator, notes = quantity.args[2], list[str]()
    step = _expectations(study, quantity.formula, estimator)

    def shown(mean: Expr, target: Expr, label: str) -> Expr:
        """With a note if it is not what the component estimates."""
        if is_zero(mean - target, study.domain):
            return target
        bias = Certifier([mean - target], study.domain)
        biased = any(bias.signs(point)[0] <= NONZERO for point in islice(points(study.domain, bias.symbols), 3))
        notes.append(
            f"The estimator of {label} is {'biased' if biased else 'not proved unbiased'}: its mean is "
            f"{brief(study.definitions.unfold(mean), 120)}. It is held to the bound for that mean."
        )
        return mean

    means = [Entry(step.rhs, k, 0) for k in range(len(estimator.labels))]
    value = column(list(map(shown, means, estimator.targets, estimator.labels)))
    return study.equal(step.lhs, value, step, notes=tuple(notes))


@method
def _mean_jacobian(study: Study, quantity: Expr) -> Step:
    """It carries the mean's conditions and notes: the mean must exist to have a slope."""
    mean = study.evaluate(definitions.estimator_mean(*quantity.args[1:]))
    step = _expectations(study, quantity.formula, quantity.args[2], study.experiment.j)
    return study.equal(step.lhs, step.rhs, step, subproofs=(mean,))


@method
def _mean_gradient(study: Study, quantity: Expr) -> Step:
    problem, estimator = quantity.args[1:]
    inverse = study.evaluate(definitions.inverse(problem, definitions.sample_metric(problem)))
    jacobian = named_jacobian(study, definitions.mean_jacobian(problem, estimator))
    return study.equal(quantity.formula, inverse.rhs * Transpose(jacobian.rhs), inverse, jacobian)


def _moment_name(estimator: Estimator, stem: str, *indices: int) -> str:
    return "_".join([stem, *(str(i + 1) for i in indices if len(estimator.labels) > 1)])


def _of_a_mean(study: Study, quantity: Expr) -> Step:
    """Cov_escort(T)/n, centred on the escort's own mean. In a design the observations' covariances add."""
    (problem, estimator), x, experiment = quantity.args[1:], study.x, study.experiment
    unit = study.escort_weight(problem)
    normalizer = escort_mass(study, x.total(unit))

    @cache
    def total(*indices: Expr | int) -> Expr:
        return x.total(multiplied(unit, *(Statistic(x, S(i), estimator) for i in indices)))

    def covariance(z: Expr, second: Expr, first: Expr, other: Expr) -> Expr:
        return second / z - first * other / z**2

    def centre(i: int) -> Step:
        first, name = observed(study, total(i)), study.subscripted(_moment_name(estimator, "t", i), rows=True)
        mean = study.equal(first.lhs / normalizer.lhs, first.rhs / normalizer.rhs, first, normalizer)
        return study.named(name, mean)

    def centred(i: int) -> Expr:
        return study.once(("centre", estimator, i), lambda: centre(i)).rhs

    def entry(i: int, j: int) -> Step:
        used = [normalizer, *(observed(study, total(*indices)) for indices in ((i, j), (i,), (j,)))]
        second, first = used[1].rhs / normalizer.rhs, centred(i)
        is_indicator = i == j and second == study.definitions.get(first, first)
        short = first * (1 - first) if is_indicator else second - first * centred(j)
        return summed(study, study.equal(covariance(*(step.lhs for step in used)), short, *dict.fromkeys(used)))

    a, b = estimator.a, estimator.b
    general_entry = experiment.over_rows(covariance(normalizer.lhs, total(a, b), total(a), total(b)))
    matrix = symmetric(study, general_entry, a, entry)
    matrix = matrix if matrix.rhs.is_commutative else study.named("V", matrix, (estimator.labels,) * 2)
    weight = study.in_plain_totals(problem.weight(x))
    return by_formula(study, quantity.formula, lambda v, c, _: v / (study.n * c**2), matrix, _count(study), weight)


@method
def _escort_variance(study: Study, quantity: Expr) -> Step:
    problem, estimator = quantity.args[1:]
    if (study.factorises(problem) or study.experiment.y is study.x) and not estimator.meaning.draws:
        step = _of_a_mean(study, quantity)
        return study.equal(step.lhs, step.rhs, step, needing=estimator.conditions)
    general_entry = quantity.formula.args[0] if isinstance(estimator.a, Index) else quantity.formula

    def moment(total: Total) -> Step:
        powers = total.summand.as_powers_dict()
        indices = sorted(int(u.args[1]) for u in total.atoms(Statistic) for _ in range(powers[u]))
        return study.named(_moment_name(estimator, "t" if len(indices) == 1 else "u", *indices), study.evaluate(total))

    def entry(i: int, j: int) -> Step:
        formula = entries(quantity.formula)[i][j]
        steps = list(map(moment, general_totals(formula)))
        return study.equal(formula, put_in(formula, steps), *steps, needing=estimator.conditions)

    return symmetric(study, general_entry, estimator.a, entry)
