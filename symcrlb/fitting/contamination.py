"""Where the estimator ends up, with unlimited data, under the contamination (3)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Expr, Rational, S, Symbol

from symcrlb.errors import DivergentError, FitError, InputError, SingularError, UndecidedError
from symcrlb.expr.balls import working_precision
from symcrlb.expr.names import at_values
from symcrlb.fitting.ball_objective import BallObjective
from symcrlb.fitting.choice import choose
from symcrlb.fitting.equation import Stated, exact_balls, model_side
from symcrlb.fitting.fit import read_alpha, read_constants
from symcrlb.fitting.interval_newton import DEFAULT_DIGITS, number, precisions, right_digits, zero_notes
from symcrlb.fitting.multistart import MultiStart
from symcrlb.fitting.quadrature import Quadrature
from symcrlb.fitting.results import Numbers, written
from symcrlb.fitting.wald import SHOWN_DIGITS
from symcrlb.fitting.weighted_sample import Points, joined, margins, range_ends, row_symbol
from symcrlb.kernel.definitions import mean_under
from symcrlb.kernel.spaces import ALPHA
from symcrlb.kernel.support import Support
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.models.values import given_values, read_point
from symcrlb.numeric.arrays import Array, ArrayProgram
from symcrlb.numeric.certified import enclosure, read_digits
from symcrlb.numeric.logarithms import logarithm
from symcrlb.printing.document import Table
from symcrlb.printing.tables import Blocks, Rounded, Tabulated
from symcrlb.printing.text import text
from symcrlb.theory.quantities.outliers import EXAMPLES, Outliers
from symcrlb.theory.quantities.robustness import contamination_bias, read_share
from symcrlb.theory.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Limit(Tabulated):
    """`limit` minimises the divergence from the contaminated distribution, and `bias` is that less the `truth`.

    `first_order_bias` is `contamination_bias`. `maximum_likelihood` is the same at alpha = 0, if that has a limit.
    """

    alpha: Expr
    epsilon: Expr
    truth: dict[str, Expr]
    limit: Numbers
    bias: Numbers
    first_order_bias: Numbers | None
    digits: int
    notes: tuple[str, ...]
    _shown_digits: int
    _classical: "Limit | None" = None

    @property
    def maximum_likelihood(self) -> "Limit | None":
        return self._classical if self.alpha else self

    def _columns(self) -> dict[str, Numbers | None]:
        return {"limit": self.limit, "bias": self.bias, "first_order_bias": self.first_order_bias}

    def blocks(self) -> Blocks:
        header, rows = [ALPHA, "", "truth", "limit", "bias", "first-order bias"], []
        for result in (self, *([self._classical] if self._classical else [])):
            for k, (name, value) in enumerate(self.truth.items()):
                numbers = (Rounded(n[name], self._shown_digits) if n else None for n in result._columns().values())
                rows.append(["" if k else result.alpha, Symbol(name), value, *numbers])
        caption = (
            f"The estimator's limit with a share {text(self.epsilon)} of outliers; alpha = 0 is maximum likelihood"
        )
        return [caption, Table(header, rows), *self.notes]

    def as_dict(self) -> dict[str, Any]:
        return {
            "alpha": text(self.alpha),
            "epsilon": text(self.epsilon),
            "truth": {name: text(value) for name, value in self.truth.items()},
            **{key: written(numbers, self.digits) for key, numbers in self._columns().items()},
            "maximum_likelihood": self._classical and self._classical.as_dict(),
            "notes": list(self.notes),
        }


class Contaminated:
    """(1 - epsilon) p + epsilon delta at the true parameters. The study has only the constants fixed."""

    def __init__(self, model: Model, values: Mapping[Any, Any], outliers: Any, epsilon: Any) -> None:
        """With neither outliers nor epsilon, it is the model itself."""
        model, values = model.given(values)
        given, is_clean = read_point(values, model.symbols), outliers is None and epsilon is None
        missing = [p.name for p in model.parameters if p not in given]
        if missing := missing + ["epsilon"] * (epsilon is None and not is_clean):
            raise InputError(f"No value is given for {', '.join(missing)}. Give one, such as {missing[0]}=1/10.")
        self.truth = {parameter: given.pop(parameter) for parameter in model.parameters}
        for stray in (symbol for symbol in given if symbol not in model.constants):
            raise InputError(f"{stray} takes no value here. Give those of the true parameters and the constants.")
        if model.design and not model.design.rows.high.is_Integer:
            model = model.with_rows(
                *model.design.table(given if model.design.unknowns else read_constants(model, given))
            )
        self.study, self.outliers = Study(model, read_constants(model, given)), outliers
        self.counts = list(map(int, model.design.table(self.study.fixed)[1])) if model.design else [1]
        self.share, at_truth = read_share(epsilon or 0), Study(model, {**self.study.fixed, **self.truth})
        if self.share or outliers is not None:
            self._delta = Outliers(at_truth, outliers)
            self.delta = self._at_truth(self._delta.support)

    @cached_property
    def rows(self) -> dict[int, Expr]:
        size = sum(self.counts)
        return {row: Rational(count, size) for row, count in enumerate(self.counts, 1)}

    def _at_truth(self, support: Support) -> Support:
        model, values = self.study.model, {**self.study.fixed, **self.truth}
        outcomes = (
            replace(o, probability=at_values(o.probability, values, model.definitions)) for o in support.outcomes
        )
        return Support(tuple(outcomes), support.with_ends(values, model.definitions).axes)

    def _program(self, formulas: list[Expr], support: Support) -> ArrayProgram:
        variables = [axis.variable for axis in support.axes]
        return ArrayProgram(formulas, [], [row_symbol(self.study), *variables], self.study.definitions)

    def atoms(self, support: Support, rows: Array) -> Points:
        """A table's outcomes, one after another, each in every row."""
        study, parts, support = self.study, [], self._at_truth(support)
        labels = {outcome.label: cell for cell, outcome in enumerate(study.support.outcomes)}
        masses = self._program([outcome.probability for outcome in support.outcomes], support)([rows])
        for outcome, mass in zip(support.outcomes, masses, strict=True):
            cell = 0 if study.support.axes else labels[outcome.label]
            values = tuple(float(outcome.values[axis.variable]) + 0.0 * rows for axis in study.support.axes)
            parts.append(Points(cell + 0 * rows, rows, values, mass + 0.0 * rows))
        return joined(parts)

    def _nodes(self, support: Support, rows: Array) -> Points:
        formula = support.outcomes[0].probability
        level = logarithm(formula, support.inside(self.study.row_domain))
        density = self._program([level, *margins(self.study, support.axes)], support)

        def levels(owners: Array, values: tuple[Array, ...]) -> Array:
            height, *edges = (u + 0 * values[0] for u in density([rows[owners, None], *values]))
            return np.where(np.all([edge > 0 for edge in edges], 0), height, -np.inf)

        ends = range_ends(self.study, rows, support.axes)
        sizes = [1.0, *(abs(float(number)) for number in formula.atoms(Rational) if number)]
        for spread in (1.0, max(sizes), 1 / min(sizes), min(sizes)):
            centres = np.clip(0, *ends[0, : len(support.axes)].T)
            nodes, complete = Quadrature(support.axes, [(centre, spread) for centre in centres]).nodes(levels, ends)
            if complete.all():
                weights = np.nan_to_num(nodes.weights * np.exp(levels(nodes.owners, nodes.values)))
                owners = np.repeat(rows[nodes.owners], weights.shape[1])
                return Points(0 * owners, owners, tuple(value.ravel() for value in nodes.values), weights.ravel())
        raise FitError("The search did not converge: it could not find where the probability lies. Rescale the model.")

    def points(self) -> Points:
        """The distribution as a weighted sample, for the search."""
        rows, shares, parts = np.array(list(self.rows)), np.array([0, *self.rows.values()], float), []
        for support, share in ((self._at_truth(self.study.support), 1 - self.share), (self.delta, self.share)):
            part = (self._nodes if support.axes else self.atoms)(support, rows)
            parts.append(part.weighted(float(share) * shares[part.rows] * part.weights))
        whole = joined(parts)
        return whole.weighted(whole.weights / whole.weights.sum())[whole.weights > 0]

    def side(self, study: Study) -> Stated:
        """The data's side of the equation. This study has alpha fixed too."""
        places = study.model.ranges.outcomes if study.support.axes else study.support.outcomes
        clean = self._at_truth(study.support)

        def mean(term: Expr) -> Expr:
            outlying = mean_under(study.problem, self.delta, self._delta.places, term)
            return (1 - self.share) * mean_under(study.problem, clean, places, term) + self.share * outlying

        return Stated(study, study.alpha, self.rows, mean)


