"""From a model's formulas and assumptions to its support and the domain on which it is a smooth model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sympy import Expr, Mul, S, Symbol

from symcrlb.errors import ModelError
from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.nodes import Abs
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Support
from symcrlb.models import validation
from symcrlb.models.continuity import continuity, moving_breaks
from symcrlb.models.pieces import is_in_pieces, parts_of, with_ordered_breaks
from symcrlb.models.validation import MAX_LISTED


@dataclass(frozen=True)
class Admitted:
    """`dropped` are the impossible outcomes. `corners` vanish where a density is continuous but not smooth.

    `joins` vanish where it changes its formula with a continuous gradient.
    """

    support: Support
    domain: Domain
    dropped: list[str]
    corners: list[Expr]
    joins: list[Expr]


def _is_linear(u: Expr, x: Symbol, domain: Domain) -> bool:
    return (line := affine_parts(u, x)) is not None and 0 not in domain.sign(line[0])


def _almost_everywhere(condition: Condition, support: Support, domain: Domain) -> tuple[Condition, list[Expr]]:
    """The condition without factors |u| that vanish at one point of an interval, which an integral does not feel."""
    variables = [axis.variable for axis in support.axes if not axis.discrete]
    if not variables:
        return condition, []
    moduli = [n.args[0] for n in domain.definitions.nodes(support.outcomes[0].probability) if isinstance(n, Abs)]
    if condition.relation == "!=" and condition.lhs in moduli:
        condition = replace(condition, lhs=Abs(condition.lhs))
    factors = Mul.make_args(domain.definitions.unfold(condition.lhs))
    idle = [
        factor
        for factor in factors
        if isinstance(factor, Abs) and any(_is_linear(factor.args[0], x, domain) for x in variables)
    ]
    rest = Mul(*(factor for factor in factors if factor not in idle))
    return (replace(condition, lhs=rest) if idle else condition), [factor.args[0] for factor in idle]


def _moving(corners: Sequence[Expr], support: Support, parameters: Sequence[Symbol], domain: Domain) -> list[Expr]:
    def moves(factor: Expr) -> bool:
        used = domain.definitions.free(factor)
        return not (used.isdisjoint(parameters) or used.isdisjoint(axis.variable for axis in support.axes))

    return [u for u in corners if any(map(moves, Mul.make_args(u)))]


def _off_corners(support: Support, domain: Domain) -> Support:
    """Without factors |u|^k, which are positive but for one point."""
    if not (variables := [axis.variable for axis in support.axes if not axis.discrete]):
        return support

    def kept(formula: Expr) -> Expr:
        if isinstance(formula, Abs) and any(_is_linear(formula.args[0], x, domain) for x in variables):
            return S.One
        if formula.is_Pow and formula.base.has(Abs):
            return kept(formula.base) ** formula.exp
        return Mul(*map(kept, formula.args)) if formula.is_Mul and formula.has(Abs) else formula

    (outcome,) = support.outcomes
    return replace(support, outcomes=(replace(outcome, probability=kept(outcome.probability)),))


def _needs(
    ranges: Support, support: Support, written: Sequence[Condition], parameters: Sequence[Symbol], domain: Domain
) -> list[Condition]:
    """Where the probabilities are defined, and smooth in the parameters. `written` has what SymPy cancelled."""
    free = domain.definitions.free
    if support is not ranges:  # At an integer x, or on a part of the range, a base need not be positive.
        variables = [axis.variable for axis in ranges.axes]
        written = [c for c in written if c.relation == "!=" and free(c.lhs).isdisjoint(variables)]
    formulas = dict.fromkeys(outcome.probability for outcome in support.outcomes)
    if any(map(domain.definitions.tests, formulas)):  # A name in a branch has to be defined only there.
        formulas = dict.fromkeys(map(domain.definitions.unfold, formulas))
        written = [c for c in written if c.relation == "!="]
    formulas |= dict.fromkeys(domain.definitions.used_by(*formulas).values())
    defined = [*written, *(c for formula in formulas for c in requirements(formula))]
    smooth = [
        *(replace(c, relation=">") for c in written if c.relation == ">="),
        *(c for f in formulas for c in smoothness(f)),
    ]
    return list(dict.fromkeys([*defined, *(c for c in smooth if not free(c.lhs).isdisjoint(parameters))]))


def _narrowed(domain: Domain, conditions: Sequence[Condition]) -> Domain:
    return domain.assuming(*conditions) if conditions else domain


def _require_room(parameters: Sequence[Symbol], domain: Domain) -> None:
    """Two inequalities can pin a parameter as an equation does. The probabilities might then sum to 1 only there."""
    moving = (c for c in domain.conditions if not domain.definitions.free(c.difference).isdisjoint(parameters))
    strict = [replace(c, relation=c.relation[0]) for c in moving if c.relation in ("<=", ">=")]
    if strict and (domain.assuming(*strict).is_proved_empty or False in map(domain.decide, strict)):
        raise ModelError("Parameters must be free, and the conditions leave them no room. Widen the assumptions.")


def admit(
    ranges: Support,
    rows: Sequence[Axis],
    parameters: Sequence[Symbol],
    domain: Domain,
    assumed: Sequence[Condition],
    implied: Sequence[Condition],
    written: Sequence[Condition],
) -> Admitted:
    """`domain` has no conditions yet. Unless `assumed` bounds a parameter, it becomes wherever p is positive."""
    domain = domain.assuming(*(validation.for_every(condition, rows, domain) for condition in assumed))
    domain = _narrowed(domain, validation.unproved([Condition(a.high, ">=", a.low) for a in rows], (), domain))
    domain = _narrowed(domain, validation.unproved(implied, rows, domain))
    domain = _narrowed(domain, validation.whole_ends(ranges, rows, domain))
    if domain.is_proved_empty:
        validation.require_a_point(domain, assumed)
    support = ranges.listed(domain.definitions, MAX_LISTED)
    if in_pieces := is_in_pieces(support, domain):
        support, domain = with_ordered_breaks(support, rows, parameters, domain)
    parts, corners = parts_of(support, rows, domain) if in_pieces else [support], list[Expr]()
    for part in parts:
        relaxed = [_almost_everywhere(c, part, domain) for c in _needs(ranges, part, written, parameters, domain)]
        conditions = validation.unproved([c for c, _ in relaxed], [*rows, *part.axes], domain)
        validation.require_possible(conditions, domain)
        domain = _narrowed(domain, conditions)
        corners += _moving(list(dict.fromkeys(u for _, found in relaxed for u in found)), part, parameters, domain)
    support, dropped = validation.without_impossible(support, domain)
    if not support.axes and len(support.outcomes) < 2:
        raise ModelError("A model needs at least two outcomes whose probability is not zero.")
    bounded = any(not domain.definitions.free(c.difference).isdisjoint(parameters) for c in assumed)
    positive = validation.positivity if bounded else validation.natural_domain
    for part in parts_of(support, rows, domain) if in_pieces else [support]:
        if in_pieces and is_zero(part.outcomes[0].probability, domain):
            raise ModelError("A piece or an atom has probability zero. Leave it out of the support.")
        conditions = positive(_off_corners(part, domain), rows, domain)
        validation.require_possible(conditions, domain)
        domain = _narrowed(domain, [c for c in conditions if domain.definitions.free(c.difference)])
        nodes = domain.definitions.nodes(part.outcomes[0].probability)
        own = [u for u in corners if not in_pieces or Abs(u) in nodes]
        domain = _narrowed(domain, [c for corner in own for c in continuity(corner, part, rows, domain)])
    joins = list[Expr]()
    for place, needs, is_smooth in moving_breaks(support, rows, parameters, domain) if in_pieces else ():
        domain = _narrowed(domain, needs)
        (joins if is_smooth else corners).append(place)
    validation.require_a_point(domain, assumed)
    _require_room(parameters, domain)
    domain = _narrowed(domain, validation.normalisation(support, rows, domain))
    return Admitted(support, domain, dropped, corners, joins)
