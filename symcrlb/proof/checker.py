"""The checker. It sees only steps, and trusts only `algebra/`, balls and the theorems that steps name."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

from sympy import Expr, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.errors import InternalError
from symcrlb.expr.conditions import RELATIONS, ZERO, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, substitute, term_by_term
from symcrlb.expr.nodes import Partial, SumOver, Total, Transpose
from symcrlb.kernel.normal.matrix_words import words
from symcrlb.kernel.signs.domain import Domain
from symcrlb.printing.text import brief, condition_text, point_text
from symcrlb.proof import laws
from symcrlb.proof.closed_forms import check_closed_form
from symcrlb.proof.evidence import counterexample
from symcrlb.proof.identities import Equation, at_values, cancels_entrywise, carried_out, unmet_requirements, vanishes
from symcrlb.proof.limits import limit
from symcrlb.proof.step import SANDWICH_THEOREM, Draws, Rule, Status, Step, Verdict
from symcrlb.symbolic.closed_forms.first_term import first_term_and_rest

PROVED = Verdict(Status.PROVED)
REFUTING_POINTS = 30
MAX_WRITTEN_TERMS = 500


class _Undecided(Exception):
    """The step could not be proved, for this reason."""


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Undecided(otherwise)


def _is_generic(expr: Expr, definitions: Definitions) -> bool:
    return any(isinstance(node, AppliedUndef) for node in definitions.nodes(expr))


def _resolved(expr: Expr, step: Step) -> Expr:
    """With derivatives taken and the step's values put in. Names stay if there is nothing of that to do."""
    definitions = step.domain.definitions
    if step.at or any(isinstance(node, Partial) for node in definitions.nodes(expr)):
        expr = Entries(definitions).scalar(expr) if expr.is_commutative else expr
        return at_values(carried_out(expr, definitions, step.independent), step.at)
    return expr


def _equations(step: Step) -> list[Equation]:
    """The equalities that a step may use: its hypotheses and its premises."""

    def sides(lhs: Expr, rhs: Expr, source: Step) -> Equation:
        first, second = (source.domain.definitions.unfold(_resolved(side, source)) for side in (lhs, rhs))
        return at_values(first, step.at), at_values(second, step.at)

    unfixed = replace(step, at={})
    equations = [sides(c.lhs, c.rhs, unfixed) for c in step.conditions if c.relation == "="]
    for premise in step.premises:
        if premise.relation == "=" and premise.rule is not Rule.LIMIT and premise.lhs.is_commutative:
            _require(premise.at.items() <= step.at.items() or not premise.at, "A premise holds at other values only.")
            equations.append(sides(premise.lhs, premise.rhs, premise))
    return [(lhs, rhs) for lhs, rhs in equations if lhs != rhs]


def _require_defined(step: Step, *formulas: Expr) -> None:
    known = [Condition(p.lhs, p.relation, p.rhs) for p in step.premises if p.rule is Rule.SIGN]
    domain = step.domain.assuming(*known) if known else step.domain
    for formula in formulas:
        for condition in unmet_requirements(formula, domain):
            raise _Undecided(f"It is not shown that {condition_text(condition)}, which is needed for it to be defined.")


def _equal(lhs: Expr, rhs: Expr, domain: Domain, equations: Iterable[Equation] = ()) -> bool:
    difference, equations = lhs - rhs, list(equations)
    if difference is S.Zero or domain.definitions.get(lhs) == rhs:
        return True
    if not difference.is_commutative and all(vanishes(c, domain, equations) for c in words(difference).values()):
        return True
    if any(s not in domain.definitions for s in difference.free_symbols if not s.is_commutative):
        return False
    if difference.is_commutative and cancels_entrywise(difference, domain):
        return True
    entries = Entries(domain.definitions)
    left, right = entries.rows(lhs), entries.rows(rhs)
    pairs = {(a, b) for u, v in zip(left, right, strict=False) for a, b in zip(u, v, strict=False)}
    same_shape = (len(left), len(left[0])) == (len(right), len(right[0]))
    return same_shape and all(vanishes(a - b, domain, equations) for a, b in pairs)


