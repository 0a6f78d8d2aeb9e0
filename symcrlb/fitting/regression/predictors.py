"""A design's model as that of a single row, in which each linear predictor is one parameter.

However many coefficients a logistic regression has, its row has one parameter, and so three formulas to evaluate.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from sympy import Add, Expr, S, Symbol

from symcrlb.errors import SymcrlbError, UndecidedError
from symcrlb.expr.conditions import requirements
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Total
from symcrlb.fitting.frame import linear_parts
from symcrlb.fitting.weighted_sample import margins
from symcrlb.models.design import MAX_ROWS
from symcrlb.models.model import Model
from symcrlb.models.values import name_of, read_conditions, read_formula
from symcrlb.printing.text import condition_text, text
from symcrlb.theory.study import Study

KEPT, REWRITTEN = ("support", "outcome", "normalize"), ("let", "probabilities", "pmf", "pdf", "atoms")

# Each coefficient of a predictor, with the formula in the covariates that it multiplies.
Form = tuple[tuple[Symbol, Expr], ...]


class Unsuited(Exception):
    """Floating point cannot vouch for this regression, so its rows must be listed and totalled in balls."""


@contextmanager
def unless_listable(rows: int) -> Iterator[None]:
    try:
        yield
    except Unsuited as reason:
        if rows <= MAX_ROWS:
            raise
        raise UndecidedError(f"This fit takes at most {MAX_ROWS:,} distinct rows of covariates, as {reason}.") from None


class RowModel(NamedTuple):
    """`forms` gives each parameter of the `study` in the design's own. The covariates are its free constants."""

    study: Study
    forms: list[Form]
    covariates: list[Symbol]


class _Rewriter:
    """Only parameters that may take any value are absorbed, so that what is assumed of the others still applies."""

    def __init__(self, model: Model) -> None:
        assert model.design
        self._model, self._parser = model, Parser(Scope(model.names))
        self.columns = list(model.design.columns)
        let = {Symbol(name_of(name)): self._read(value) for name, value in model.keys.get("let", {}).items()}
        self.pieces = Definitions(let, model.definitions.reserved)
        implied = [c for c in model.implied()[0] if c.lhs in (*model.parameters, *model.constants)]
        self.assumed = [*read_conditions(model.keys.get("assume", ()), self._parser), *implied]
        used = (self.pieces.free(condition.difference) for condition in self.assumed)
        self._free = set(model.parameters).difference(*(u for u in used if u.isdisjoint(self.columns)))
        self._known, self.predictors = {*self.columns, *model.constants}, dict[Form, Symbol]()
        self.left = set[Symbol]()

    def _read(self, value: Any) -> Expr:
        return read_formula(value, self._parser)

    def _absorbed(self, node: Expr) -> Expr | None:
        if not node.is_Add:
            return None
        parts, rest = linear_parts(node, self._model.parameters)
        form = [(p, parts[p]) for p in self._model.parameters if p in self._free and p in parts]
        form = [(p, c) for p, c in form if self.pieces.free(c) <= self._known]
        if len(form) < 2:
            return None
        factor = form[0][1].as_coeff_Mul()[0]
        key = tuple((p, c / factor) for p, c in form)
        if key not in self.predictors:
            self.predictors[key] = Symbol(self.pieces.fresh(f"eta_{len(self.predictors)}_"))
        others = (p * self(c) for p, c in parts.items() if (p, c) not in form)
        return Add(factor * self.predictors[key], self(rest), *others)

    def __call__(self, formula: Expr) -> Expr:
        return rewrite(formula, self._absorbed, {})

    def written(self, value: Any) -> Any:
        """A formula, or a table or a list of them, as text in the predictors. The symbols that are `left` are noted."""
        if isinstance(value, Mapping):
            return {key: self.written(entry) for key, entry in value.items()}
        if hasattr(value, "__len__") and not isinstance(value, str):
            return list(map(self.written, value))
        formula = self(self._read(value))
        self.left |= formula.free_symbols
        return text(formula)


def _row_model(model: Model, constants: Mapping[Any, Any]) -> RowModel:
    rewriter, keys = _Rewriter(model), {key: model.keys[key] for key in model.keys.keys() & KEPT}
    keys |= {key: rewriter.written(model.keys[key]) for key in REWRITTEN if key in model.keys}
    assumed = [condition.map(rewriter) for condition in rewriter.assumed]
    assumed += [need for form in rewriter.predictors for _, covariate in form for need in requirements(covariate)]
    left = rewriter.left.union(*(condition.difference.free_symbols for condition in assumed))
    forms: dict[Symbol, Form] = {symbol: form for form, symbol in rewriter.predictors.items()}
    forms |= {p: ((p, S.One),) for p in model.parameters if p in left}
    keys |= {"parameters": list(forms), "constants": [*model.constants, *rewriter.columns]}
    row = Model(**keys, assume=list(map(condition_text, assumed)))
    return RowModel(Study(row, constants), list(forms.values()), rewriter.columns)


def row_model(model: Model, constants: Mapping[Any, Any]) -> RowModel:
    """The row is validated as a model of its own: predictors that cannot vary freely would fail that."""
    try:
        row = _row_model(model, constants)
    except SymcrlbError as error:
        raise Unsuited(f"its formulas are no model for every value of its predictors ({error})") from None
    study = row.study
    stated = [*(o.probability for o in study.support.outcomes), *(c.difference for c in study.domain.conditions)]
    if any(isinstance(node, Total) for node in study.definitions.nodes(*stated)):
        raise Unsuited("its probabilities or its conditions hold a sum or an integral with no closed form")
    if study.model.corners or study.model.joins or margins(study, study.support.axes):
        raise Unsuited("its density has a corner, a join or an end that moves")
    return row