def _first_order(data: Contaminated, alpha: Expr, digits: int) -> Numbers | None:
    values = {**data.study.fixed, **data.truth, ALPHA: alpha}
    try:
        bias = contamination_bias(data.study.model, at=values, outliers=data.outliers, epsilon=data.share)
        return dict(zip(data.study.labels, bias.evaluate(digits=digits), strict=True))
    except (DivergentError, SingularError, UndecidedError):
        return None


def _limit_at(alpha: Expr, data: Contaminated, search: MultiStart, digits: int | None) -> Limit:
    study, wanted = Study(data.study.model, {**data.study.fixed, ALPHA: alpha}), digits or DEFAULT_DIGITS
    found = search.candidates(alpha)
    divergence = BallObjective(model_side(study, search.scores, data.rows), data.side(study), found.objective)
    best, remarks = choose(divergence, found)
    for attempt, precision in enumerate(precisions(wanted)):
        with working_precision(precision):
            if (box := divergence.confirmed(best)) is None:
                continue
            bias = [ball - enclosure(data.truth[p]) for ball, p in zip(box, study.parameters, strict=True)]
            scales = list(exact_balls(best.scales)) * 2
            if min(right_digits(b, s, attempt > 0) for b, s in zip([*box, *bias], scales, strict=True)) < wanted:
                continue
        zeros = [*zero_notes("limit", study.labels, box), *zero_notes("bias", study.labels, bias)]
        limit, shift = (dict(zip(study.labels, map(number, balls), strict=True)) for balls in (box, bias))
        truth = {parameter.name: data.truth[parameter] for parameter in study.parameters}
        first_order, notes = _first_order(data, alpha, wanted), (*remarks, *zeros)
        return Limit(alpha, data.share, truth, limit, shift, first_order, wanted, notes, digits or SHOWN_DIGITS)
    raise divergence.unconfirmed(best, wanted)


