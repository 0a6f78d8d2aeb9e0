"""The member of the model that is nearest to the escort f: its parameters u minimise W, the total of p_u^2/f.

Any point gives a valid bound, so no proof rests on this search.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

import sympy
from sympy import Add, Dummy, Expr, S, Symbol, Tuple

from symcrlb.errors import DivergentError, UndecidedError
from symcrlb.expr.conditions import Cause, Condition, requirements
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import IntegralOver, Objective, Root, SumOver, Total
from symcrlb.kernel import definitions
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.support import over_axes
from symcrlb.symbolic.asymptotics.breaks import split
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.simplify.factor import factored, merged, shortest, tidy
from symcrlb.symbolic.solving import coefficients, solutions
from symcrlb.theory.quantities.bounds import inverse_conditions
from symcrlb.theory.quantities.points import admitted
from symcrlb.theory.samples.moments import Moments
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study

BUDGET = 200_000


class HowFound(Enum):
    """How the point was found, as a result tells it."""

    MATCHED = "where the model is the escort"
    LINEAR = "where the model is nearest to the escort, in the chi-squared distance"
    CENTRE = "where the chi-squared distance from the escort has no gradient"
    ROOT = (
        "where the chi-squared distance from the escort has no gradient. That root is the local minimum which descent "
        "from the parameters' own value reaches, and each evaluation certifies it"
    )


class Nearest(NamedTuple):
    point: Tuple
    way: HowFound


class _Search:
    def __init__(self, study: Study) -> None:
        self.study, self.weight = study, study.escort_weight(study.problem)
        self.own = Tuple(*map(study.put, study.parameters))
        self.unknowns = Tuple(*map(Dummy, study.labels))
        self.unfold = study.definitions.unfold

    def there(self, formula: Expr, point: Sequence[Expr]) -> Expr:
        return self.unfold(self.study.experiment.at_point(Tuple(*point), formula))

    def conditions(self, point: Sequence[Expr]) -> list[Condition]:
        return [c.map(lambda side: self.there(side, point)) for c in self.study.model.domain.conditions]

    def keeping(self, kept: Sequence[Symbol]) -> list[Expr]:
        """The unknowns, with the parameters' own values for these."""
        return [own if u in kept else u for u, own in zip(self.unknowns, self.own, strict=True)]

    def _log_ratio(self, point: Sequence[Expr], domain: Domain) -> dict[Expr, Expr]:
        """log(p_u/f) by its functions of the outcome, with the rows' if it is a design's."""
        (outcome,), study = self.study.model.ranges.outcomes, self.study
        escort = self.unfold(observation(study).at(self.weight, outcome))
        ratio = sympy.log(self.there(outcome.probability, point)) - sympy.log(escort)
        found = coefficients(ratio, study.places, domain.assuming(*self.conditions(point)))
        return {u: c for u, c in found.items() if not study.definitions.free(u).isdisjoint(study.model.variables)}

    def matches(self, known: Sequence[Condition]) -> Iterator[list[Expr]]:
        """Points at which p is the escort. A parameter inside a function of x, as in |x - mu|, keeps its value."""
        study, domain, point = self.study, self.study.at_outcomes.assuming(*known), list(self.unknowns)
        if study.model.ranges.axes:
            functions = Tuple(*self._log_ratio(point, domain))
            point = self.keeping([u for u in point if functions.has(u)])
            equations, mass = list(self._log_ratio(point, domain).values()), S.One
        else:
            mass = study.named_total(study.x.total(self.weight)).rhs
            equations = [
                self.there(outcome.probability, point) - observation(study).at(self.weight, outcome) / mass
                for outcome in study.support.outcomes
            ]
            if study.model.rows:
                equations = self._by_rows(point, domain)

        def short(value: Expr) -> Expr:
            share = factored(value * mass, domain, study.definitions)
            return shortest(tidy(value, domain), share and merged(share / mass, domain))

        unknowns = [u for u in point if u in self.unknowns]
        for found in solutions(equations, unknowns, domain.assuming(*self.conditions(point))):
            if study.places.isdisjoint(study.definitions.free(Tuple(*found.values()))):
                yield [short(found[u]) if u in found else u for u in point]

    def _by_rows(self, point: Sequence[Expr], domain: Domain) -> list[Expr]:
        """In every row, each outcome has the same log(p_u/f) as the first."""
        study, inside = self.study, domain.assuming(*self.conditions(point))
        first, *others = (
            sympy.log(self.there(outcome.probability, point) / self.unfold(observation(study).at(self.weight, outcome)))
            for outcome in study.support.outcomes
        )
        marked = ((ratio - first) * study.model.variables[0] for ratio in others)
        return [c for ratio in marked for c in coefficients(ratio, study.places, inside).values()]

    @property
    def is_on_a_line(self) -> bool:
        """Whether p is affine in one parameter. With more, the conditions on a solved system are too large to use."""
        study, (u, *others) = self.study, self.unknowns
        formulas = (self.there(outcome.probability, self.unknowns) for outcome in study.model.ranges.outcomes)
        bends = (differentiate(differentiate(p, u), u) for p in formulas)
        return not (others or study.model.design) and all(is_zero(bend, study.inner, budget=BUDGET) for bend in bends)

    def linear(self) -> tuple[list[Expr], list[Condition]]:
        """W is then quadratic, and least at theta - xi/G."""
        study, moments = self.study, Moments(self.study, self.study.tilt(self.study.problem))
        metric, drift = moments.metric(), moments.drift()
        needs = [*study.conditions(metric, drift), *inverse_conditions(study, study.problem)]
        return [self.own[0] - drift.rhs / metric.rhs], [*needs, Condition(metric.rhs, "!=", cause=Cause.INVERTIBLE)]

    def distance(self, point: Sequence[Expr]) -> Expr:
        """W of one observation, but for a constant factor."""
        study, domain = self.study, self.study.inner.assuming(*self.conditions(point))
        terms = (
            self.there(outcome.probability, point) ** 2 / self.unfold(observation(study).term(self.weight, k))
            for k, outcome in enumerate(study.support.outcomes)
        )
        return self.unfold(over_axes(study.support.axes, Add(*(merged(term, domain) for term in terms))))

    def stays(self, unknown: Symbol, kept: Sequence[Symbol]) -> bool:
        """Whether W has no slope in it where these have their own values, as at a centre of symmetry."""
        point, total = self.keeping(kept), self.distance(self.unknowns)
        if not isinstance(total, SumOver | IntegralOver):
            return False
        slope = substitute(differentiate(total, unknown), dict(zip(self.unknowns, point, strict=True)))
        with suppress(DivergentError):
            return close(slope, self.study.row_domain.assuming(*self.conditions(point))).value == 0
        return False

    def root(self) -> list[Expr]:
        study, kept = self.study, list(self.unknowns)
        while (fewer := [u for u in kept if self.stays(u, kept)]) != kept:
            kept = fewer
        point = self.keeping(kept)
        unknowns = [u for u in point if u in self.unknowns]
        start = Tuple(*(own for u, own in zip(point, self.own, strict=True) if u in unknowns))
        distance = self.distance(point)
        if isinstance(distance, Total) and (found := split(distance, study.row_domain)):
            distance = Add(*found[1])
        formula = self.unfold(study.experiment.over_rows(sympy.log(distance, evaluate=False)))
        sides = (c for c in self.conditions(point) if c.difference.has(*unknowns) and len(c.signs - {0}) == 1)
        margins = Tuple(*(min(c.signs - {0}) * c.difference for c in sides))
        symbols = sorted(study.definitions.free(Tuple(formula, start, margins)) - {*unknowns}, key=str)
        objective = Objective(formula, Tuple(*unknowns), start, margins, Tuple(*symbols))
        return [Root(objective, S(unknowns.index(u)), *symbols) if u in unknowns else u for u in point]


