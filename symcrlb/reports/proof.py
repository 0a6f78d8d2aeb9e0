"""Writes proofs: each passage after its reason, and then the lemmas."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from sympy import Expr, Symbol, preorder_traversal

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Axes, rewrite, size
from symcrlb.expr.nodes import Array, Component, Det, Grid, Index, Total, is_sealed
from symcrlb.kernel.checker import graph
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules.eguchi import EguchiRule
from symcrlb.kernel.rules.inequalities import Solved
from symcrlb.kernel.rules.order import Identified
from symcrlb.kernel.rules.totals import Tabulation
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Space, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Row
from symcrlb.printing.designs import on_one_line
from symcrlb.printing.display import equations
from symcrlb.printing.general import Evaluated, is_general, spelled, variable
from symcrlb.printing.gradients import in_gradients
from symcrlb.printing.lines import GOING_ON, INDENT, Line, equality
from symcrlb.printing.statements import Sentence, Span, equation_lines, flattened, relation_of, series
from symcrlb.reports.composer import MAX_ALIKE, SHOWN_OF_MANY, Composer, abridged
from symcrlb.reports.glossary import MAX_IN_SENTENCE, MAX_LISTED, Glossary, listing
from symcrlb.reports.model_section import define_divergence
from symcrlb.reports.outline import Outline, Passage
from symcrlb.reports.reasons import ABOVE, Number, reason, references
from symcrlb.reports.working import show_entry, show_working
from symcrlb.theory.results.verdicts import Status, check_steps, own_verdict

MAX_REPEATED = 50
MAX_REPEATED_MATRIX = 30
MAX_WORKING = 120
MIN_USES = 4


class Grounds(NamedTuple):
    words: tuple[Span, ...]
    conditions: tuple[Condition, ...]
    status: Status


class Proofs:
    """The proofs of one document, which cite each other. `plan` takes them all before any is written."""

    def __init__(self, page: Composer) -> None:
        self.page, self.glossary = page, Glossary(page)
        self._outline, self._numbers, self._counts = Outline(), dict[Passage, Number](), Counter[str]()
        self._plans: dict[Step, tuple[Passage, list[Passage]]] = {}
        self._citing: dict[Passage, set[Passage]] = defaultdict(set)
        self._stepwise: set[Passage] = set()
        self._names: dict[Expr, tuple[Expr, Passage]] = {}
        self._letter, self._lettered = "", dict[Passage, Symbol]()
        self._written: set[Passage] = set()
        self._said: dict[tuple[object, ...], list[set[Expr]]] = defaultdict(list)
        self._given = Domain()
        self._folded = Proofs(page.aside()) if page.unfolds and not page.in_full else None
        self._lemmas: dict[Passage, Domain] = {}
        self._alike: dict[object, Passage] = {}
        self._has_instance = False
        self._lemma_count, self._divergences = 0, set[Expr]()

    def plan(self, conclusions: Iterable[Step], namesakes: Mapping[Expr, Expr] | None = None) -> None:
        """A proof that has a gap is given step by step, so that the gap is seen where it is."""
        outline, earlier = self._outline, set(self._outline.passages)
        outline.namesakes |= namesakes or {}
        for step in dict.fromkeys(conclusions):
            start = len(outline.passages)
            if self.page.in_full or check_steps([step]).status is not Status.PROVED:
                outline.in_full(graph(step))
                self._stepwise.update(outline.passages[start:])
            last, new = outline.passage(step), outline.passages[start:]
            self._plans[step] = last, new
            for passage in (p for p in outline.passages if p not in earlier and self._is_naming(p) and not p.is_lemma):
                name = self._piece(passage) or passage.step.lhs
                meant = (s for s in passage.sides if _is_sum(s) or (self._piece(passage) and is_general(s)))
                self._names |= {side: (name, passage) for side in meant if side not in self._names}
            self._name_sums(new)
            for passage in new:
                for used in (used for used in passage.uses if self._needs_citing(used, last, used in earlier)):
                    self._citing[used].add(passage)
            if last not in new or last.is_lemma:
                self._citing[last].add(last)
        for lemma in (p for group in _by_problem(p for p in outline.passages if p not in earlier) for p in group):
            if (first := self._alike.setdefault(_on_any_space(lemma), lemma)) is lemma:
                self._number(lemma, "L")
            self._numbers[lemma] = self._numbers[first]

    def _name_sums(self, passages: Sequence[Passage]) -> None:
        """A sum over the outcomes that later formulas are full of gets a symbol, if it has none."""
        shown = (side for p in passages if p not in self._stepwise for side in p.sides[1 - bool(self._piece(p)) :])
        counts = Counter(u for side in shown for u in preorder_traversal(side) if is_general_total(u))
        for passage in (p for p in passages if p.step.relation == "=" and counts[p.step.lhs] >= MIN_USES):
            total = passage.step.lhs
            if total.variable.size is None and not (total in self._names or total.has(Index) or passage.step.rhs == 0):
                self._letter = self._letter or next(self.page.capitals, "")
                if self._letter:
                    rows = [str(axis.variable) for axis in total.variable.experiment.rows]
                    name = Symbol("_".join([self._letter, str(len(self._lettered) + 1), *rows]))
                    self._names[total], self._lettered[passage] = (name, passage), name

    def _number(self, passage: Passage, prefix: str) -> None:
        self._counts[prefix] += 1
        self._numbers[passage] = Number(prefix, self._counts[prefix])

    def _is_naming(self, passage: Passage) -> bool:
        """Whether it gives the value of something that has a symbol."""
        step = passage.step
        is_symbol = step.relation == "=" and isinstance(step.lhs, Quantity) and spelled(step.lhs).is_Symbol
        return passage not in self._stepwise and bool(is_symbol or self._piece(passage))

    def _needs_citing(self, passage: Passage, last: Passage, is_far: bool) -> bool:
        """What is said of a symbol is found by that symbol."""
        if self._piece(passage) or passage in self._lettered:
            return False
        if is_far or passage.is_lemma or passage in self._stepwise or self._extra(passage.step, last.step.domain):
            return True
        return not (self._is_naming(passage) or (passage.step.rhs == 0 and passage.step.lhs in self._names))

    def _by_names(self, formula: Expr) -> Expr:
        """With its name for each sum that has been written out, under conditions that hold here."""

        def name(node: Expr) -> Expr | None:
            symbol, passage = self._names.get(node, (node, None))
            if passage and passage in self._written and not self._extra(passage.step, self._given):
                definitions = passage.step.domain.definitions
                own = (piece for piece, value in definitions.items() if value == passage.step.rhs)
                return next((piece for piece in own if self.glossary.is_defined(piece, definitions)), symbol)
            return None if is_general(node) and not is_sealed(node) else node

        return rewrite(formula, name, {})

    def _piece(self, passage: Passage) -> Symbol | None:
        """The piece whose meaning the passage gives."""
        step = passage.step
        is_naming = step.relation == "=" and step.rhs in step.domain.definitions and not step.lhs.is_Symbol
        return step.rhs if is_naming and not isinstance(step.lhs, Quantity) and passage not in self._stepwise else None

    def write(self, step: Step, given: Domain, prefix: str = "", axes: Axes | None = None) -> None:
        """The passages that are new in the step's proof. Conditions that follow from those `given` are not repeated."""
        last, new = self._plans[step]
        self._plans[step], self._given = (last, []), given
        groups = self._grouped([passage for passage in new if not passage.is_lemma])
        body = [passage for group in groups for passage in group]
        # What only the next sentence uses is "this" to it.
        near = {p for group, after in pairwise(groups) for p in group if {*after} >= self._citing.get(p, {p})}
        near -= self._stepwise
        for passage in (p for p in body if p in self._citing and p not in near):
            self._number(passage, prefix)
        self._lemmas |= {passage: given for passage in new if passage in self._alike.values()}
        for passage in (p for p in body if (problem := _problem(p)) and problem not in self._divergences):
            self._divergences.add(_problem(passage))
            define_divergence(self.page, passage.step)
        if meanings := self.glossary.meanings(side for passage in new for side in passage.sides):
            self.page.say("Here ", meanings, ".")
        for before, group in pairwise([[], *groups]):
            used = [each for passage in group for each in passage.uses]
            grounds = self._grounds(group[0], before, [ABOVE] * (not near.isdisjoint(used)) + self._cited(used))
            self._write_alike(group, grounds, {} if axes is None else {last: axes})
            self._written.update(group)
            self._unfold([passage.step for passage in group if passage not in self._stepwise])
        if last not in body:
            extra = self._extra(step, given)
            self.page.go_on(["For ", listing(extra), ", see "] if extra else "This is ", *self._cited([last]), ".")
        self._unfold([] if last in self._stepwise else [step])

    def _cited(self, passages: Iterable[Passage]) -> Sentence:
        return references(self._numbers[passage] for passage in passages if passage in self._numbers)

    def _unfold(self, steps: Sequence[Step]) -> None:
        """On a page that can fold them away, the steps behind what has just been written."""
        if (full := self._folded) is None:
            return
        full.glossary.learn(self.glossary)
        for step in (step for step in steps if not full._outline.has(step)):
            full.plan([step])
            # Any of them may be cited by a later fold.
            full._citing |= {passage: {passage} for passage in full._plans[step][1]}
            full.write(step, self._given, prefix="S")
        self.page.fold(full.page)

    def _extra(self, step: Step, given: Domain) -> list[Condition]:
        same = step.domain.definitions is given.definitions
        return [c for c in step.conditions if not (same and (given.states(c) or given.decide(c)))]

    def _grouped(self, passages: list[Passage]) -> list[list[Passage]]:
        """Those that hold for the same reason, and do not use each other, share a display."""
        groups = _groups(passages, lambda p: p if p in self._stepwise else (p.depth, self._grounds(p)))
        return groups if self._stepwise.issuperset(passages) else sorted(groups, key=lambda group: _place(group[0]))

    def _grounds(self, passage: Passage, before: Sequence[Passage] = (), cited: Sequence[Span] = ()) -> Grounds:
        is_stepwise = passage in self._stepwise
        by_names = spelled if is_stepwise else self._by_names
        words = reason(passage, is_stepwise, {*before}, [*cited], by_names)
        if (verdict := own_verdict(passage.step)).status is not Status.PROVED:
            words = flattened([self.page.sentence(verdict.reason), " The step claims that"])
        return Grounds(tuple(words), tuple(self._extra(passage.step, self._given)), verdict.status)

    def _write_alike(self, group: list[Passage], grounds: Grounds, axes: dict[Passage, Axes]) -> None:
        page, shown, (words, conditions, status) = self.page, abridged(group, MAX_ALIKE), grounds
        rest, sides = group[len(shown) :], {passage: self._sides(passage, passage in axes) for passage in shown}
        new = {p for p in sorted(shown, key=lambda p: -len(sides[p])) if self._is_new(p, sides[p], conditions)}
        if not (shown := [p for p in shown if p in new or p in self._numbers or p in self._stepwise]):
            return
        # Of several sums that close alike, the first shows how the model's formulas are put in.
        for passage in [p for p in shown if len(sides[p]) == 3 and _is_put_in(*sides[p])][1:]:
            del sides[passage][1]
        sides |= {p: [self._lettered[p], *sides[p]] for p in shown if p in self._lettered}
        mentioned = [*(c.difference for c in conditions), *(word for word in words if isinstance(word, Expr))]
        if words in (("So",), ("We have",)) and all(self._only_defines(p, sides[p]) for p in shown):
            known = all(self.glossary.is_defined(p.step.rhs, p.step.domain.definitions) for p in shown)
            words = ("Recall that" if known else "Put",)
        for passage in shown:
            definitions = passage.step.domain.definitions
            pieces = (u for u in (passage.step.rhs, sides[passage][0]) if u in definitions)
            self.glossary.take_as_defined(definitions, [u for u in pieces if spelled(definitions[u]) in sides[passage]])
            # A quantity that goes by the name of its value needs that value only where the proof comes to it.
            idle = {spelled(q) for side in passage.sides for q in side.atoms(Quantity)} & definitions.keys()
            idle -= {symbol for side in passage.sides for symbol in definitions.nodes(side)}
            self.glossary.define([*sides[passage], *mentioned], definitions, idle)
        proviso = [" for ", listing(conditions)] if conditions else []
        brief = [box for p in shown[:MAX_IN_SENTENCE] if (box := self._in_words(p, sides[p]))]
        stated = [sides[p][0] for p in shown if self._is_withheld(p, sides[p], p in axes)]
        if len(brief) == len(shown):
            page.go_on(
                words,
                " ",
                series(brief),
                proviso,
                ", which gives the stated value" if stated else "",
                "s." if stated[1:] else ".",
            )
        else:
            lead_in = [words, "" if words[-1] == "," else ",", proviso, ","] if proviso else words
            if self._stepwise.isdisjoint(group):
                page.go_on(lead_in)
            else:
                page.say(lead_in, status="" if status is Status.PROVED else status.value)
            page.show(line for p in shown for line in self._lines(p, sides[p], axes.get(p)))
            if stated:
                page.go_on("This gives the stated ", series(stated), ".")
        for passage in (p for p in shown if p not in self._stepwise):
            value = passage.step.domain.definitions.get(passage.step.rhs, passage.step.rhs)
            if isinstance(value, Grid) and not self._has_instance:
                self._has_instance = show_entry(self.glossary, passage.rules)
            is_bare = len(sides[passage]) == 2 and sides[passage][0] not in stated
            if not self._piece(passage) and (is_bare or not value.is_commutative):
                said = {side for chains in self._said.values() for chain in chains for side in chain}
                show_working(self.glossary, passage.step, len(group) > 1, said)
        if rest:
            numbers = self._cited(rest)
            page.say(f"and likewise for {len(rest):,} more", [": ", series(numbers)] if numbers else [], ".")

    def _is_new(self, passage: Passage, sides: Sequence[Expr], conditions: Sequence[Condition]) -> bool:
        """Whether no earlier chain has said it under these conditions. From now on this one has."""
        relation = passage.step.relation
        earlier = self._said[self._given, conditions, relation, relation == "=" or sides[0]]
        earlier.append({*sides})
        return not any(chain >= earlier[-1] for chain in earlier[:-1])

    def _abbreviated(self, passage: Passage, sides: Sequence[Expr]) -> list[Expr]:
        """In the names that the theorem has for its repeats."""
        repeats = self.glossary.repeats
        if passage in self._stepwise:
            return list(sides)
        return [repeats.opened(side) if repeats(side).is_Symbol else repeats(side) for side in sides]

    def _only_defines(self, passage: Passage, sides: Sequence[Expr]) -> bool:
        piece, definitions = self._piece(passage), passage.step.domain.definitions
        return piece is not None and list(sides) == [piece, spelled(definitions[piece])]

    def _in_words(self, passage: Passage, sides: Sequence[Expr]) -> Box | None:
        if passage in self._numbers or passage in self._stepwise or passage.step.relation == "exists":
            return None
        return self.page.in_words(*self._abbreviated(passage, sides), relation=relation_of(passage.step.statement))

    def _sides(self, passage: Passage, is_stated: bool = False) -> list[Expr]:
        """As they are printed. A piece comes first, and a long value is not repeated if it `is_stated`."""
        step, definitions = passage.step, passage.step.domain.definitions
        if passage in self._stepwise:
            written = list(map(spelled, passage.sides))
            # A quantity that goes by the name of its value is given that value's formula.
            is_namesake = step.rhs in definitions and self._is_namesake(*written)
            return [step.rhs, spelled(definitions[step.rhs])] if is_namesake else written
        if step.relation != "=":
            return [
                in_gradients([self._by_names(side)])[0] if not side.is_commutative else spelled(self._by_names(side))
                for side in passage.sides
            ]
        if passage.is_lemma:
            return in_gradients([step.lhs, step.rhs if _problem(passage) else self._by_names(step.rhs)])
        *before, last = passage.sides
        if any(isinstance(rule, Solved) for rule in passage.rules):
            before = before[:1]
        elif not self.page.fits(*map(self.page.notation, passage.sides), INDENT, INDENT):
            # The lemmas show the sums over a sample, so these are not repeated after a definition.
            before[2:] = [s for prior, s in pairwise(before[1:]) if not (is_general(prior) and _is_on_sample(s))]
        before[1:] = [side for side in before[1:] if side.has(Space) or size(side) <= MAX_WORKING]
        if before[1:] and _is_ranged(before[-2]) and not before[-1].has(Space, Total):
            before = before if last in definitions else before[:-1]  # Of two forms of an integral's value, the last.
        before[1:] = [side for side in before[1:] if not self._is_a_detour(side, passage, is_stated)]
        if last in definitions and last != step.lhs:
            value = definitions[last]
            before = [side for side in before if side not in (last, value) or side == step.lhs]
            is_known = self.glossary.is_defined(last, definitions)
            before += [] if is_known and _is_long(value) else [value]
        listed = [last, *before] if self._piece(passage) else [*before, last]
        sides: list[Expr] = []
        for side in in_gradients(list(map(self._by_names, listed))):
            if sides and self._is_namesake(side, sides[0]):
                continue
            if sides and isinstance(side, Total) and isinstance(sides[-1], Total) and side.args[:2] == sides[-1].args:
                sides.pop()
            if sides[1:] and definitions.get(sides[-1]) == side and self.glossary.is_defined(sides[-1], definitions):
                continue
            if side not in sides and not (isinstance(side, Grid) and side not in (listed[-1], definitions.get(last))):
                sides.append(side)
        if is_stated and sides[2:] and sides[-1] == spelled(last) and size(last) > MAX_REPEATED:
            sides = sides if sides[-2].has(Evaluated) or _is_ranged(sides[-2]) else sides[:-1]
        return sides if len(sides) > 1 else [spelled(step.lhs), spelled(step.rhs)]

    def _is_a_detour(self, side: Expr, passage: Passage, is_stated: bool) -> bool:
        """Whether it only writes out a gradient of several terms, or brings in names that the result does without."""
        if len({part.args[0] for part in side.atoms(Component)}) > 1:
            return side.is_commutative
        named = (name for name, _ in self._names.values())
        new = self.glossary.undefined([side], passage.step.domain.definitions) if is_stated else ()
        return not is_general(side) and side.is_commutative and bool({*new} - {*named}) and len(passage.sides) > 3

    def _is_namesake(self, first: Expr, second: Expr) -> bool:
        """Whether they are written as one symbol."""
        written = self.page.notation.written_as
        return first.is_Symbol and second.is_Symbol and len({written.get(u.name, u.name) for u in (first, second)}) == 1

    def _is_withheld(self, passage: Passage, sides: Sequence[Expr], is_stated: bool) -> bool:
        """Whether the chain stops short of its value, which was given before and is too long to repeat."""
        step = passage.step
        if passage in self._stepwise or not (is_stated or self._piece(passage)) or not sides[0].is_Symbol:
            return False
        value = step.domain.definitions[step.rhs] if self._piece(passage) else step.rhs
        return _is_long(value) and (
            spelled(value) not in sides or (is_stated and equations("", value)[0].value != value)
        )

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
                yield equality(notation(at), notation(value), "" if k else tag)
            yield from [Line(boxes.EMPTY, boxes.prose("and so on."))] if len(pairs) > MAX_LISTED else []
            return
        name = next((side for side in (sides[-1], sides[0]) if side.is_Symbol), None)
        table = next((side for side in reversed(sides) if isinstance(side, Grid)), None)
        entries = []
        if step.relation == "=" and name is not None and table is not None:
            entries = equations(name.name, table, step.domain.definitions.axes.get(name) or _fitting(axes or (), table))
            entries = entries if entries[0].value != table else []
            sides = [side for side in sides if side != table or not entries]
            sides = sides if sides[1:] or axes is None or passage in self._stepwise else [*sides, table]
        entries = entries if axes is None or passage in self._stepwise else []
        entries = [e._replace(value=self._abbreviated(passage, [e.value])[0]) for e in entries]
        left, *links = (notation.whole(u if u is table else on_one_line(u)) for u in self._abbreviated(passage, sides))
        links = [Row([boxes.relation(relation_of(step.statement)), link]) for link in links]
        rows: list[list[Box]] = []
        for link in links:
            if not (rows and self.page.fits(left, *rows[-1], link)):
                rows.append([])
            rows[-1].append(link)
        yield from (Line(GOING_ON, Row(row)) if k else Line(left, Row(row), tag) for k, row in enumerate(rows))
        yield from equation_lines(abridged(entries, MAX_LISTED), notation, "" if links else tag)
        if len(entries) > MAX_LISTED:
            yield Line(boxes.EMPTY, boxes.prose(f"and {len(entries) - SHOWN_OF_MANY:,} more entries"))

    def write_lemmas(self) -> None:
        """Those that have been cited since the last call: one for each divergence, and one for independence."""
        pending, self._lemmas = self._lemmas, {}
        for group in _by_problem(pending):
            problem = _problem(group[0])
            self._lemma_count += 1
            self.page.lead = f"Lemma {self._lemma_count}"
            if problem is None:
                self.page.say("Sums over the sample reduce to sums over one observation:")
            else:
                self._divergences.add(problem)
                define_divergence(self.page, group[0].step)
                self.page.go_on("Then")
            for extra, alike in groupby(group, lambda passage: self._extra(passage.step, pending[passage])):
                passages = list(alike)
                self.glossary.define([s for p in passages for s in p.sides], passages[0].step.domain.definitions)
                if extra:
                    self.page.go_on("for ", listing(extra), ",")
                lines = list[Line]()
                for passage in passages:
                    self._given = pending[passage]
                    lines += self._lines(passage, self._sides(passage), None)
                self.page.show(lines)
            cited = self._cited(used for passage in group for used in passage.uses)
            proof = _INDEPENDENCE if problem is None else _EGUCHI
            self.page.say(proof, [" This uses ", series(cited), "."] if cited else [], lead="Proof")


