"""The least escort variance of any unbiased estimator, and the estimator that has it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

from flint import fmpq
from sympy import Add, Expr, Mul, S, Symbol, Tuple

from symcrlb.errors import DivergentError, InputError, LimitError, UndecidedError
from symcrlb.expr.building import power
from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Cause, Condition, requirements
from symcrlb.expr.matrices import MAX_COFACTOR_ORDER, Entries, Rows, determinant
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import ProductOver, Token, grid
from symcrlb.expr.spans import RationalModel, span
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.unbiased import (
    MAX_CELLS,
    BestUnbiased,
    Cells,
    Centre,
    Inestimable,
    affine_value,
    finished,
    is_parameter_free,
    sample_conditions,
    solved_value,
)
from symcrlb.kernel.step import Step
from symcrlb.printing.text import text
from symcrlb.symbolic.simplify.factor import factored, tidy
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import power_of_p, split_constant
from symcrlb.theory.lemmas.general import put_in
from symcrlb.theory.quantities.base import Quantity, Request
from symcrlb.theory.quantities.targets import read_functions
from symcrlb.theory.study import METHODS, Study, method

MAX_DEGREE = 6
MAX_DERIVATIVES = 16
MAX_TRIED_DRAWS = 8
MAX_TRIED_POINTS = 2500
TRIED_VALUES = (1, 2, 0, -1, -2, fmpq(1, 2), fmpq(-1, 2))
_INSTEAD = "bhattacharyya_bound and barankin_bound have no such limit."


def _cells(study: Study, targets: Token) -> Cells:
    if study.model.design and study.model.design.unknowns:
        raise InputError(f"The best unbiased estimator needs the design's rows, such as rows=[[1],[2]]. {_INSTEAD}")
    try:
        return study.once(("cells", targets), lambda: Cells(study.experiment, targets.meaning))
    except UndecidedError:
        raise InputError(
            f"The best unbiased estimator is found for at most {MAX_CELLS} outcomes, in all rows together. "
            f"If their number depends on a constant, give its value. {_INSTEAD}"
        ) from None


@Quantity
def sharp_bound(study: Study, of: Any = None) -> Request:
    """The least escort variance of any unbiased estimator, on a finite support."""
    targets, conditions = read_functions(study, of)
    quantity = definitions.sharp_bound(study.problem, targets)
    note = "The sharp bound goes beyond the paper. It holds for estimators that are unbiased on the whole domain."
    return Request(quantity, (targets.labels,) * 2, conditions, (note,))


@Quantity
def best_estimator(study: Study, of: Any = None) -> Request:
    """The unbiased estimator whose escort variance is the `sharp_bound`, as a formula in the outcomes' counts."""
    targets, conditions = read_functions(study, of)
    cells, counts = _cells(study, targets), list[Expr]()
    symbols = study.once("counts", lambda: _count_symbols(study, cells))
    for row, labels, own in zip(cells.rows, cells.labels, symbols, strict=True):
        left_out = own[0 if labels[0] == "0" else -1]
        rest = study.n * row[0] - (Add(*own) - left_out)
        counts += [rest if count == left_out else count for count in own]
        conditions.append(Condition(left_out, "=", rest))
    names = ", ".join(symbol.name for symbol in symbols[0])
    counted = f"{names} count the outcomes {', '.join(cells.labels[0])}{' in row 1, and so on' if symbols[1:] else ''}."
    quantity = definitions.best_estimator(study.problem, Tuple(*counts), targets)
    note = "The best estimator goes beyond the paper. It is unbiased on the whole domain."
    return Request(quantity, (targets.labels,), conditions, (note, counted))


def _count_symbols(study: Study, cells: Cells) -> list[list[Symbol]]:
    def symbol(row: int, place: int, label: str) -> Symbol:
        tag = label if all(re.fullmatch("[A-Za-z0-9]+", each) for each in cells.labels[row]) else str(place + 1)
        name = study.definitions.fresh(f"N_{tag}_{row + 1}" if len(cells.rows) > 1 else f"N_{tag}")
        study.definitions.reserved.add(name)
        return study.symbols.setdefault(name, Symbol(name))

    return [[symbol(i, k, label) for k, label in enumerate(row)] for i, row in enumerate(cells.labels)]


def _opened(study: Study, formula: Expr) -> Expr:
    """As one fraction without named pieces, unless that is long."""
    found = factored(formula, study.domain, study.definitions, True)
    return formula if found is None else found


