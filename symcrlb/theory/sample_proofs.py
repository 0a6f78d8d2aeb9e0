"""The sample's totals for every n, by induction on a generic summand."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from sympy import Expr, Function, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Partial, Transpose
from symcrlb.models.model import ALPHA as alpha
from symcrlb.models.model import N as n
from symcrlb.proof.step import Draws, Rule, Section, Step
from symcrlb.theory.generic import POSITIVE_P, SAMPLE_SIZE, Proof, p, theta_i, theta_j, total, x, y
from symcrlb.theory.study import Study

P, T, SUM = Function("P")(y), Function("T")(x), Function("S")(y)
_DRAWS = Draws(n, x, first={P: p, SUM: T}, next={P: P * p, SUM: SUM + T})


class _Pair(NamedTuple):
    """One summand's total over a single draw, and over n draws."""

    one: Symbol
    sample: Symbol


class _Induction(Proof):
    def __init__(self) -> None:
        super().__init__(Section.SAMPLE, POSITIVE_P, Condition(P, ">"), SAMPLE_SIZE, fixed=[T, SUM])

    def pair(self, name: str, summand: Expr, meaning: str, shown: bool = True) -> _Pair:
        stem, bar, index = name.partition("_")
        one = self.definitions.define(name, total(substitute(summand, _DRAWS.first)))
        sample = self.definitions.define(f"{stem}_n{bar}{index}", total(summand, y))
        if shown:
            reason = (
                meaning if self.steps else f"Let {{0}} be the probability of a sample {{1}} of {{2}} draws. {meaning}"
            )
            self.step(Rule.DEFINITION, sample, self.definitions[sample], reason, terms=(P, y, n, SUM, T))
        return _Pair(one, sample)

    def induce(self, pair: _Pair, recurrence: Expr, closed: Expr, *lemmas: Step) -> Step:
        summand = substitute(self.definitions[pair.sample].summand, _DRAWS.next)
        first = not any(step.rule is Rule.INDUCTION for step in self.steps)
        reason = "One more independent draw multiplies the probability by {0}, and the double sum splits by linearity."
        more = self.equal(total(total(summand), y), recurrence, reason if first else "With one more draw.", terms=(p,))
        reason = "By induction on {0}" + ": it holds for one draw, and the recurrence carries it to {1}" * first + "."
        return self.step(Rule.INDUCTION, pair.sample, closed, reason, more, *lemmas, evidence=_DRAWS, terms=(n, n + 1))

    def escort_mass(self) -> tuple[_Pair, Step]:
        z = self.pair("Z", P ** (1 - alpha), "This total normalises the sample's escort.")
        return z, self.induce(z, z.sample * z.one, z.one**n)


@cache
def _escort() -> tuple[list[Step], list[Step]]:
    proof = _Induction()
    z, mass = proof.escort_mass()
    count, proof.section = len(proof.steps), Section.ESTIMATOR
    u = proof.pair(
        "U", SUM * P ** (1 - alpha), "The escort's total of {3}, the sum of the statistic {4} over the draws."
    )
    first = proof.induce(u, u.sample * z.one + z.sample * u.one, n * z.one ** (n - 1) * u.one, mass)
    w = proof.pair("W", SUM**2 * P ** (1 - alpha), "The same for its square.")
    recurrence = w.sample * z.one + 2 * u.sample * u.one + z.sample * w.one
    closed = n * z.one ** (n - 2) * (z.one * w.one + (n - 1) * u.one**2)
    second = proof.induce(w, recurrence, closed, mass, first)
    variance = w.sample / (n**2 * z.sample) - (u.sample / (n * z.sample)) ** 2
    reason = "So under the escort the sample mean has one draw's variance over {0}; covariances follow by polarisation."
    proof.equal(variance, (w.one / z.one - (u.one / z.one) ** 2) / n, reason, mass, first, second, terms=(n,))
    return proof.steps[:count], proof.steps


def normalizer() -> list[Step]:
    """Z_n = Z^n."""
    return _escort()[0]


