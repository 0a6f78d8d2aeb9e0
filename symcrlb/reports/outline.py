"""From the graph of a proof to the passages that a reader needs: chains of equalities, lemmas and inequalities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sympy import Expr

from symcrlb.claims.parse import Value
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Array, Det, Grid, Index, Total
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.algebra import Algebra, Definition, Instance, Known
from symcrlb.kernel.rules.closed_forms import ClosedForm
from symcrlb.kernel.rules.eguchi import EguchiRule
from symcrlb.kernel.rules.independence import Independence, Split
from symcrlb.kernel.rules.inequalities import Signs, Solved
from symcrlb.kernel.rules.order import Combination, Minor
from symcrlb.kernel.rules.totals import AtOutcome, Everywhere, Outcomes, Tabulation
from symcrlb.kernel.spaces import Probability, is_general_total
from symcrlb.kernel.step import Step
from symcrlb.printing.general import is_general, spelled
from symcrlb.reports.working import after_substitution, uncollected

MAX_SHOWN_MINOR = 60
MAX_PLAIN_PRODUCT = 24


@dataclass(eq=False)
class Passage:
    """The `step`'s statement, through these `sides`. It follows by the `rules` from the passages that it `uses`."""

    step: Step
    sides: list[Expr]
    is_lemma: bool = False
    rules: dict[Step, None] = field(default_factory=dict)
    uses: dict["Passage", None] = field(default_factory=dict)

    @cached_property
    def depth(self) -> int:
        """Passages of one depth do not use each other."""
        return 1 + max((used.depth for used in self.uses if not used.is_lemma), default=0)


class Link(NamedTuple):
    """The next side of a chain. Without a `rule` it follows from the steps `used` by putting equals for equals."""

    side: Expr
    rule: Step | None
    used: Sequence[Step] = ()
    is_cited: bool = False


def supports(step: Step) -> list[Step]:
    return [*step.premises, *step.subproofs]


def conclusions(steps: Sequence[Step]) -> list[Step]:
    """The steps that no other uses."""
    used = {support for step in steps for support in supports(step)}
    return [step for step in steps if step not in used]


def is_mass(step: Step) -> bool:
    """Whether it says that the probabilities sum to 1, or their derivatives to 0."""
    return is_general_total(step.lhs) and isinstance(step.lhs.summand, Probability) and bool(step.rhs.is_Integer)


def with_row_index(subject: Expr, formula: Expr) -> Expr:
    """What is said of a `subject` with one free index is the same under either letter of a pair."""
    indices = [symbol for symbol in subject.free_symbols if isinstance(symbol, Index)]
    if len(indices) != 1 or indices[0].name < indices[0].twin.name or formula.has(indices[0].twin):
        return formula
    return substitute(formula, {indices[0]: indices[0].twin})


def _is_about_samples(step: Step, outermost: bool = True) -> bool:
    """Whether the step turns sums over a sample into sums over one observation, with no formula of the model."""
    if isinstance(step, Independence | Split):
        return True
    if type(step) is not Algebra or not is_general(step.rhs):
        return not outermost and isinstance(step, Definition | EguchiRule) and is_general(step.rhs)
    own = [used for used in step.premises if used.relation != "exists"]
    return all(_is_about_samples(used, False) for used in own) and (not outermost or any(map(_is_about_samples, own)))


def _is_lemma(step: Step) -> bool:
    """What independence gives is stated apart if it is long, unless most of it is about to vanish."""
    if isinstance(step, EguchiRule):
        return True
    masses = any(is_general_total(total) and isinstance(total.summand, Probability) for total in step.rhs.atoms(Total))
    return _is_about_samples(step) and size(step.rhs) > MAX_PLAIN_PRODUCT and not masses


def _is_side_condition(step: Step) -> bool:
    """What is plain from the signs of factors, or only restates what it rests on."""
    if isinstance(step, Combination):
        return len(step.terms) == 1 and step.terms[0].factor == step.terms[0].frame == 1
    is_long_minor = isinstance(step.lhs, Det) and size(step.lhs) > MAX_SHOWN_MINOR and not is_general(step.lhs)
    return isinstance(step, Signs) or (isinstance(step, Minor) and step.rhs == 0) or is_long_minor


