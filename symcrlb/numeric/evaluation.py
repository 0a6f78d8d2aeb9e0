"""A result at a user's point: its conditions are enforced, then its digits are certified."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NoReturn

from flint import arb
from sympy import Expr, Symbol, Tuple

from symcrlb.errors import DivergentError, DomainError, InputError, SingularError, UndecidedError
from symcrlb.expr.balls import PRECISION_LOCK
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Column, Datum, Det, InfimumOver, MinimumOver, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import MARGIN_BITS, Certifier, Tester, Uncertain, is_normalisation, verdict
from symcrlb.numeric.exact_zeros import Point
from symcrlb.numeric.quadrature.methods import Journal
from symcrlb.printing.text import condition_text, point_text, text


def _place(point: Point) -> str:
    return f" at {point_text(point)}" if point else ""


def refuse(condition: Condition, point: Point) -> NoReturn:
    """Raise the error that says why there is no value at a point where the condition fails."""
    place = _place(point)
    # With the values put in, a condition such as 0 > 1 would say nothing.
    stated = "" if condition.difference.is_number else condition_text(condition)
    if condition.cause is Cause.INVERTIBLE:
        failure = f": {stated} fails" if stated else ""
        raise SingularError(f"The metric is singular{place}{failure}, so it has no inverse. Choose another point.")
    if condition.cause is Cause.CONVERGENCE:
        # A stated condition suffices, and may ask for more than is needed.
        verdict = f"or is not shown to converge. It needs {stated}" if stated else "so this quantity does not exist"
        raise DivergentError(f"A sum or an integral diverges{place}, {verdict}.")
    if condition.cause is Cause.REGULARITY:
        raise DomainError(
            f"The model is not regular{place}: {stated or 'another value'} is needed {condition.cause.value}."
        )
    where = point_text(point) or "Every point"
    if condition.cause is Cause.WHOLE:
        raise DomainError(f"{where} is outside the domain: a range of integers must end at an integer.")
    raise DomainError(f"{where} is outside the domain: {stated or 'another value'} is needed {condition.cause.value}.")


def is_integer(value: Expr) -> bool:
    """Of a column, whether every entry is."""
    return all(u.is_Integer for u in (value if isinstance(value, Tuple) else [value]))


def require_integers(point: Point, integers: frozenset[Symbol]) -> None:
    for symbol in integers:
        if symbol in point and not is_integer(point[symbol]):
            raise DomainError(f"{symbol.name} = {text(point[symbol])} is outside the domain: it must be an integer.")


def _report_obstacle(journal: Journal, point: Point) -> None:
    place = _place(point)
    if isinstance(journal.obstacle, DivergentError):
        raise DivergentError(f"{journal.obstacle}{place}, so this quantity does not exist.")
    if journal.obstacle:
        raise UndecidedError(f"No digits can be certified{place}: {journal.obstacle}. Try another point.")


def enforce(tester: Tester, point: Point, domain: Domain) -> None:
    verdicts = tester.verdicts(point)
    if all(verdicts):
        return
    condition = tester.conditions[verdicts.index(False if False in verdicts else None)]
    symbols = domain.definitions.free(condition.difference)
    involved = {symbol: value for symbol, value in point.items() if symbol in symbols}
    if False in verdicts:
        refuse(condition, involved)
    _report_obstacle(tester.journal, involved)
    raise UndecidedError(
        f"Cannot tell whether {condition_text(condition)}{_place(involved)}, which is needed "
        f"{condition.cause.value}. No digits are given; try a point nearby."
    )


def _has(kind: Any, formulas: Sequence[Expr], domain: Domain) -> bool:
    return any(isinstance(node, kind) for node in domain.definitions.nodes(*formulas))


def testers(conditions: Sequence[Condition], domain: Domain) -> list[Tester]:
    """Plain conditions come first: those on totals and determinants mean something only where the plain ones hold."""
    late = [c for c in conditions if _has(Total | Det, [c.difference], domain)]
    late += [c for c in conditions if c.cause is Cause.INVERTIBLE and c not in late]
    plain = [c for c in conditions if c not in late]
    stages = [(plain, Domain(definitions=domain.definitions)), *(([c], domain) for c in late)]
    return [Tester(stage, known) for stage, known in stages if stage]


def require_room(left: Mapping[Condition, Condition], point: Point, domain: Domain) -> None:
    """`left` says what remains of each condition at a point that lacks some symbols: a + b < 1 needs room for b."""
    changed = [old for old, new in left.items() if new != old]
    others = Domain((c for c in left if left[c] == c), (), domain.integers, domain.definitions)
    for condition in changed:
        if others.decide(left[condition]) is False:
            refuse(condition, point)
    if changed and others.assuming(*left.values()).is_proved_empty:
        refuse(changed[-1], point)


def _shares_work(condition: Condition, domain: Domain) -> bool:
    formulas = [condition.difference]
    if condition.cause is Cause.INVERTIBLE or is_normalisation(condition):
        return True
    return _has(Total | Det, formulas, domain) and not _has(MinimumOver | InfimumOver, formulas, domain)


class Evaluation:
    """`domain` is where the value's totals and powers make sense; `conditions` are all that the result needs."""

    def __init__(
        self, value: Expr, conditions: Sequence[Condition], domain: Domain, entry_name: Callable[[int], str]
    ) -> None:
        self._domain, self._entry_name, free = domain, entry_name, domain.definitions.free
        # A condition of the domain on symbols that the value does not use is no reason to ask for them.
        own = [c for c in conditions if c.cause in (Cause.INVERTIBLE, Cause.CONVERGENCE) or is_normalisation(c)]
        self.symbols = free(value).union(*(free(c.difference) for c in own))
        self._conditions = [c for c in conditions if free(c.difference) <= self.symbols]
        self._others = {c: free(c.difference) for c in conditions if c not in self._conditions}
        self._testers_of = cache(lambda *conditions: testers(conditions, domain))
        # Outside the domain a total may be costly and a row may not exist, so plain conditions then come first.
        costly = _has(Total | Datum, [value, *(c.difference for c in self._conditions)], domain)
        before = [c for c in self._conditions if costly and not _shares_work(c, domain)]
        self._testers, self._riders = testers(before, domain), [c for c in self._conditions if c not in before]
        self._certifier = Certifier([value], domain, [c.difference for c in self._riders])

    def _enforce_others(self, point: Point) -> None:
        """A value that is given must meet its conditions, even if its symbol has cancelled from the formula."""
        domain, unfold = self._domain, self._domain.definitions.unfold
        complete = [c for c, symbols in self._others.items() if symbols <= point.keys()]
        for tester in self._testers_of(*complete):
            enforce(tester, point, domain)
        partial = [c for c in self._others if c not in complete]
        if any(self._others[c] & point.keys() for c in partial):
            opened = (c.map(unfold) for c in partial)
            require_room({c: c.map(lambda side: substitute(side, point)) for c in opened}, point, domain)

    def _enforce_riders(self, verdicts: list[bool | None], point: Point) -> None:
        """One by one and at rising precision, so that the first to fail is the one named."""
        if False not in verdicts and self._certifier.is_hopeless(point):
            _report_obstacle(self._certifier.journal, point)
        known = dict(zip(self._riders, verdicts, strict=True))
        for tester in self._testers_of(*self._riders):
            if not all(known[condition] for condition in tester.conditions):
                enforce(tester, point, self._domain)
            for condition in tester.conditions:
                if known[condition] is False:
                    refuse(condition, point)

    def __call__(self, point: Point, bits: int) -> list[arb]:
        # The journals tell of the last run, which must be this thread's.
        with PRECISION_LOCK:
            return self._balls(point, bits)

    def _balls(self, point: Point, bits: int) -> list[arb]:
        if not self.symbols <= point.keys():
            missing = sorted(self.symbols - point.keys(), key=str)
            if any(isinstance(symbol, Column) for symbol in missing):
                raise InputError(
                    "The design has no rows. Give them, such as rows=[[1],[2]], with a value for each column."
                )
            example = f"{missing[0]}={10 if missing[0] in self._domain.integers else '1/2'}"
            raise InputError(f"No value is given for {', '.join(map(str, missing))}. Give one, such as {example}.")
        require_integers(point, self._domain.integers)
        for tester in self._testers:
            enforce(tester, point, self._domain)
        if self._others:
            self._enforce_others(point)
        certifier = self._certifier
        # Many parameters mean large matrices, whose inverses and products lose more bits.
        first = certifier.enclosures(point, bits + MARGIN_BITS + len(self.symbols) // 5)
        verdicts = list(map(verdict, self._riders, first[1:]))
        if not all(verdicts):
            self._enforce_riders(verdicts, point)
        try:
            return certifier.settle(point, bits, first=first)
        except Uncertain as uncertain:
            _report_obstacle(certifier.journal, point)
            entry, ball = self._entry_name(uncertain.place), uncertain.ball
            found = f"it lies in {ball.str(5, radius=True)}" if ball.is_finite() else "no finite enclosure was found"
            if ball.is_finite() and ball.contains(0):
                found += ", and is neither proved zero nor separated from zero"
            raise UndecidedError(
                f"The digits of {entry} cannot be certified{_place(point)}: {found}. "
                "Evaluate other entries singly, or try a point nearby."
            ) from None
