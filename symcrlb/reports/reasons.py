"""Why a passage holds, in words. They are chosen by the rules that the checker applied."""

from collections.abc import Callable, Iterable, Iterator, Set
from itertools import groupby
from typing import NamedTuple

from sympy import Add, Expr, Symbol, Tuple, default_sort_key

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Grid
from symcrlb.kernel.rules.algebra import Known, Theorem
from symcrlb.kernel.rules.closed_forms import Closed, ClosedForm
from symcrlb.kernel.rules.inequalities import Cases, Induction, MeanValue, Signs
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.rules.order import Combination, Identified, Squares, gradient, gram
from symcrlb.kernel.spaces import is_general_total
from symcrlb.kernel.step import Step
from symcrlb.printing.document import Reference
from symcrlb.printing.general import is_continuous, variable
from symcrlb.printing.gradients import in_gradients
from symcrlb.printing.statements import Sentence, Span, series
from symcrlb.reports.outline import Passage
from symcrlb.reports.working import new_variable
from symcrlb.symbolic.simplify.factor import merged

MAX_SUBSTITUTIONS = 2
MAX_RUNS = 6
MAX_WITNESSES = 6
ABOVE = "the above"

# Each follows the word "by". In a short proof, those of `UNSAID` are left to the reader.
PHRASES = {
    "definition": "definition",
    "eguchi rule": "differentiating the divergence",
    "l hopital": "l'Hôpital's rule",
    "outcomes": "the model's formulas",
    "at outcome": "the model's formulas",
    "tabulation": "the model's formulas",
    "normalisation": "the fact that probabilities sum to 1",
    "independence": "independence",
    "split": "summing first over the draws that the estimator does not use",
    "redundant": "leaving out the functions that are combinations of the others",
    "best unbiased": "least squares among the unbiased estimators",
    "sharpest": "the fact that the least variance is attained by one unbiased estimator and undercut by none",
    "term by term": "writing out the terms",
    "minor": "the order of principal minors",
    "sylvester": "Sylvester's criterion",
    "solved": "putting in the values",
    "entrywise": "comparing entries",
    "each integer": "taking each value in turn",
    "boxes": "interval arithmetic on boxes that cover the domain",
    "between roots": "the sign between consecutive zeros",
    "increasing": "the monotonicity of powers and logarithms",
    "duplication": "Legendre's duplication formula",
    "vanishing": "the fact that a sum of squares is zero only if each of them is",
    "orthogonal": "summing against a function that is zero at every outcome",
    "one term": "the fact that a sum of terms that are not negative is at least one of them",
    "contraction": "expanding in the basis of tangent vectors",
}
UNSAID = {
    "algebra": "algebra",
    "signs": "the signs of the factors",
    "instance": "putting in values",
    "everywhere": "taking each case in turn",
    "combination": "adding terms of known sign",
}


class Number(NamedTuple):
    """An equation's. A prefix sets apart those of the lemmas, or of a part."""

    prefix: str
    place: int

    def __str__(self) -> str:
        return f"{self.prefix}{self.place}"


def references(numbers: Iterable[Number]) -> Sentence:
    """Each of (1) and (5)–(9), for a series. A long list gives only its ends."""
    cited: Sentence = []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), lambda pair: (pair[1].prefix, pair[1].place - pair[0])):
        run = [Reference(str(number)) for _, number in pairs]
        cited += [(run[0], "–", run[-1])] if len(run) > 2 else run
    return cited if len(cited) <= MAX_RUNS else [*cited[:3], "…", cited[-1]]


def trusted(steps: Iterable[Step]) -> list[Theorem]:
    return list(dict.fromkeys(step.known for step in steps if isinstance(step, Known)))


def _classical(evidence: Closed, x: Expr, u: Symbol) -> Iterator[Span]:
    if evidence.parts:
        yield "a split of the support"
    if evidence.sides:
        yield "a case for each side on which the support may end"
    if evidence.primitive is not None:
        yield "the primitive ", evidence.primitive
    if evidence.centre is not None:
        yield "symmetry about ", evidence.centre
    for piece in evidence.pieces[:MAX_SUBSTITUTIONS]:
        if piece.outcome != U and not (evidence.inner or evidence.terms):
            yield "the substitution ", Condition(x, "=", substitute(piece.outcome, {U: u}))
    for piece in evidence.pieces:
        yield from (instance.rule.__doc__ or "a classical formula" for _, instance in piece.terms)
    parts = (closed for _, closed in evidence.parts)
    for part in filter(None, (evidence.inner, *evidence.terms, *evidence.sides, *parts)):
        yield from (phrase for phrase in _classical(part, x, u) if isinstance(phrase, str))


def _signed_totals(step: Step) -> Iterator[Span]:
    """The sums whose signs a step reads off their terms."""
    facts = [term.fact for term in step.terms] if isinstance(step, Combination) else []
    proved = {used.statement for used in (*step.premises, *step.subproofs) if not isinstance(used, Signs)}
    for total in (c.lhs for c in facts if is_general_total(c.lhs) and c.rhs == 0 and c not in proved):
        yield f"the sign of the {'integrand' if is_continuous(total.variable) else 'terms'} in ", total


