"""From a model's formulas and assumptions to its support and the domain on which it is a smooth model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sympy import Expr, Symbol

from symcrlb.algebra.bounds import linear_part
from symcrlb.algebra.conditions import Condition, requirements, smoothness
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.nodes import Abs
from symcrlb.errors import ModelError
from symcrlb.models import validation
from symcrlb.models.support import MAX_LISTED, Axis, Support


@dataclass(frozen=True)
class Admitted:
    """`dropped` are the impossible outcomes. `corners` vanish where a density is continuous but not smooth."""

    support: Support
    domain: Domain
    dropped: list[str]
    corners: list[Expr]


def _corner(condition: Condition, support: Support, domain: Domain) -> Expr | None:
    """u, if the condition only excludes one point u = 0 of an interval. An integral does not feel that."""
    u = domain.definitions.unfold(condition.lhs)
    moduli = [
        node.args[0] for node in domain.definitions.nodes(support.outcomes[0].probability) if isinstance(node, Abs)
    ]
    if isinstance(u, Abs):
        u = u.args[0]
    elif condition.relation != "!=" or condition.lhs not in moduli:
        return None
    for axis in support.axes:
        if not axis.discrete and any(
            linear_part(factor, axis.variable) for factor in (u.expand(), *u.as_ordered_factors())
        ):
            return u
    return None


def _needs(
    ranges: Support, support: Support, written: Sequence[Condition], parameters: Sequence[Symbol], domain: Domain
) -> list[Condition]:
    """Where the probabilities are defined, and smooth in the parameters. `written` was noted before anything cancelled."""
    free = domain.definitions.free
    if support is not ranges:  # At an integer x, a base need not be positive.
        variables = [axis.variable for axis in ranges.axes]
        written = [c for c in written if c.relation == "!=" and free(c.lhs).isdisjoint(variables)]
    formulas = dict.fromkeys(outcome.probability for outcome in support.outcomes)
    formulas |= dict.fromkeys(domain.definitions.used_by(*formulas).values())
    defined = [*written, *(c for formula in formulas for c in requirements(formula))]
    smooth = [
        *(replace(c, relation=">") for c in written if c.relation == ">="),
        *(c for f in formulas for c in smoothness(f)),
    ]
    return list(dict.fromkeys([*defined, *(c for c in smooth if not free(c.lhs).isdisjoint(parameters))]))


def _narrowed(domain: Domain, conditions: Sequence[Condition]) -> Domain:
    return domain.assuming(*conditions) if conditions else domain


def admit(
    ranges: Support,
    rows: Sequence[Axis],
    parameters: Sequence[Symbol],
    domain: Domain,
    assumed: Sequence[Condition],
    implied: Sequence[Condition],
    written: Sequence[Condition],
) -> Admitted:
    """`domain` has the symbols and no conditions yet. With nothing `assumed`, it is wherever all probabilities are positive."""
    domain = domain.assuming(*(validation.for_every(condition, rows, domain) for condition in assumed))
    domain = _narrowed(domain, validation.unproved(implied, rows, domain))
    if domain.is_proved_empty:
        validation.require_a_point(domain, assumed)
    support = ranges.listed(domain.definitions, MAX_LISTED)
    corners = {
        c: support.axes and _corner(c, support, domain) for c in _needs(ranges, support, written, parameters, domain)
    }
    needed = [condition for condition, corner in corners.items() if not corner]
    domain = _narrowed(domain, validation.unproved(needed, [*rows, *support.axes], domain))
    support, dropped = validation.without_impossible(support, domain)
    if not support.axes and len(support.outcomes) < 2:
        raise ModelError("A model needs at least two outcomes whose probability is not zero.")
    positive = validation.positivity if assumed else validation.natural_domain
    domain = _narrowed(domain, positive(support, rows, domain))
    validation.require_a_point(domain, assumed)
    domain = _narrowed(domain, validation.normalisation(support, rows, domain))
    moving = [u for u in corners.values() if u and not domain.definitions.free(u).isdisjoint(parameters)]
    return Admitted(support, domain, dropped, moving)
