"""What a formula needs in order to have a value."""

from collections.abc import Iterator
from functools import partial
from math import inf

from sympy import Expr, S, oo

from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.conditions import Condition, smoothness, whole
from symcrlb.expr.cuts import Cut, cut_of, uncut
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.matrices import array_rows, is_well_shaped
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Array, Datum, Entry, Generic, Grid, Index, Partial, Total, is_sealed
from symcrlb.kernel.cases import in_case
from symcrlb.kernel.other_supports import containment
from symcrlb.kernel.premises import Premises, almost_everywhere, may_lack_value, needed_by
from symcrlb.kernel.signs.domain import Domain, range_conditions
from symcrlb.kernel.spaces import MOVING, ProbabilityAt, Space, is_general_total, slope
from symcrlb.kernel.step import Need, exists, needing, require
from symcrlb.kernel.support import inside_axes

_NO_NUMBERS = {GAP, S.NaN, S.ComplexInfinity, S.ImaginaryUnit, S.Infinity, S.NegativeInfinity}
_OWN_MODULES = ("sympy.", "symcrlb.expr.", "symcrlb.kernel.")


def _is_over_a_range(total: Total, definitions: Definitions) -> bool:
    """Its summand has no derivative, limit or free outcome, in which a value for the variable would change meaning."""
    variable, (low, high) = total.variable, uncut(total.limits)
    cuts = {end.args[1:] if isinstance(end, Cut) else () for end in total.limits}
    if len(cuts) > 1 or (total.is_discrete and any(cuts)):
        return False
    plain = variable.is_Symbol and variable not in definitions and not isinstance(variable, Index | Space)
    ends = all(variable not in definitions.free(end) for end in total.limits)
    rising = (low is -oo or not low.is_infinite) and (high is oo or not high.is_infinite)
    outcome = any(isinstance(symbol, Space) for symbol in definitions.free(total))
    return plain and ends and rising and not outcome and not any(map(is_sealed, definitions.nodes(total)))


def _is_well_formed(node: Expr, definitions: Definitions) -> bool:
    if node in definitions:  # Values are put in for an outcome or an index without opening names.
        return not any(isinstance(symbol, Index | Space) for symbol in definitions.free(node))
    if node.is_Atom:  # SymPy would round a float, and would use what a symbol assumes of itself.
        return not node.is_Float and not (node.is_Symbol and node.assumptions0.keys() - {"commutative"})
    if isinstance(node, Total):
        return node.summand.is_commutative and (is_general_total(node) or _is_over_a_range(node, definitions))
    if isinstance(node, Array):
        return node.args[0].is_commutative and node.args[1] != node.args[2]
    if isinstance(node, Grid):
        return len(set(map(len, node.args))) == 1 and all(entry.is_commutative for row in node.args for entry in row)
    if isinstance(node, Entry):
        return all(place.is_Integer and place >= 0 for place in node.args[1:])
    if node.is_Pow and not node.is_commutative:
        return node.exp.is_Integer
    return not node.is_Function or node.is_commutative


def _is_foreign(node: Expr, definitions: Definitions) -> bool:
    known = node in definitions or str(type(node).__module__).startswith(_OWN_MODULES)
    return not (known and _is_well_formed(node, definitions))


def require_well_formed(definitions: Definitions, *formulas: Expr) -> None:
    for formula in formulas:
        require(not definitions.has(formula, _is_foreign), "A formula is not in the kernel's language.")


def derivatives(node: Partial, definitions: Definitions) -> list[Expr]:
    """The formula, and what each derivative in turn makes of it."""
    formulas = [differentiated(definitions.unfold(node.args[0]), definitions)]
    endless = any(total.is_endless for total in formulas[0].atoms(Total))
    stated = any(space.experiment.family for space in formulas[0].atoms(Space))
    stated = stated or any(by.size < inf for by in node.args[1:] if isinstance(by, Index))
    require(not endless and not stated, "A derivative is of a plain formula, or of one about any model.")
    for by in node.args[1:]:
        require(by.is_Symbol and by not in definitions, "A derivative is not by a free symbol.")
        formulas.append((slope if isinstance(by, Index) else differentiate)(formulas[-1], by))
    return formulas


def differentiated(formula: Expr, definitions: Definitions) -> Expr:
    """With every derivative carried out."""
    return rewrite(formula, lambda node: derivatives(node, definitions)[-1] if isinstance(node, Partial) else None, {})


