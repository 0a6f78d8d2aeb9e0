"""Other points of the parameters, at which a bound takes the sample's probability."""

from collections.abc import Mapping, Sequence
from typing import Any

from sympy import Expr, Tuple

from symcrlb.errors import DomainError, InputError, suggestion
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.nodes import Total
from symcrlb.kernel.other_supports import containment
from symcrlb.kernel.spaces import ALPHA, N
from symcrlb.kernel.step import Unproved
from symcrlb.models.reading import reading
from symcrlb.models.values import name_of, read_formula
from symcrlb.printing.text import brief, condition_text
from symcrlb.theory.study import Study


def place_text(point: Sequence[Expr]) -> str:
    """By its coordinates alone, since theta = theta/2 would read as an equation."""
    listed = ", ".join(brief(coordinate, 80) for coordinate in point)
    return listed if len(point) == 1 else f"({listed})"


def admitted(study: Study, point: Tuple, needs: Sequence[Condition] = ()) -> Tuple:
    """The point, once the study knows what it needs: the model's conditions there, and those of its own formulas."""
    there = (c.map(lambda side: study.experiment.at_point(point, side)) for c in study.model.domain.conditions)
    new = [c for c in (*needs, *there) if not study.domain.states(c)]
    conditions = [c for c in new if not study.domain.decide(c)]
    place = place_text(point)
    if False in map(study.domain.decide, conditions) or (
        conditions and study.domain.assuming(*conditions).is_proved_empty
    ):
        stated = ", ".join(map(condition_text, study.model.domain.conditions[:12]))
        raise DomainError(f"The point {place} is outside the model's domain, which has {stated}. Choose another.")
    try:
        inside = containment(study.experiment, point, study.domain.assuming(*conditions))
    except Unproved as reason:
        raise DomainError(f"{reason} Choose a point whose support lies within the model's own.") from None
    if any(study.row_domain.decide(condition) is False for condition in inside):
        raise DomainError(
            f"The support at {place} reaches beyond the model's own. Choose a point where it lies within."
        )
    # A step about one row cannot go through all the rows, so a condition on them is stated even if it is plain.
    of_rows = [c for c in new if c not in conditions and c.difference.has(Total)]
    study.points.setdefault(point, [*study.needed(*conditions, *inside), *of_rows])
    return point


def read_other_point(study: Study, given: Any) -> Tuple:
    """{"theta": "theta + h"}. A parameter that is not named keeps its value."""
    if not isinstance(given, Mapping):
        raise InputError('A point gives formulas for parameters, such as {"theta": "2/5"}.')
    names = {**study.model.names, "alpha": ALPHA, "n": N}
    parser, formulas = Parser(Scope(names)), dict(zip(study.labels, study.parameters, strict=True))
    for key, formula in given.items():
        if name_of(key) not in formulas:
            raise InputError(f"A point has no parameter '{name_of(key)}'. {suggestion(name_of(key), formulas)}")
        with reading(f"the point's {name_of(key)}"):
            formulas[name_of(key)] = study.apart(read_formula(formula, parser))
    point = Tuple(*map(study.put, formulas.values()))
    if not study.places.isdisjoint(study.definitions.free(point)):
        raise InputError("A point cannot depend on the outcome or on a design's columns. Use parameters and constants.")
    return admitted(study, point, [c.map(study.apart).map(study.put) for c in parser.requirements])
