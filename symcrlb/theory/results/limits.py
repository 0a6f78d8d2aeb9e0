"""Limits and series of a result. The kernel checks Taylor's theorem; an expansion of any other kind is assumed."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar, cast

import sympy
from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.errors import DivergentError, DomainError, InputError, LimitError, SymcrlbError, UndecidedError, suggestion
from symcrlb.expr.balls import working_precision
from symcrlb.expr.choice import RELATION_OF
from symcrlb.expr.conditions import Condition, fixing, smoothness
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import Definitions, at_values, rewrite, size
from symcrlb.expr.nodes import Datum, Entry, Grid, IntegralOver, SumOver, Supremum, Total, as_power, grid
from symcrlb.kernel.checker import objection
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.eguchi import Limit
from symcrlb.kernel.rules.taylor import Series, Taylor, coefficients
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.kernel.step import Step
from symcrlb.models.values import exact, name_of
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.numeric.supremum import INFINITIES, is_extended
from symcrlb.printing.display import Equation, equations
from symcrlb.printing.order import InOrder
from symcrlb.printing.text import brief, text
from symcrlb.symbolic.asymptotics.expansions import NoExpansion
from symcrlb.symbolic.asymptotics.limits import (
    MAX_SPLITS,
    Approach,
    OpenSign,
    cancelled,
    expansion,
    limit,
    near,
    settled,
)
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.factor import merged, scaled
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.secondary import ASSUMED, Secondary, assumed, infinite

T = TypeVar("T")
MAX_ORDER = 10
MAX_NODES = 4000
MAX_TIDIED = 200
ZERO_BUDGET = 200_000
CHECKED_POINTS = 3
O = sympy.Function("O")  # noqa: E741


class _Question(NamedTuple):
    """Without an order it asks for the limit. A side of 0 means each from which the conditions reach the point."""

    variable: Symbol
    point: Expr
    side: int
    order: int | None

    @property
    def small(self) -> Expr:
        return 1 / self.variable if self.point.is_infinite else self.variable - self.point

    def name(self, source: str) -> str:
        kind, (stem, bracket, index) = "series" if self.order else "limit", source.partition("[")
        is_plain = stem.isidentifier() and index.find("]") == len(index) - 1
        return f"{stem}_{kind}{bracket}{index}" if is_plain else f"{kind}({source})"

    def about(self, place: tuple[int, int], quantity: Expr) -> Expr:
        if self.point.is_infinite and not self.order:
            return Limit(Entry(quantity, *place), self.variable, self.point)
        return Series(Entry(quantity, *place), self.variable, self.point, S(self.order or 1))

    def __str__(self) -> str:
        side = "" if self.point.is_infinite else ("", " from above", " from below")[self.side]
        return f"{'series' if self.order else 'limit'} as {self.variable} tends to {text(self.point)}{side}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Truncated(Secondary):
    """The value is the sum of the terms. It is shown with the size of what is left out."""

    question: _Question

    def equations(self) -> list[Equation]:
        base, direction = as_power(self.question.small)

        def degree(term: Expr) -> Expr:
            powers = (e for b, e in map(as_power, Mul.make_args(term)) if b in (base, -base))
            return direction * sum((e.as_coeff_Add()[0] for e in powers), S.Zero)

        def shown(value: Expr) -> Expr:
            terms = sorted((term for term in Add.make_args(value) if term != 0), key=degree)
            return InOrder(*terms, O(self.question.small**self.question.order))

        rows = self.value.rows if isinstance(self.value, Grid) else [[self.value]]
        name = self.name.replace(self.question.name(self.source.name), self.source.name, 1)
        return equations(name, grid([list(map(shown, row)) for row in rows]), self.axes)


def _read(result: Derivation, symbol: Any, point: Any, order: int | None) -> _Question:
    if isinstance(result, Truncated):
        raise InputError("A series leaves terms out, so it has no limit or series of its own. Take the limit first.")
    if len(result.axes) > 2:
        raise InputError(f"Take one component of {result.name} first.")
    if (name := name_of(symbol)) not in result.symbols:
        raise InputError(f"There is no symbol '{name}'. {suggestion(name, result.symbols)}")
    if (variable := result.symbols[name]) in result.fixed:
        raise InputError(f"{result.name} was derived at {name} = {text(result.fixed[variable])}. Leave {name} free.")
    if (end := infinite(point)) is not None:
        return _Question(variable, end, -1 if end > 0 else 1, order)
    if variable in result.domain.integers:
        raise InputError(f"{name} is an integer, so it can only tend to oo. To fix it, give it when you derive.")
    side = {"+": 1, "-": -1}.get(point.strip()[-1:], 0) if isinstance(point, str) else 0
    return _Question(variable, exact(point.strip()[:-1] if side else point, name), side, order)


def _sides(result: Derivation, question: _Question) -> tuple[list[Approach], Domain]:
    """Those from which the point is reached, and the conditions on the other symbols."""
    whole = result.region
    approaches = (Approach(*question[:2], side) for side in (1, -1) if side != -question.side)
    reached = {approach: domain for approach in approaches if (domain := near(approach, whole))}
    if not reached:
        raise DomainError(f"{result.name} has no {question}: its conditions do not hold near there.")
    conditions = dict.fromkeys(c for domain in reached.values() for c in domain.conditions)
    first = next(iter(reached.values()))
    kept = Domain(filter(whole.states, conditions), first.symbols, first.integers, first.definitions)
    for condition in conditions:
        kept = kept if _holds(condition, kept) else kept.assuming(condition)
    return list(reached), kept


def _holds(condition: Condition, domain: Domain) -> bool:
    """Also if it is a stated condition in another form, as det G != 0 is det F != 0 at alpha = 0."""
    if domain.states(condition):
        return True
    if condition.difference.has(S.NaN, S.ComplexInfinity):
        return False
    scalar = Entries(domain.definitions).scalar
    own, stated = scalar(condition.difference), (c for c in domain.conditions if c.signs <= condition.signs)
    if any(_vanishes(own - scalar(c.difference), domain) for c in stated):
        return True
    return domain.sign(own) <= condition.signs or (
        own.has(Total) and domain.sign(_shortener(domain)(own)) <= condition.signs
    )


def _vanishes(formula: Expr, domain: Domain) -> bool:
    """It is far cheaper with the names left closed."""
    return any(is_zero(formula, domain, opened, ZERO_BUDGET) for opened in (Definitions(), None))


def _is_endless(node: Expr) -> bool:
    return isinstance(node, Total) and node.is_endless


def _total(total: Total, domain: Domain) -> Expr:
    """Its closed form, or else a name for it. Constant factors go in front, so that like totals cancel."""
    definitions = domain.definitions
    summand = merged(domain.definitions.opened(total.summand, total.variable), domain.within(total))
    front, rest = summand.as_independent(total.variable, as_Add=False)
    found = close(plain := total.of(rest), domain)
    if not (found.conditions or found.value.has(Total)):
        return front * found.value
    names = (name for k in count(1) if (name := f"S_{k}") not in definitions.reserved)
    known = next((name for name, formula in definitions.items() if formula == plain), None)
    return front * (definitions.define(next(names), plain) if known is None else known)


def _shortener(domain: Domain) -> Callable[[Expr], Expr]:
    """From the inside out, since much cancels at the point that did not before."""
    definitions = domain.definitions

    @cache
    def inside(node: Expr) -> Expr:
        if node in definitions:
            return inside(definitions[node]) if definitions.unfold(node).has(Total) else node
        if isinstance(node, SumOver | IntegralOver):
            return _total(node, domain)
        if not node.args or isinstance(node, Total | Datum):
            return node
        rebuilt = rewrite(node, {part: inside(part) for part in node.args}.get, {})
        is_worth = rebuilt.is_Add and size(rebuilt, MAX_TIDIED) < MAX_TIDIED
        return min(rebuilt, cancelled(rebuilt, domain), key=size) if is_worth else rebuilt

    def whole(formula: Expr) -> Expr:
        short = inside(formula)
        return S.Zero if _vanishes(short, domain) else min(cancelled(short, domain), short, key=size)

    return whole


def _taylor(formula: Expr, question: _Question, domain: Domain) -> tuple[Expr, bool] | None:
    """The polynomial that the derivatives give, if they have values, and whether algebra soon confirms its form."""
    variable, point, _, order = question
    definitions = domain.definitions
    try:
        found = coefficients(formula, variable, point, order or 1, definitions)
    except UndecidedError:
        return None
    if len(nodes := definitions.nodes(*found)) > MAX_NODES:
        raise LimitError("These coefficients are too long. Fix some values, take one entry, or ask for a lower order.")
    if not nodes.isdisjoint((S.NaN, S.ComplexInfinity)):
        return None
    terms = list(map(_shortener(domain), found))
    is_quick = all(_vanishes(u - v, domain) for u, v in zip(found, terms, strict=True))
    return Add(*(scaled(c, question.small**k) for k, c in enumerate(terms))), is_quick


def _is_inside(formula: Expr, result: Derivation, question: _Question, domain: Domain) -> bool:
    """Whether the result holds at the point itself, and has no corner there."""
    there = partial(at_values, values={question.variable: question.point}, definitions=domain.definitions)
    needed = (*result.conditions, *smoothness(domain.definitions.unfold(formula)))
    own = (c.map(there) for c in needed if question.variable in domain.definitions.free(c.difference))
    return all(_holds(condition, domain) for condition in own)


def _checked(result: Derivation, step: Taylor) -> Callable[[Step], Step] | None:
    """The same step from the source's own last step, if the kernel passes it."""
    step = cast(Taylor, result.complete(step)) if result.complete and objection(step) else step
    if objection(step):
        return None

    def conclude(behind: Step) -> Step:
        fixed = [c for c in fixing(result.fixed) if behind.domain.states(c)]
        domain = step.domain.assuming(*fixed, integers=behind.domain.integers & result.fixed.keys())
        lhs = Series(Entry(behind.lhs, *step.place), *step.lhs.args[1:])
        subproofs = (behind, *(proof for proof in step.subproofs if proof is not step.general))
        return replace(step, lhs=lhs, domain=domain, general=behind, subproofs=subproofs)

    return conclude


