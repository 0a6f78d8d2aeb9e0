"""The report on a model: its statement, the recorded steps by section, the results, and numbers."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from symcrlb.errors import DivergentError, InputError, SingularError, SymcrlbError, UndecidedError
from symcrlb.kernel.spaces import N
from symcrlb.printing.notation import names_in
from symcrlb.theory.results.verdicts import check_step
from symcrlb.theory.results.derivation import Derivation
from symcrlb.proof.step import Section, Step
from symcrlb.reports.composer import Composer, Span
from symcrlb.reports.model_section import state_model
from symcrlb.reports.numbering import NUMBERING
from symcrlb.reports.numerical_check import choose_point, growth, numerical_check
from symcrlb.reports.transcript import Transcript
from symcrlb.reports.verdicts import tally
from symcrlb.theory.quantities.registry import find_quantity
from symcrlb.theory.study import Study

USUAL = ("metric", "escort", "sample_metric", "bound", "classical_bound", "asymptotic_covariance")
OF_THE_ESTIMATOR = ("escort_variance", "estimator_bound", "gap")
COMPARED = ("bound", "classical_bound", "asymptotic_covariance", "escort_variance", "estimator_bound")

_TITLES = {
    "metric": "The metric of one observation",
    "escort": "The escort distribution",
    "sample_metric": "The metric of the sample",
    "bound": "The generalized Cramér–Rao bound",
    "estimator_mean": "The estimator's mean",
    "escort_variance": "The estimator's variance under the escort",
    "estimator_bound": "The bound for the estimator's own mean",
    "gap": "The excess of that variance over its bound",
    "asymptotic_covariance": "The asymptotic covariance of the minimum-divergence estimator",
    "attaining_covariance": "The covariance of an unbiased estimator that attains the bound",
    "levi_civita": "The Levi-Civita connection",
    "riemann": "The Riemann tensor",
    "ricci": "The Ricci tensor",
    "dually_flat": "Dual flatness",
}
_log = logging.getLogger("symcrlb")


def _title(name: str) -> str:
    return _TITLES.get(name) or f"The {name.replace('_', ' ')}"


class Derivations:
    """The quantities of one study. Of the usual ones, those that do not exist are `missing`, with the reason."""

    def __init__(self, study: Study, names: Sequence[str] | None, options: Mapping[str, Any]) -> None:
        self.study, self.options = study, options
        self.results: list[Derivation] = []
        self.missing: dict[str, list[str]] = {}
        estimated = "estimator" in options or study.model.estimator
        wanted = [find_quantity(name) for name in names or (*USUAL, *(OF_THE_ESTIMATOR if estimated else ()))]
        for option in options:
            if not any(option in quantity.options for quantity in wanted):
                raise InputError(f"'{option}' does not apply to {', '.join(quantity.name for quantity in wanted)}.")
        self.plain = [quantity.name for quantity in wanted if options.keys().isdisjoint(quantity.options)]
        for quantity in dict.fromkeys(wanted):
            try:
                self.results.append(quantity.of(study, **options))
            except (SingularError, DivergentError, UndecidedError, InputError) as error:
                is_users_mistake = isinstance(error, InputError) and (names or quantity.name not in self.plain)
                if is_users_mistake or (not self.results and (not names or quantity is wanted[-1])):
                    raise
                self.missing.setdefault(str(error), []).append(quantity.name)

    @property
    def steps(self) -> list[Step]:
        return list(dict.fromkeys(step for result in self.results for step in result.steps))

    def in_symbolic_n(self) -> dict[str, Derivation]:
        """What is compared as n grows. If the report fixes n, that takes a study of its own."""
        study, found = self.study, {}
        if not any(result.name == "bound" for result in self.results):
            return {}
        if N in study.fixed:
            study = Study(study.model, {s: v for s, v in study.fixed.items() if s != N}, study.divergence)
        known = {result.name: result for result in self.results if study is self.study and result.name in self.plain}
        derived = {"classical_bound", *(result.name for result in self.results)}
        for name in (name for name in COMPARED if name in derived):
            with suppress(SymcrlbError):
                found[name] = known.get(name) or find_quantity(name).of(study, estimator=self.options.get("estimator"))
        return found if {"bound", "classical_bound"} <= found.keys() else {}


def compose_model(derived: Derivations) -> tuple[Composer, list[Span]]:
    """The parts of the report, and its summary."""
    study, results, steps = derived.study, derived.results, derived.steps
    for done, step in enumerate(steps):
        if not done % 50:
            _log.info("checking step %d of %d", done + 1, len(steps))
        check_step(step)
    page = Composer({*study.model.names, *names_in(study.definitions)})
    transcript = Transcript(
        page,
        steps,
        [*study.model.domain.conditions, *study.at_outcomes.conditions, *study.in_rows(study.model.domain).conditions],
    )
    conclusions = {result.steps[-1] for result in results}
    for section in Section:
        page.part(section.value)
        if section is Section.MODEL:
            given = derived.options.get("estimator")
            state_model(
                transcript, study, study.model.estimator if given is None else study.model.read_estimator(given)
            )
        transcript.write(step for step in steps if step.section is section and step not in conclusions)
    page.part("Results")
    noted = set(study.model.notes)
    for result in results:
        transcript.conclude(_title(result.name), result.steps)
        if notes := [note for note in dict.fromkeys(result.notes) if note not in noted]:
            page.say(*page.sentence(" ".join(notes)))
        noted.update(notes)
    for reason, names in derived.missing.items():
        titles = ", ".join(name.replace("_", " ") for name in names).capitalize()
        page.say(f"{titles}. ", *page.sentence(reason), lead="Not derived")
    _log.info("evaluating")
    point, values = choose_point(study, results)
    numerical_check(page, study, point, values, derived.plain)
    if values and (compared := derived.in_symbolic_n()):
        growth(page, point, compared)
    infinite = " They are carried over to this infinite support without proof." * (not study.support.is_finite)
    return page, [
        f"symcrlb made this derivation from the model and {study.divergence.title}. {tally(transcript.steps)} ",
        "Steps that hold no formula of the model are stated for any finite support, in letters of their own.",
        f"{infinite} ",
        NUMBERING,
    ]
