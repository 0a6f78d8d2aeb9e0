"""From one observation to n independent ones, (17)."""

from sympy import Expr, S, Symbol

from symcrlb.expr.names import multiplied, power
from symcrlb.expr.nodes import Grid, Transpose, column
from symcrlb.proof.step import Section
from symcrlb.theory import induced, sample_proofs, weights
from symcrlb.theory.moments import Moments, row_normalizer
from symcrlb.theory.multisets import multisets, needs_multisets
from symcrlb.theory.study import Study


def outer(study: Study, vector: Expr) -> Expr:
    """v v^T, or the number zero, which drops out of a sum."""
    entries = study.definitions.get(vector, vector)
    return (
        S.Zero if isinstance(entries, Grid) and not any(row[0] for row in entries.rows) else vector * Transpose(vector)
    )


def normalizer(study: Study) -> Expr:
    """Z^n, the total of 1/w over all samples."""
    if needs_multisets(study):
        total = multisets(study).total(1 / study.weight)
        return study.name("Z_n", total, (), "The normalizer of the sample's escort.", Section.SAMPLE)
    whole = study.name("Z", study.over_rows(row_normalizer(study), product=True), (), "The escort's normalizer.")
    if study.n != 1 and whole != 1:
        sample_proofs.instance(study, sample_proofs.normalizer, Symbol("Z_n"), power(whole, study.n), {"Z": whole})
    return power(whole, study.n)


def sample_metric(moments: Moments, n: Expr) -> tuple[Expr, Expr]:
    """G_n = n M^(n-2) (M G + (n-1) xi xi^T), as a scalar and a matrix whose product it is."""
    study = moments.study
    if study.model.design and moments.tilt != 1:
        study.record(sample_proofs.metric, sample_proofs.design)
        return n * power(moments.mass(), n), moments.score_covariance() + n * outer(study, moments.score_mean())
    if n == 1:
        return S.One, moments.metric()
    mass, one, drift = moments.mass(), moments.metric(), moments.drift()
    if (cross := outer(study, drift)) is S.Zero:
        scale, matrix, drift = n * power(mass, n - 1), one, S.Zero
    else:
        scale, matrix = multiplied(n, power(mass, n - 2)), mass * one + (n - 1) * cross
    sample_proofs.metric_instance(study, multiplied(scale, matrix), mass, drift, one, moments.order)
    return moments.centred(n, scale * matrix) if moments.is_centred and cross is not S.Zero else (scale, matrix)


def metric(study: Study) -> Expr:
    """The divergence's metric on one observation, or on one replication of a design."""
    if not weights.is_sum(study) or (study.model.design and needs_multisets(study)):
        return induced.metric(study)
    scale, matrix = sample_metric(Moments(study), S.One)
    return weights.weight(study).scale * scale * matrix


def named_sample_metric(study: Study) -> Expr:
    """G_n, under that name if it is a matrix that is not simply a multiple of G."""
    if needs_multisets(study):
        return induced.metric(study, study.n)
    moments = Moments(study)
    scale, matrix = sample_metric(moments, study.n)
    if matrix.is_commutative or matrix.is_Symbol:
        return multiplied(scale, matrix)
    return study.name("G_n", scale * matrix, moments.square, "The metric of the sample.", Section.SAMPLE)


def sample_drift(moments: Moments, n: Expr) -> tuple[Expr, Expr]:
    """xi_n = n M^(n-1) xi, as a scalar and a column."""
    if moments.study.model.design:
        return n * power(moments.mass(), n), moments.score_mean()
    return (S.One if n == 1 else n * power(moments.mass(), n - 1)), moments.drift()


def tilted_covariance(study: Study) -> Expr:
    """K_n, the covariance under the model of the sample's tilted score w(P) grad(P)."""
    if needs_multisets(study):
        samples, tilted = multisets(study), [study.weight * study.slope(parameter) for parameter in study.parameters]
        means = column([samples.total(study.p * score) for score in tilted])
        squares = study.symmetric(study.labels, lambda i, j: samples.total(study.p * tilted[i] * tilted[j]))
        return squares - outer(
            study, study.name("xi_n", means, (study.labels,), "The tilted score's mean.", Section.SAMPLE)
        )
    scale, matrix = sample_metric(Moments(study, 2), study.n)
    factor, drift = sample_drift(Moments(study), study.n)
    return scale * matrix - factor**2 * outer(study, drift)