def mean_variance() -> list[Step]:
    """The escort's variance of a sample mean is that of one draw, over n."""
    return _escort()[1]


def _tilted(proof: _Induction) -> tuple[_Pair, _Pair, _Pair, _Pair]:
    m = proof.pair("M", P ** (1 + alpha), "This is the sample's tilted mass.")
    xi_i = proof.pair("xi_i", P**alpha * Partial(P, theta_i), "The tilted total of its score.")
    xi_j = proof.pair("xi_j", P**alpha * Partial(P, theta_j), "", shown=False)
    g = proof.pair("G_ij", P ** (alpha - 1) * Partial(P, theta_i) * Partial(P, theta_j), "The sample's metric.")
    return m, xi_i, xi_j, g


@cache
def metric() -> list[Step]:
    """G_n = n M^(n-2) (M G + (n-1) xi xi^T), entry by entry."""
    proof = _Induction()
    m, xi_i, xi_j, g = _tilted(proof)
    mass = proof.induce(m, m.sample * m.one, m.one**n)
    drifts = [
        proof.induce(xi, xi.sample * m.one + m.sample * xi.one, n * m.one ** (n - 1) * xi.one, mass)
        for xi in (xi_i, xi_j)
    ]
    del proof.steps[-2:]  # The second index repeats the first; it is checked as a premise.
    recurrence = g.sample * m.one + xi_i.sample * xi_j.one + xi_i.one * xi_j.sample + m.sample * g.one
    proof.induce(g, recurrence, n * m.one ** (n - 2) * (m.one * g.one + (n - 1) * xi_i.one * xi_j.one), mass, *drifts)
    return proof.steps


@cache
def design() -> list[Step]:
    """Over independent observations that differ, masses multiply while the score's tilted mean and covariance add."""
    proof = _Induction()
    m, xi_i, xi_j, g = _tilted(proof)
    proof.steps.clear()
    joint = [
        total(total(substitute(proof.definitions[pair.sample].summand, _DRAWS.next)), y) for pair in (m, xi_i, xi_j, g)
    ]

    def covariance(mass: Expr, first: Expr, second: Expr, entry: Expr) -> Expr:
        return entry / mass - first * second / mass**2

    parts = [[getattr(pair, side) for pair in (m, xi_i, xi_j, g)] for side in _Pair._fields]
    reason = "Nothing in the recurrences asks the new observation to have the law of the others. So tilted means add,"
    proof.equal(joint[1] / joint[0], xi_i.sample / m.sample + xi_i.one / m.one, reason)
    reason = "and so do tilted covariances. One replication of the design then counts as one observation."
    proof.equal(covariance(*joint), covariance(*parts[0]) + covariance(*parts[1]), reason)
    return proof.steps


def instance(
    study: Study,
    general: Callable[[], list[Step]],
    name: Expr,
    value: Expr,
    pieces: Mapping[str, Expr],
    section: Section = Section.SAMPLE,
) -> None:
    """Record a general proof, and that its conclusion gives this value when the model's pieces are put in by name."""
    domain = study.domain

    def steps() -> list[Step]:
        *_, conclusion = proof = general()
        at = {Symbol(key): piece for key, piece in pieces.items()} | {
            conclusion.name or conclusion.lhs: name,
            n: study.n,
        }
        reason = f"The general result, with this model's pieces{' at alpha = 0' * study.is_classical}."
        return [*proof, Step(Rule.INSTANCE, name, value, domain, reason, section, premises=(conclusion,), at=at)]

    study.record(steps)


def metric_instance(study: Study, value: Expr, mass: Expr, drift: Expr, one: Expr, order: int = 1) -> None:
    """Record that `value` is the metric of n draws, given M, xi and G of one."""
    stem = study.metric_name if order == 1 else f"{study.metric_name}_{order}"
    name = Symbol(f"{stem}_n", commutative=value.is_commutative)
    instance(study, metric, name, value, {"M": mass, "xi_i": drift, "xi_j": Transpose(drift), "G_ij": one})