def _phrases(step: Step) -> Iterable[Span]:
    match step:
        case Known(known=Theorem.CONVERGENCE):
            return ["convergence (taken on trust)"]
        case Known(known=Theorem.REGULARITY):
            return [f"the assumption {step.known.value}"]
        case Known():
            return [f"{step.known.value.partition(',')[0]} (taken on trust)"]
        case ClosedForm():
            return list(_classical(step.evidence, step.lhs.variable, new_variable(step))) or ["direct summation"]
        case Cases():
            return [("the two cases for the sign of ", step.formula)]
        case Induction():
            return [("induction on ", step.symbol)]
        case MeanValue():
            return [("the mean value theorem in ", step.symbol, " from ", step.start)]
        case Squares() | Identified():
            return []
    return [PHRASES.get(step.rule) or UNSAID.get(step.rule) or f"the rule “{step.rule}”"]


def _witnesses(step: Squares) -> Sentence:
    """The outcomes at which a reader can check it, if they are few and of one observation."""
    experiment = step.space.experiment
    if step.lhs.is_commutative or step.space.size is not None or experiment.rows or not experiment.family:
        return []
    outcomes, places = experiment.family.support.outcomes, dict[Span, None]()
    drawn = [draws for witness in step.witnesses for _, sample in witness for draws in sample]
    for draws in sorted(drawn, key=lambda u: (u.position, *map(default_sort_key, u.values.values()))):
        values = list(draws.values.values())
        places[(Tuple(*values) if values[1:] else values[0]) if values else outcomes[draws.position].label] = None
    if orders := [str(draws.order) for draws in drawn if draws.order]:
        return [" near ", *series(places), ", like the score's derivatives of orders ", *series(orders), " there,"]
    return [" at the outcomes ", *series(places)] if len(places) <= MAX_WITNESSES else []


def _is_product(node: Expr) -> bool:
    return node.is_Mul and node.is_commutative


def _spanning(step: Identified, by_names: Callable[[Expr], Expr]) -> Sentence:
    space, weight = step.known
    matrix = by_names(gram(space, weight, gradient(space), gradient(space)))
    values = array(*gradient(step.space, step.centre))
    is_scalar, (matrix,), (values,) = matrix.is_commutative, in_gradients([matrix]), in_gradients([values])
    is_regular, spans = ("is not 0", "are not all zero") if is_scalar else ("is invertible", "span every direction")
    return [matrix, f" {is_regular}, so the values of ", values, f" {spans}"]


def _argument(step: Step, by_names: Callable[[Expr], Expr]) -> Sentence:
    """A sum of squares needs a clause of its own."""
    if isinstance(step, Identified):
        return _spanning(step, by_names)
    if not isinstance(step, Squares):
        return []
    entries = (u.entry.replace(_is_product, lambda v: merged(v, step.domain)) for _, u in step.parts)
    parts = (frame * array(entry, u.index) for (frame, u), entry in zip(step.parts, entries, strict=True))
    (residual,) = in_gradients([Add(*parts)])
    residual = Tuple(*(row[0] for row in residual.rows)) if isinstance(residual, Grid) else residual
    is_scalar = step.lhs.is_commutative
    squares = "squares" if is_scalar else "outer products"
    experiment, weight = step.space.experiment, merged(step.weight, step.domain)
    added: Sentence = ["the integral" if is_continuous(step.space) else "the sum"]
    if experiment.rows and step.space.size is None:
        added += [" over ", variable(step.space), ", summed over the rows,"]
        weight *= experiment.repeats
    if step.relation != ">":
        total = [*added, f" of the {squares} of ", residual, ", weighted by ", weight]
        sign = ", is not negative" if is_scalar else ", is semidefinite"
        return [*total, sign] if step.rhs == 0 else ["the next two sides differ by ", *total]
    spans, sign = ("are not all zero", "positive") if is_scalar else ("span every direction", "definite")
    return [
        "the values of ",
        residual,
        *_witnesses(step),
        f" {spans}, so ",
        *added,
        f" of their {squares}, weighted by ",
        weight,
        f", is {sign}",
    ]


def reason(
    passage: Passage, in_full: bool, before: Set[Passage], cited: Sentence, by_names: Callable[[Expr], Expr]
) -> Sentence:
    """The words that lead to a display, such as: By (2) and (3), or So, if it follows from those just `before`."""
    said = [step for step in passage.rules if in_full or not _goes_without_saying(step)]
    phrases = list(dict.fromkeys(phrase for step in said for phrase in _phrases(step)))
    phrases += _signed_totals(passage.step)
    phrases += cited if phrases or cited != [ABOVE] else []
    by = ["By ", *series(phrases), ","] if phrases else []
    if arguments := series(filter(None, (_argument(step, by_names) for step in said)), "; and "):
        return [*([*by, " "] if by else ["Now "]), *arguments, ". Thus"]
    return by or ["So" if cited or not before.isdisjoint(passage.uses) else "We have"]


def _goes_without_saying(step: Step) -> bool:
    """Regularity is needed throughout, and is named before the proof begins."""
    if isinstance(step, Known):
        return step.known is Theorem.REGULARITY
    return step.rule in UNSAID or (step.rule == "minor" and step.rhs == 0)
