"""Wald inference from an estimate theta with covariance V, in balls.

A function g has the variance g' V g'^T. If m(theta) = 0, then m^T (m' V m'^T)^-1 m is asymptotically chi-square.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import mpmath
import numpy as np
from flint import arb
from sympy import Expr

from symcrlb.errors import DomainError, InputError, SingularError, UndecidedError
from symcrlb.expr.balls import constant_sign, working_precision
from symcrlb.expr.conditions import POSITIVE, Condition, fixing
from symcrlb.fitting.functions import Functions, Reader, has_regular_zero, inverse_form
from symcrlb.fitting.interval_newton import number, right_digits, zero_notes
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.values import exact
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import bits_for, enclosure
from symcrlb.printing.document import Table
from symcrlb.printing.statements import Span, as_text, series
from symcrlb.printing.tables import Blocks, Cell, Rounded, Tabulated, Typed
from symcrlb.printing.text import condition_text, point_text, text

SHOWN_DIGITS = 6
ERROR_DIGITS = 4
NEGLIGIBLE = 1e-4
SOURCES = {"model": "the model's covariance", "sandwich": "the sandwich covariance"}


def digits_to_show(value: mpmath.mpf, error: mpmath.mpf | None) -> int:
    """Enough to reach the third digit of the standard error."""
    return max(SHOWN_DIGITS, 3 + int(mpmath.log10(abs(value) / error)) if value and error else 0)


def read_errors(errors: Any) -> str:
    if errors not in list(SOURCES):
        raise InputError(f"errors is 'model' or 'sandwich', not {errors!r:.40}.")
    return errors


def read_level(level: Any) -> Expr:
    value = exact(level, "level")
    if constant_sign(value * (1 - value)) != POSITIVE:
        raise InputError(f"The level lies between 0 and 1, as 0.95 does for 95%; {text(value)} does not.")
    return value


@dataclass(frozen=True, repr=False)
class Answer(Tabulated):
    """Rows of numbers from one fit. `right` has all the digits that are right, and `shown` those that are printed."""

    alpha: Expr
    caption: str
    header: tuple[str, ...]
    shown: list[list[Cell]]
    right: dict[str, Any]
    notes: tuple[str, ...]

    def blocks(self) -> Blocks:
        return [f"{self.caption} at alpha = {text(self.alpha)}", Table(list(self.header), self.shown), *self.notes]

    def as_dict(self) -> dict[str, Any]:
        return {"alpha": text(self.alpha), **self.right, "notes": list(self.notes)}


@dataclass(frozen=True, repr=False)
class Estimate(Answer):
    """A function of the parameters at the estimate, with its standard error by the delta method."""

    estimate: mpmath.mpf
    standard_error: mpmath.mpf
    interval: tuple[mpmath.mpf, mpmath.mpf]


@dataclass(frozen=True, repr=False)
class WaldTest(Answer):
    """`df` counts the independent equations. A p-value that is printed as a bound is that bound."""

    statistic: mpmath.mpf
    df: int
    p_value: mpmath.mpf


class Intervals(Answer, dict[str, tuple[mpmath.mpf, mpmath.mpf]]):
    """For each parameter's name, the ends of its interval."""

    __eq__ = dict.__eq__


class Answers(Tabulated, tuple[Any, ...]):
    """The answers to one question at several alphas. They print as one table."""

    def blocks(self) -> Blocks:
        rows = [["" if k else each.alpha, *row] for each in self for k, row in enumerate(each.shown)]
        return [self[0].caption, Table([ALPHA, *self[0].header], rows), *notes_by_alpha(self, self)]

    def as_dict(self) -> dict[str, Any]:
        return {"fits": [each.as_dict() for each in self]}


def notes_by_alpha(asked: Sequence[Any], shown: Sequence[Any]) -> list[str]:
    """A note that all who were asked share is given once."""
    shared = [note for note in asked[0].notes if all(note in each.notes for each in asked)]
    return shared + [f"At alpha = {text(each.alpha)}: {u}" for each in shown for u in each.notes if u not in shared]


