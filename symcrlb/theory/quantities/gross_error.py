"""The gross-error sensitivity: for each parameter, the supremum over the outcomes of |influence|."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from sympy import Expr, S, Symbol

from symcrlb.errors import InputError, SymcrlbError
from symcrlb.expr.choice import RELATION_OF, SIDES, Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import at_values, size
from symcrlb.expr.nodes import Abs, Entry, Generic, Supremum, column
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA
from symcrlb.kernel.support import Axis
from symcrlb.numeric.sampler import points
from symcrlb.numeric.supremum import ExtendedEvaluation
from symcrlb.symbolic.extrema import greatest, modulus, supremum
from symcrlb.symbolic.simplify.choose_form import single_entry
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.robustness import influence
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.secondary import ASSUMED, Secondary, assumed
from symcrlb.theory.study import Study

CHECK_BITS = 24
MAX_WRITTEN = 120
NOTE = f"The step from the influence to its supremum is {ASSUMED}."


class Sensitivity(Generic):
    """Sensitivity(influence, row): the supremum of that row's modulus."""

    is_opaque = True


def _open(formula: Expr, axes: Sequence[Axis]) -> Expr:
    return reduce(lambda inner, axis: Supremum(axis.total(inner)), reversed(axes), formula)


def _is_confirmed(closed: Expr, formula: Expr, domain: Domain) -> bool:
    """Whether it meets the supremum's enclosure at a sample point."""
    both = ExtendedEvaluation(column([closed, formula]), (), domain, str)
    for point, _ in zip(points(domain, both.symbols), range(2), strict=False):
        try:
            first, second = both(dict(point), CHECK_BITS)
        except SymcrlbError:
            continue
        return first == second or (first.is_finite() and second.is_finite() and first.overlaps(second))
    return False


def _closed(formula: Expr, axis: Axis, domain: Domain) -> Expr | None:
    found = supremum(axis.total(Entries(domain.definitions).scalar(formula)), domain)
    return found if found is not None and _is_confirmed(found, _open(Abs(formula), [axis]), domain) else None


def _on_range(formula: Expr, axis: Axis, domain: Domain) -> Expr:
    """The tails turn on the sign of alpha, so each sign is taken by itself."""
    general, definitions = _open(Abs(formula), [axis]), domain.definitions
    if ALPHA not in definitions.free(formula):
        return general if (found := _closed(formula, axis, domain)) is None else found
    branches: dict[int, Expr] = {}
    for side in (side for side in SIDES if side in domain.sign(ALPHA)):
        case = domain.assuming(Condition(ALPHA, RELATION_OF[frozenset({side})])) if side else domain.at({ALPHA: S.Zero})
        found = _closed(formula if side else at_values(formula, {ALPHA: S.Zero}, definitions), axis, case)
        branches[side] = general if found is None else found
    return Choice(ALPHA, *(branches.get(side, branches[max(branches)]) for side in SIDES))


def _short(result: Derivation, row: int, place: int) -> Expr:
    """An entry, written out only if that is short."""
    written, whole = result.entries[row][place], Entry(result.value, row, place)
    if result.value.is_commutative or size(written, MAX_WRITTEN) >= MAX_WRITTEN:
        return whole
    return single_entry(written, result.domain, ())


def _outside(result: Derivation, places: frozenset[Symbol], study: Study) -> Domain:
    """The conditions that are not about the outcome or the row."""
    definitions, domain = study.definitions, result.domain
    kept = [c for c in result.conditions if places.isdisjoint(definitions.free(c.difference))]
    return Domain(kept, [u for u in domain.symbols if u not in places], domain.integers - places, definitions)


class _GrossError(Quantity):
    """It has no definition in the kernel, and so stands in no claim or report."""

    def of(self, study: Study, **options: Any) -> Derivation:
        if study.outcome:
            raise InputError(f"{self.name} is a supremum over {min(map(str, study.outcome))}, which takes no value.")
        source = influence.of(study)
        domain, rows = _outside(source, study.places, study), list(study.experiment.rows)
        ranges = [axis.map(study.put).on(domain) for axis in study.model.ranges.axes]

        def value(row: int) -> Expr:
            entries = [_short(source, row, place) for place in range(len(source.entries[row]))]
            if not ranges:
                heights = [Abs(u) if u.has(Entry) else modulus(u, source.domain) for u in entries]
                return _open(greatest(heights, source.domain), rows)
            is_single = not rows and len(ranges) == 1
            return _on_range(entries[0], ranges[0], domain) if is_single else _open(Abs(entries[0]), [*rows, *ranges])

        values = list(map(value, range(len(study.labels))))
        conclusions = [partial(assumed, partial(_about, k), u, domain) for k, u in enumerate(values)]
        symbols = {name: symbol for name, symbol in source.symbols.items() if symbol not in study.places}
        parts = {"value": column(values), "axes": (study.labels,), "symbols": symbols, "conclusions": conclusions}
        return Secondary.of(source, domain, name=self.name, notes=(*source.notes, NOTE), **parts)


def _about(row: int, quantity: Expr) -> Expr:
    return Sensitivity(quantity, S(row))


@_GrossError
def gross_error_sensitivity(study: Study) -> Request:
    """For each parameter, the supremum of |influence|: the most that one outlier can move the estimate, times n."""
    raise InputError("gross_error_sensitivity has no checked proof, so it stands in no claim, expression or report.")
