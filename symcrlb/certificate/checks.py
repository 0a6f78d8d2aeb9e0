"""Two formulas are compared, in numbers and then, if they are short, by the prover."""

import itertools
import sys
from collections import Counter
from functools import cache
from typing import Any

import sympy as sp
from sympy import Expr

from symcrlb.certificate.evaluator import Point
from symcrlb.certificate.formulas import Unsure
from symcrlb.certificate.prover import assume, is_zero, normal

NO_VALUE = (Unsure, ArithmeticError, TypeError, ValueError)
# For the proof of a step. A result, which has several points, gets ten times as many.
MAX_CALLS = 300_000
found: Counter[str] = Counter()
point_at = cache(Point)


class TooLong(BaseException):
    """SymPy must not catch this."""


def entries(point: Point, lhs: Expr, rhs: Expr) -> list[tuple[Expr, Expr]]:
    first, second = (sp.Matrix(u if u.is_Matrix else [u]) for u in (point(lhs), point(rhs)))
    if first.shape != second.shape:
        return [(sp.S.Zero, sp.S.One)]
    return list(zip(first, second, strict=True))


def agreement(lhs: Expr, rhs: Expr, values: Any) -> int:
    """The digits that two sides share at a point, or 0 if they differ. A rougher computation shows their errors.

    No number is near another for being small: only two that both vanish within their errors agree as zeros.
    """
    fine, rough = (entries(point, lhs, rhs) for point in (point_at(values, 300), point_at(values, 250, True)))
    digits, doubt = 100, ""
    for pair, other in zip(fine, rough, strict=True):
        if not all(u.is_Number and u.is_finite for u in (*pair, *other)):
            doubt = "a side has no real value"
            continue
        errors = [abs(u - v) for u, v in zip(pair, other, strict=True)]
        gap, error, scale = abs(pair[0] - pair[1]), sum(errors), abs(pair[0])
        if all(abs(u) <= e for u, e in zip(pair, errors, strict=True)):
            digits = min(digits, 100 if error < 1e-110 else 10)
        elif gap <= scale / 10 ** (shared := 100 if error < scale / 10**110 else 10):
            digits = min(digits, shared)
        elif gap > 10 * error:
            return 0
        else:
            doubt = "too many digits cancel"
    if doubt:
        raise Unsure(doubt)
    return digits


def is_proved(lhs: Expr, rhs: Expr, fixed: Any, positive: Any, effort: int) -> bool:
    """The attempt ends after so many calls, so that a slow machine proves as much as a quick one."""
    point, calls, tracer = point_at(fixed), itertools.count(), sys.gettrace()

    def watch(frame: Any, *_: Any) -> None:
        # Python ignores an error in a generator that is being closed.
        if next(calls) > effort and frame.f_code.co_name == "__new__":
            raise TooLong

    try:
        sys.settrace(watch)
        pairs = dict.fromkeys(entries(point, lhs, rhs))
        assume(*(point(sp.S(f)) for f in positive))
        return all(is_zero(normal(u - v)) for u, v in pairs)
    except (*NO_VALUE, sp.PolynomialError, TooLong):
        return False
    finally:
        sys.settrace(tracer)


def tell(outcome: str, label: str) -> None:
    found[outcome] += 1
    print(f"{outcome:10}{label}", flush=True)


def check(
    label: str, lhs: Any, rhs: Any, points: Any, fixed: Any = (), positive: Any = (), is_instance: bool = False
) -> None:
    """That lhs = rhs with the `fixed` values, wherever both are defined and the `positive` formulas are.

    Of a statement about every model or every index, the points give an instance, and no proof is tried.
    """
    lhs, rhs, fixed = sp.S(lhs), sp.S(rhs), frozenset(sp.Dict(dict(fixed)).items())
    digits, doubt = [], "no point of its domain was found"
    for point in points:
        try:
            digits.append(agreement(lhs, rhs, fixed.union(sp.Dict(point).items())))
        except NO_VALUE as error:
            doubt = str(error) if isinstance(error, Unsure) else "a side has no value"
        if 0 in digits:
            return tell("FAILED", f"{label}: the sides differ at {point}")
    if not is_instance and is_proved(lhs, rhs, fixed, positive, MAX_CALLS * (10 if points[1:] else 1)):
        tell("proved", label)
    elif digits:
        where = "in one instance" if is_instance else f"at {len(digits)} points" if digits[1:] else "at one point"
        tell("agrees", f"{label}: to {min(digits)} digits {where}")
    else:
        tell("UNDECIDED", f"{label}: {doubt}")


def finish() -> None:
    print(", ".join(f"{outcome}: {count}" for outcome, count in found.items()) or "Nothing was checked.")
    sys.exit(1 if found["FAILED"] else 3 if found["UNDECIDED"] or not found else 0)
