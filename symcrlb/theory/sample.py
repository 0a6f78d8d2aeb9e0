"""From one observation to n independent ones, (17)."""

from sympy import Expr, S

from symcrlb.algebra.definitions import power
from symcrlb.algebra.nodes import Grid, Transpose
from symcrlb.proof.step import Section
from symcrlb.theory import sample_proofs
from symcrlb.theory.moments import Moments, row_normalizer
from symcrlb.theory.study import Study


def outer(study: Study, vector: Expr) -> Expr:
    """v v^T, or the number zero, which drops out of a sum."""
    entries = study.definitions.get(vector, vector)
    return (
        S.Zero if isinstance(entries, Grid) and not any(row[0] for row in entries.rows) else vector * Transpose(vector)
    )


def normalizer(study: Study) -> Expr:
    """Z^n, the total of 1/w over all samples."""
    whole = study.name("Z", study.over_rows(row_normalizer(study), product=True), (), "The escort's normalizer.")
    if study.n != 1:
        study.record(sample_proofs.normalizer)
    return power(whole, study.n)


def sample_metric(moments: Moments, n: Expr) -> tuple[Expr, Expr]:
    """G_n = n M^(n-2) (M G + (n-1) xi xi^T), as a scalar and a matrix whose product it is."""
    study = moments.study
    if study.model.design and moments.tilt != 1:
        study.record(sample_proofs.metric, sample_proofs.design)
        return n * power(moments.mass(), n), moments.score_covariance() + n * outer(study, moments.score_mean())
    if n == 1:
        return S.One, moments.metric()
    study.record(sample_proofs.metric)
    if moments.tilt == 1:
        return n, moments.metric()
    mass, metric, cross = moments.mass(), moments.metric(), outer(study, moments.drift())
    if cross is S.Zero:
        return n * power(mass, n - 1), metric
    return n * power(mass, n - 2), mass * metric + (n - 1) * cross


def named_sample_metric(study: Study) -> Expr:
    """G_n, under that name if it is a matrix that is not simply a multiple of G."""
    moments = Moments(study)
    scale, matrix = sample_metric(moments, study.n)
    if matrix.is_commutative or matrix.is_Symbol:
        return scale * matrix
    return study.name("G_n", scale * matrix, moments.square, "The metric of the sample.", Section.SAMPLE)


def sample_drift(moments: Moments, n: Expr) -> tuple[Expr, Expr]:
    """xi_n = n M^(n-1) xi, as a scalar and a column."""
    if moments.study.model.design:
        return n * power(moments.mass(), n), moments.score_mean()
    return (S.One if n == 1 else n * power(moments.mass(), n - 1)), moments.drift()
