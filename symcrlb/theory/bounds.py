"""The generalized Cramér–Rao bound (17), and the covariances that go with it."""

from collections.abc import Sequence

from sympy import Expr, Mul, S

from symcrlb.errors import InputError
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import multiplied, power
from symcrlb.expr.nodes import Diagonal, Entry, Partial, Transpose, column, grid
from symcrlb.proof.step import Rule, Section
from symcrlb.symbolic.simplify.factor import product_of, tidy
from symcrlb.theory import bound_proofs, weights
from symcrlb.theory.divergences import BHHJ
from symcrlb.theory.identifiability import require_inverse
from symcrlb.theory.moments import Moments, row_normalizer
from symcrlb.theory.sample import named_sample_metric, normalizer, outer, tilted_covariance
from symcrlb.theory.study import Study


def sandwich(bread: Expr, filling: Expr, order: int) -> Expr:
    """bread filling bread^T, which has this order."""
    product = bread * filling * Transpose(bread)
    return Entry(product, 0, 0) if order == 1 else product


def inverse_sample_metric(study: Study) -> Expr:
    require_inverse(study, Moments(study).definite_part())
    metric = named_sample_metric(study)
    return product_of([(metric, -S.One)], study.domain) if metric.is_commutative else metric**-1


def cells_of_parameters(study: Study) -> list[int] | None:
    """If the model is the whole simplex, with probabilities for parameters: the position of each one's outcome."""
    probabilities = [outcome.probability for outcome in study.support.outcomes]
    whole = len(probabilities) == len(study.parameters) + 1 > 2 and not study.model.design
    if whole and set(study.parameters) <= set(probabilities):
        return [probabilities.index(parameter) for parameter in study.parameters]
    return None


def _simplex_bound(study: Study, positions: list[int]) -> Expr:
    """By Theorem 1, G^-1 is Z times the escort's covariance; G_n^-1 is a rank-one update of that."""
    n, axes, total = study.n, (study.labels,), row_normalizer(study)
    shares = [
        study.name(f"q_{i + 1}", study.term(1 / study.weight, i) / total, (), "An escort probability.", Section.BOUND)
        for i in positions
    ]
    escort = study.name("q", column(shares), axes, "The escort, without its last outcome.", Section.BOUND)
    value = covariance = Diagonal(escort) - escort * Transpose(escort)
    mass, shift = S.One if n == 1 else Moments(study).mass(), S.Zero
    if n != 1:
        spread = total * mass
        if spread != 1:
            shifts = [study.put(parameter) - share for parameter, share in zip(study.parameters, shares, strict=True)]
            shift = study.name("d", column(shifts), axes, "The model's probabilities less the escort's.", Section.BOUND)
        value = (value - (n - 1) * shift * Transpose(shift) / (n * spread - n + 1)) / (n * power(spread, n - 1))
    bound_proofs.simplex(study, value, total, mass, covariance, shift)
    return value


def parameter_bound(study: Study) -> Expr:
    """G_n^-1 / Z^n."""
    study.record(bound_proofs.inequality)
    if weights.weight(study).factorises and (positions := cells_of_parameters(study)):
        return _simplex_bound(study, positions)
    inverse = inverse_sample_metric(study)
    return multiplied(inverse, product_of([(normalizer(study), -S.One)], study.domain))


def transformed(study: Study, covariance: Expr, slopes: Sequence[Sequence[Expr]], labels: tuple[str, ...]) -> Expr:
    """H covariance H^T, for functions of the parameters whose Jacobian is H."""
    if [list(row) for row in slopes] == [[S(int(p == q)) for p in study.parameters] for q in study.parameters]:
        return covariance
    meaning = "The Jacobian of what is estimated."
    jacobian = study.name("H", grid(slopes), (labels, study.labels), meaning, Section.BOUND)
    scalars, matrices = covariance.args_cnc()
    return Mul(*scalars) * sandwich(jacobian, Mul(*matrices), len(labels))


def function_slopes(study: Study, functions: Sequence[Expr]) -> list[list[Expr]]:
    model = study.model
    rows = [[tidy(differentiate(f, p, model.definitions), model.domain) for p in study.parameters] for f in functions]
    for function, row in zip(functions, rows, strict=True):
        for parameter, slope in zip(study.parameters, row, strict=True):
            study.step(
                Rule.ALGEBRA, Partial(function, parameter), slope, "Differentiate.", Section.BOUND, domain=model.domain
            )
    return [[study.put(slope) for slope in row] for row in rows]


def attaining_covariance(study: Study) -> Expr:
    """G_n^-1 K_n G_n^-1, (18), where K_n is the covariance of the sample's tilted score."""
    study.record(bound_proofs.attainment)
    inverse, meaning = inverse_sample_metric(study), "The covariance of the sample's tilted score."
    return (
        inverse
        * study.name("K_n", tilted_covariance(study), (study.labels,) * 2, meaning, Section.COVARIANCE)
        * inverse
    )


def _require_an_estimator(study: Study) -> None:
    """Minimising a Bregman divergence from the empirical law is M-estimation. On a finite support, minimising any
    other sum over outcomes is the same to first order; on an infinite one it needs more than the model gives.
    """
    if study.divergence == BHHJ:
        return
    weights.weight(study)
    study.record("The estimator is the one that minimises this divergence from the observed frequencies.")
    if not study.support.is_finite and not weights.is_bregman(study):
        raise InputError(
            f"No asymptotic covariance follows for {study.divergence.title} on an infinite support, since its "
            "estimator is no M-estimator. Use a Bregman divergence, such as BHHJ."
        )


def asymptotic_covariance(study: Study) -> Expr:
    """G^-1 K G^-1 / n: the sandwich covariance of the estimator that solves (4)."""
    _require_an_estimator(study)
    moments, twice = Moments(study), Moments(study, 2)
    metric = moments.metric()
    require_inverse(study, metric)
    if study.model.design:
        spread = study.symmetric(
            study.labels,
            lambda i, j: study.over_rows(twice.row_metric(i, j) - moments.row_drift(i) * moments.row_drift(j)),
        )
    elif moments.tilt == 1:
        return 1 / (study.n * metric)
    else:
        spread = twice.metric() - outer(study, moments.drift())
    study.record(bound_proofs.sandwich)
    spread = study.name("K", spread, moments.square, "The covariance of the tilted score.", Section.COVARIANCE)
    return metric**-1 * spread * metric**-1 / study.n