def _confronted(proved: bool, difference: Expr, relation: str, domain: Domain) -> Verdict:
    """Hold the exact argument against balls: they may refute what it left open, and must agree with what it proved."""
    point = None
    if relation == "=" or difference.is_commutative:
        point = counterexample(difference, RELATIONS[relation], domain, 1 if proved else REFUTING_POINTS)
    if point is not None and proved:
        raise InternalError(f"{brief(difference)} {relation} 0 was proved, yet fails at {point_text(point)}.")
    if point is not None:
        return Verdict(Status.REFUTED, f"It fails at {point_text(point)}." if point else "It fails.", point)
    _require(proved, "The two sides have different normal forms." if relation == "=" else "The sign is not proved.")
    return PROVED


def _definition(step: Step) -> Verdict:
    if step.lhs in step.domain.definitions:
        return PROVED if step.domain.definitions[step.lhs] == step.rhs else _algebra(step)
    is_name = isinstance(step.lhs, Symbol | AppliedUndef) and step.lhs not in step.domain.symbols
    _require(is_name and step.lhs not in step.domain.definitions.nodes(step.rhs), "The left side is not a new name.")
    return PROVED


def _algebra(step: Step) -> Verdict:
    lhs, rhs = _resolved(step.lhs, step), _resolved(step.rhs, step)
    proved = _equal(lhs, rhs, step.domain, _equations(step))
    verdict = _confronted(proved, lhs - rhs, "=", step.domain) if lhs != rhs else PROVED
    if verdict is PROVED:
        _require_defined(step, *((lhs, rhs) if step.at else (step.lhs, step.rhs)))
    return verdict


def _sign(step: Step) -> Verdict:
    """Directly, or as the right side of a premise whose left side is the difference."""
    _require(step.lhs.is_commutative and step.rhs.is_commutative, "Matrices have no sign.")
    difference = _resolved(step.lhs, step) - _resolved(step.rhs, step)
    known = [Condition(p.lhs, p.relation, p.rhs) for p in step.premises if p.relation != "=" and not p.at]
    domain = step.domain.assuming(*known) if known else step.domain
    equalities = [p for p in step.premises if p.relation == "=" and not (p.at or step.at)]
    forms = (p.rhs for p in equalities if _equal(p.lhs, step.lhs - step.rhs, domain))
    proved = any(domain.sign(form) <= RELATIONS[step.relation] for form in (*forms, difference))
    verdict = _confronted(proved, difference, step.relation, step.domain)
    if verdict is PROVED:
        _require_defined(step, *((difference,) if step.at else (step.lhs, step.rhs)))
    return verdict


def _total(step: Step) -> Verdict:
    _require(step.law and isinstance(step.lhs, SumOver) and not step.lhs.limits, "There is no support to total over.")
    assert step.law
    claimed = laws.summand_of(step.rhs, step.law.ranges)
    _require(claimed is not None, "The total runs over another range.")
    total = laws.Totalled(step)
    domain, hypotheses = total.domain, [(c.lhs, c.rhs) for c in step.conditions if c.relation == "="]
    if total.short == claimed:
        return _confronted(True, total.spot_check(), "=", domain)
    difference = total.raw() - claimed
    proved = vanishes(total.short - claimed, domain) or vanishes(difference, domain, hypotheses)
    verdict = _confronted(proved, difference, "=", domain)
    # Summands may differ although their totals agree.
    _require(verdict is PROVED or not step.law.ranges, "The summands differ.")
    return verdict


def _closed_form(step: Step) -> Verdict:
    total = step.lhs
    short = isinstance(total, SumOver) and len(total.limits) == 2 and all(end.is_Integer for end in total.limits)
    if step.evidence is None and short and total.limits[1] - total.limits[0] < MAX_WRITTEN_TERMS:
        return _algebra(replace(step, lhs=term_by_term(step.domain.definitions.unfold(total))))
    if getattr(step.evidence, "rest", None) and (parts := first_term_and_rest(total, step.domain)):
        (first, others), rest = parts, step.evidence.rest
        _require(vanishes(first + rest.value - step.rhs, step.domain), "The first term is not as stated.")
        plain = rest.value == others or others.summand == rest.value == 0
        return PROVED if plain else _closed_form(replace(step, lhs=others, rhs=rest.value, evidence=rest))
    verdict = check_closed_form(step)
    return _confronted(True, step.lhs - step.rhs, "=", step.domain) if verdict.status is Status.PROVED else verdict