def _gaps(formula: Expr, value: Expr, approach: Approach, order: int | None, domain: Domain) -> Iterator[bool]:
    """At sample points, whether what the value leaves of the formula falls as it should towards the point."""
    definitions, variable = domain.definitions, approach.variable
    rest = formula if value in INFINITIES else formula - value
    is_costly = any(map(_is_endless, definitions.nodes(rest)))
    digits = (2, 5) if is_costly else (30, 120)
    certifier = Certifier([rest], Domain(definitions=definitions))
    for point in islice(points(domain, set(certifier.symbols) - {variable}), 1 if is_costly else CHECKED_POINTS):
        precision = 64 + 4 * digits[1] * ((order or 1) + (0 if is_costly else 6))
        first, second = (
            certifier.enclosures({**point, variable: approach.at(S(10) ** k)}, precision)[0] for k in digits
        )
        with working_precision(precision):
            growth = type(first)(10) ** (digits[1] - digits[0])
            if not (first.is_finite() and second.is_finite()):
                continue
            if value in INFINITIES:
                agrees = second * int(sympy.sign(value)) > abs(first)
            elif second.contains(0) and second.rad() * growth ** (order or 1) < 1e-9:
                agrees = True
            else:
                agrees = abs(second) * growth**order < 30 * abs(first) if order else abs(second) < 0.9 * abs(first)
        yield agrees


