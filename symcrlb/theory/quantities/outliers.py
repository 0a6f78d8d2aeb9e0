"""The outliers' distribution delta in the contamination (3): a point, a table or a formula."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sympy import Expr, Mul, S

from symcrlb.errors import InputError, suggestion
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import at_values
from symcrlb.kernel.support import Axis, Outcome, Support
from symcrlb.models import validation
from symcrlb.models.model import Model
from symcrlb.models.reading import label_of, read_axis, reading
from symcrlb.models.validation import MAX_LISTED
from symcrlb.models.values import exact, read_formula
from symcrlb.numeric.certified import Tester
from symcrlb.printing.text import text
from symcrlb.theory.context.context import Context

EXAMPLES = "Give an outcome, a table such as 'A: 1/2, B: 1/2', a formula in x, or 'uniform on (5, 10)'."
_COMMA = re.compile(r",(?![^()\[\]]*[)\]])")


def _place(key: Any, model: Model) -> Outcome:
    """The model's outcome that a label, a number or a tuple of numbers stands for."""
    if not model.ranges.axes:
        outcomes = {outcome.label: outcome for outcome in model.support.outcomes}
        if label_of(key) not in outcomes:
            raise InputError(f"'{key}' is not a possible outcome. {suggestion(label_of(key), outcomes)}")
        return outcomes[label_of(key)]
    parts = key if isinstance(key, tuple) else [key]
    parts = key.strip("() ").split(",") if isinstance(key, str) and "," in key else parts
    if len(parts) != len(model.variables):
        raise InputError(f"An outcome is a value for each of {', '.join(map(str, model.variables))}, not {key!r:.60}.")
    values = {v: exact(part, "an outlier") for v, part in zip(model.variables, parts, strict=True)}
    probability = at_values(model.ranges.outcomes[0].probability, values, model.definitions)
    return Outcome(",".join(map(text, values.values())), probability, values)


def _is_point(given: Any, model: Model, parser: Parser) -> bool:
    if not model.ranges.axes and label_of(given) in [*(o.label for o in model.ranges.outcomes), *model.dropped]:
        return True
    if isinstance(given, tuple) or (isinstance(given, str) and len(model.variables) > 1 and _is_tuple(given)):
        return True
    if not model.ranges.axes and not all(outcome.values for outcome in model.ranges.outcomes):
        return True
    return model.definitions.free(read_formula(given, parser)).isdisjoint(model.variables)


def _is_tuple(written: str) -> bool:
    return bool(re.fullmatch(r"\s*\(?[^(),]+(,[^(),]+)+\)?\s*", written))


def _as_keys(given: Any) -> Any:
    """Text that stands for a table or for a formula on a range of its own, as a mapping."""
    if not isinstance(given, str):
        return given
    formula, on, span = given.rpartition(" on ")
    if on or given.strip() == "uniform":
        return {"pdf": formula if on else given, **({"support": span} if on else {})}
    pairs = [part.rpartition(":") for part in _COMMA.split(given.strip().removeprefix("{").removesuffix("}"))]
    if not all(colon for _, colon, _ in pairs):
        return given
    table = {key.strip(" '\""): mass for key, _, mass in pairs}
    if len(table) < len(pairs):
        raise InputError("An outcome is listed twice. Keep one.")
    return table


def off_corners(study: Context, place: Outcome) -> list[Condition]:
    """The score is not defined at a corner of the density."""
    corners = (
        study.put(at_values(u, place.values, study.model.definitions)) for u in study.model.corners + study.model.joins
    )
    return [Condition(u, "!=", cause=Cause.DEFINED) for u in corners]