def _closed_otherwise(step: Step) -> Step | None:
    """The premise that closes its sum or integral, to the same value in a form that need not be shown."""
    closed = (premise for premise in step.premises if isinstance(premise, ClosedForm))
    return next((p for p in closed if is_zero(p.rhs - step.rhs, step.domain)), None)


class Outline:
    """`passages` grows as steps are asked for. Each stands after those that it uses."""

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.namesakes: dict[Expr, Expr] = {}  # the quantity under whose symbol a piece is written
        self._of: dict[Step, Passage] = {}
        self._substituted: dict[Expr, Step] = {}
        self._with_side: dict[Expr, list[tuple[Passage, set[Expr]]]] = defaultdict(list)

    def has(self, step: Step) -> bool:
        return step in self._of

    def in_full(self, steps: Iterable[Step]) -> None:
        """A passage for each step."""
        for step in steps:
            if step not in self._of or self._of[step].step is not step:
                uses = dict.fromkeys(self._of[used] for used in supports(step) if used in self._of)
                self._of[step] = Passage(step, [step.lhs, step.rhs], rules={step: None}, uses=uses)
                self.passages.append(self._of[step])

    def passage(self, step: Step) -> Passage:
        """The passage that shows the step, which is added unless an earlier one does."""
        if found := self._shown(step, step):
            return found
        if named := self._named_in_place(step):
            return named
        earlier = len(self.passages)
        passage, links = self._draft(step)
        if len(self.passages) > earlier:  # What it rests on may now show a part of its chain.
            passage, links = self._draft(step)
        # A claim's proof has a name for the value of each quantity. A reader is shown the formula.
        formulas = step.domain.definitions
        passage.sides = [substitute(side, {v: formulas[v] for v in side.atoms(Value)}) for side in passage.sides]
        sides = {with_row_index(step.lhs, side) for side in (step.lhs, *(link.side for link in links))}
        for side in sides:
            self._with_side[side].append((passage, sides))
        if not (passage.uses or passage.rules):  # What is only algebra on a named thing follows its derivation.
            namings = (p for u in step.lhs.free_symbols if u in formulas for p, _ in self._with_side[u])
            passage.uses = dict.fromkeys(p for p in namings if p.step.rhs in step.lhs.free_symbols and p is not passage)
        self._of[step] = passage
        self.passages.append(passage)
        return passage

    def _named_in_place(self, step: Step) -> Passage | None:
        """A sum that is given a name later has it where it is worked out."""
        for passage, sides in self._with_side[step.lhs] if step.rhs in step.domain.definitions else ():
            first = passage.step
            if (
                is_general_total(first.lhs)
                and step.premises == (first,)
                and (first.lhs, first.conditions) == (step.lhs, step.conditions)
            ):
                passage.step, self._of[step] = step, passage
                passage.sides.append(step.rhs)
                sides.add(step.rhs)
                return passage
        return None

    def _draft(self, step: Step) -> tuple[Passage, list[Link]]:
        passage = Passage(step, [step.lhs, step.rhs], _is_lemma(step))
        links = [Link(step.rhs, step, supports(step))] if passage.is_lemma else self._links(step)
        if not passage.is_lemma:
            passage.sides = _worth_showing(step.lhs, links)
        is_matrix = any(isinstance(side, Array) for side in passage.sides)
        for link in links:
            passage.rules |= dict.fromkeys([link.rule] if link.rule else [])
            for used in link.used:
                self._ground(used, passage, is_matrix and isinstance(link.side, Grid))
        return passage, links

    def _shown(self, step: Step, user: Step) -> Passage | None:
        """An earlier passage that has both sides, under conditions that hold where the step is used."""
        if step in self._of:
            return self._of[step]
        lhs, rhs = (with_row_index(step.lhs, side) for side in (step.lhs, step.rhs))
        for passage, sides in () if lhs.is_Number else self._with_side[lhs]:
            other = passage.step
            same = step.relation == other.relation and (step.relation == "=" or lhs == other.lhs)
            same &= rhs in sides and (step.relation == "=" or rhs == other.rhs)
            alike = (
                other.domain.definitions is step.domain.definitions and other.domain.integers <= step.domain.integers
            )
            if same and alike and set(other.conditions) <= {*step.conditions, *user.conditions}:
                return passage
        return None

    def _links(self, step: Step) -> list[Link]:
        used, links = supports(step), list[Link]()
        closing = [p for p in step.premises if isinstance(p.lhs, Total) and p.lhs.limits and p.rhs == step.rhs]
        if isinstance(step, Definition) and isinstance(step.lhs, Quantity):
            links.append(Link(step.lhs.formula, step))
        elif isinstance(step, Outcomes) and closing:
            links.append(Link(closing[0].lhs, step))
        elif isinstance(step, Outcomes) and (untidy := _closed_otherwise(step)):
            used = [each for each in (*used, *supports(untidy)) if each is not untidy]
            return [Link(untidy.lhs, step), *self._links(untidy)[:-1], Link(step.rhs, untidy, used)]
        elif not isinstance(step, Algebra | Combination) or step.relation != "=":
            if isinstance(step, Solved):
                used = [each for each in used if type(each) is not Algebra or each.premises]
            between = (side for side in (self._first_substitution(step), uncollected(step)) if side is not None)
            return [*(Link(side, step) for side in between), Link(step.rhs, step, used)]
        side = links[-1].side if links else step.lhs
        while side != step.rhs and (onward := next((p for p in used if (p.lhs, p.relation) == (side, "=")), None)):
            used.remove(onward)
            is_cited = (
                isinstance(onward, EguchiRule | Instance)
                or _is_about_samples(onward)
                or bool(self._shown(onward, step))
            )
            links += [Link(onward.rhs, None, [onward], True)] if is_cited else self._links(onward)
            side = onward.rhs
        return [*links, Link(step.rhs, None, used)]

    def _first_substitution(self, step: Step) -> Expr | None:
        """A substitution is carried out once, and after that only named."""
        if not isinstance(step, ClosedForm) or (integral := after_substitution(step)) is None:
            return None
        return integral if self._substituted.setdefault(step.evidence.pieces[0].outcome, step) is step else None

    def _is_routine(self, step: Step, is_entry: bool) -> bool:
        """Whether a reader supplies the step unaided, given what it rests on."""
        if step.relation != "=":
            return step.relation == "exists" or isinstance(step, Everywhere) or _is_side_condition(step)
        if isinstance(step, Tabulation | AtOutcome | Instance) or spelled(step.lhs) == spelled(step.rhs):
            return True
        if _is_about_samples(step):
            return not _is_lemma(step)
        if _is_lemma(step) or step.rhs in step.domain.definitions:
            return False
        links = self._links(step)
        if isinstance(step.lhs, Quantity):
            return spelled(step.lhs) == spelled(step.lhs.formula) and not any(link.rule for link in links[1:])
        moving = [link for link in links if link.rule or link.is_cited]
        plain = is_general(step.lhs) and not any(link.rule or link.side != step.rhs for link in moving)
        is_summed = {type(link.rule) for link in moving} == {Outcomes}
        return plain or _is_side_condition(step) or (is_entry and is_summed)

    def _ground(self, step: Step, passage: Passage, is_entry: bool) -> None:
        """Record that the passage rests on the step."""
        if step in passage.rules or is_mass(step) or (step.relation == "exists" and not isinstance(step, Known)):
            return
        if shown := self._shown(step, passage.step):
            passage.uses[shown] = None
        elif self.namesakes.get(step.rhs) == passage.step.lhs and step.lhs in passage.sides:
            passage.rules[step] = None
        elif self._is_routine(step, is_entry) or (
            passage.is_lemma and isinstance(step, Algebra | Independence | Split | Definition)
        ):
            passage.rules[step] = None
            for used in supports(step):
                self._ground(used, passage, is_entry)
        else:
            passage.uses[self.passage(step)] = None


def _worth_showing(first: Expr, links: Sequence[Link]) -> list[Expr]:
    """The sides on which a rule acts or to which it leads, and the last in general terms. None repeats a lemma."""
    sides, moving = [first], list[Link]()
    for link in links:
        moving += [link] if link.rule or link.side != (moving[-1].side if moving else first) else []
    for before, link, after in zip([None, *moving], moving, [*moving[1:], None], strict=False):
        if after is None or link.rule or after.rule:
            sides.append(link.side)
        elif is_general(link.side):
            sides += [link.side] if not _by_samples(link) and (after.is_cited or not is_general(after.side)) else []
        elif before and _by_samples(before):
            sides.append(link.side)
    return sides if moving else [first, first]


def _by_samples(link: Link) -> bool:
    return link.is_cited and _is_about_samples(link.used[0])