def _centre(study: Study, cells: Cells, slopes: list[list[Expr]], exponent: Expr, has_sample: bool) -> Centre:
    """Least squares: the model's affine span is fitted to the escort."""
    domain, order = study.domain, range(len(cells.parameters))

    def short(name: str, formula: Expr) -> Expr:
        return study.name(name, min(tidy(formula, domain), _opened(study, formula), key=size))

    labels = [label if re.fullmatch("[A-Za-z0-9]+", label) else str(k + 1) for k, label in enumerate(cells.labels[0])]
    origin = [cells.at(p, [S.Zero] * len(order)) for p in cells.rows[0][1:]]
    parts = list(zip((power(p, exponent) for p in cells.probabilities), origin, slopes, strict=True))
    metric = [[Add(*(w * b[i] * b[j] for w, _, b in parts)) for j in order] for i in order]
    inverse = Entries(study.definitions).rows(grid(metric) ** -1)
    pull = [Add(*(w * p * b[i] for w, p, b in parts)) for i in order]
    point = [short(f"{study.labels[i]}_star", -Add(*(inverse[i][j] * pull[j] for j in order))) for i in order]
    there = [cells.at(p, point) for p in cells.rows[0][1:]]
    pairs = list(zip(labels, parts, there, strict=True))
    rates = [short(f"r_{x}", w * p) for x, (w, _, _), p in pairs if has_sample]
    signed = [rate for rate in rates if not domain.is_positive(_opened(study, rate))]
    scores = [
        [short(study.subscripted("s", x, i), b[i] * (w if rate in signed else 1 / p)) for i in order]
        for (x, (w, _, b), p), rate in zip(pairs, rates, strict=False)
    ]
    mass = short("W", Add(*(w * p**2 for _, (w, _, _), p in pairs)))
    inverse = [[short(study.subscripted("V", *sorted((i, j))), inverse[i][j]) for j in order] for i in order]
    return Centre(point, mass, inverse, rates, scores, signed, Symbol(study.definitions.unused("j", "k")))


def _rational(cells: Cells) -> RationalModel:
    try:
        return cells.rational
    except UndecidedError:
        constants = sorted(map(str, Tuple(cells.rows, cells.targets).free_symbols - {*cells.parameters}))
        raise InputError(
            "The best unbiased estimator is found where the probabilities and the functions to be estimated are "
            "rational in the parameters and their exponentials, with rational coefficients. "
            + (f"Give values for {', '.join(constants)}. {_INSTEAD}" if constants else _INSTEAD)
        ) from None


def _witnesses(model: RationalModel, target: int) -> Sequence[Sequence[fmpq]]:
    """Two points that the target tells apart and the probabilities do not, or else one where it alone has a slope."""
    seen: dict[Any, tuple[fmpq, Any]] = {}
    count = max(k for k in range(1, len(TRIED_VALUES) + 1) if k ** len(model.variables) <= MAX_TRIED_POINTS)
    for point in product(map(fmpq, islice(TRIED_VALUES, count)), repeat=len(model.variables)):
        if values := model.values(point, target):
            value, other = seen.setdefault(values[0], (values[1], point))
            if value != values[1]:
                return other, point
    return next(([point] for _, point in seen.values() if model.moves_alone(point, target)), ())


def _deny(study: Study, targets: Token, target: int, when: str, why: str, points: Any = ()) -> None:
    """Raises, if the kernel accepts that there is no unbiased estimator."""
    estimable = definitions.estimable(study.problem, S(target), targets)
    if is_proved(study.step(Inestimable, estimable, S.Zero, points=points)):
        label = targets.labels[target]
        raise DivergentError(
            f"No unbiased estimator of {label} exists at {when}, so its sharp bound is infinite. This is proved: "
            f"{why}. bhattacharyya_bound asks for unbiasedness only near the parameters' own value."
        )


def _why_not(study: Study, model: RationalModel, points: Sequence[Sequence[fmpq]], label: str) -> str:
    """An exponential gets a letter, since its value at these points is not that of its exponent."""
    exponentials = (u for u in model.named(points[0]) if not u.is_Symbol)
    free = {u: Symbol(study.definitions.unused(f"u_{k}")) for k, u in enumerate(exponentials, 1)}
    at = " and at ".join(", ".join(f"{text(free.get(u, u))} = {v}" for u, v in model.named(p).items()) for p in points)
    return (
        "an estimator's mean is a polynomial in the probabilities, so unbiasedness is an identity that also holds "
        f"outside the domain{''.join(f', and with any number {text(v)} for {text(u)}' for u, v in free.items())}. "
        "But the probabilities' formulas "
    ) + (
        f"agree at {at}, where {label} differs"
        if points[1:]
        else f"are flat at {at} in a direction in which {label} is not"
    )


def _least_draws(study: Study, cells: Cells, targets: Token) -> int:
    """A number of draws, not above n, that suffices for an unbiased estimator."""
    model, order = _rational(cells), range(len(cells.targets))
    if None not in span(model, 1).targets:
        return 1
    for a in order:
        if model.has_own_pole(a):
            _deny(study, targets, a, "any n", "it has a pole, and the mean of an estimator has none there")
        if points := _witnesses(model, a):
            _deny(study, targets, a, "any n", _why_not(study, model, points, targets.labels[a]), points)
    with suppress(LimitError):
        for draws in range(2, min(MAX_TRIED_DRAWS, study.n if study.n.is_Integer else MAX_TRIED_DRAWS) + 1):
            if None not in span(model, draws).targets:
                return draws
    if not study.n.is_Integer:
        raise UndecidedError("It is not decided from which n on an unbiased estimator exists. Give n.")
    for a in order:
        _deny(study, targets, a, f"n = {study.n}", "it is no combination of the samples' probabilities")
    return int(study.n)