def _agrees(formula: Expr, value: Expr, approaches: list[Approach], order: int | None, domain: Domain) -> bool:
    for approach in approaches:
        found, branch = [], settled(formula, approach, domain)
        with suppress(SymcrlbError):
            found = [branch == value] if branch in INFINITIES else list(_gaps(branch, value, approach, order, domain))
        if not (found and all(found)):
            return False
    return True


def _from_one_side(formula: Expr, approach: Approach, order: int | None, domain: Domain) -> Expr:
    """Where no other symbol is left, balls give the signs that are open."""
    splits = MAX_SPLITS if domain.definitions.free(formula) - {approach.variable} else 0
    try:
        return (
            expansion(formula, approach, order, domain, splits) if order else limit(formula, approach, domain, splits)
        )
    except OpenSign as doubt:
        if splits or len(sign := Certifier([doubt.formula], domain).signs({})[0]) > 1:
            raise
        if domain.states(known := Condition(doubt.formula, RELATION_OF[sign])):
            raise
        return _from_one_side(formula, approach, order, domain.assuming(known))


def _expanded(formula: Expr, question: _Question, approaches: list[Approach], domain: Domain) -> Expr:
    first, *others = (_from_one_side(formula, approach, question.order, domain) for approach in approaches)
    if any(other != first and (first in INFINITIES or cancelled(other - first, domain) != 0) for other in others):
        sides = f"{brief(first, 60)} from above and {brief(others[0], 60)} from below"
        raise DomainError(f"The {question} is {sides}. Choose a side, as in '{text(question.point)}+'.")
    return first