class Outliers:
    """`support` holds delta at each outcome, in the model's own symbols; `places` holds the model's p there."""

    def __init__(self, study: Context, given: Any) -> None:
        if given is None:
            raise InputError(f"This needs the outliers' distribution. {EXAMPLES}")
        self.study, model = study, study.model
        self._parser = Parser(Scope({**{variable.name: variable for variable in model.variables}, **model.names}))
        with reading("outliers"):
            self.support, self.places = self._read(given)
            self._validate()

    def _read(self, given: Any) -> tuple[Support, list[Outcome]]:
        model = self.study.model
        labels = [outcome.label for outcome in model.support.outcomes]
        keys = given if isinstance(given, str) and given.strip() in labels else _as_keys(given)
        if isinstance(keys, list):
            if model.support.axes or len(keys) != len(labels):
                raise InputError(f"A list must have a probability for each outcome of a table. {EXAMPLES}")
            keys = dict(zip(labels, keys, strict=True))
        if isinstance(keys, Mapping) and (kind := keys.keys() & {"pdf", "pmf"} - {*labels}):
            return self._formula(keys[kind.pop()], keys.get("support"))
        if isinstance(keys, Mapping):
            return self._table({key: self._typed(mass) for key, mass in keys.items()})
        return self._table({keys: S.One}) if _is_point(keys, model, self._parser) else self._formula(keys, None)

    def _typed(self, written: Any) -> Expr:
        return self.study.apart(read_formula(written, self._parser))

    def _table(self, masses: Mapping[Any, Expr]) -> tuple[Support, list[Outcome]]:
        model, places, outcomes = self.study.model, [], []
        for key, mass in masses.items():
            place = _place(key, model)
            if (mass := at_values(mass, place.values, model.definitions)) != 0:
                places.append(place)
                outcomes.append(replace(place, probability=mass))
        return Support(tuple(outcomes)), places

    def _axes(self, spans: Any) -> tuple[Axis, ...]:
        own = self.study.model.ranges.axes
        if spans is None:
            return tuple(replace(axis, atoms=()) for axis in own)
        by_name = spans if isinstance(spans, Mapping) else {axis.variable.name: spans for axis in own[:1]}
        if not own or by_name.keys() != {axis.variable.name for axis in own}:
            raise InputError("A range of their own needs a pmf or a pdf, and a range for each of its variables.")
        axes = tuple(read_axis(a.variable, by_name[a.variable.name], self._parser, a.discrete) for a in own)
        if [axis.discrete for axis in axes] != [axis.discrete for axis in own]:
            raise InputError(
                'Their range must be of the model\'s kind: "5..10" for integers, "(5, 10)" for an interval.'
            )
        if any(not end.is_number for axis in axes for end in (axis.low, axis.high)):
            raise InputError("The ends of their range must be numbers.")
        return axes

    def _formula(self, written: Any, spans: Any) -> tuple[Support, list[Outcome]]:
        model, axes = self.study.model, self._axes(spans)
        if isinstance(written, str) and written.strip() == "uniform" and "uniform" not in model.names:
            sizes = [axis.high - axis.low + int(axis.discrete) for axis in axes] or [len(model.support.outcomes)]
            if any(axis.cut or axis.symbols(model.definitions).intersection(model.variables) for axis in axes):
                raise InputError("Give their density, or a range with fixed ends, as in 'uniform on (5, 10)'.")
            if Mul(*sizes).has(S.Infinity):
                raise InputError(
                    "No distribution is uniform on an infinite range. Give one, as in 'uniform on (5, 10)'."
                )
            formula = 1 / Mul(*sizes)
        else:
            formula = self._typed(written)
        if not axes:
            return self._table({outcome.label: formula for outcome in model.support.outcomes})
        support = Support((Outcome("", formula),), axes)
        listed = support.with_ends(self.study.fixed, model.definitions).listed(model.definitions, MAX_LISTED)
        if listed.axes:
            return support, list(model.ranges.outcomes)
        return self._table({tuple(outcome.values.values()): formula for outcome in listed.outcomes})

    def _fails(self, condition: Condition) -> bool:
        """Everywhere, or in one of a design's listed rows."""
        study = self.study
        if study.row_domain.decide(condition) is False:
            return True
        settled = [c for c in study.needed(condition) if not study.definitions.free(c.difference)]
        return bool(settled) and False in Tester(settled, study.domain).verdicts({})

    def _within_support(self) -> list[Condition]:
        """The outliers lie where the model's density is positive; a range of theirs may share an end with it."""
        conditions, model = [], self.study.model
        for k, own in enumerate(model.ranges.axes if self.support.axes != model.ranges.axes else ()):
            if self.support.axes and not own.symbols(model.definitions).isdisjoint(model.variables):
                raise InputError(f"The range of {own.variable} depends on another outcome, so theirs must be the same.")
            points = [outcome.values[own.variable] for outcome in self.support.outcomes if outcome.values]
            if own.discrete and not all(point.is_Integer for point in points):
                raise InputError(f"{own.variable} takes only whole numbers.")
            spans = [(self.support.axes[k].low, self.support.axes[k].high)] if self.support.axes else []
            points = [u for u in points if not any(self.study.put(u - atom) == 0 for atom in own.atoms)]
            strict = "" if points and not own.discrete else "="
            for low, high in spans or [(point, point) for point in points]:
                for end, relation, limit in zip((low, high), "><", own.outer_ends, strict=True):
                    if own.cut:
                        kept = (1 if end > 0 else -1) * own.cut.slope if end.is_infinite else own.cut.at(end)
                        conditions.append(Condition(self.study.put(kept), ">" + strict))
                        if self._fails(conditions[-1]):
                            raise InputError(f"{text(end)} is outside the model's support at these parameters.")
                    condition = Condition(end, relation + ("=" if limit in own.atoms else strict), limit).map(
                        self.study.put
                    )
                    is_dependent = not model.definitions.free(limit).isdisjoint(model.variables)
                    if limit.is_infinite or is_dependent or (end == limit and strict):
                        continue  # An end that depends on the outcome is asked for where the score is taken.
                    if end.is_infinite or self._fails(condition):
                        raise InputError(f"{text(end)} is outside the model's support, which ends at {text(limit)}.")
                    conditions.append(condition)
        return conditions

    def _validate(self) -> None:
        study, model = self.study, self.study.model
        conditions = [
            *self._within_support(),
            *(c for p in self.places if p.values for c in off_corners(study, p)),
        ]
        self.conditions = study.needed(*conditions)
        if not self.support.outcomes:
            raise InputError("The probabilities sum to 0, not to 1.")
        fixed = Support(
            tuple(replace(o, probability=study.put(o.probability)) for o in self.support.outcomes),
            self.support.with_ends(study.fixed, model.definitions).axes,
        )
        axes = [*study.experiment.rows, *fixed.axes]
        signs = [Condition(outcome.probability, ">=", cause=Cause.PROBABILITY) for outcome in fixed.outcomes]
        if not all(fixed.inside(study.row_domain).decide(sign) for sign in signs):
            self.conditions += study.needed(*validation.positivity(fixed, study.experiment.rows, study.domain))
        if fixed.axes:
            self.conditions += study.needed(
                *validation.unproved(
                    [c.map(study.apart).map(study.put) for c in self._parser.requirements], axes, study.domain
                )
            )
        self.conditions += study.needed(*validation.normalisation(fixed, study.experiment.rows, study.domain))
        self.fixed = fixed
