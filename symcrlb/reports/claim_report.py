"""The report on a user's claim: the model, then a proposition with its proof, a counterexample, or what is missing."""

import re
from collections.abc import Sequence
from itertools import product

from sympy import Integer, Symbol

from symcrlb.claims.parse import Value, Vocabulary
from symcrlb.claims.verdict import Judgement
from symcrlb.expr.conditions import Condition, fixing
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Entry
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.normal.identities import QUICK_BUDGET
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.step import Step
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Row
from symcrlb.printing.general import spelled
from symcrlb.printing.lines import Line
from symcrlb.printing.notation import names_in
from symcrlb.printing.statements import relation_sign, series
from symcrlb.printing.text import point_text
from symcrlb.reports.composer import Composer, Layout, Span
from symcrlb.reports.glossary import Glossary
from symcrlb.reports.model_section import state_model
from symcrlb.reports.proof import Proofs
from symcrlb.reports.reasons import trusted
from symcrlb.reports.theorem import symbol_and_title
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tensors import Tensor
from symcrlb.theory.results.verdicts import Status, check_steps


def _conclusions(verdict: Judgement) -> list[Step]:
    """The step that proves each relation. There are none unless the checker accepts them all."""
    proving = {step.statement: step for step in verdict.steps}
    steps = [proving[relation] for relation in verdict.reading.relations if relation in proving]
    return steps if len(steps) == len(verdict.reading.relations) and check_steps(steps).status is Status.PROVED else []


def _labels(result: Derivation) -> dict[tuple[int, ...], Sequence[str]]:
    """Of each entry, by its row and column."""
    if isinstance(result, Tensor):
        names = result.axes[0]
        return {(k, 0): [names[i] for i in index] for k, index in enumerate(result.symmetry.distinct(len(names)))}
    places = product(*(range(len(axis)) for axis in result.axes))
    return {(*place, 0)[:2]: labels for place, labels in zip(places, product(*result.axes), strict=True)}


def _name_quantities(page: Composer, vocabulary: Vocabulary) -> None:
    """Each has its symbol, and its entries the labels that a user writes."""
    for quantity, value in vocabulary.names.items():
        result = vocabulary.results[value]
        symbol = symbol_and_title(result)[0]
        for written in (quantity, spelled(quantity)):
            page.notation.call(written, Symbol(symbol))
            for place, labels in () if value.is_commutative else _labels(result).items():
                page.notation.call(Entry(written, *place), Symbol(f"{symbol}[{', '.join(labels)}]"))
    for components, tensor in vocabulary.tensors.items():
        for written in (components, spelled(components)):
            page.notation.call(written, Symbol(symbol_and_title(tensor)[0]))


def _state_terms(glossary: Glossary, verdict: Judgement) -> None:
    page, vocabulary = glossary.page, verdict.reading.vocabulary
    study, given = vocabulary.study, vocabulary.options.get("estimator")
    state_model(glossary, study, study.model.estimator if given is None else study.model.read_estimator(given))
    glossary.meanings(vocabulary.names)
    named = map(symbol_and_title, vocabulary.results.values())
    terms: list[list[Span]] = [[Symbol(symbol), f" for {words}"] for symbol, words in named]
    under = f"Under {study.divergence.title}, write "
    is_classical = all(quantity.args[1].divergence is None for quantity in vocabulary.names)
    said: list[Span] = [*page.sentence("Write " if is_classical else under), *series(terms), ". "] if terms else []
    slopes = (q for quantity in vocabulary.names for q in quantity.atoms(Quantity) if q.name == "jacobian")
    for functions in dict.fromkeys(tuple(jacobian.args[2].meaning) for jacobian in slopes):
        said += ["To be estimated: ", *series([[function] for function in functions]), ". "]
    if said:
        page.say(*said, *page.notes(note for note in verdict.notes if note not in study.model.notes))


def _state_claim(glossary: Glossary, verdict: Judgement, status: Status) -> None:
    page, (vocabulary, relations, _) = glossary.page, verdict.reading
    study, entries = vocabulary.study, {name: entry for entry, name in vocabulary.labelled.items()}
    standing = [*study.model.domain.conditions, *fixing(study.fixed | study.outcome)]
    own = [
        c.map(lambda side: vocabulary.stated(substitute(side, entries)))
        for c in verdict.conditions
        if c not in standing
    ]
    integers = [symbol for symbol in verdict.integers if symbol not in study.model.domain.integers]
    glossary.define([*integers, *(side for c in (*own, *relations) for side in (c.lhs, c.rhs))], study.definitions)
    said: list[Span] = ["Let ", *glossary.conditions(own)] if own else []
    if integers:
        said += [", with " if own else "Take ", *series([[symbol] for symbol in integers]), " whole"]
    page.say(
        *([*said, ". Then"] if said else ["Under the conditions above,"]),
        lead="Proposition" if status is Status.PROVED else "Claim",
        verdict=status.value,
        status=status.value,
    )
    page.show(Line(page.notation(c.lhs), Row([relation_sign(c), page.notation(c.rhs)])) for c in relations)