def _limit(step: Step) -> Verdict:
    _require(len(step.at) == 1, "A limit is taken in one variable.")
    ((variable, value),) = step.at.items()
    free = step.domain.definitions.free
    others = [condition for condition in step.conditions if variable not in free(condition.difference)]
    domain = Domain(others, step.domain.symbols, step.domain.integers, step.domain.definitions)
    found = limit(carried_out(step.lhs, domain.definitions, step.independent), variable, value, domain)
    _require(found is not None, "L'Hôpital's rule does not give the limit.")
    return _algebra(replace(step, lhs=found, at={}, domain=domain))


def _derivative(step: Step) -> Verdict:
    """An equality on an open set may be differentiated."""
    stated = [(c.lhs, c.rhs) for c in step.conditions if c.relation == "="]
    stated += [(p.lhs, p.rhs) for p in step.premises if p.relation == "=" and not p.at]
    variables = step.evidence if isinstance(step.evidence, tuple) else (step.evidence,)
    _require(all(isinstance(v, Symbol) and v not in step.domain.integers for v in variables), "No variable is given.")
    difference = _resolved(step.lhs - step.rhs, step)
    slopes = (_resolved(Partial(lhs - rhs, *variables), step) for lhs, rhs in stated)
    _require(any(vanishes(difference - slope, step.domain) for slope in slopes), "It is not the premise's derivative.")
    return PROVED


def _induction(step: Step) -> Verdict:
    draws, domain = step.evidence, step.domain
    total = domain.definitions.get(step.lhs, step.lhs)
    _require(isinstance(draws, Draws) and isinstance(total, Total) and step.premises, "It is not about a sample.")
    n, (recurrence, *lemmas) = draws.n, step.premises
    about_n = [c for c in step.conditions if n in domain.definitions.free(c.difference)]
    _require(about_n == [Condition(n, ">=", S.One)] and n in domain.integers, "It must be claimed for every n >= 1.")
    _require(all(p.relation == "=" and not p.at for p in step.premises), "The premises must be identities.")

    def same(lhs: Expr, rhs: Expr) -> bool:
        return _equal(_resolved(lhs, step), _resolved(rhs, step), domain)

    one = SumOver(substitute(total.summand, draws.first), draws.x)
    enlarged = total.of(SumOver(substitute(total.summand, draws.next), draws.x))
    hypothesis = {step.lhs: step.rhs} | {lemma.lhs: lemma.rhs for lemma in lemmas}
    _require(same(one, substitute(step.rhs, {n: S.One})), "It does not hold for one draw.")
    _require(same(enlarged, recurrence.lhs), "The first premise is not about one more draw.")
    _require(same(substitute(recurrence.rhs, hypothesis), substitute(step.rhs, {n: n + 1})), "n + 1 does not follow.")
    return PROVED


def _instance(step: Step) -> Verdict:
    general = step.premises[0] if step.premises else None
    _require(general and general.relation == step.relation, "There is no such general statement.")
    assert general
    lhs = general.lhs if general.name is None or general.name not in step.at else general.name
    pieces = (lhs - general.rhs).free_symbols & general.domain.definitions.keys()
    _require(pieces <= step.at.keys() or general.domain.definitions is step.domain.definitions, "A piece is not given.")
    for side, special in ((lhs, step.lhs), (general.rhs, step.rhs)):
        _require(_equal(substitute(side, step.at), special, step.domain), "It is not what the general statement gives.")
    return PROVED


def _quadratic_form(step: Step) -> Verdict:
    """`evidence` is the vector c and the symmetric matrices; `at` writes the premise's scalars as forms in c."""
    _require(len(step.premises) == 1 and step.premises[0].relation == step.relation, "It needs one scalar premise.")
    (scalar,), (vector, symmetric) = step.premises, step.evidence
    form = Transpose(vector) * (step.lhs - step.rhs) * vector
    difference = words(form - substitute(scalar.lhs - scalar.rhs, step.at), symmetric)
    _require(all(vanishes(c, step.domain) for c in difference.values()), "The quadratic form is not the premise.")
    return PROVED


