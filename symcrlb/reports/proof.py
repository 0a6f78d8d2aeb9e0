"""Writes proofs: the model's formulas as a table, each passage after its reason, and then the lemmas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes, size
from symcrlb.expr.nodes import Grid, Total
from symcrlb.kernel.checker import graph
from symcrlb.kernel.definitions import P, Q, Quantity, X
from symcrlb.kernel.rules.algebra import Theorem
from symcrlb.kernel.rules.eguchi import EguchiRule
from symcrlb.kernel.rules.totals import Tabulation, Way
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Space
from symcrlb.kernel.step import Step
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Row
from symcrlb.printing.display import equations
from symcrlb.printing.general import Evaluated, divergence, law, spelled, variable
from symcrlb.printing.lines import GOING_ON, Line
from symcrlb.printing.statements import equation_lines
from symcrlb.reports.composer import Composer, Span, counted
from symcrlb.reports.glossary import MAX_LISTED, SHOWN_OF_MANY, Glossary
from symcrlb.reports.numbering import Number, references
from symcrlb.reports.outline import Outline, Passage, is_mass
from symcrlb.reports.reasons import reason, trusted
from symcrlb.theory.results.verdicts import Status, check_steps, own_verdict

MAX_ALIKE = 40
MAX_COLUMNS = 4
MAX_REPEATED = 30
_MATRIX_RELATIONS = {">=": "⪰", ">": "≻", "<=": "⪯", "<": "≺"}


class Grounds(NamedTuple):
    words: tuple[Span, ...]
    conditions: tuple[Condition, ...]
    status: Status


class Proofs:
    """The proofs of one document, which cite each other. `plan` takes them all before any is written."""

    def __init__(self, page: Composer, in_full: bool) -> None:
        self.page, self.in_full, self.glossary = page, in_full, Glossary(page)
        self._outline, self._numbers, self._counts = Outline(), dict[Passage, Number](), Counter[str]()
        self._plans: dict[Step, tuple[Passage, list[Passage]]] = {}
        self._cited: set[Passage] = set()
        self._stepwise: set[Passage] = set()
        self._tabulated: dict[Expr, Expr] = {}
        self._lemmas: list[tuple[Passage, Domain]] = []
        self._lemma_count, self._divergences = 0, set[Expr]()

    def plan(self, conclusions: Iterable[Step]) -> None:
        """A proof that has a gap is given step by step, so that the gap is seen where it is."""
        outline = self._outline
        for step in dict.fromkeys(conclusions):
            start = len(outline.passages)
            if self.in_full or check_steps([step]).status is not Status.PROVED:
                outline.in_full(graph(step))
                self._stepwise.update(outline.passages[start:])
            last, new = outline.passage(step), outline.passages[start:]
            self._plans[step] = last, new
            self._cited.update(used for passage in new for used in passage.uses if self._needs_citing(used))
            self._cited.update([last] if last not in new or last.is_lemma else [])

    def _needs_citing(self, passage: Passage) -> bool:
        """A piece is found by its name."""
        return passage in self._stepwise or not self._piece(passage)

    def _piece(self, passage: Passage) -> Symbol | None:
        """The piece whose meaning the passage gives."""
        step = passage.step
        is_naming = step.relation == "=" and step.rhs in step.domain.definitions and not step.lhs.is_Symbol
        return step.rhs if is_naming and not isinstance(step.lhs, Quantity) and passage not in self._stepwise else None

    def open(self, steps: Sequence[Step], lead: str = "") -> None:
        """What the proofs of these steps start from: regularity, and the model's formulas."""
        if self.in_full:
            return
        tables = [s for s in steps if isinstance(s, Tabulation) and own_verdict(s).status is Status.PROVED]
        if Theorem.REGULARITY in trusted(steps):
            self.page.say(f"We assume {Theorem.REGULARITY.value}.", lead=lead)
            lead = ""
        for space in dict.fromkeys(step.lhs.args[0] for step in tables):
            columns = {spelled(s.lhs): s.rhs.args[1:] for s in tables if s.lhs.args[0] is space}
            columns = {name: columns[name] for name in sorted(columns, key=lambda u: (u != spelled(space.p), size(u)))}
            if any(self._tabulated.get(name) != values for name, values in columns.items()):
                self._tabulated |= columns
                sums = any(is_mass(step) and step.lhs.summand == space.p for step in steps)
                self._tabulate(space, columns, sums, lead)

    def _tabulate(self, space: Space, columns: dict[Expr, Sequence[Expr]], sums: bool, lead: str) -> None:
        page, listing, definitions = self.page, Way().listing(space), space.experiment.definitions
        labels = [case[0][0].label for case in listing.cases]
        labels = labels if len(labels) <= MAX_ALIKE else labels[:SHOWN_OF_MANY]
        self.glossary.define([v for values in columns.values() for v in values[: len(labels)]], definitions)
        adds = "integrates" if any(not axis.discrete for axis in listing.axes) else "sums"
        mass: list[Span] = [", in which ", space.p, f" {adds} to 1,"] if sums else []
        page.say("The model", *mass, " gives", lead=lead)
        if listing.axes:
            shown = [(name, value) for name, (value, *_) in columns.items() if name != value]
            shown = shown or [(name, definitions[name]) for name in columns]
            page.show(Line(page.notation(name), Row([boxes.EQUALS, page.notation(value)])) for name, value in shown)
            return
        names = list(columns)
        for some in (names[k : k + MAX_COLUMNS] for k in range(0, len(names), MAX_COLUMNS)):
            rows: list[list[list[Span]]] = [
                [[page.notation.label(label)], *([columns[name][k]] for name in some)] for k, label in enumerate(labels)
            ]
            page.table([[variable(space)], *([name] for name in some)], rows)
        if len(labels) < len(listing.cases):
            page.say(f"and so on, for {counted(len(listing.cases) - len(labels), 'more outcome')}.")

    def write(
        self,
        step: Step,
        given: Domain,
        lead: str = "",
        prefix: str = "",
        axes: Axes | None = None,
        opening: Sequence[Span] = (),
    ) -> None:
        """The passages that are new in the step's proof. Conditions that follow from those `given` are not repeated."""
        last, new = self._plans[step]
        self._plans[step] = last, []
        groups = self._grouped([passage for passage in new if not passage.is_lemma], given)
        body = [passage for group in groups for passage in group]
        for passage in (p for p in (*body, *(p for p in new if p.is_lemma)) if p in self._cited):
            own = "L" if passage.is_lemma else prefix
            self._counts[own] += 1
            self._numbers[passage] = Number(own, self._counts[own])
        self._lemmas += [(passage, given) for passage in new if passage.is_lemma]
        for passage in (p for p in body if (problem := _problem(p)) and problem not in self._divergences):
            self._state_divergence(passage.step, lead)
            lead = ""
        meanings = self.glossary.meanings(side for passage in new for side in passage.sides)
        opening = [*opening, "Here ", *meanings, ". "] if meanings else opening
        for group in groups:
            cited = references(self._numbers[u] for passage in group for u in passage.uses if u in self._numbers)
            stated = {} if axes is None else {last: axes}
            self._write_alike(group, self._grounds(group[0], given, cited), opening, lead, stated)
            opening, lead = [], ""
        if last not in body:
            extra = self._extra(step, given)
            case: list[Span] = ["For ", *self.glossary.conditions(extra), ", see"] if extra else ["This is"]
            self.page.say(*opening, *case, f" {references([self._numbers[last]])}.", lead=lead)

    def _extra(self, step: Step, given: Domain) -> list[Condition]:
        same = step.domain.definitions is given.definitions
        return [c for c in step.conditions if not (same and (given.states(c) or given.decide(c)))]

    def _grouped(self, passages: list[Passage], given: Domain) -> list[list[Passage]]:
        """Those that hold for the same reason, and do not use each other, share a display."""
        groups: dict[object, list[Passage]] = {}
        for passage in passages:
            groups.setdefault(
                passage if passage in self._stepwise else (passage.depth, self._grounds(passage, given)), []
            ).append(passage)
        listed = list(groups.values())
        return listed if self._stepwise.issuperset(passages) else sorted(listed, key=lambda group: group[0].depth)

    def _grounds(self, passage: Passage, given: Domain, cited: str = "") -> Grounds:
        words, verdict = reason(passage.rules, cited, passage in self._stepwise), own_verdict(passage.step)
        if verdict.status is not Status.PROVED:
            words = [*self.page.sentence(verdict.reason), " The step claims that"]
        return Grounds(tuple(words), tuple(self._extra(passage.step, given)), verdict.status)

    def _write_alike(
        self, group: list[Passage], grounds: Grounds, opening: Sequence[Span], lead: str, axes: dict[Passage, Axes]
    ) -> None:
        page, shown = self.page, group if len(group) <= MAX_ALIKE else group[:SHOWN_OF_MANY]
        sides = {passage: self._sides(passage) for passage in shown}
        mentioned = [*(c.difference for c in grounds.conditions), *(w for w in grounds.words if isinstance(w, Expr))]
        for passage in shown:
            piece, definitions = passage.step.rhs, passage.step.domain.definitions
            if piece in definitions and spelled(definitions[piece]) in sides[passage]:
                self.glossary.take_as_defined(definitions, [piece])
            if self.glossary.define([*sides[passage], *mentioned], definitions, opening, lead):
                opening, lead = [], ""
        joint = " for " if grounds.words[-1] == "," else ", for "
        proviso = [joint, *self.glossary.conditions(grounds.conditions), ","] if grounds.conditions else []
        mark = "" if grounds.status is Status.PROVED else grounds.status.value
        page.say(*opening, *grounds.words, *proviso, lead=lead, verdict=mark, status=mark)
        page.show(line for p in shown for line in self._lines(p, sides[p], axes.get(p)))
        if len(shown) < len(group):
            numbers = references(self._numbers[p] for p in group[len(shown) :] if p in self._numbers)
            page.say(f"and likewise for {len(group) - len(shown):,} more", f": {numbers}." if numbers else ".")

    def _sides(self, passage: Passage) -> list[Expr]:
        """As they are printed. A piece comes first, and its value is not repeated if it is long."""
        step, definitions = passage.step, passage.step.domain.definitions
        if passage in self._stepwise or step.relation != "=":
            return list(map(spelled, passage.sides))
        *before, last = passage.sides
        if last in definitions and last != step.lhs:
            value = definitions[last]
            before = [side for side in before if side not in (last, value) or side == step.lhs]
            is_known = self.glossary.is_defined(last, definitions)
            before += [] if is_known and (isinstance(value, Grid) or size(value) > MAX_REPEATED) else [value]
        listed = [last, *before] if self._piece(passage) else [*before, last]
        sides: list[Expr] = []
        for side in map(spelled, listed):
            if sides and isinstance(side, Total) and isinstance(sides[-1], Total) and side.args[:2] == sides[-1].args:
                sides.pop()
            if side not in sides and not (isinstance(side, Grid) and side not in (listed[-1], definitions.get(last))):
                sides.append(side)
        return sides if len(sides) > 1 else [spelled(step.lhs), spelled(step.rhs)]

    def _lines(self, passage: Passage, sides: list[Expr], axes: Axes | None) -> Iterator[Line]:
        """A chain, on one line if it fits. A large matrix follows by its entries, unless the theorem has them."""
        step, notation, tag = passage.step, self.page.notation, str(self._numbers.get(passage, ""))
        if step.relation == "exists":
            said = boxes.prose("The model is regular." if isinstance(step.lhs, Space) else " exists.")
            yield Line(boxes.EMPTY, said if isinstance(step.lhs, Space) else Row([notation(step.lhs), said]), tag)
            return
        if isinstance(step, Tabulation) and isinstance(sides[-1], Grid):
            space = step.lhs.args[0]
            pairs = list(zip(Way().listing(space).cases, sides[-1].rows, strict=False))
            for k, (((outcome, _),), (value,)) in enumerate(pairs[:MAX_LISTED]):
                at = Evaluated(sides[0], variable(space), Symbol(outcome.label))
                yield Line(notation(at), Row([boxes.EQUALS, notation(value)]), "" if k else tag)
            yield from [Line(boxes.EMPTY, boxes.prose("and so on."))] if len(pairs) > MAX_LISTED else []
            return
        name = next((side for side in (sides[-1], sides[0]) if side.is_Symbol), None)
        table = next((side for side in reversed(sides) if isinstance(side, Grid)), None)
        entries = []
        if step.relation == "=" and name is not None and table is not None:
            entries = equations(name.name, table, step.domain.definitions.axes.get(name) or _fitting(axes or (), table))
            entries = entries if entries[0].value != table else []
            sides = [side for side in sides if side != table or not entries]
        relation = step.relation if step.statement.difference.is_commutative else _MATRIX_RELATIONS.get(step.relation)
        is_stated = bool(entries) and axes is not None and passage not in self._stepwise
        left, *links = (notation(side) for side in sides)
        links = [Row([boxes.relation(relation or step.relation), link]) for link in links]
        for k, link in enumerate([Row(links)] if links and self.page.fits(left, *links) else links):
            yield Line(GOING_ON, link) if k else Line(left, link, tag)
        if is_stated:
            words = Row([boxes.WORD_SPACE, boxes.prose(f"{'which has' if links else 'has'} the stated entries.")])
            yield Line(GOING_ON, words) if links else Line(left, words, tag)
            return
        yield from equation_lines(
            entries if len(entries) <= MAX_LISTED else entries[:SHOWN_OF_MANY], notation, "" if links else tag
        )
        if len(entries) > MAX_LISTED:
            yield Line(boxes.EMPTY, boxes.prose(f"and {len(entries) - SHOWN_OF_MANY:,} more entries"))

    def write_lemmas(self) -> None:
        """Those that have been cited since the last call: one for each divergence, and one for independence."""
        pending, self._lemmas = self._lemmas, []
        for problem in dict.fromkeys(_problem(passage) for passage, _ in pending):
            group = [(passage, given) for passage, given in pending if _problem(passage) is problem]
            self._lemma_count += 1
            lead = f"Lemma {self._lemma_count}"
            if problem is None:
                self.page.say("Sums over the sample reduce to sums over one observation:", lead=lead)
            else:
                self._state_divergence(group[0][0].step, lead)
            for extra, alike in groupby(group, lambda pair: self._extra(pair[0].step, pair[1])):
                passages = [passage for passage, _ in alike]
                self.glossary.define([s for p in passages for s in p.sides], passages[0].step.domain.definitions)
                if extra:
                    self.page.say("For ", *self.glossary.conditions(extra), ",")
                self.page.show(line for p in passages for line in self._lines(p, self._sides(p), None))
            cited = references(self._numbers[u] for p, _ in group for u in p.uses if u in self._numbers)
            self.page.say(
                _INDEPENDENCE if problem is None else _EGUCHI, f" This uses {cited}." * bool(cited), lead="Proof"
            )

    def _state_divergence(self, step: Step, lead: str) -> None:
        """With its orders left open, since a fixed one may be a limit."""
        space, problem = step.lhs.args[:2]
        self._divergences.add(problem)
        p, x = law(space), variable(space)
        formula = problem.divergence.xreplace({P: Symbol(f"{p}({x})"), Q: Symbol(f"{p}'({x})"), X: x})
        formula = formula.replace(lambda u: isinstance(u, Total), lambda u: spelled(space.total(u.summand)))
        self.page.say("Let the divergence be", lead=lead)
        self.page.show([Line(self.page.notation(divergence(space)), Row([boxes.EQUALS, self.page.notation(formula)]))])
        self.page.say("and likewise on any other space. At an order where this has no value, take its limit.")


_EGUCHI = (
    "Differentiate under the sum in each argument, and then let the two arguments be equal. The weight is the factor "
    "of the two first derivatives in the metric."
)
_INDEPENDENCE = (
    "The sample's probability is a product over the draws, so each derivative of its logarithm is a sum over them, as "
    "is the statistic of a sample mean. A sum over all samples of a product over the draws is the product of the sums "
    "for each draw. Expand the summand into such products, and collect the terms."
)


def _problem(passage: Passage) -> Expr | None:
    return passage.step.lhs.args[1] if isinstance(passage.step, EguchiRule) else None


def _fitting(axes: Axes, table: Grid) -> Axes:
    """The labels, if they are those of this matrix."""
    return axes if [*map(len, axes), 1][:2] == [len(table.rows), len(table.rows[0])] and len(axes) < 3 else ()