def _evidence(study: Study, quantity: Expr) -> tuple[Cells, Sequence[Expr], dict[str, Any]]:
    """The outcomes, the sample's counts if it is the estimator, and the weight as a multiple of a power."""
    cells, counts = _cells(study, quantity.args[-1]), quantity.args[2] if quantity.name == "best_estimator" else ()
    if (exponent := power_of_p(weights.weight(study))) is None:
        raise InputError(f"The best unbiased estimator is found for a weight that is a power of p. {_INSTEAD}")
    y, scale = study.experiment.y, split_constant(weights.weight(study))[0]
    weight = weights.derivative(study, study.problem.weight(y))
    proof = study.equal(weight.lhs, scale * y.p**exponent, weight)
    return cells, counts, {"scale": scale, "exponent": exponent, "subproofs": (proof,)}


def _best(study: Study, quantity: Expr, rows: Rows, needing: Iterable[Condition], **evidence: Any) -> Step:
    enough = Condition(study.n, ">=", S(evidence["draws"]), Cause.INDEPENDENT)
    value = finished(quantity, rows, evidence["scale"])
    step = study.step(BestUnbiased, quantity, value, needing=study.needed(*needing, enough), **evidence)
    parts = list(map(study.evaluate, study.general_parts(value)))
    return study.equal(quantity, put_in(value, parts), step, *parts)


def _in_closed_form(study: Study, quantity: Expr) -> Step | None:
    """For an affine model, and targets that are polynomials."""
    cells, counts, evidence = _evidence(study, quantity)
    slopes, degree, order, exponent = cells.slopes(), cells.degree(MAX_DEGREE), len(study.labels), evidence["exponent"]
    is_short = order <= MAX_COFACTOR_ORDER and 0 < degree <= MAX_DEGREE and order**degree <= MAX_DERIVATIVES
    if not (slopes and is_short) or (study.n.is_Integer and study.n < degree):
        return None
    columns = list(zip(*slopes, strict=True))
    if is_zero(determinant([[Add(*map(Mul, u, v)) for u in columns] for v in columns]), study.domain):
        return None  # The parameters are not identified, but some functions of them may be.
    centre = _centre(study, cells, slopes, exponent, bool(counts))
    rows = affine_value(cells, centre, int(degree), counts)
    pieces = centre.point, *centre.inverse, *centre.scores
    needing = [c for row in pieces for u in row for c in requirements(study.definitions.unfold(u))]
    needing += [Condition(centre.mass, ">", cause=Cause.DEFINED), *sample_conditions(cells, counts)]
    step = _best(study, quantity, rows, needing, draws=int(degree), centre=centre, **evidence)
    is_free = len(slopes) == order + 1
    with suppress(UndecidedError, LimitError):
        is_free = is_free or is_parameter_free(cells, exponent)
    if is_free or exponent == -1:  # The centre is then the escort itself, and most of the formula cancels.
        value = grid([[_opened(study, u) for u in row] for row in Entries(study.definitions).rows(step.rhs)])
        known = study.definitions.free(value).union(study.fixed)
        is_free = is_free or (bool(counts) and known.isdisjoint(study.parameters))
    else:
        powers = outermost(step.rhs, lambda node: isinstance(node, Choice | ProductOver) and node.has(centre.counter))
        value = substitute(step.rhs, {u: study.name(f"R_{k + 1}", u) for k, u in enumerate(powers)})
    return study.equal(quantity, value, step, notes=_freedom(is_free, exponent))


def _with_a_solve(study: Study, quantity: Expr) -> Step:
    (cells, counts, evidence), targets = _evidence(study, quantity), quantity.args[-1]
    draws, exponent, count = _least_draws(study, cells, targets), evidence["exponent"], len(targets.labels)
    names = [study.definitions.unused("psi" if count == 1 else f"psi_{a + 1}") for a in range(count)]
    meant = ", ".join(f"{name} is {label}" for name, label in zip(names, targets.labels, strict=True))
    least = "the least sum over samples of (A - c)^2/w, for a constant c and an unbiased estimator A"
    solved = f"best_value is, at the counts, the A with {least}" if counts else f"least_squares is {least}"
    note = f"Here {meant}, and {solved}. It is solved for at each evaluation. Any last arguments are one draw's w."
    rows, notes = solved_value(cells, names, exponent, counts), _freedom(is_parameter_free(cells, exponent), exponent)
    evidence |= {"draws": draws, "names": names, "notes": (note, *notes)}
    return _best(study, quantity, rows, sample_conditions(cells, counts), **evidence)


def _freedom(is_free: bool, exponent: Expr) -> tuple[str, ...]:
    uniform = ", so it is the uniformly best unbiased estimator" if exponent == -1 else ""
    return (f"The best estimator does not depend on the parameters{uniform}.",) if is_free else ()


@method
def _sharp_bound(study: Study, quantity: Expr) -> Step:
    return _in_closed_form(study, quantity) or _with_a_solve(study, quantity)


METHODS["best_estimator"] = _sharp_bound