def _known(ball: arb, scale: arb) -> arb:
    """A ball without a right digit passes for zero if it is negligible beside the scale."""
    if right_digits(ball, ball, False):
        return ball
    if not abs(ball) < NEGLIGIBLE * scale:
        raise UndecidedError("The fit's digits leave none of this result. Fit with more, such as digits=30.")
    return ball.union(0)


class Wald(NamedTuple):
    """Results have at most `digits` digits, and print them all if `all_digits`."""

    alpha: Expr
    theta: Array
    covariance: Array
    errors: str
    reader: Reader
    digits: int
    all_digits: bool

    @property
    def _bits(self) -> int:
        return 2 * bits_for(self.digits) + 128

    def _rounded(self, ball: arb, shown: int | None = None) -> Rounded:
        right = right_digits(ball, ball, False)
        return Rounded(number(ball), min(right, self.digits, right if shown is None or self.all_digits else shown))

    def _at_estimate(self, functions: Functions, names: Sequence[str]) -> tuple[Array, Array]:
        self.reader.require_defined(self.theta)
        values, jacobian = functions(self.theta)
        for name, value, gradient in zip(names, values, jacobian, strict=True):
            if not all(ball.is_finite() for ball in (value, *gradient)):
                raise DomainError(f"'{name}' has no {'gradient' if value.is_finite() else 'value'} at the estimate.")
            if all(ball.contains(0) for ball in gradient):
                raise SingularError(
                    f"The gradient of '{name}' vanishes at the estimate, so the normal approximation gives it no "
                    "error. Use a formula that changes with the parameters there."
                )
        return values, jacobian

    def _row(self, name: str, formula: Expr, value: arb, variance: arb, level: Expr) -> tuple[Any, ...]:
        """The estimate, its error and the interval's ends: as cells, with all their digits, and the notes."""
        error = _known(variance.nonnegative_part().sqrt(), NEGLIGIBLE * abs(value))
        reach = arb(2).sqrt() * enclosure(level).erfinv() * error
        balls = {"estimate": value, "standard_error": error, "low": value - reach, "high": value + reach}
        balls = {key: ball if ball is error else _known(ball, error) for key, ball in balls.items()}
        shown = digits_to_show(number(value), number(error))
        cells = list(map(self._rounded, balls.values(), (shown, ERROR_DIGITS, shown, shown)))
        kinds = ("estimate", "standard error", "lower limit", "upper limit")
        notes = [u for kind, ball in zip(kinds, balls.values(), strict=True) for u in zero_notes(kind, [name], [ball])]
        low, high = (exact(mpmath.nstr(cell.value, 20), name) for cell in cells[2:])
        if any(map(self.reader.domain.decide, (Condition(formula, ">", low), Condition(formula, "<", high)))):
            notes.append(
                f"The interval for {name} reaches past the values that it can take, so the normal approximation is "
                "poor. Take that of its logarithm or logit, and transform the ends back."
            )
        return cells, {key: str(self._rounded(ball)) for key, ball in balls.items()}, notes

    def _answer(self, rows: Mapping[Any, tuple[Any, ...]], level: Expr, right: dict[str, Any]) -> Answer:
        percent = f"{float(100 * level):.15g}"
        return Answer(
            self.alpha,
            f"{percent}% confidence from {SOURCES[self.errors]}",
            ("", "estimate", "std. error", "low", "high"),
            [[label, *row[0]] for label, row in rows.items()],
            {"level": float(level), "errors": self.errors, **right},
            tuple(note for row in rows.values() for note in row[2]),
        )

    def intervals(self, level: Expr) -> Intervals:
        with working_precision(self._bits):
            each = zip(self.reader.parameters, self.theta, np.diag(self.covariance), strict=True)
            rows = {p: self._row(p.name, p, value, variance, level) for p, value, variance in each}
        answer = self._answer(rows, level, {"intervals": {p.name: row[1] for p, row in rows.items()}})
        result = Intervals(**vars(answer))
        result.update({p.name: (row[0][2].value, row[0][3].value) for p, row in rows.items()})
        return result

    def _label(self, given: Any, read: Span) -> Typed:
        point = self.reader.given
        for symbol in point.keys() - self.reader.used:
            raise InputError(f"{symbol} is given a value, but is not in the formula.")
        written = " ".join(given.split()) if isinstance(given, str) else as_text(read)
        label = Typed(f"{written} at {point_text(point)}" if point else written)
        label.read = [read, " at ", series(fixing(point), ", ")] if point else read
        return label

    def of(self, given: Any, level: Expr) -> Estimate:
        formula, read = self.reader.formula(given, self.alpha)
        name = str(label := self._label(given, read))
        with working_precision(self._bits):
            (value,), (gradient,) = self._at_estimate(Functions([formula], self.reader.parameters), [name])
            row = self._row(name, formula, value, gradient @ self.covariance @ gradient, level)
        estimate, error, low, high = (cell.value for cell in row[0])
        answer = self._answer({label: row}, level, {"of": name, **row[1]})
        return Estimate(**vars(answer), estimate=estimate, standard_error=error, interval=(low, high))

    def _p_value(self, statistic: arb, df: int) -> tuple[mpmath.mpf, Cell, Cell]:
        """Far in the tail the statistic's last digits decide the first of the p-value, and a power of ten bounds it."""
        ends = (end.max(0) / 2 for end in (statistic.lower(), statistic.upper()))
        tail = arb.union(*(end.gamma_upper(arb(df) / 2, regularized=1) for end in ends))
        if right_digits(tail, tail, False):
            return (whole := self._rounded(tail)).value, self._rounded(tail, ERROR_DIGITS), whole
        power = int(_known(tail, arb(1)).upper().log_base(10).upper().ceil().unique_fmpz())
        return mpmath.mpf(10) ** power, f"< 1e{power}", f"< 1e{power}"

    def test(self, hypothesis: Any) -> WaldTest:
        reader, (written, kept) = self.reader, self.reader.equations(hypothesis)
        names = list(map(condition_text, written))
        notes = [f"'{name}' adds nothing to the other equations." for k, name in enumerate(names) if k not in kept]
        functions = Functions(list(kept.values()), reader.parameters)
        with working_precision(self._bits), np.errstate(all="ignore"):
            statistic = inverse_form(*self._at_estimate(functions, [names[k] for k in kept]), self.covariance)
            if not statistic.is_finite():
                raise SingularError(
                    "The equations' covariance is singular, to the fit's digits. They may repeat or contradict each "
                    "other: leave out any that follows from the rest. If none does, fit with digits=30."
                )
            if not has_regular_zero(functions, reader.domain, self.theta, self.covariance):
                notes.append(
                    "Do not trust the p-value: no point was found inside the domain where the equations hold and "
                    "their gradients are independent. Write them more simply, as a = 0 for a^2 = 0."
                )
            notes += zero_notes("statistic", ["the test"], [statistic := _known(statistic, arb(1))])
            p_value, shown, whole = self._p_value(statistic, df := len(kept))
            cell, right = self._rounded(statistic, SHOWN_DIGITS), self._rounded(statistic)
        name = str(label := self._label(hypothesis, series(written, ", ")))
        return WaldTest(
            self.alpha,
            f"Wald test from {SOURCES[self.errors]}",
            ("hypothesis", "chi-square", "df", "p-value"),
            [[label, cell, str(df), shown]],
            {"hypothesis": name, "errors": self.errors, "statistic": str(right), "df": df, "p_value": str(whole)},
            tuple(notes),
            right.value,
            df,
            p_value,
        )
