"""An estimator: the sample mean of a statistic, or any function of a sample of fixed size."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sympy import Expr, Symbol

from symcrlb.errors import ModelError, suggestion
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions, at_values
from symcrlb.expr.spelling import plain
from symcrlb.kernel.support import Outcome, Support
from symcrlb.models.reading import label_of, reading, require_table
from symcrlb.models.values import read_formula
from symcrlb.printing.text import text


@dataclass(frozen=True)
class Statistic:
    """What estimates `target`: a formula in the outcome or in the draws, or a value for each outcome's label."""

    target: Expr
    rule: Expr | Mapping[str, Expr]

    @property
    def label(self) -> str:
        return text(self.target)

    def at(self, outcome: Outcome, definitions: Definitions) -> Expr:
        if isinstance(self.rule, Mapping):
            return self.rule[outcome.label]
        return at_values(self.rule, outcome.values, definitions)


@dataclass(frozen=True)
class Estimator:
    """`draws` maps x1, x2, ... to the variable and the draw that each is; it is empty for a sample mean."""

    statistics: tuple[Statistic, ...]
    draws: Mapping[Symbol, tuple[Symbol, int]]
    requirements: tuple[Condition, ...]


def _by_outcome(rule: Any, support: Support, parser: Parser, dropped: Sequence[str]) -> dict[str, Expr]:
    labels = [outcome.label for outcome in support.outcomes]
    if support.axes:
        raise ModelError("a value for each outcome needs a table of outcomes. Give a formula in x.")
    if not isinstance(rule, Mapping) and dropped:
        raise ModelError(f"the outcome '{dropped[0]}' is impossible and was left out. Give the values by label.")
    if not isinstance(rule, Mapping) and len(rule) != len(labels):
        raise ModelError(f"{len(rule)} values are given for {len(labels)} outcomes. Give one for each.")
    pairs = rule.items() if isinstance(rule, Mapping) else zip(labels, rule, strict=True)
    values = {label_of(key): read_formula(value, parser) for key, value in pairs}
    for label in values.keys() - {*labels, *dropped}:
        raise ModelError(f"there is no outcome '{label}'. {suggestion(label, labels)}")
    if missing := [label for label in labels if label not in values]:
        raise ModelError(f"no value is given for the outcome '{missing[0]}'. Give one for each.")
    return values


def read_estimator(
    given: Any,
    names: Mapping[str, Expr],
    parameters: Sequence[Symbol],
    variables: Sequence[Symbol],
    support: Support,
    definitions: Definitions,
    dropped: Sequence[str],
) -> Estimator:
    table = require_table(given, "estimator", 'theta = "x"')
    written = plain(" ".join(str(rule) for rule in table.values()))
    draws = {
        Symbol(name): (variable, int(number))
        for variable in variables
        for name, number in re.findall(rf"(?<![^\W\d])({re.escape(variable.name)}_?([1-9]\d{{0,5}}))\b", written)
        if name not in names
    }
    parser = Parser(Scope({**{v.name: v for v in (*variables, *draws)}, **names}))
    statistics = []
    for key, rule in table.items():
        with reading(f"the estimator of '{key}'"):
            target = read_formula(key, Parser(Scope(names)))
            if definitions.free(target).isdisjoint(parameters) or not definitions.free(target).isdisjoint(variables):
                raise ModelError("the key must be a parameter, or a formula in the parameters.")
            listed = isinstance(rule, Mapping | list | tuple)
            statistic = Statistic(
                target, _by_outcome(rule, support, parser, dropped) if listed else read_formula(rule, parser)
            )
            formulas = statistic.rule.values() if isinstance(statistic.rule, Mapping) else [statistic.rule]
            used = set().union(*map(definitions.free, formulas))
            if unknown := used.intersection(parameters):
                raise ModelError(f"an estimator cannot use the unknown parameter {min(map(str, unknown))}.")
            if used & {*variables, *draws} and not (support.axes or all(o.values for o in support.outcomes)):
                raise ModelError("the outcomes are not numbers. Give a value for each, such as { AA = 1, Aa = 0.5 }.")
            if draws and (listed or used.intersection(variables)):
                raise ModelError("an estimator is either a sample mean, in x, or a function of x1, x2, ..., not both.")
            statistics.append(statistic)
    if not statistics:
        raise ModelError('[estimator] is empty. Give a statistic, such as theta = "x".')
    # Matrices are compared by position, so an estimator of the parameters must follow their order.
    statistics.sort(key=lambda s: parameters.index(s.target) if s.target in parameters else len(parameters))
    return Estimator(tuple(statistics), draws, tuple(parser.requirements))
