"""Whether a description is a statistical model. What is neither proved nor refuted becomes a condition."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.errors import DivergentError, ModelError, UndecidedError
from symcrlb.expr.building import added, multiplied
from symcrlb.expr.choice import smaller
from symcrlb.expr.conditions import NONZERO, POSITIVE, ZERO, Cause, Condition, requirements, whole
from symcrlb.expr.names import at_values, substitute
from symcrlb.expr.nodes import Abs, InfimumOver, Total, as_power
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Support, inside_axes
from symcrlb.numeric.certified import Certifier, Tester, to_mpf
from symcrlb.numeric.sampler import point_where, points
from symcrlb.printing.text import brief, condition_text, point_text, text
from symcrlb.symbolic.asymptotics.differences import Difference, with_differences
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.factor import factored, shortest

# A range with at most this many points is treated as a table, whose totals are written out.
MAX_LISTED = 8
MAX_SEARCHED_OUTCOMES = 100
MAX_SUMMED_OUTCOMES = 400
MAX_UNDECIDED_POINTS = 8


def without_impossible(support: Support, domain: Domain) -> tuple[Support, list[str]]:
    """The support without outcomes whose probability is identically zero, and their labels."""
    possible = support.possible(domain)
    kept, pairs = set(possible.outcomes), zip(support.axes, possible.axes, strict=True)
    ends = [(a.variable, u) for a, b in pairs for u, v in ((a.low, b.low), (a.high, b.high)) if u != v]
    return possible, [*(o.label for o in support.outcomes if o not in kept), *(f"{x} = {text(u)}" for x, u in ends)]


def for_every(condition: Condition, axes: Sequence[Axis], domain: Domain) -> Condition:
    """A condition on each outcome or row, as one on the parameters alone."""
    for axis in reversed(axes):
        if axis.variable in domain.definitions.free(condition.difference):
            value, relation = condition.difference, condition.relation
            if condition.signs == NONZERO:
                value, relation = value if isinstance(value, Abs) else Abs(value), ">"
            elif condition.signs == ZERO:
                value, relation = -Abs(value), "="
            elif 1 not in condition.signs:
                value, relation = -value, relation.replace("<", ">")
            at_atoms = (at_values(value, {axis.variable: atom}, domain.definitions) for atom in axis.atoms)
            condition = replace(
                condition, lhs=reduce(smaller, at_atoms, axis.least(value)), relation=relation, rhs=S.Zero
            )
    return condition


def unproved(conditions: Iterable[Condition], axes: Sequence[Axis], domain: Domain) -> list[Condition]:
    """What the conditions, which must hold for every outcome and row, add to the domain."""
    given, definitions = list(conditions), domain.definitions
    kept = simplest(given, inside_axes(axes, domain))
    for x in (axis.variable for axis in axes if len(given) == 1 and axis.high.is_infinite):
        # A difference of distribution functions can be bounded far out only while it keeps its form.
        is_binned = with_differences(definitions.unfold(given[0].difference), x, definitions).has(Difference)
        if is_binned and any(x in definitions.free(c.difference) for c in kept):
            kept = given
    return [for_every(c, axes, domain) for c in kept]


def with_requirements(domain: Domain) -> Domain:
    """With what its conditions need in order to be defined. 1/sqrt(t) > 0 alone would pass for always true."""
    own = {c: requirements(domain.definitions.unfold(c.difference)) for c in domain.conditions if not c.lhs.has(Total)}
    if not (needed := [need for needs in own.values() for need in needs if not domain.states(need)]):
        return domain
    plain = Domain(
        [c for c in domain.conditions if not own.get(c)], domain.symbols, domain.integers, domain.definitions
    )
    return domain.assuming(*simplest(needed, plain))


def whole_ends(ranges: Support, rows: Sequence[Axis], domain: Domain) -> list[Condition]:
    """Conditions for each range of integers to end at integers, where the form of its ends does not show that."""
    conditions, definitions = [], domain.definitions
    for end in (end for axis in ranges.axes if axis.discrete for end in (axis.low, axis.high)):
        if end.is_infinite or inside_axes([*rows, *ranges.axes], domain).is_whole(end):
            continue
        if any(axis.variable in definitions.free(end) for axis in ranges.axes):
            raise ModelError(f"A range of integers cannot end at {text(end)}, which is not whole at every outcome.")
        if any(not axis.high.is_Integer for axis in rows):
            conditions.append(for_every(whole(end), rows, domain))
            continue
        in_rows = [at_values(end, {a.variable: S(i + 1)}, definitions) for a in rows for i in range(int(a.high))]
        for value in dict.fromkeys(in_rows or [end]):
            if not domain.is_whole(opened := definitions.unfold(value)):
                if opened.is_number:
                    raise ModelError(f"A range of integers cannot end at {text(opened)}.")
                conditions.append(whole(value))
    return conditions


def _require_testable(domain: Domain) -> None:
    """A condition on a whole interval takes long to leave undecided, so a few points must do."""
    hard = [c for c in domain.conditions if c.difference.has(InfimumOver)]
    rest = Domain([c for c in domain.conditions if c not in hard], domain.symbols, domain.integers, domain.definitions)
    for condition in hard:
        tester, tried = Tester([condition], domain), list(islice(points(rest), MAX_UNDECIDED_POINTS))
        if tried and all(not tester.holds(point) and tester.journal.obstacle for point in tried):
            raise UndecidedError(
                f"The model needs {condition_text(condition)}, which is undecided at the points tried. "
                "That happens where it vanishes at an end of the support and is not linear in the outcome."
            )


def require_a_point(domain: Domain, assumed: Sequence[Condition]) -> None:
    _require_testable(domain)
    if next(points(domain), None) is not None or point_where(
        Domain((), domain.symbols, domain.integers, domain.definitions), *domain.conditions, attempts=600
    ):
        return
    stated = ", ".join(map(condition_text, domain.conditions[:12]))
    if not assumed:
        raise ModelError(f"No point was found at which every probability is positive and defined ({stated}).")
    raise ModelError(
        f"The assumptions contradict each other or the formulas: no point was found with {stated}. Drop or correct one."
    )


def require_possible(conditions: Sequence[Condition], domain: Domain) -> None:
    """A condition for p to be defined or positive that involves no symbol is either true or the end of the model."""
    closed = [condition for condition in conditions if not domain.definitions.free(condition.difference)]
    for condition in closed:
        if not all(Tester([condition], domain).verdicts({})):
            lacking = "defined" if condition.cause is Cause.DEFINED else "positive"
            raise ModelError(
                f"At some outcome or row the probability is not {lacking}, whatever the parameters are: it needs "
                f"{condition_text(condition)}. Leave that outcome or row out, or split the support there."
            )


def positivity(support: Support, rows: Sequence[Axis], domain: Domain) -> list[Condition]:
    """Conditions for p > 0 that the assumptions do not imply. A probability that is negative somewhere is an error."""
    inside = inside_axes([*rows, *support.axes], domain)
    doubtful = {o.probability: o for o in support.outcomes if inside.sign(o.probability) != POSITIVE}
    for probability, outcome in islice(doubtful.items(), MAX_SEARCHED_OUTCOMES):
        if -1 in inside.sign(probability) and (point := point_where(inside, Condition(probability, "<"))):
            used = {s: v for s, v in point.items() if s in domain.definitions.free(probability)}
            raise ModelError(
                f"The probability {'' if support.axes else f'of {outcome.label!r}, '}{brief(probability)}"
                f"{'' if support.axes else ','} is negative{f' at {point_text(used)}' if used else ''}. "
                "Correct it, or narrow 'assume'."
            )
    return unproved([Condition(p, ">", cause=Cause.PROBABILITY) for p in doubtful], [*rows, *support.axes], domain)


def natural_domain(support: Support, rows: Sequence[Axis], domain: Domain) -> list[Condition]:
    """Conditions that say: wherever every probability is positive."""
    axes = [*rows, *support.axes]
    inside = inside_axes(axes, domain)
    conditions = []
    for probability in dict.fromkeys(outcome.probability for outcome in support.outcomes):
        doubtful = [factor for factor in Mul.make_args(probability) if not inside.is_positive(factor)]
        conditions += [Condition(Mul(*doubtful), ">", cause=Cause.PROBABILITY)] if doubtful else []
    return unproved(conditions, axes, domain)


def _closed_mass(support: Support, domain: Domain) -> tuple[Expr, list[Condition]]:
    total = support.total(outcome.probability for outcome in support.outcomes)
    if not isinstance(total, Total):
        return total, []
    try:
        value, conditions = close(total, domain)[:2]
    except DivergentError:
        raise ModelError(
            "The probabilities have an infinite total, not 1. Correct the formula or its support."
        ) from None
    table = support.listed(domain.definitions, MAX_SUMMED_OUTCOMES)
    if value.has(Total) and not table.axes:
        return _closed_mass(table, domain)
    return value, [replace(condition, cause=Cause.PROBABILITY) for condition in conditions]


def _is_divided_by_itself(mass: Expr, domain: Domain) -> bool:
    """As a/Z + b/Z is, where Z is a + b. The normal form would take each term of a long table apart."""
    terms, definitions = Add.make_args(mass), domain.definitions
    divisors = (base for base, exponent in map(as_power, Mul.make_args(terms[0])) if exponent == -1)
    return any(added(*(multiplied(u, z) for u in terms)) == definitions[z] for z in divisors if z in definitions)


def normalisation(support: Support, rows: Sequence[Axis], domain: Domain) -> list[Condition]:
    """Conditions for the probabilities to sum to 1. A sum that is something else somewhere is an error."""
    inside = inside_axes(rows, domain)
    mass, convergence = _closed_mass(support, inside)
    conditions = unproved(convergence, rows, domain)
    inside = inside.assuming(*convergence) if conditions else inside
    if _is_divided_by_itself(mass, inside) or is_zero(mass - 1, inside):
        return conditions
    excess = Certifier([mass - 1], inside)
    for point in islice(points(inside), 3 if mass.has(Total) else 20):
        try:
            (ball,) = excess.enclosures(point, 100 if mass.has(Total) else 1000)
        except UndecidedError:
            break
        if ball > 0 or ball < 0:
            shown = shortest(mass, factored(mass, inside, inside.definitions))
            used = {symbol: value for symbol, value in point.items() if symbol in inside.definitions.free(shown)}
            exact = substitute(inside.definitions.unfold(shown), used)
            value = brief(exact) if exact.is_Rational else f"off by {float(to_mpf(ball)):.3g}"
            raise ModelError(
                f"The probabilities sum to {brief(shown)}, not to 1"
                f"{f' (at {point_text(used)} that is {value})' if used else ''}. "
                "Write one of them as 1 minus the others, or divide each by their sum."
                + " Since pi is declared, the number is written Pi."
                * (Symbol("pi") in used and bool(support.axes))
            )
    return [*conditions, for_every(Condition(mass, "=", S.One, Cause.PROBABILITY), rows, domain)]