_EGUCHI = (
    "Differentiate once in each argument, and then let the two arguments be equal. The weight is the factor "
    "of the two first derivatives in the metric."
)
_INDEPENDENCE = (
    "The sample's probability is a product over the draws, and its score, like a sample mean, is a sum over them. "
    "Multiplied out, each term sums to a product of sums over one observation. Terms in which the same factors "
    "share a draw are equal, and are counted."
)


def _place(passage: Passage) -> tuple[int, bool, bool]:
    """A matrix is shown to be invertible before that is used for the sample."""
    is_for_sample = any(isinstance(rule, Identified) and rule.space.size is not None for rule in passage.rules)
    return passage.depth, not isinstance(passage.step.lhs, Det), is_for_sample


def _is_sum(side: Expr) -> bool:
    """Over the outcomes, in general terms, or a matrix of such."""
    return is_general_total(side.args[0] if isinstance(side, Array) else side)


def _is_long(value: Expr) -> bool:
    return isinstance(value, Grid) or size(value) > (MAX_REPEATED if value.is_commutative else MAX_REPEATED_MATRIX)


def _is_ranged(side: Expr) -> bool:
    return isinstance(side, Total) and bool(side.limits)


def _is_put_in(general: Expr, ranged: Expr, value: Expr) -> bool:
    return isinstance(general, Total) and _is_ranged(ranged) and not value.has(Total) and not value.is_Symbol