def contamination_limit(
    model: Any,
    /,
    outliers: Any = None,
    epsilon: Any = None,
    alpha: Any = None,
    *,
    digits: int | None = None,
    at: Mapping[Any, Any] | None = None,
    **values: Any,
) -> Limit:
    """The lowest interior minimum of the divergence (6) from (1 - epsilon) p + epsilon delta that the search finds.

    `outliers` is delta, as for `contamination_bias`. The values are the true parameters and the constants.
    """
    model, alpha, digits = load_to_study(model), read_alpha(alpha), None if digits is None else read_digits(digits)
    if model.corners:
        raise FitError(f"The limit needs a smooth density, and this has a corner at {text(model.corners[0])} = 0.")
    if model.moving:
        raise FitError(f"The limit needs a fixed support, and this one moves with {min(map(str, model.moving))}.")
    if outliers is None:
        raise InputError(f"This needs the outliers' distribution. {EXAMPLES}")
    data = Contaminated(model, given_values(at, values), outliers, epsilon)
    with np.errstate(all="ignore"):
        search = MultiStart(data.study, data.points())
        result = _limit_at(alpha, data, search, digits)
        if not alpha:
            return result
        try:
            classical = _limit_at(S.Zero, data, search, digits)
        except (FitError, DivergentError, UndecidedError) as error:
            return replace(result, notes=(*result.notes, f"Maximum likelihood has no limit here. {error}"))
    return replace(
        result, _classical=classical, notes=(*result.notes, *(f"At alpha = 0: {n}" for n in classical.notes))
    )
