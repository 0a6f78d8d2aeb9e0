"""Two formulas are compared, in numbers and then, if they are short, by the prover."""

import sys
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import Any

import sympy as sp
from sympy import Expr

from symcrlb.certificate.evaluator import Point
from symcrlb.certificate.formulas import Unsure
from symcrlb.certificate.prover import assume, is_zero, normal

NO_VALUE = (Unsure, ArithmeticError, TypeError, ValueError)
found: Counter[str] = Counter()
point_at = cache(Point)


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


def is_proved(lhs: Expr, rhs: Expr, fixed: Any, positive: Any) -> bool:
    point = point_at(fixed)
    with suppress(*NO_VALUE, sp.PolynomialError):
        pairs = dict.fromkeys(entries(point, lhs, rhs))
        assume(*(point(sp.S(f)) for f in positive))
        return all(is_zero(normal(u - v)) for u, v in pairs)
    return False


def tell(outcome: str, label: str) -> None:
    found[outcome] += 1
    print(f"{outcome:10}{label}", flush=True)


def check(label: str, lhs: Any, rhs: Any, points: Any, fixed: Any = (), positive: Any = ()) -> None:
    """That lhs = rhs with the `fixed` values, wherever both are defined and the `positive` formulas are."""
    lhs, rhs, fixed = sp.S(lhs), sp.S(rhs), frozenset(sp.Dict(dict(fixed)).items())
    digits, doubt = [], "no point of its domain was found"
    for point in points:
        try:
            digits.append(agreement(lhs, rhs, fixed.union(sp.Dict(point).items())))
        except NO_VALUE as error:
            doubt = str(error) if isinstance(error, Unsure) else "a side has no value"
        if 0 in digits:
            return tell("FAILED", f"{label}: the sides differ at {point}")
    if is_proved(lhs, rhs, fixed, positive):
        tell("proved", label)
    elif digits:
        tell("agrees", f"{label}: to {min(digits)} digits at {len(digits)} point{'s' if len(digits) > 1 else ''}")
    else:
        tell("UNDECIDED", f"{label}: {doubt}")


def finish() -> None:
    print(", ".join(f"{outcome}: {count}" for outcome, count in found.items()) or "Nothing was checked.")
    sys.exit(1 if found["FAILED"] else 3 if found["UNDECIDED"] or not found else 0)