def _named(study: Study, values: Sequence[Expr], needs: Sequence[Condition]) -> Tuple:
    def name(label: str, value: Expr) -> Expr:
        return (study.definitions.define if isinstance(value, Root) else study.name)(f"{label}_star", value)

    return admitted(study, Tuple(*map(name, study.labels, values)), needs)


def nearest(study: Study) -> Nearest:
    model, x = study.model, study.x
    for i in range(len(study.labels)):
        study.regularity(Probability(x, i))  # It refuses a model that has no gradient.
    known, search = study.conditions(study.evaluate(definitions.normalizer(study.problem))), _Search(study)
    if study.tilt(study.problem) == 1:
        return Nearest(admitted(study, search.own), HowFound.MATCHED)
    for values in search.matches(known):
        needs = [*known, *(c for u in values for c in requirements(u))]
        if all(study.domain.assuming(*needs).decide(c) is not False for c in (*needs, *search.conditions(values))):
            return Nearest(_named(study, values, needs), HowFound.MATCHED)
    if model.moving or model.corners or model.joins:
        raise UndecidedError(
            "The point nearest to the escort is not found where an end or a break of the density moves with the "
            'parameters. Give a point, as in to={"theta": "2/5"} or --to theta=2/5, or use barankin_bound.'
        )
    if search.is_on_a_line:
        return Nearest(_named(study, *search.linear()), HowFound.LINEAR)
    values = search.root()
    return Nearest(_named(study, values, known), HowFound.ROOT if Tuple(*values).has(Root) else HowFound.CENTRE)
