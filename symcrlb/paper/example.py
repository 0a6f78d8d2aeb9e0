"""The paper's Example 1: the sample mean of Bernoulli draws against the bound, for every n, alpha and theta."""

from dataclasses import dataclass, replace
from itertools import product

from sympy import Expr, Rational, S, Symbol, Tuple

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import column
from symcrlb.kernel import definitions
from symcrlb.kernel.rules.algebra import Instance
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Term, Vector
from symcrlb.kernel.spaces import ALPHA as alpha
from symcrlb.kernel.spaces import N as n
from symcrlb.kernel.spaces import ProbabilityAt
from symcrlb.kernel.step import Step
from symcrlb.numeric.exact_zeros import vanishes
from symcrlb.paper.finding import Finding, Point, contradicted, established, holds_at
from symcrlb.printing.text import text
from symcrlb.theory.lemmas.general import combined, opened, substituted
from symcrlb.theory.lemmas.gram import gram_lemma, in_totals
from symcrlb.theory.quantities.estimators import estimator_of
from symcrlb.theory.quantities.points import admitted
from symcrlb.theory.results.verdicts import Status, Steps, Verdict
from symcrlb.theory.samples.moments import Moments, escort_mass
from symcrlb.theory.study import Study

theta, d = Symbol("theta"), Symbol("d")
AS_PRINTED = (Condition(n, ">", S.One), Condition(alpha, "!="))
OFF_CENTRE = Condition(theta, "!=", S.Half)
EVERYWHERE = "Every integer n >= 1, every real alpha and 0 < theta < 1."
SIMPLE_VALUES = {theta: [Rational(k, 4) for k in (1, 2, 3)], alpha: [S.One, S.Half, -S.One], n: [S(2), S(3)]}


@dataclass(frozen=True)
class Conjecture:
    """What is to be proved about the derived quantities. Nothing here is believed until the checker agrees."""

    excess: Expr = (theta * (1 - theta)) ** (1 - alpha) * (theta**alpha - (1 - theta) ** alpha) ** 2
    growth: Expr = (1 + d) ** (n - 2)
    linear: Expr = 1 + n * d


class _WithRival(Study):
    """The rival is any estimator, so what holds it has no value, and stays a formula in totals."""

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self.rival = definitions.Estimator(self.experiment, None, 1, "A")

    def evaluate(self, formula: Expr) -> Step:
        return opened(self, formula, samples=False) if formula.has(self.rival) else super().evaluate(formula)


def _equal_at(study: Study, variance: Step, bound: Step, point: Point) -> Step:
    there = holds_at(study, Condition(variance.rhs, "=", bound.rhs), point)
    return study.added_up(variance.lhs, bound.lhs, [there], variance, bound)


def _as_printed(study: Study, variance: Step, bound: Step) -> Finding:
    """The counterexample is the first simple point at which the two sides are equal."""
    label = "Example 1, as printed"
    statement = "For n > 1 and alpha != 0, the sample mean's escort variance exceeds the bound at every theta."
    candidates = (dict(zip(SIMPLE_VALUES, values, strict=True)) for values in product(*SIMPLE_VALUES.values()))
    point = next((at for at in candidates if vanishes(variance.rhs - bound.rhs, at, study.domain)), None)
    if point is None:
        return Finding(label, statement, Verdict(Status.UNDECIDED, "No counterexample was found."), "", Steps())
    at = {theta: point[theta]}
    there = holds_at(study, Condition(variance.rhs, "=", 1 / (4 * n)), at)
    value = study.added_up(variance.lhs, there.rhs, [there], variance)
    scope = f"At theta = {at[theta]} both sides are always 1/(4 n)."
    shown = established(study, label, statement, scope, value, _equal_at(study, variance, bound, at))
    return contradicted(shown, Condition(variance.lhs, ">", bound.lhs), point, *AS_PRINTED)


def _above_one(study: Study, excess: Step, conjecture: Conjecture) -> Step:
    """The ratio is above 1 for any positive d, and delta is positive as unequal numbers have unequal powers."""
    growth, linear, needing = conjecture.growth, conjecture.linear, [Condition(d, ">"), AS_PRINTED[0]]
    terms = [Term(Condition(growth, ">=", S.One), linear), Term(Condition(linear, ">", S.One))]
    general = study.step(Combination, growth * linear, S.One, needing=needing, relation=">", terms=terms)
    positive = study.step(Signs, excess.lhs, S.Zero, excess, needing=[*AS_PRINTED, OFF_CENTRE], relation=">")
    values, used = {d: excess.lhs}, (general, positive)
    ratio = substitute(general.lhs, values)
    return Instance(ratio, S.One, positive.domain, relation=">", general=general, values=values, subproofs=used)


