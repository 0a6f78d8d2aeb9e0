"""Prints recorded steps: numbered, each with its reason and the checker's verdict, after all that it uses."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.printing.display import chains
from symcrlb.printing.statements import series
from symcrlb.theory.results.verdicts import check_step, check_steps
from symcrlb.proof.step import Law, Rule, Status, Step
from symcrlb.reports.composer import Composer, Span, counted
from symcrlb.reports.numbering import Number, references
from symcrlb.reports.passages import Passage, content, passages
from symcrlb.reports.sides import MAX_LISTED, SHOWN_OF_MANY, entry_lines, is_stated_at_a_point, passage_lines
from symcrlb.reports.verdicts import stamp

MAX_ALIKE = 40
MAX_CONDITIONS = 60
MAX_CITED_PIECES = 6


def _reason(page: Composer, step: Step) -> list[Span]:
    parts = re.split(r"\{(\d+)\}", step.reason) if step.terms else [step.reason]
    return [
        span for i, part in enumerate(parts) for span in ([step.terms[int(part)]] if i % 2 else page.sentence(part))
    ]


def _likeness(passage: Passage) -> object:
    """Neighbours that are alike share one reason."""
    first = passage.steps[0]
    if first.rule is Rule.DEFINITION and first.reason:
        return passage
    return [
        (s.rule, s.reason, s.terms, s.premises, s.conditions, is_stated_at_a_point(s) and s.at, check_step(s))
        for s in passage.steps
    ]


class Transcript:
    """If a report is about one model that it has stated, `standing` are its conditions, which are not repeated."""

    def __init__(self, page: Composer, steps: Iterable[Step], standing: Iterable[Condition] | None = None) -> None:
        self.page, self.standing, self.has_one_model = page, set(standing or ()), standing is not None
        self._laws: dict[Expr, tuple[Expr, ...]] = {}
        first: dict[object, Step] = {}
        same = {step: first.setdefault((content(step), check_step(step).status), step) for step in steps}
        self.steps = list(first.values())
        own = {step: passage for passage in passages(self.steps) for step in passage.steps}
        self._passages = {step: own[original] for step, original in same.items()}
        self._defining = {(s.lhs, s.rhs): passage for s, passage in own.items() if s.rule is Rule.DEFINITION}
        self._numbers: dict[Passage, Number] = {}
        self._defined: dict[tuple[Expr, Expr], Number | None] = {}
        self._last = Number(0, 0)
        self._hypotheses: list[Condition] = []
        self._said: set[str] = set()

    def _next(self) -> Number:
        part = self.page.part_number
        self._last = Number(part, self._last.place + 1 if part == self._last.part else 1)
        return self._last

    def cite(self, steps: Iterable[Step]) -> str:
        """The numbers of those steps that have been printed."""
        return references(self._numbers[p] for step in steps if (p := self._passages.get(step)) in self._numbers)

    def conditions(self, conditions: Iterable[Condition]) -> list[Span]:
        stated: list[list[Span]] = [[self.page.notation.chain(chain, flat=True)] for chain in chains(conditions)]
        if len(stated) > MAX_CONDITIONS:
            more = counted(len(stated) - 2 * SHOWN_OF_MANY, "more condition")
            return series([*stated[:SHOWN_OF_MANY], *stated[-SHOWN_OF_MANY:], [more]])
        return series(stated)

    def _undefined(self, formulas: Iterable[Expr], definitions: Definitions) -> list[Symbol]:
        """The pieces that would be seen and have not been defined, in their order of definition."""
        found: set[Symbol] = set()
        pending = list(formulas)
        while pending:
            for symbol in self.page.notation.symbols_shown(pending.pop()):
                if symbol in definitions and symbol not in found and (symbol, definitions[symbol]) not in self._defined:
                    found.add(symbol)
                    pending.append(definitions[symbol])
        return [symbol for symbol in definitions if symbol in found] if found else []

    def take_as_defined(self, definitions: Definitions, symbols: Iterable[Symbol]) -> None:
        """For pieces that were given in another way, as a design's columns are by its table."""
        self._defined |= {(symbol, definitions[symbol]): None for symbol in symbols}

    def define(self, formulas: Sequence[Expr], definitions: Definitions) -> None:
        """Define the pieces of the formulas, by their own steps where they have some."""
        for symbol in self._undefined(formulas, definitions):
            if passage := self._defining.get((symbol, definitions[symbol])):
                self._write([passage])
        if not (symbols := self._undefined(formulas, definitions)):
            return
        shown, number = symbols if len(symbols) <= MAX_LISTED else symbols[:SHOWN_OF_MANY], self._next()
        self._defined |= {(symbol, definitions[symbol]): number for symbol in symbols}
        lines = [
            line
            for symbol in shown
            for line in entry_lines(self.page, symbol.name, definitions[symbol], definitions.axes.get(symbol, ()))
        ]
        self.page.say("Write")
        self.page.show([lines[0]._replace(tag=str(number)), *lines[1:]])
        if len(shown) < len(symbols):
            self.page.say(f"and so on, for {counted(len(symbols) - len(shown), 'more piece')}.")

    def _origins(self, formulas: Iterable[Expr], definitions: Definitions) -> list[Span]:
        """Where the pieces of the formulas were defined."""
        symbols = (s for formula in formulas for s in self.page.notation.symbols_shown(formula) if s in definitions)
        numbers = {symbol: number for symbol in symbols if (number := self._defined[symbol, definitions[symbol]])}
        if len(numbers) > MAX_CITED_PIECES:
            return [f"the pieces of {references(numbers.values())}"]
        groups = groupby(sorted(numbers, key=lambda symbol: (numbers[symbol], symbol.name)), numbers.__getitem__)
        return series([[*series([[s] for s in group], ", "), f" from ({number})"] for number, group in groups])

    def _own_conditions(self, passage: Passage) -> list[Condition]:
        """A limit's conditions on its own variable are those of the approach."""
        return list(
            dict.fromkeys(
                condition
                for step in passage.steps
                for condition in step.conditions
                if condition not in self.standing and not (step.rule is Rule.LIMIT and condition.lhs.has(*step.at))
            )
        )

    def _proviso(self, passage: Passage, goes_on: bool) -> list[Span]:
        """The point at which a step is stated, and its conditions if they are not those of the one before."""
        own, step = self._own_conditions(passage), passage.steps[0]
        if own == self._hypotheses or all(step.rule is Rule.DEFINITION for step in passage.steps):
            own = []
        else:
            self._hypotheses = own
        point = [Condition(symbol, "=", value) for symbol, value in step.at.items()] * is_stated_at_a_point(step)
        stated = self.conditions([*own, *point])
        return [" where " if goes_on else " Here ", *stated, "," if goes_on else "."] if stated else []

    def _prepare(self, group: Sequence[Passage]) -> None:
        steps = [step for passage in group for step in passage.steps]
        premises = (self._passages[p] for step in steps for p in step.premises if p in self._passages)
        self._write([passage for passage in premises if passage not in group])
        for law in dict.fromkeys(step.law for step in steps if step.law):
            self._state_law(law)
        for definitions in {id(step.domain.definitions): step.domain.definitions for step in steps}.values():
            own = [step for step in steps if step.domain.definitions is definitions]
            defined = {step.lhs for step in own if step.rule is Rule.DEFINITION}
            formulas = [f for step in own for f in (step.lhs, step.rhs, *step.terms) if f not in defined]
            self.define([*formulas, *(c.difference for c in own[-1].conditions if c not in self.standing)], definitions)

    def _state_law(self, law: Law) -> None:
        """Say what the general functions are for the model in hand, unless that is known."""
        for function in () if self.has_one_model else law.outcomes[0]:
            values = tuple(outcome[function] for outcome in law.outcomes)
            if self._laws.get(function) != values:
                self._laws[function] = values
                self.define(values[:MAX_ALIKE], law.domain.definitions)
                shown: list[list[Span]] = [[value] for value in values[:MAX_ALIKE]]
                listed = series(shown + [["so on"]] * (len(values) > MAX_ALIKE))
                self.page.say(
                    "In this model ", function, " is ", *listed, ", outcome by outcome" * (not law.ranges), "."
                )

    def _words(self, steps: Sequence[Step]) -> list[Span]:
        """The first step's reason, and those of the steps joined to it unless they have been given already."""
        fresh = [step for step in steps[1:] if step.reason not in self._said or not steps[0].reason]
        self._said.update(step.reason for step in steps)
        reasons = {(step.reason, step.terms): _reason(self.page, step) for step in (steps[0], *fresh) if step.reason}
        return [span for reason in reasons.values() for span in (" ", *reason)][1:]

    def _show(self, group: Sequence[Passage], shown: int) -> None:
        for passage in group:
            number = self._numbers[passage] = self._next()
            self._defined |= {(s.lhs, s.rhs): number for s in passage.steps if s.rule is Rule.DEFINITION}
        self.page.show(line for p in group[:shown] for line in passage_lines(self.page, p, str(self._numbers[p])))
        if left_out := references(self._numbers[passage] for passage in group[shown:]):
            self.page.say(f"Steps {left_out} are of the same kind and have the same verdict. They are not printed.")

    def _write_alike(self, group: Sequence[Passage]) -> None:
        shown = len(group) if len(group) <= MAX_ALIKE else SHOWN_OF_MANY
        for step in (passage.steps[0] for passage in group if passage.steps[0].rule is Rule.DEFINITION):
            self._defining.pop((step.lhs, step.rhs), None)  # From here on, a use of its name does not call for it.
        self._prepare(group[:shown])
        steps = [step for passage in group for step in passage.steps]
        verdict, premises = check_steps(steps), self.cite(p for step in steps for p in step.premises)
        failure = f" The checker reports: {verdict.reason}" * (verdict.status is not Status.PROVED)
        words = self._words(steps) or ["Write" if steps[0].rule is Rule.DEFINITION else "Then"]
        words += [*self._proviso(group[0], not str(words[-1]).endswith(".")), *self.page.sentence(failure)]
        self.page.say(*words, verdict=stamp(steps, premises), status=verdict.status.value)
        self._show(group, shown)

    def _write(self, wanted: Sequence[Passage]) -> None:
        for _, alike in groupby(dict.fromkeys(wanted), _likeness):
            if group := [passage for passage in alike if passage not in self._numbers]:
                self._write_alike(group)

    def write(self, steps: Iterable[Step]) -> None:
        """Print those of the steps that have not been printed, after whatever they rest on."""
        self._hypotheses = []
        self._write([self._passages[step] for step in steps])

    def conclude(self, title: str, steps: Sequence[Step]) -> None:
        """Print the last of a result's steps under its title, with the verdict on them all."""
        last = steps[-1]
        passage, status = self._passages[last], check_steps(steps).status
        self._prepare([passage])
        origins, own = self._origins([last.lhs, last.rhs], last.domain.definitions), self._own_conditions(passage)
        words: list[Span] = ["With ", *origins, ", and " * bool(own)] * bool(origins)
        words += ["where " if origins else "Where ", *self.conditions(own)] * bool(own)
        verdict = "all its steps proved" if status is Status.PROVED else f"rests on a step that is {status.value}"
        if check_step(last).status is status is not Status.PROVED:
            verdict = status.value
        self.page.say(*words, "," * bool(words), lead=title, verdict=verdict, status=status.value)
        self._show([passage], 1)