def _in_symbols(page: Composer, words: str, vocabulary: Vocabulary) -> list[Span]:
    """A verdict's reason, with the report's symbols for the quantities and with powers of ten."""
    symbols = {value.name: symbol_and_title(result)[0] for value, result in vocabulary.results.items()}
    spans: list[Span] = []
    for k, piece in enumerate(
        re.split(r"(?<=\d)e\+?(-?\d+)", re.sub(r"\w+", lambda m: symbols.get(m[0], m[0]), words))
    ):
        spans += (
            [Row([boxes.TIMES, boxes.raised(boxes.number(10), page.notation(Integer(piece)))])]
            if k % 2
            else page.sentence(piece)
        )
    return spans


def _counterexample(glossary: Glossary, verdict: Judgement) -> None:
    """With the closed forms, from which a reader can check it."""
    page, vocabulary, point = glossary.page, verdict.reading.vocabulary, verdict.point or {}
    how = verdict.reason.partition(point_text(point))[2] if point else verdict.reason.removeprefix("It fails")
    at: list[Span] = [" It fails at ", *glossary.conditions(fixing(point))] if point else [" It fails"]
    page.say("The claim is false.", *at, *_in_symbols(page, how, vocabulary), lead="Counterexample")
    results = [r for r in vocabulary.results.values() if check_steps(r.steps).status is Status.PROVED]
    if listed := [e._replace(name=symbol_and_title(result)[0]) for result in results for e in result.equations()]:
        glossary.define([equation.value for equation in listed], vocabulary.study.definitions)
        page.say("The point is to be put in")
        glossary.show(listed)


def _show_factors(glossary: Glossary, conclusion: Step, verdict: Judgement) -> None:
    """Why an inequality holds, if the signs of the factors of its difference settle it."""
    claim, domain = conclusion.statement.map(verdict.reading.vocabulary.valued), conclusion.domain
    by_signs = any(isinstance(step, Signs) and step.statement == claim for step in verdict.steps)
    if not by_signs or claim.relation[0] not in "<>" or not claim.difference.is_commutative:
        return
    values = {value: domain.definitions[value] for value in claim.difference.atoms(Value)}
    excess = substitute(claim.difference if claim.relation[0] == ">" else -claim.difference, values)
    factors = factored(excess, domain)
    if (
        factors is None
        or factors.is_Add
        or factors.is_Atom
        or not is_zero(factors - excess, domain, budget=QUICK_BUDGET)
    ):
        return
    if domain.decide(Condition(factors, claim.relation.replace("<", ">"))):
        glossary.define([factors], domain.definitions)
        glossary.page.go_on("Indeed, the greater side less the other is ", factors, ".")


def compose_claim(verdict: Judgement, in_full: bool, layout: Layout) -> tuple[Composer, list[Span]]:
    vocabulary = verdict.reading.vocabulary
    study, conclusions = vocabulary.study, _conclusions(verdict)
    is_unfounded = verdict.status is Status.PROVED and not conclusions
    status = Status.UNDECIDED if is_unfounded else verdict.status
    page = Composer({*study.model.names, *names_in(study.definitions)}, layout)
    proofs = Proofs(page, in_full)
    page.part("Statement")
    _name_quantities(page, vocabulary)
    _state_terms(proofs.glossary, verdict)
    _state_claim(proofs.glossary, verdict, status)
    if status is Status.REFUTED:
        _counterexample(proofs.glossary, verdict)
    elif status is Status.UNDECIDED:
        reason = "Its steps do not establish it." if is_unfounded else verdict.reason
        page.say(*_in_symbols(page, reason, vocabulary), lead="Undecided")
    else:
        if theorems := trusted(verdict.steps):
            page.say("The proof takes on trust ", *series([[theorem.value] for theorem in theorems], "; and "), ".")
        page.part("Proof")
        proofs.plan(conclusions)
        proofs.open(verdict.steps)
        for step in conclusions:
            # The claim is proved to have a meaning throughout, so no step need ask for that again.
            proofs.write(step, step.domain.assuming(*verdict.reading.region.conditions))
            _show_factors(proofs.glossary, step, verdict)
        page.part("Lemmas")
        proofs.write_lemmas()
    return page, [f"The claim, as it was put to symcrlb: {verdict.claim}"]
