"""The report on a user's claim: the model, then a proposition with its proof, a counterexample, or what is missing."""

from collections.abc import Sequence
from itertools import product

from sympy import Expr, Symbol

from symcrlb.claims.parse import Value, Vocabulary
from symcrlb.claims.verdict import Judgement
from symcrlb.expr.conditions import Condition, fixing
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Entry
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.normal.identities import QUICK_BUDGET
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.spaces import ALPHA
from symcrlb.kernel.step import Step
from symcrlb.printing.general import spelled
from symcrlb.printing.statements import Sentence, mapped, relation_line, series
from symcrlb.reports.composer import Composer, Layout
from symcrlb.reports.glossary import Glossary, listing
from symcrlb.reports.model_section import state_divergence, state_model, study_page, tabulate_model, with_integers
from symcrlb.reports.proof import Proofs
from symcrlb.reports.theorem import symbol_and_title, terms, to_be_estimated
from symcrlb.symbolic.simplify.factor import factored
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tensors import Tensor
from symcrlb.theory.results.verdicts import Status, check_steps, on_trust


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


def _is_classical(vocabulary: Vocabulary) -> bool:
    return all(quantity.args[1].divergence is None for quantity in vocabulary.names)


def _state_terms(glossary: Glossary, verdict: Judgement) -> None:
    page, vocabulary = glossary.page, verdict.reading.vocabulary
    study = vocabulary.study
    state_model(glossary, study, vocabulary.options, vocabulary.names)
    glossary.meanings(vocabulary.names)
    if not _is_classical(vocabulary):
        state_divergence(page, study)
    if vocabulary.results:
        page.say(
            ["Write ", terms(vocabulary.results.values()), ". "],
            to_be_estimated(vocabulary.names),
            page.notes(note for note in verdict.notes if note not in study.model.notes),
        )


def _as_stated(formula: Expr, vocabulary: Vocabulary) -> Expr:
    """In the quantities, for which the report has symbols."""
    return vocabulary.stated(substitute(formula, {name: entry for entry, name in vocabulary.labelled.items()}))


def _state_claim(glossary: Glossary, verdict: Judgement, status: Status) -> None:
    page, (vocabulary, relations, *_) = glossary.page, verdict.reading
    study = vocabulary.study
    standing = [*study.model.domain.conditions, *fixing(study.fixed | study.outcome)]
    own = [c.map(lambda side: _as_stated(side, vocabulary)) for c in verdict.conditions if c not in standing]
    integers = [symbol for symbol in verdict.integers if symbol not in study.model.domain.integers]
    glossary.define([*integers, *(side for c in (*own, *relations) for side in (c.lhs, c.rhs))], study.definitions)
    page.lead = "Proposition" if status is Status.PROVED else "Claim"
    given = ["Let ", listing(own), with_integers(integers)] if own else ["Take ", series(integers), " whole"]
    page.say([given, ". Then"] if own or integers else "Under the conditions above,", status=status.value)
    page.show(relation_line(relation, page.notation) for relation in relations)


def _remark(verdict: Judgement) -> Sentence:
    vocabulary = verdict.reading.vocabulary
    return mapped(verdict.reading.remark, lambda formula: _as_stated(formula, vocabulary))


def _counterexample(glossary: Glossary, verdict: Judgement) -> None:
    """With the closed forms, from which a reader can check it."""
    page, vocabulary = glossary.page, verdict.reading.vocabulary
    sides = (side for c in (*verdict.reading.relations, *verdict.conditions) for side in (c.lhs, c.rhs))
    has_order = not _is_classical(vocabulary) or any(ALPHA in vocabulary.study.definitions.free(u) for u in sides)
    point = {symbol: value for symbol, value in (verdict.point or {}).items() if has_order or symbol != ALPHA}
    at = [" at ", listing(fixing(point))] if point else []
    page.say("The claim is false. It fails", at, _remark(verdict), ".", lead="Counterexample")
    results = [r for r in vocabulary.results.values() if check_steps(r.steps).status is Status.PROVED]
    if listed := [e._replace(name=symbol_and_title(result)[0]) for result in results for e in result.equations()]:
        glossary.define([equation.value for equation in listed], vocabulary.study.definitions)
        page.go_on("To check this, put the point in")
        glossary.show(listed)
        if said := on_trust(step for result in results for step in result.steps):
            page.say(said)


def _show_factors(glossary: Glossary, conclusion: Step, verdict: Judgement) -> None:
    """Why an inequality holds, if the signs of the factors of its difference settle it."""
    claim, domain = conclusion.statement.map(verdict.reading.vocabulary.valued), conclusion.domain
    by_signs = any(isinstance(step, Signs) and step.statement == claim for step in verdict.steps)
    if not by_signs or claim.relation[0] not in "<>" or not claim.difference.is_commutative:
        return
    values = {value: domain.definitions[value] for value in claim.difference.atoms(Value)}
    excess = substitute(claim.difference if claim.relation[0] == ">" else -claim.difference, values)
    factors = factored(excess, domain)
    if factors is None or factors.is_Add or factors.is_Atom:
        return
    is_right = is_zero(factors - excess, domain, budget=QUICK_BUDGET)
    if is_right and domain.decide(sign := Condition(factors, claim.relation.replace("<", ">"))):
        glossary.define([factors], domain.definitions)
        glossary.page.go_on("Indeed, the greater side less the other is ", sign, ".")


def compose_claim(verdict: Judgement, layout: Layout) -> Composer:
    vocabulary = verdict.reading.vocabulary
    study, conclusions = vocabulary.study, _conclusions(verdict)
    is_unfounded = verdict.status is Status.PROVED and not conclusions
    status = Status.UNDECIDED if is_unfounded else verdict.status
    setting = "" if _is_classical(vocabulary) else f" under {study.divergence.title}"
    page = study_page(study, layout, f"A claim{setting}")
    page.summary, proofs = f"The claim, as it was put to symcrlb: {verdict.claim}", Proofs(page)
    page.part("Statement")
    _name_quantities(page, vocabulary)
    _state_terms(proofs.glossary, verdict)
    _state_claim(proofs.glossary, verdict, status)
    if status is Status.REFUTED:
        _counterexample(proofs.glossary, verdict)
    elif status is Status.UNDECIDED:
        page.say("Its steps do not establish it." if is_unfounded else _remark(verdict), lead="Undecided")
    else:
        if said := on_trust(verdict.steps):
            page.say(said)
        page.part("Proof")
        proofs.plan(conclusions)
        tabulate_model(proofs.glossary, verdict.steps)
        places = [*study.at_outcomes.conditions, *study.inner.conditions]
        for step in conclusions:
            # The claim is proved to have a meaning throughout, so no step need ask for that again.
            proofs.write(step, step.domain.assuming(*verdict.reading.region.conditions, *places))
            _show_factors(proofs.glossary, step, verdict)
        page.part("Lemmas")
        proofs.write_lemmas()
    return page
