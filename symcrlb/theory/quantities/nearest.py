"""The member of the model that is nearest to the escort f. It minimises W, the total of p_u^2/f."""

from collections.abc import Iterator, Sequence

import sympy
from sympy import Dummy, Expr, Tuple

from symcrlb.errors import UndecidedError
from symcrlb.expr.conditions import requirements
from symcrlb.expr.names import at_values, substitute
from symcrlb.kernel import definitions
from symcrlb.kernel.normal.field import is_zero
from symcrlb.symbolic.simplify.factor import merged
from symcrlb.symbolic.solving import coefficients, solutions
from symcrlb.theory.quantities.gram_bounds import admitted
from symcrlb.theory.samples.observation import observation
from symcrlb.theory.study import Study


def matches(study: Study) -> Iterator[list[Expr]]:
    """Points at which p is a multiple of the escort's weight."""
    unknowns = Tuple(*(Dummy(label) for label in study.labels))
    model, unfold, weight = study.model, study.definitions.unfold, study.escort_weight(study.problem)
    there = [c.map(lambda side: study.experiment.at_point(unknowns, side)) for c in model.domain.conditions]
    outcomes = model.ranges.outcomes
    own = [unfold(study.experiment.at_point(unknowns, outcome.probability)) for outcome in outcomes]
    escort = [unfold(observation(study).at(weight, outcome)) for outcome in outcomes]
    domain = study.at_outcomes.assuming(*there)
    if model.ranges.axes:
        equations = coefficients(sympy.log(own[0]) - sympy.log(escort[0]), study.places, domain)
    else:
        mass = study.named_total(study.x.total(weight)).rhs
        equations = [p - f / mass for p, f in zip(own, escort, strict=True)]
    for found in solutions(equations, unknowns, domain) if equations else ():
        yield [found[u] for u in unknowns]


def nearest(study: Study) -> Tuple:
    study.evaluate(definitions.normalizer(study.problem))
    for values in matches(study):
        needs = [c for u in values for c in requirements(u)]
        return admitted(
            study, Tuple(*(study.name(f"{t}_star", u) for t, u in zip(study.labels, values, strict=True))), needs
        )
    raise UndecidedError("No point is found.")