def _known(step: Step) -> Verdict:
    """For an estimating function with mean zero, mean slope -J and covariance K, the covariance is J^-1 K J^-1/n."""
    _require(step.evidence == SANDWICH_THEOREM and len(step.premises) == 3, "The checker knows no such theorem.")
    mean, slope, covariance = (substitute(premise.rhs, step.at) for premise in step.premises)
    bread = (-slope) ** -1
    expected = bread * covariance * bread / Symbol("n")
    _require(mean is S.Zero and _equal(step.rhs, expected, step.domain), "That is not what the theorem gives.")
    return PROVED


_RULES: dict[Rule, Callable[[Step], Verdict]] = {
    Rule.DEFINITION: _definition,
    Rule.ALGEBRA: _algebra,
    Rule.SIGN: _sign,
    Rule.TOTAL: _total,
    Rule.CLOSED_FORM: _closed_form,
    Rule.LIMIT: _limit,
    Rule.DERIVATIVE: _derivative,
    Rule.INDUCTION: _induction,
    Rule.INSTANCE: _instance,
    Rule.QUADRATIC_FORM: _quadratic_form,
    Rule.KNOWN: _known,
}
_INEQUALITIES = (Rule.SIGN, Rule.INSTANCE, Rule.QUADRATIC_FORM)
_VERDICTS: WeakKeyDictionary[Step, Verdict] = WeakKeyDictionary()


def _require_same_names(step: Step, premise: Step) -> None:
    """A name must not mean one thing in a premise and another in the step, nor be given a value by a premise."""
    here, there = step.domain.definitions, premise.domain.definitions
    _require(premise.rule is not Rule.DEFINITION or premise.lhs in there, "A premise only introduces a notation.")
    if here is not there and step.rule is not Rule.ALGEBRA:  # Algebra opens a premise's names by its own definitions.
        names = [node for node in there.nodes(premise.lhs, premise.rhs) if node.is_Symbol]
        _require(all(here.get(name) == there.get(name) for name in names), "A name means something else in a premise.")


def _require_premise(step: Step, premise: Step) -> None:
    """A premise must be proved, and at least wherever the step is claimed."""
    _require(check_step(premise).status is Status.PROVED, "It rests on a step that is not proved.")
    general = step.rule is Rule.INSTANCE and premise is step.premises[0]
    # A general statement may owe a condition to a later premise, which stands on the step's own conditions.
    renaming, supporting = (step.at, step.premises[1:]) if general else ({}, ())
    stated = {*step.conditions, *(Condition(p.lhs, p.relation, p.rhs) for p in supporting if not p.at)}
    if not general:
        _require_same_names(step, premise)
    for condition in premise.conditions:
        special = condition.map(lambda side: substitute(side, renaming))
        # What a general statement asks of p(x) is what makes a model one, and is validated with the model.
        of_a_model = general and _is_generic(condition.difference, premise.domain.definitions)
        met = of_a_model or special in stated or step.domain.decide(special)
        _require(met, f"A premise needs {condition_text(condition)}.")
    for symbol in premise.domain.integers:
        value = renaming.get(symbol, symbol)
        _require(value.is_Integer or value in step.domain.integers, f"A premise needs {symbol} to be an integer.")


def check_step(step: Step) -> Verdict:
    """Proved means defined and true at every point of the step's conditions."""
    if step not in _VERDICTS:
        try:
            _require(RELATIONS[step.relation] == ZERO or step.rule in _INEQUALITIES, "This rule gives only equalities.")
            for premise in step.premises:
                _require_premise(step, premise)
            _VERDICTS[step] = _RULES[step.rule](step)
        except _Undecided as failure:
            _VERDICTS[step] = Verdict(Status.UNDECIDED, str(failure))
    return _VERDICTS[step]


def check_steps(steps: Iterable[Step]) -> Verdict:
    """The weakest step decides the whole."""
    weakness = [Status.PROVED, Status.UNDECIDED, Status.REFUTED]
    nothing = Verdict(Status.UNDECIDED, "There are no steps.")
    return max(map(check_step, steps), key=lambda verdict: weakness.index(verdict.status), default=nothing)