def _on_any_space(lemma: Passage) -> object:
    """What a lemma says. The derivatives of a divergence are alike for one observation and for a sample."""
    if not _problem(lemma):
        return lemma
    step, space = lemma.step, lemma.step.lhs.args[0]
    rows, free = {axis.variable for axis in space.experiment.rows}, step.domain.definitions.free
    conditions = frozenset(c for c in step.conditions if rows.isdisjoint(free(c.difference)))
    return conditions, *(side.xreplace({space: space.experiment.x}) for side in (step.lhs, step.rhs))


def _is_on_sample(side: Expr) -> bool:
    return any(space.size is not None for space in side.atoms(Space))


def _problem(passage: Passage) -> Expr | None:
    return passage.step.lhs.args[1] if isinstance(passage.step, EguchiRule) else None


def _groups(passages: Iterable[Passage], key: Callable[[Passage], object]) -> list[list[Passage]]:
    groups = defaultdict(list)
    for passage in passages:
        groups[key(passage)].append(passage)
    return list(groups.values())


def _by_problem(passages: Iterable[Passage]) -> list[list[Passage]]:
    """The lemmas among them: those of each divergence, and those of independence."""
    return _groups((passage for passage in passages if passage.is_lemma), _problem)


def _fitting(axes: Axes, table: Grid) -> Axes:
    """The labels, if they are those of this matrix."""
    return axes if [*map(len, axes), 1][:2] == [len(table.rows), len(table.rows[0])] and len(axes) < 3 else ()
