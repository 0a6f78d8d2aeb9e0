"""The report on a model: the model, the results as a theorem, its proof, and numbers."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sympy import Symbol

from symcrlb.claims.expression import find_whole
from symcrlb.errors import DivergentError, InputError, SingularError, SymcrlbError, UndecidedError
from symcrlb.expr.conditions import fixing
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.models.model import Model
from symcrlb.models.reading import listed
from symcrlb.models.values import name_of
from symcrlb.printing.statements import series
from symcrlb.reports.composer import Composer, Layout
from symcrlb.reports.model_section import state_divergence, state_model, study_page, tabulate_model
from symcrlb.reports.numerical_check import choose_point, growth, numerical_check
from symcrlb.reports.proof import Proofs
from symcrlb.reports.reasons import trusted
from symcrlb.reports.theorem import state_theorem, symbol_and_title
from symcrlb.theory.quantities.arguments import Inquiry, read_arguments
from symcrlb.theory.quantities.registry import OPTIONS, QUANTITIES
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.verdicts import Status, check_steps
from symcrlb.theory.study import Study

USUAL = ("metric", "escort", "sample_metric", "bound", "classical_bound", "asymptotic_covariance")
OF_THE_ESTIMATOR = ("escort_variance", "estimator_bound", "gap")
COMPARED = ("bound", "classical_bound", "shifted_bound", "asymptotic_covariance", "escort_variance", "estimator_bound")

_log = logging.getLogger("symcrlb")


class Derivations(Inquiry):
    """The quantities of one study. Of the usual ones, those that do not exist are `missing`, with the reason."""

    def __init__(self, source: Model, quantities: Any, values: Mapping[Any, Any], divergence: Any) -> None:
        model, values, options = read_arguments(source, values, OPTIONS)
        names = [] if quantities is None else [getattr(name, "name", str(name)) for name in listed(quantities)]
        estimated = "estimator" in options or model.estimator
        wanted = [find_whole(name) for name in names or (*USUAL, *(OF_THE_ESTIMATOR if estimated else ()))]
        super().__init__(wanted, model, values, divergence, **options)
        self.ties = {model.symbols[name_of(key)]: formula for key, (formula, _) in self.formulas.items()}
        self.results: list[Derivation] = []
        self.missing: dict[str, list[str]] = {}
        self.plain = [quantity.name for quantity in wanted if options.keys().isdisjoint(quantity.options)]
        errors = list[SymcrlbError]()
        for quantity in dict.fromkeys(wanted):
            try:
                self.results.append(self.result(quantity))
            except (SingularError, DivergentError, UndecidedError, InputError) as error:
                is_users_mistake = isinstance(error, InputError) and (names or quantity.name not in self.plain)
                if is_users_mistake:
                    raise
                errors.append(error)
                self.missing.setdefault(str(error), []).append(quantity.name)
        if not self.results:
            raise errors[0]

    @property
    def steps(self) -> list[Step]:
        return list(dict.fromkeys(step for result in self.results for step in result.steps))

    @property
    def is_classical(self) -> bool:
        """Whether no result depends on the divergence."""
        quantities = [result.steps[-1].lhs for result in self.results]
        return all(isinstance(q, Quantity) and q.args[1].divergence is None for q in quantities)

    def in_symbolic_n(self) -> dict[str, Derivation]:
        """What is compared as n grows. If the report fixes n, that takes a study of its own."""
        study, found = self.study, {}
        if self.ties or not any(result.name == "bound" for result in self.results):
            return {}
        if N in study.fixed:
            study = Study(study.model, {s: v for s, v in study.fixed.items() if s != N}, study.divergence)
        known = {result.name: result for result in self.results if study is self.study and result.name in self.plain}
        derived = {"classical_bound", "shifted_bound", *(result.name for result in self.results)}
        for name in (name for name in COMPARED if name in derived):
            with suppress(SymcrlbError):
                found[name] = known.get(name) or QUANTITIES[name].of(study, estimator=self.options.get("estimator"))
        return found if {"bound", "classical_bound"} <= found.keys() else {}


def _notes(page: Composer, derived: Derivations) -> None:
    noted = derived.study.model.notes
    own = dict.fromkeys(note for r in derived.results for note in r.notes if note not in noted)
    # What is said of the rows of several results is said once.
    subjects: dict[str, list[Symbol]] = {}
    for result in derived.results:
        start = f"The rows and columns of {result.name} are "
        for note in [note for note in own if note.startswith(start)]:
            subjects.setdefault(note.removeprefix(start), []).append(Symbol(symbol_and_title(result)[0]))
            del own[note]
    labels = [
        ["The rows and columns of ", series(u), " are ", page.sentence(rest), " "] for rest, u in subjects.items()
    ]
    if notes := [*labels, *page.notes(own)]:
        page.say(*notes, lead="Remarks")
    for reason, names in derived.missing.items():
        titles = ", ".join(name.replace("_", " ") for name in names).capitalize()
        page.say(f"{titles}. ", page.sentence(reason), lead="Not derived")


def compose_model(derived: Derivations, layout: Layout) -> Composer:
    study, results = derived.study, derived.results
    _log.info("proving")
    steps = derived.steps
    _log.info("checking %d steps", len(steps))
    is_proved = check_steps(steps).status is Status.PROVED
    setting = "Fisher's metric" if derived.is_classical else study.divergence.title
    page = study_page(study, layout, f"A derivation under {setting}")
    proofs = Proofs(page)
    page.part("Statement")
    state_model(proofs.glossary, study, derived.options, [result.steps[-1].lhs for result in results])
    if any(result.steps[-1].lhs.has(study.problem) for result in results):
        state_divergence(page, study)
    places = [*study.at_outcomes.conditions, *study.inner.conditions]
    standing = [*study.model.domain.conditions, *places]
    namesakes = state_theorem(proofs.glossary, results, standing, fixing(derived.ties), study.model.names)
    _notes(page, derived)
    page.part("Proof")
    proofs.plan((result.steps[-1] for result in results), namesakes)
    tabulate_model(proofs.glossary, steps)
    for result in results:
        title, last = symbol_and_title(result)[1], result.steps[-1]
        page.lead = title[0].upper() + title[1:] if len(results) > 1 else ""
        proofs.write(last, last.domain.assuming(*places), axes=result.axes)
    page.part("Lemmas")
    proofs.write_lemmas()
    _log.info("evaluating")
    point, values = choose_point(study, results, derived.ties)
    # The short report leaves out the table, but not the check.
    numerical_check(page if page.in_full else Composer((), layout), study, point, values, derived.plain)
    if page.in_full and values and (compared := derived.in_symbolic_n()):
        growth(page, point, compared)
    but = ", but for what it takes on trust" if trusted(steps) else ""
    outcome = f"Every step of the proof was checked exactly{but}." if is_proved else "The proof has a gap."
    page.summary = f"Derived by symcrlb. {outcome}"
    return page
