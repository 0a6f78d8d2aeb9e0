"""A statistical model: parameters, their domain, and a probability for each outcome."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy
from sympy import Expr, Symbol

from symcrlb.errors import ModelError, suggestion
from symcrlb.expr.conditions import Condition, whole
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, N
from symcrlb.kernel.support import Outcome, Support
from symcrlb.models.admission import admit
from symcrlb.models.design import predictor_namer, read_design
from symcrlb.models.estimator import Estimator, read_estimator
from symcrlb.models.normalisers import Normalisers
from symcrlb.models.notebook import model_html
from symcrlb.models.pickling import Portable
from symcrlb.models.pieces import with_atoms, with_zero_powers
from symcrlb.models.ranges import read_axes, room
from symcrlb.models.reading import (
    Names,
    listed,
    read_let,
    read_table,
    reading,
    require_table,
)
from symcrlb.models.substitution import reparametrized, with_formulas
from symcrlb.models.validation import for_every, unproved, with_requirements
from symcrlb.models.values import name_of, read_conditions, read_formula
from symcrlb.printing.text import condition_text

FORMAT = 1
KEYS = [
    *"title parameters constants assume let probabilities".split(),  # noqa: SIM905
    *"pmf pdf support atoms normalize outcome estimator design format".split(),  # noqa: SIM905
]

_ASSUMPTIONS = {"positive": ">", "negative": "<", "nonnegative": ">=", "nonpositive": "<="}


def _sympy_symbols(value: Any) -> Iterator[Symbol]:
    if isinstance(value, sympy.Basic | sympy.MatrixBase):
        yield from sorted(value.free_symbols, key=str)
    elif isinstance(value, Mapping | list | tuple):
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _sympy_symbols(item)


def _check_keys(keys: Mapping[str, Any]) -> None:
    version = keys.get("format", FORMAT)
    if str(version) not in ("1", "1.0"):
        raise ModelError(f"This release reads format {FORMAT}, not format {version}. Upgrade symcrlb.")
    for key in keys:
        if key not in KEYS:
            raise ModelError(f"A model has no key '{key}'. {suggestion(key, KEYS)}")
    above = ("parameters", "constants", "assume", "probabilities", "pmf", "pdf", "support", "title")
    for table in ("probabilities", "let", "estimator", "atoms"):
        inner = keys.get(table)
        for key in inner.keys() & KEYS if isinstance(inner, Mapping) else ():
            is_switch = key == "normalize" and isinstance(keys[table][key], bool)
            if is_switch or key in above:
                raise ModelError(f"'{key}' stands under [{table}]. Move it above the first [heading].")
    if not isinstance(keys.get("normalize", False), bool):
        raise ModelError("'normalize' is true or false, without quotes.")
    if not listed(keys.get("parameters", ())):
        raise ModelError('A model needs its parameters, such as parameters = ["theta"].')
    if sum(key in keys for key in ("probabilities", "pmf", "pdf")) != 1:
        raise ModelError("A model needs exactly one of 'probabilities', 'pmf' and 'pdf'.")
    if ("support" in keys) == ("probabilities" in keys):
        raise ModelError("A pmf or a pdf needs a 'support', such as \"0..m\"; a table of probabilities takes none.")


class Model(Portable):
    """Model(**keys) takes a model file's keys, with formulas as text, numbers or SymPy expressions.

    `support` is what totals run over, and `ranges` the support as it was given, before any listing.
    """

    files: tuple[str, ...] = ()  # what it was read from

    def __init__(self, /, **keys: Any) -> None:
        self.keys = keys = {key: value for key, value in keys.items() if value is not None}
        _check_keys(keys)
        self.title = str(keys.get("title", "")).strip()
        self.own_symbols = {Symbol(name_of(s)): s for s in reversed(list(_sympy_symbols(keys)))}
        self.names = names = Names()
        self.parameters = names.declare_all(keys["parameters"], "a parameter")
        self.constants = names.declare_all(keys.get("constants", ()), "a constant")
        spans = keys.get("support")
        given = list(spans) if isinstance(spans, Mapping) else [keys.get("outcome", "x")]
        if spans is not None:
            self.variables = names.declare_all(given, "the outcome ('outcome' renames x)")
        let = require_table(keys.get("let", {}), "let", 'q = "1 - theta"')
        pieces = {names.declare(name, "a piece under [let]"): value for name, value in let.items()}
        self.definitions = Definitions()
        in_constants = Parser(Scope({constant.name: constant for constant in self.constants}))
        self.design = read_design(keys["design"], names, in_constants) if "design" in keys else None
        self.rows = (self.design.rows,) if self.design else ()
        self.unknowns = self.design.symbols if self.design else ()
        self.definitions.update(self.design.columns if self.design else {})
        self.definitions.reserved |= {*names, "alpha", "n", *(axis.variable.name for axis in self.rows)}
        parser = Parser(Scope(names))
        outcomes = set() if spans is None else {*self.variables}
        named = predictor_namer({*self.parameters}, outcomes, self.definitions)
        for name, formula in read_let(pieces, parser):
            self.definitions[name] = (
                named(formula) if self.design and self.definitions.free(formula) & outcomes else formula
            )
        if spans is None:
            self.variables = (Symbol(self.definitions.fresh(name_of(given[0]))),)
            self.ranges = read_table(keys["probabilities"], self.variables[0], parser)
        else:
            self.ranges = self._read_ranges(list(spans.values()) if isinstance(spans, Mapping) else [spans], parser)
        if keys.get("atoms"):
            self.ranges = with_atoms(keys["atoms"], self.ranges, parser, self.parameters, self.definitions)
        if self.design:
            each = (replace(outcome, probability=named(outcome.probability)) for outcome in self.ranges.outcomes)
            self.ranges = replace(self.ranges, outcomes=tuple(each))
        self._admit(in_constants.requirements + parser.requirements)
        self.estimator = self.read_estimator(keys["estimator"]) if "estimator" in keys else None

    def with_rows(self, rows: Sequence[Any], repeats: Any = 1) -> "Model":
        """The same model with its design listed."""
        assert self.design
        design = {"columns": [column.name for column in self.design.columns], "rows": rows, "repeats": repeats}
        count = {"N": len(rows)} if Symbol("N") in self.unknowns else {}
        let = {**self.keys.get("let", {}), **count}
        model = Model(**{**self.keys, "design": design, "let": let})
        model.files = self.files
        return model

    def given(self, values: Mapping[Any, Any]) -> "tuple[Model, dict[Any, Any]]":
        """The model with the rows and the constants' formulas that are among a user's values, and the other values."""
        point, others = self.design.split(values, self.names) if self.design else ({}, values)
        return with_formulas(self.with_rows(*self.design.table(point)) if self.design and point else self, others)

    def reparametrize(self, formulas: Mapping[Any, Any], parameters: Any, assume: Any = ()) -> "Model":
        """The same model in other coordinates: reparametrize({"theta": "1/(1 + exp(-eta))"}, parameters=["eta"]).

        `parameters` lists all the new ones, and those that are kept. What was assumed of the old ones still holds.
        """
        return reparametrized(self, formulas, parameters, assume)

    def _read_ranges(self, spans: list[Any], parser: Parser) -> Support:
        key = "pmf" if "pmf" in self.keys else "pdf"
        assumed = Domain(self._assumed(), (*self.constants, *self.parameters), (), self.definitions)
        with reading("support"):
            axes = read_axes(self.variables, spans, parser, key == "pmf", assumed)
        if not axes or all(axis.discrete for axis in axes) != (key == "pmf"):
            raise ModelError('A pmf lives on integers, such as "0..m", and a pdf on an interval, such as "(0, oo)".')
        for axis in axes:
            if axis.discrete and (moving := axis.symbols(self.definitions).intersection(self.parameters)):
                raise ModelError(
                    f"A range of integers cannot end at the parameter {min(map(str, moving))}, since parameters vary "
                    "continuously. If it is known, make it a constant."
                )
        with reading(key):
            formula = read_formula(self.keys[key], parser)
        opened = self.definitions.unfold(formula) if key == "pmf" else formula
        in_pieces = with_zero_powers(opened, axes, assumed)
        return Support((Outcome("", formula if in_pieces == opened else in_pieces),), axes)

    def _assumed(self) -> list[Condition]:
        parser = Parser(Scope(self.names))
        with reading("assume"):
            assumed = read_conditions(self.keys.get("assume", ()), parser)
        for condition in assumed:
            used = self.definitions.free(condition.difference)
            if used.intersection(self.variables):
                raise ModelError(f"'{condition_text(condition)}' is about the outcome. Say that under 'support'.")
            if condition.relation == "=" and used.intersection(self.parameters):
                raise ModelError(
                    f"Parameters must be free, so '{condition_text(condition)}' cannot be assumed. "
                    "Solve it for one of them, and define that one under [let]."
                )
        return assumed + parser.requirements

    def implied(self) -> tuple[list[Condition], set[Symbol]]:
        """What the ranges and the user's SymPy symbols say by themselves."""
        counts = self.design.counts if self.design else ()
        conditions = [Condition(count, ">") for count in counts]
        integers = set[Symbol]().union(*(count.free_symbols for count in counts))
        for axis in self.ranges.axes:
            if axis.discrete:
                integers |= axis.symbols(self.definitions)
        for node in self.definitions.nodes(*(outcome.probability for outcome in self.ranges.outcomes)):
            if isinstance(node, Total) and node.is_discrete:
                integers.update(*map(self.definitions.free, node.limits))
        for symbol in (*self.parameters, *self.constants):
            own = self.own_symbols.get(symbol, symbol)
            relation = next((r for name, r in _ASSUMPTIONS.items() if own.assumptions0.get(name)), None)
            conditions += [Condition(symbol, relation)] if relation else []
            if own.assumptions0.get("integer") and symbol in self.parameters:
                raise ModelError(f"The parameter {symbol} cannot be an integer, since it is differentiated.")
            integers |= {symbol} if own.assumptions0.get("integer") else set()
        return conditions, integers.intersection((*self.constants, *self.unknowns))

    def _admit(self, written: list[Condition]) -> None:
        implied, integers = self.implied()
        empty = Domain((), (*self.constants, *self.unknowns, *self.parameters), integers, self.definitions)
        implied += [whole(u) for u in (self.design.counts if self.design else ()) if not empty.is_whole(u)]
        implied += room(self.ranges.axes, empty.assuming(*self._assumed(), *implied))
        formulas = (*self.definitions.values(), *(outcome.probability for outcome in self.ranges.outcomes))
        if self.keys.get("normalize") or any(formula.has(Total) for formula in formulas):
            stated = [for_every(condition, self.rows, empty) for condition in (*self._assumed(), *implied)]
            needed = unproved(written, [*self.rows, *self.ranges.axes], empty.assuming(*stated))
            totals = Normalisers(self.ranges, self.rows, self.parameters, empty.assuming(*stated, *needed))
            if self.keys.get("normalize"):
                totals.divide()
            self.ranges, self.definitions, implied = totals.ranges, totals.definitions, implied + totals.conditions
            empty = Domain((), empty.symbols, integers, self.definitions)
        admitted = admit(self.ranges, self.rows, self.parameters, empty, self._assumed(), implied, written)
        self.support, self.domain = admitted.support, with_requirements(admitted.domain)
        self.dropped, self.corners = admitted.dropped, admitted.corners
        self.joins = admitted.joins
        if self.support.axes:
            self.ranges = self.support

    def with_constants(self, names: Any) -> "Model":
        """The same model with more constants, for formulas that are given beside it."""
        known = [constant.name for constant in self.constants]
        if not (new := [name for name in listed(names or ()) if name_of(name) not in known]):
            return self
        model = Model(**{**self.keys, "constants": [*listed(self.keys.get("constants", ())), *new]})
        # They come last, so that each is bounded in terms of the parameters and not the other way round.
        order = dict.fromkeys((*self.domain.symbols, *model.domain.symbols))
        model.domain = Domain(model.domain.conditions, list(order), model.domain.integers, model.definitions)
        model.files = self.files
        return model

    def read_estimator(self, given: Any) -> Estimator:
        names: dict[str, Expr] = {**self.names, "n": N}
        return read_estimator(
            given, names, self.parameters, self.variables, self.support, self.definitions, self.dropped
        )

    @property
    def symbols(self) -> dict[str, Symbol]:
        """All that can be given a value, in the order in which functions take them."""
        outcome = self.variables if self.ranges.axes else ()
        rows = (*(axis.variable for axis in self.rows), *self.unknowns[:1])
        return {symbol.name: symbol for symbol in (*outcome, *rows, *self.parameters, *self.constants, ALPHA, N)}

    @property
    def moving(self) -> frozenset[Symbol]:
        """The parameters with which the support moves."""
        return frozenset(p for axis in self.ranges.axes for p in axis.symbols(self.definitions) if p in self.parameters)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Left out of the support, having probability zero: {', '.join(self.dropped)}."] * bool(self.dropped)
        if self.design:
            notes.append("A design goes beyond the paper. Here n counts replications of the whole design.")
        if any(axis.atoms for axis in self.support.axes):
            notes.append("With atoms, a result for alpha other than 0 depends on the outcome's unit.")
        if not self.support.is_finite:
            notes.append(
                "An infinite support goes beyond the paper. Differentiation under the sum or integral is assumed."
            )
        return tuple(notes)

    def _repr_html_(self) -> str:
        return model_html(self)

    def __repr__(self) -> str:
        return f"<Model {self.title!r} in {', '.join(symbol.name for symbol in self.parameters)}>"
