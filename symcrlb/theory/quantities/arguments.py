"""What a user gives beside a model: numbers, formulas and options. Every way of asking reads them here."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from symcrlb.errors import InputError
from symcrlb.models.files import load_to_study
from symcrlb.models.model import Model
from symcrlb.models.substitution import formulas_among
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.tied import tied
from symcrlb.theory.study import Study

if TYPE_CHECKING:
    from symcrlb.theory.quantities.base import Quantity


def read_arguments(
    source: Any, values: Mapping[Any, Any], known: Collection[str], **options: Any
) -> tuple[Model, dict[Any, Any], dict[str, Any]]:
    """The model with any new constants and rows, its symbols' values, and the options that are given.

    A value under a `known` option's name is that option, unless the model has the name.
    """
    model, values = load_to_study(source), dict(values)
    names = [name for name in (*known, "constants") if name in values and name not in model.names]
    options = {name: u for name, u in ({name: values.pop(name) for name in names} | options).items() if u is not None}
    return *model.with_constants(options.pop("constants", None)).given(values), options


def require_taken(options: Collection[str], quantities: Sequence["Quantity"], spelling: str = "'{}'") -> None:
    if unused := [name for name in options if not any(name in (*q.options, "constants") for q in quantities)]:
        raise InputError(f"{spelling.format(unused[0])} does not apply to {', '.join(q.name for q in quantities)}.")


class Inquiry:
    """Some quantities of one study. It is at the values that are numbers; the `formulas` are put into each result."""

    def __init__(
        self, quantities: Sequence["Quantity"], source: Any, values: Mapping[Any, Any], divergence: Any, **options: Any
    ) -> None:
        known = dict.fromkeys(option for quantity in quantities for option in quantity.options)
        model, self.values, self.options = read_arguments(source, values, known, **options)
        require_taken(self.options, quantities)
        self.formulas = formulas_among(self.values, model.symbols)
        self.study = Study(model, {key: u for key, u in self.values.items() if key not in self.formulas}, divergence)

    def result(self, quantity: "Quantity") -> Derivation:
        return tied(self.study, quantity.of(self.study, **self.options), self.formulas)
