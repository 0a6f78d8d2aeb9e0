"""Closed forms against their definitions. The direct computation is refined until it agrees, or is sure not to."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import mpmath
from sympy import Expr, Integer, Symbol

from symcrlb.errors import InternalError
from symcrlb.expr.balls import PRECISION_LOCK
from symcrlb.kernel.spaces import N
from symcrlb.oracle.connections import MAX_PARAMETERS, GeometryReference
from symcrlb.oracle.outcomes import OutOfReach, TooRough
from symcrlb.oracle.reference import Reference
from symcrlb.theory.study import Study

SHOWN_DIGITS = 10
TOLERANCE = 10.0**-SHOWN_DIGITS
PRECISIONS = (120, 240, 480)
# A table needs no more nodes as the digits grow, so it can afford more of them.
PRECISIONS_OF_A_TABLE = (*PRECISIONS, 960, 1920)
# An error that shrinks by this factor at a refinement is taken to be on its way to zero.
SHRINKAGE = 1e-6
OF_A_SAMPLE = frozenset(["normalizer", "sample_metric", "bound", "escort_variance", "estimator_bound", "gap"])

Place = tuple[int, int]


def entry(value: Any, place: Place) -> Any:
    return value[place] if isinstance(value, mpmath.matrix) else value


def _agrees(closed: Any, place: Place, tries: Sequence[Any]) -> bool:
    """Relatively. A zero is measured against the diagonal of its matrix, or else the tries must tend to it."""
    if exact := entry(closed, place):
        return bool(abs(tries[-1] / exact - 1) < TOLERANCE)
    is_square = isinstance(closed, mpmath.matrix) and closed.rows == closed.cols
    diagonal = mpmath.fprod(closed[i, i] for i in place) if is_square else 0
    is_vanishing = len(tries) > 1 and abs(tries[-1]) <= SHRINKAGE * abs(tries[-2])
    return bool(is_vanishing or abs(tries[-1]) ** 2 < TOLERANCE**2 * abs(diagonal))


def _contradicts(exact: Any, tries: Sequence[Any]) -> bool:
    """The tries converge, and to something else. An exact zero may be all that rounding has left."""
    if len(tries) < 3 or not tries[-1]:
        return False
    earlier, later = abs(tries[-2] - tries[-3]), abs(tries[-1] - tries[-2])
    return bool(later <= SHRINKAGE * earlier and later < SHRINKAGE * abs(tries[-1] - exact))


def _quantities(study: Study, reference: Reference, names: Collection[str]) -> dict[str, Any]:
    """Those within reach, with None for one that needs more digits. A name may be that of a tensor's component."""
    found: dict[str, Any] = {}
    for name in names:
        stem, _, index = name.removesuffix("]").partition("[")
        with suppress(OutOfReach):
            try:
                if hasattr(type(reference), stem):
                    quantity = getattr(reference, stem)
                    found[name] = quantity(*map(study.labels.index, index.split(", "))) if index else quantity
            except (TooRough, ZeroDivisionError):
                found[name] = None
    return found


def _method(study: Study, reference: Reference, names: Collection[str]) -> str:
    totals = "quadrature" if any(not axis.discrete for axis in study.support.axes) else "direct sums"
    samples = "all samples enumerated" if reference.is_enumerated else "sums over samples factorised by independence"
    means = f" and {totals}" if OF_A_SAMPLE.isdisjoint(names) else f", {totals} and {samples}"
    return (
        f"Beside them, mpmath computes each quantity from its definition, with finite differences{means}. "
        "Agreement at a point is evidence, and no part of the proof."
    )


def confirm(
    study: Study, point: Mapping[Symbol, Expr], closed: Mapping[str, tuple[Any, Sequence[Place]]]
) -> tuple[dict[tuple[str, Place], Any], str]:
    """The direct values of those entries that they confirm, and a sentence on how they were found, or why not."""
    is_geometric = any(name.partition("[")[0] in vars(GeometryReference) for name in closed)
    kind = GeometryReference if is_geometric and len(study.parameters) <= MAX_PARAMETERS else Reference
    at = {N: Integer(1), **study.fixed, **point}
    pending = [(name, place) for name, (_, places) in closed.items() for place in places]
    tries: dict[tuple[str, Place], list[Any]] = defaultdict(list)
    confirmed, how, obstacle = {}, "", "they are beyond the direct computation"
    for digits in PRECISIONS if study.support.axes else PRECISIONS_OF_A_TABLE:
        if not pending:
            break
        with PRECISION_LOCK, mpmath.workdps(digits):
            try:
                reference = kind(study.model, study.divergence, at)
            except (TooRough, ZeroDivisionError, ValueError) as error:
                obstacle = str(error) if isinstance(error, TooRough) else "those meet a pole near this point"
                continue
            except OutOfReach as error:
                obstacle = str(error)
                break
            found = _quantities(study, reference, dict.fromkeys(name for name, _ in pending))
            how = how or _method(study, reference, found)
            for name, place in (key for key in pending if found.get(key[0]) is not None):
                exact, direct = entry(closed[name][0], place), entry(found[name], place)
                tries[name, place].append(direct)
                if _agrees(closed[name][0], place, tries[name, place]):
                    confirmed[name, place] = direct if exact else 0
                elif _contradicts(exact, tries[name, place]) and reference.misses_nothing:
                    raise InternalError(
                        f"At {', '.join(f'{s} = {v}' for s, v in at.items())}, the closed form of {name} gives "
                        f"{mpmath.nstr(exact, 12)} where its definition gives {mpmath.nstr(direct, 12)}. "
                        "This is a fault in symcrlb, so no report is written. Please report it with the model."
                    )
            pending = [key for key in pending if key[0] in found and key not in confirmed]
    return confirmed, how if confirmed else f"They are not also computed from their definitions, since {obstacle}."