def _optimal(study: _WithRival, variance: Step, t: Expr) -> Finding:
    """The escort is the model at t, where the derivative of an unbiased estimator's mean is 1 as it is everywhere."""
    problem, y, rival = study.problem, study.experiment.y, study.rival
    functions = Tuple(ProbabilityAt(y, admitted(study, Tuple(t)), S.Zero))
    slope, matrix = definitions.mean_response(problem, functions, rival), definitions.gram_matrix(problem, functions)
    lower, normalizer = definitions.gram_bound(problem, functions, slope), definitions.normalizer(problem)
    values = [study.evaluate(matrix), study.evaluate(normalizer)]
    domain = study.where(lower, study.conditions(*values))
    lemma = gram_lemma(study, lower, rival, Vector(column(functions)), matrix, slope, domain)
    study.experiment.letters |= {lemma.lhs: "V_A", slope: "H_A"}
    supposed = study.supposed(slope, 1)
    attained = study.equal(1 / (matrix * normalizer), variance.lhs, *values, variance)
    same = study.equal(lower, variance.lhs, *in_totals(study, supposed.domain, lower)[:1], supposed, attained)
    step = combined(lemma.lhs, ">=", variance.lhs, [(lemma,)], same, domain=same.domain)
    statement = "The sample mean is optimal: no unbiased estimator has less escort variance."
    outline = (
        f"An unbiased estimator A has a mean whose derivative at t = {text(study.definitions[t])} is H_A = 1. "
        "Let Gamma be the sum of w(y) times the squared derivative of P(y) there. By Cauchy–Schwarz, "
        "its escort variance is V_A >= H_A^2/(Gamma N), and 1/(Gamma N) = V_T."
    )
    found = established(study, "Example 1, and the optimal estimator", statement, EVERYWHERE, step)
    return replace(found, outline=outline)


def findings(conjecture: Conjecture | None = None) -> list[Finding]:
    conjecture, study = conjecture or Conjecture(), _WithRival("bernoulli")
    problem, estimator, p = study.problem, estimator_of(study), study.p
    variance = study.evaluate(definitions.escort_variance(problem, estimator))
    bound = study.evaluate(definitions.bound(problem))
    totals = [escort_mass(study, study.x.total(p ** (1 - alpha))), Moments(study, p**alpha).mass()]
    spread = substituted(study, totals[0].lhs * totals[1].lhs - 1, totals)
    delta = study.definitions.define("delta", spread.rhs)
    excess = study.equal(delta, conjecture.excess)
    positive = study.step(Signs, bound.lhs, S.Zero, bound, relation=">")
    value = substitute(conjecture.growth * conjecture.linear, {d: delta})
    ratio = study.equal(variance.lhs / bound.lhs, value, variance, bound, positive)
    statement = (
        "The sample mean's escort variance is (1 + delta)^(n-2) (1 + n delta) times the bound, with "
        "delta = (theta (1 - theta))^(1-alpha) (theta^alpha - (1 - theta)^alpha)^2."
    )
    named = study.equal(spread.lhs, delta, *totals)
    exact = established(study, "Example 1, the exact ratio", statement, EVERYWHERE, named, excess, ratio)

    above = _above_one(study, excess, conjecture)
    strict = combined(variance.lhs, ">", bound.lhs, [(above, bound.lhs), (ratio, bound.lhs)], positive, variance)
    otherwise = (_equal_at(study, variance, bound, {c.lhs: c.rhs}) for c in (*AS_PRINTED, OFF_CENTRE))
    statement = "The inequality is strict if n > 1, alpha != 0 and theta != 1/2. Otherwise the sides are equal."
    corrected = established(study, "Example 1, corrected", statement, EVERYWHERE, *otherwise, strict)
    optimal = _optimal(study, variance, study.name("t", theta ** (1 - alpha) / totals[0].rhs))
    return [exact, _as_printed(study, variance, bound), corrected, optimal]