def summand_existence(total: Total, domain: Domain, premises: Premises) -> Iterator[Need]:
    """All that a total needs except to converge."""
    space = total.variable
    if isinstance(space, Space):
        experiment = space.experiment
        require(experiment.definitions is domain.definitions, "The total is about another model.")
        yield from existence(experiment.x, domain, premises)
        rows = experiment.rows if space.size is None else ()
        yield from needing((c for axis in rows for c in range_conditions(axis.total(total))), domain)
    if cut := cut_of(total.limits):
        yield from (need for part in cut.args[1:] for need in existence(part, domain, premises))
    for end in (end for end in uncut(total.limits) if not end.is_infinite):
        yield from existence(end, domain, premises)
        yield from [Need(whole(end), domain)] if total.is_discrete and not domain.is_whole(end) else ()
    premises.enter(total)
    yield from existence(total.summand, almost_everywhere(total, domain, total.summand), premises)


def _point_existence(node: ProbabilityAt, domain: Domain) -> Iterator[Need]:
    """The point is one for all outcomes and rows, meets the model's conditions, and has no larger support."""
    experiment, free = node.args[0].experiment, domain.definitions.free
    family, there = experiment.family, partial(experiment.at_point, node.point)
    require(family and experiment.definitions is domain.definitions, "The point is not one of this model.")
    axes, probabilities = (*family.rows, *family.ranges.axes), {o.probability: 0 for o in family.support.outcomes}
    stated = family.definitions.nodes(*probabilities, *(c.difference for c in family.conditions))
    bound = {MOVING, *(axis.variable for axis in axes), *(u.variable for u in stated if isinstance(u, Total))}
    plain = all(isinstance(u, Expr) and u.is_commutative for u in node.point)
    varies = any(symbol in bound or isinstance(symbol, Index) for symbol in free(node.point))
    require(plain and not varies, "A point varies with the outcome, the row or an index.")
    require(experiment.fix(node.point) == node.point, "A point mentions a symbol that has been fixed.")
    yield from needing((condition.map(there) for condition in family.conditions), domain)
    yield from needing(containment(experiment, node.point, domain), inside_axes(experiment.rows, domain))
    ranges = experiment.axes_at(node.point) if experiment.moves_to(node.point) else family.support.axes
    for probability in map(there, probabilities):
        inside = domain
        for axis in (*family.rows, *ranges):
            inside = almost_everywhere(experiment.fix(axis.total(probability)), inside, probability)
        yield Need(Condition(probability, ">"), inside)


def existence(formula: Expr, domain: Domain, premises: Premises, seen: set[Expr] | None = None) -> Iterator[Need]:
    """Needs under which the formula is defined, given that the premises are.

    `seen` collects the parts whose needs are given. Calls with one domain and the same premises may share it.
    """
    definitions, seen = domain.definitions, set() if seen is None else seen

    def is_open(node: Expr) -> bool:
        opaque = isinstance(node, Generic) and node.is_opaque
        return opaque and node not in premises.defined and premises.rewritten(node) not in premises.defined

    def visit(node: Expr) -> Iterator[Need]:
        if not definitions.has(node, may_lack_value) or node in seen or node in premises.defined:
            return
        seen.add(node)
        require(node not in _NO_NUMBERS and not isinstance(node, Cut), "A formula has no value.")
        if node in definitions:
            yield from visit(definitions[node])
        elif is_open(node) or (isinstance(node, Total) and node.is_endless):
            yield Need(exists(premises.rewritten(node)), domain)
        elif isinstance(node, Total):
            yield from summand_existence(node, domain, premises)
        elif isinstance(node, Space):
            yield from () if node.experiment.is_elementary else [Need(exists(node), domain)]
        elif isinstance(node, ProbabilityAt):
            yield from _point_existence(node, domain)
            yield from visit(node.point)
        elif isinstance(node, Array):
            require(node.args[1] != node.args[2], "An array has one index for its rows and its columns.")
            listed = inf not in node.shape and any(is_open(u) and u.has(Index) for u in definitions.nodes(node))
            for entry in [entry for row in array_rows(node) for entry in row] if listed else node.args[:1]:
                yield from visit(entry)
        elif isinstance(node, Partial):
            formulas = derivatives(node, definitions)
            yield from (need for each in (node.args[0], *formulas) for need in visit(each))
            yield from needing((condition for each in formulas[:-1] for condition in smoothness(each)), domain)
        elif isinstance(node, Choice):
            yield from visit(node.test)
            yield from needing(needed_by(node), domain)
            for branch, signs in node.cases().items():
                if branch != GAP and (inside := in_case(node.test, signs, domain)):
                    yield from existence(branch, inside, premises)
        elif isinstance(node, Datum):
            require(domain.is_whole(node.args[1]), "A row is not a whole number.")
            last = [Condition(node.args[1], "<=", S(len(node.values)))] if node.values else []
            yield from needing([Condition(node.args[1], ">=", S.One), *last], domain)
        elif node.args and not isinstance(node, Generic):
            for part in node.args:
                yield from visit(part)
            require(is_well_shaped(node, definitions), "The shapes of some matrices do not fit.")
            needed = (condition.map(premises.rewritten) for condition in needed_by(node))
            yield from needing((condition for condition in needed if condition not in premises.requirements), domain)

    return visit(formula)
