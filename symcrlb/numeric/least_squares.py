"""The unbiased estimator of least weighted squares, by a solve in balls."""

from functools import lru_cache
from math import prod

from flint import arb, arb_mat, ctx, fmpq_mat

from symcrlb.errors import UndecidedError
from symcrlb.expr.nodes import Target
from symcrlb.expr.spans import Span, rational_model, span
from symcrlb.numeric.local_minimum import Balls


def _span(target: Target, n: arb) -> Span:
    size = n.unique_fmpz() if n.is_exact() else None
    found = span(rational_model(*target.values[:3]), int(size)) if size is not None and size > 0 else None
    if found is None or None in found.targets:
        raise UndecidedError("No unbiased estimator is known at this n.")
    return found


@lru_cache(maxsize=2)
def _solved(found: Span, weights: Balls, _precision: int) -> tuple[list[arb], arb_mat, arb_mat]:
    """Each target's escort mean c, the least squares about them, and the multiplier of each class for each target.

    With R the coordinates and D the classes' weights, the least squares of what has the mean h are h^T (R D R^T)^-1 h.
    The entries of a matrix share one solve.
    """
    each = iter(weights)
    totals = found.totals([[next(each) * front**2 for front, _ in row] for row in found.model.cells])
    sizes, means = [totals[s] for s in found.classes], arb_mat(fmpq_mat([found.constant, *found.targets]))
    if found.is_complete:
        dual = multipliers = arb_mat([[u / size for u, size in zip(row, sizes, strict=True)] for row in means.tolist()])
    else:
        frame = arb_mat(fmpq_mat(found.coordinates))
        scaled = arb_mat([[size * u for u, size in zip(row, sizes, strict=True)] for row in found.coordinates])
        dual = (scaled * frame.transpose()).solve(means.transpose(), nonstop=True).transpose()
        multipliers = dual * frame
    products, order = dual * means.transpose(), range(len(found.targets))
    centres = [products[0, a + 1] / products[0, 0] for a in order]
    centring = arb_mat([[-centres[a], *(int(a == b) for b in order)] for a in order])
    return centres, centring * products * centring.transpose(), centring * multipliers


def least_squares(first: Target, second: Target, n: arb, *weights: arb) -> arb:
    if not all(w > 0 and w.is_finite() for w in weights):
        return arb.nan()
    return _solved(_span(first, n), Balls(weights), ctx.prec)[1][first.place, second.place]


def best_value(target: Target, n: arb, *numbers: arb) -> arb:
    found = _span(target, n)
    cells = [cell for row in found.model.cells for cell in row]
    given, weights = numbers[: len(cells)], numbers[len(cells) :]
    if not (
        all(count.is_integer() and count >= 0 for count in given) and all(w > 0 and w.is_finite() for w in weights)
    ):
        return arb.nan()
    counts = [int(count.unique_fmpz()) for count in given]
    columns = zip(*(powers for _, powers in cells), strict=True)
    place = found.classes.index(tuple(sum(k * e for k, e in zip(counts, each, strict=True)) for each in columns))
    if not weights:
        return arb(found.uniform[target.place][place]) if found.uniform else arb.nan()
    centres, _, multipliers = _solved(found, Balls(weights), ctx.prec)
    weight = prod((w * front) ** k for w, (front, _), k in zip(weights, cells, counts, strict=True))
    return centres[target.place] + weight * multipliers[target.place, place]
