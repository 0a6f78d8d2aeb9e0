"""A model in which some symbols stand for formulas: other coordinates, or a constant that is tied to the others."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sympy import Expr, Symbol

from symcrlb.errors import InputError, ModelError, suggestion
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import substitute
from symcrlb.kernel.signs.domain import Domain
from symcrlb.models.reading import listed
from symcrlb.models.values import exact, name_of, read_formula
from symcrlb.printing.text import condition_text

if TYPE_CHECKING:
    from symcrlb.models.model import Model


def _rewritten(model: "Model", formulas: Mapping[str, Any], parameters: list[Any], assume: list[Any]) -> "Model":
    """Each symbol becomes a name under [let], so what was assumed of it is assumed of its formula."""
    implied = [condition_text(c) for c in model.implied()[0] if c.lhs in map(Symbol, formulas)]
    keys = {
        "parameters": parameters,
        "constants": [name for name in listed(model.keys.get("constants", ())) if name_of(name) not in formulas],
        "let": {**model.keys.get("let", {}), **formulas},
        "assume": [*assume, *implied, model.keys.get("assume", [])],
    }
    new = type(model)(**model.keys | keys)
    for symbol in model.domain.integers.intersection(map(Symbol, formulas)):
        if not new.domain.is_whole(new.definitions[symbol]):
            raise InputError(f"{symbol} is an integer, and its formula need not be one.")
    domain, kept = new.domain, list(new.domain.conditions)
    order = [s for s in dict.fromkeys((*model.domain.symbols, *domain.symbols)) if s in domain.symbols]
    for condition in (c for c in domain.conditions if c.difference.has(*map(Symbol, formulas))):
        others = [c for c in kept if c != condition]
        if Domain(others, order, domain.integers, new.definitions).decide(condition):
            kept = others
    new.domain, new.files = Domain(kept, order, domain.integers, new.definitions), model.files
    return new


def reparametrized(model: "Model", formulas: Any, parameters: Any, assume: Any) -> "Model":
    if not isinstance(formulas, Mapping) or not formulas:
        raise ModelError('Give each old parameter as a formula in the new ones, such as {"sigma": "exp(s)"}.')
    formulas, old = {name_of(key): value for key, value in formulas.items()}, [p.name for p in model.parameters]
    new = list(map(name_of, listed(parameters)))
    for name in formulas:
        if name not in old:
            raise ModelError(f"'{name}' is not a parameter. {suggestion(name, old)}")
        if name in new:
            raise ModelError(f"{name} is given a formula, so the new parameter needs another name.")
    if lost := [name for name in old if name not in formulas and name not in new]:
        raise ModelError(f"Give a formula for {lost[0]}, or keep it among the parameters.")
    result = _rewritten(model, formulas, listed(parameters), listed(assume))
    for name in formulas:
        if not result.definitions.free(Symbol(name)) <= {*result.parameters, *result.constants}:
            raise ModelError(f"The formula for {name} may use only the new parameters and the constants.")
    return result


def formulas_among(values: Mapping[Any, Any], symbols: Mapping[str, Symbol]) -> dict[Any, tuple[Expr, list[Condition]]]:
    """The values that are formulas in the other symbols, with what each needs. The numbers among them are put in."""
    numbers, found = {}, {}
    for key, value in values.items():
        if (name := name_of(key)) in symbols and not (isinstance(value, Symbol) and name_of(value) == name):
            try:
                numbers[symbols[name]] = exact(value, name)
            except InputError:
                with suppress(InputError):  # It is a list or a range, or is refused where it is read as a number.
                    found[key] = read_formula(value, parser := Parser(Scope(symbols))), parser.requirements
    for key, (formula, needs) in found.items():
        if open_ := [other for other in found if symbols[name_of(other)] in formula.free_symbols]:
            raise InputError(f"The formula for {key} cannot use {open_[0]}, which is given a formula itself.")
        found[key] = substitute(formula, numbers), [c.map(lambda side: substitute(side, numbers)) for c in needs]
    return found


def with_formulas(model: "Model", values: Mapping[Any, Any]) -> "tuple[Model, dict[Any, Any]]":
    """A constant that is given a formula in the others leaves the model. One that comes to a number is that number."""
    values, tied = dict(values), {}

    def as_written(key: Any) -> Expr:
        """A parameter in it would be differentiated, even one that has a value."""
        return read_formula(values[key], Parser(Scope(model.symbols)))

    for key, (formula, needs) in formulas_among(values, model.symbols).items():
        if unmet := [need for need in needs if model.domain.decide(need) is False]:
            raise InputError(f"The formula for {key} has no value here: it needs {condition_text(unmet[0])}.")
        if formula.is_number:
            values[key] = formula
        elif {Symbol(name_of(key)), *as_written(key).free_symbols} <= set(model.constants):
            tied[name_of(key)] = values.pop(key)
    parameters = listed(model.keys["parameters"])
    return _rewritten(model, tied, parameters, []) if tied else model, values
