"""What every public quantity has in common: its arguments, and the way from its definition to a result."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec

from sympy import Expr

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import Axes
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.values import given_values
from symcrlb.theory.quantities.arguments import Inquiry
from symcrlb.theory.results.conclusion import conclude
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.study import Study

Options = ParamSpec("Options")
KEYWORD_ONLY = inspect.Parameter.KEYWORD_ONLY
_COMMON = ("constants", "alpha", "n")


class Request(NamedTuple):
    """A quantity of the kernel, its labels, and what the options that chose it need and note."""

    quantity: Expr
    axes: Axes = ()
    conditions: Iterable[Condition] = ()
    notes: tuple[str, ...] = ()


def _may_be_lifted(condition: Condition) -> bool:
    """Whether the quantity may have a value, by another formula, where the condition fails."""
    is_a_pole = condition.relation == "!=" and condition.difference.free_symbols == {ALPHA}
    return is_a_pole or condition.cause is Cause.INDEPENDENT


class Quantity(Generic[Options]):
    """quantity(model, name=value, ..., at={...}, divergence=...) is a `Derivation`. Values fix symbols exactly."""

    def __init__(self, request: Callable[Concatenate[Study, Options], Request]) -> None:
        self.request = request
        self.name = self.__name__ = request.__name__
        self.__doc__, self.__module__ = request.__doc__, request.__module__
        _, *options = inspect.signature(request).parameters.values()
        self.options = tuple(option.name for option in options)
        model, *others = inspect.signature(self.__call__).parameters.values()
        keywords = [option.replace(kind=KEYWORD_ONLY) for option in options]
        keywords += [inspect.Parameter(name, KEYWORD_ONLY, default=None, annotation=Any) for name in _COMMON]
        self.__signature__ = inspect.Signature([model, *keywords, *others], return_annotation=Derivation)

    def __call__(
        self, model: Any, /, *, at: Mapping[Any, Any] | None = None, divergence: Any = None, **values: Any
    ) -> Derivation:
        options = {name: values.pop(name) for name in self.options if name in values}
        asked = Inquiry([self], model, given_values(at, values), divergence, **options)
        kept = {name: deepcopy(u) if isinstance(u, list | dict) else u for name, u in asked.options.items()}
        origin = partial(self, asked.study.model, at=asked.values, divergence=divergence, **kept)
        return replace(asked.result(self), origin=origin)

    def asked(self, study: Study, **options: Any) -> Request:
        """Options that the quantity does not take are ignored."""
        request: Callable[..., Request] = self.request
        return request(study, **{name: value for name, value in options.items() if name in self.options})

    def derived(self, study: Study, **options: Any) -> Derivation:
        quantity, axes, conditions, notes = self.asked(study, **options)
        step = study.evaluate(quantity)
        step = study.step(Algebra, quantity, step.rhs, step, needing=conditions) if conditions else step
        return conclude(study, self.name, step, axes, notes)

    def of(self, study: Study, **options: Any) -> Derivation:
        """The quantity in a study that other results share."""
        result = self.derived(study, **options)
        if not any(map(_may_be_lifted, result.conditions)):
            return result
        own = {key: deepcopy(value) for key, value in options.items() if key in self.options}
        return replace(result, special=partial(self, study.model, divergence=study.divergence, **own))

    def __reduce__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<quantity {self.name}>"


def outcome_axes(study: Study, by_parameter: bool) -> Axes:
    """For a function of the outcome: a row for each parameter if there is one, and a column for each of a table's."""
    outcomes = () if study.model.ranges.axes else (tuple(outcome.label for outcome in study.support.outcomes),)
    return (study.labels, *outcomes) if by_parameter and len(study.labels) > 1 else outcomes