def _is_squeezed(result: Derivation, question: _Question) -> bool:
    """In any model the bound is (Z M)^-n (n C + n^2 mu mu^T)^-1, where Z M >= 1 and C > 0. So it is below C^-1/n."""
    is_plain = bool(re.fullmatch(r"bound(\[[^][]*\])?", result.name)) and not any(
        u.has(N) for u in result.fixed.values()
    )
    return is_plain and type(result) is Derivation and question.variable == N and not question.order


def _entry(
    result: Derivation, place: tuple[int, int], question: _Question, approaches: list[Approach], domain: Domain
) -> tuple[Expr, Callable[[Step], Step] | None]:
    """The value, and how it is concluded if the kernel checks it."""
    formula = result.entries[place[0]][place[1]]
    if any(isinstance(node, Supremum) for node in domain.definitions.nodes(formula)):
        raise NoExpansion
    is_plain = question.point.is_finite and not is_extended(formula)
    if is_plain and (found := _taylor(formula, question, domain)):
        value, is_quick = found
        general, side = Step(result.value, result.value, result.region), sum(approach.side for approach in approaches)
        lhs = question.about(place, result.value)
        step = Taylor(lhs, value, domain, subproofs=(general,), general=general, place=place, side=side)
        if is_quick and (conclude := _checked(result, step)):
            return value, conclude
        if _is_inside(formula, result, question, domain) and _agrees(
            formula, value, approaches, question.order, domain
        ):
            return value, None
    value = S.Zero if _is_squeezed(result, question) else _expanded(formula, question, approaches, domain)
    if not _agrees(formula, value, approaches, question.order, domain):
        raise NoExpansion
    return value, None


def _off_a_zero(work: Callable[[Domain], T], domain: Domain) -> tuple[T, Domain]:
    """An answer that is another only where some formula vanishes is given for the rest of the domain."""
    try:
        return work(domain), domain
    except OpenSign as doubt:
        narrowed = domain.assuming(*simplest([Condition(doubt.formula, "!=")], domain))
        with suppress(OpenSign, NoExpansion):
            if narrowed is not domain:
                return work(narrowed), narrowed
        raise


def _derived(result: Derivation, symbol: Any, point: Any, order: int | None) -> Derivation:
    question = _read(result, symbol, point, order)
    places = [[(i, j) for j in range(len(row))] for i, row in enumerate(result.entries)]
    try:
        approaches, domain = _sides(result, question)
        question = question._replace(side=sum(approach.side for approach in approaches))
        found, domain = _off_a_zero(
            lambda case: {at: _entry(result, at, question, approaches, case) for row in places for at in row}, domain
        )
    except OpenSign as doubt:
        raise UndecidedError(
            f"For {result.name}, the {question} is undecided: it turns on the sign of {brief(doubt.formula, 120)}, "
            "which the conditions leave open. Fix values, or add an assumption to the model."
        ) from None
    except (NoExpansion, DivergentError):  # A total that diverges at the point leaves the limit open.
        raise UndecidedError(f"For {result.name}, the {question} is undecided. Try it at fixed values.") from None
    is_checked = all(conclude for _, conclude in found.values())
    note = f"This is the {question}."
    parts = {
        "name": question.name(result.name),
        "value": grid([[found[place][0] for place in row] for row in places]),
        "notes": (
            *result.notes,
            note if is_checked else f"For {result.name}, the {question} is {ASSUMED}. It agrees with sample values.",
        ),
        "conclusions": [
            own or partial(assumed, partial(question.about, at), u, domain) for at, (u, own) in found.items()
        ],
        "origin": result.origin_then(partial(_derived, symbol=symbol, point=point, order=order)),
    }
    if order:
        return Truncated.of(result, domain, question=question, **parts)
    return Secondary.of(result, domain, fixed={**result.fixed, question.variable: question.point}, **parts)


def series(result: Derivation, symbol: Any, point: Any, order: Any) -> Derivation:
    if isinstance(order, bool) or not hasattr(order, "__index__") or order < 1:
        raise InputError(f"The order of a series is a whole number from 1, not {order!r:.40}.")
    if order > MAX_ORDER:
        raise LimitError(f"The order of a series is at most {MAX_ORDER}.")
    return _derived(result, symbol, point, int(order))


def limits(result: Derivation, values: Mapping[Any, Any]) -> Derivation:
    if not values:
        raise InputError('Say what tends where, as in limit(n="oo").')
    for symbol, point in values.items():
        result = _derived(result, symbol, point, None)
    return result
