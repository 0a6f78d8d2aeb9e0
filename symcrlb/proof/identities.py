"""Whether two scalar formulas are defined and equal, given some hypotheses."""

from collections.abc import Iterable, Mapping, Sequence

from sympy import Expr, Function, Pow, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.expr.conditions import Condition, requirements, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import Definitions, rewrite, substitute
from symcrlb.expr.nodes import Det, Entry, Partial, Total
from symcrlb.kernel.normal.field import Field, in_field, is_zero
from symcrlb.kernel.normal.lowest_terms import LowestTerms
from symcrlb.kernel.normal.ratios import Ratio, TooLarge, Undefined, constant, negated, times
from symcrlb.kernel.signs.domain import Domain

Equation = tuple[Expr, Expr]
QUICK_BUDGET = 50_000
MAX_TERMS = 5000


def carried_out(expr: Expr, definitions: Definitions, independent: Mapping[Expr, tuple[Symbol, ...]]) -> Expr:
    """The formula with each derivative taken, down to those of generic functions."""

    def derivative(formula: Expr, variable: Symbol) -> Expr:
        # A generic function is given the variable as one more argument while it is differentiated.
        varying = [f for f in formula.atoms(AppliedUndef) if variable not in (*f.args, *independent.get(f, ()))]
        marked = {function: function.func(*function.args, variable) for function in varying}
        result = differentiate(substitute(formula, marked), variable)
        return substitute(result, {new: old for old, new in marked.items()})

    def change(node: Expr) -> Expr | None:
        if not isinstance(node, Partial):
            return None
        formula = rewrite(definitions.unfold(node.args[0]), change, done)
        for variable in node.args[1:]:
            formula = derivative(formula, variable)
        return formula

    done: dict[Expr, Expr] = {}
    return rewrite(definitions.unfold(expr), change, done)


def at_values(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Put in values. Renaming a variable may reorder a mixed derivative."""
    result = substitute(expr, values)
    return substitute(result, {p: Partial(p.args[0], *sorted(p.args[1:], key=str)) for p in result.atoms(Partial)})


def unmet_requirements(expr: Expr, domain: Domain) -> list[Condition]:
    """What a formula needs in order to be defined, and the domain does not give. Named pieces are taken as defined."""
    unmet = [c for c in requirements(expr) if c not in domain.conditions and not domain.decide(c)]
    pending, seen = [expr], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, Total):
            unmet += unmet_requirements(node.summand, domain.within(node))
            continue
        if isinstance(node, Partial):
            unmet += [c for c in smoothness(node.args[0]) if not domain.decide(c)]
        elif node.is_Pow and not node.is_commutative and node.exp < 0:
            unmet += [c for c in [Condition(Det(node.base), "!=")] if c not in domain.conditions]
        elif node in (S.NaN, S.ComplexInfinity, S.ImaginaryUnit):
            unmet.append(Condition(S.Zero, "!="))
        pending += node.args
    return list(dict.fromkeys(unmet))


def _numerator(field: Field, ratio: Ratio) -> Ratio:
    return Ratio(ratio.coefficient, {factor: power for factor, power in ratio.powers.items() if power > 0})


def _eliminated(field: Field, ratio: Ratio, atom: int, value: Ratio) -> Ratio:
    """The ratio's numerator, with a value for one atom."""
    result = constant(0)
    for part in reversed(field.coefficients(field.expand(_numerator(field, ratio)), atom)):
        result = field.add([times(result, value), field.ratio(part)])
    return result


def _follows(field: Field, goal: Expr, hypotheses: Sequence[Expr]) -> bool:
    """Whether the goal vanishes when the hypotheses do. Each is solved for a total in which it is linear."""
    target, *pending = [field.convert(expr) for expr in (goal, *hypotheses)]
    while pending and target.coefficient:
        poly = field.expand(_numerator(field, pending.pop()))
        for atom, degree in field.generators_in(poly).items():
            if degree == 1 and isinstance(field.atoms[atom], Total | Symbol):
                rest, slope = map(field.ratio, field.coefficients(poly, atom))
                if 0 not in field.domain.sign(field.write(slope)):
                    value = negated(times(rest, field.power(slope, -1)))
                    target, *pending = [_eliminated(field, ratio, atom, value) for ratio in (target, *pending)]
                    break
    return not target.coefficient


def cancels_entrywise(difference: Expr, domain: Domain) -> bool:
    """For a scalar made of matrices' entries. Cancelling as they are worked out spares the swell of cofactors."""
    if not any(isinstance(node, Entry | Det) for node in domain.definitions.nodes(difference)):
        return False
    try:
        return in_field(lambda field: not LowestTerms(field, MAX_TERMS).scalar(difference).coefficient, domain)
    except (TooLarge, Undefined):
        return False


def vanishes(difference: Expr, domain: Domain, equations: Iterable[Equation] = ()) -> bool:
    """True if the scalar is proved zero wherever it is defined and the equations hold."""
    equations = list(equations)
    if not equations:
        return is_zero(difference, domain, {}, QUICK_BUDGET) or is_zero(difference, domain)
    # What is said of a generic function holds at every outcome, so it may be put in under a total.
    pointwise = {lhs: rhs for lhs, rhs in equations if isinstance(lhs, AppliedUndef | Partial | Symbol)}
    hypotheses = [lhs - rhs for lhs, rhs in equations if pointwise.get(lhs) is not rhs]
    formulas = [domain.definitions.unfold(formula) for formula in (difference, *hypotheses)]
    for _ in pointwise:
        formulas = [substitute(formula, pointwise) for formula in formulas]
    # A total that is known to be a number is that number inside a power or a function too.
    numbers = [(lhs, rhs) for lhs, rhs in equations if isinstance(lhs, Total) and rhs.is_Rational]
    inner = {total for node in formulas[0].atoms(Pow, Function) for total in node.atoms(Total)}
    known = {total: rhs for total in inner for lhs, rhs in numbers if is_zero(total - lhs, domain, budget=QUICK_BUDGET)}
    formulas[0] = substitute(formulas[0], known)
    try:
        return in_field(lambda field: _follows(field, formulas[0], formulas[1:]), domain)
    except (TooLarge, Undefined):
        return False
