"""The chain rule. If the parameters enter through a few predictors, then d_j p = sum_a z_a[j] g_a.

The vectors z_a are the columns of the predictors' Jacobian, and g_a is the slope of p in predictor a. So a total of
slopes is a small matrix of weights, the totals of the g_a, between those vectors.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from sympy import Add, Expr, Function, Mul, S, Symbol, fraction

from symcrlb.expr.building import multiplied
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.names import Definitions, size
from symcrlb.expr.nodes import Component, Index, as_power, column
from symcrlb.symbolic.simplify.factor import factored, merged, product_of, shortest
from symcrlb.theory.context.context import Context

MAX_REGRESSOR_SIZE = 40
Slopes = Sequence[Expr]  # at each outcome


class Predictor(NamedTuple):
    """`label` names its weights, and `vector` its `regressors`, of which each parameter has one."""

    label: str
    vector: Symbol
    regressors: Sequence[Expr]
    slopes: Slopes

    def at(self, index: Expr) -> Expr:
        return Component(self.vector, index) if isinstance(index, Index) else self.regressors[index]


def _quotient(study: Context, above: Expr, below: Expr) -> Expr | None:
    """The names of long slopes are opened, and the user's too if that is shorter."""
    quotient, definitions = product_of([(above, S.One), (below, -S.One)], study.inner), study.definitions
    names = definitions.nodes(quotient) & definitions.keys() - {*study.model.design.columns}  # type: ignore[union-attr]
    if not names and fraction(quotient)[1] == 1:
        return quotient
    choices = dict.fromkeys(map(frozenset, (names - study.model.definitions.keys(), names)))
    forms = (factored(quotient, study.inner, {name: definitions[name] for name in opened}) for opened in choices)
    return min(filter(None, forms), key=lambda form: (size(form), len(form.atoms(Function))), default=None)


def _ratio(study: Context, first: Slopes, second: Slopes) -> Expr | None:
    """The second over the first, if that is one short formula at every outcome."""
    found: set[Expr] = set()
    for below, above in (pair for pair in zip(first, second, strict=True) if any(pair)):
        ratio = _quotient(study, above, below) if above and below else None
        if ratio is None or found - {ratio} or size(ratio) > MAX_REGRESSOR_SIZE:
            return None
        found.add(ratio)
    return next((ratio for ratio in found if study.definitions.free(ratio).isdisjoint(study.model.variables)), None)


def _doubtful_divisors(study: Context, formulas: Sequence[Expr]) -> dict[Expr, Expr]:
    """The highest power of each divisor that may be zero, as a covariate may."""
    found: dict[Expr, Expr] = {}
    for base, count in (as_power(u) for u in _factors([fraction(formula)[1] for formula in formulas])):
        if count.is_Rational and 0 in study.inner.sign(base):
            found[base] = max(count, found.get(base, count))
    return found


def _factors(formulas: Sequence[Expr]) -> list[Expr]:
    return [factor for formula in formulas for factor in Mul.make_args(formula)]


def _groups(study: Context, gradient: Sequence[Slopes]) -> dict[int, dict[int, Expr]]:
    """The parameters whose slopes are multiples of a leader's, with those multiples. The simplest slope leads."""
    groups: dict[int, dict[int, Expr]] = {}
    for j in sorted(
        range(len(gradient)), key=lambda j: sum(size(study.definitions.get(u, u)) for u in _factors(gradient[j]))
    ):
        ratios = ((a, _ratio(study, gradient[a], gradient[j])) for a in groups)
        leader, ratio = next(((a, ratio) for a, ratio in ratios if ratio), (j, S.One))
        groups.setdefault(leader, {})[j] = ratio
    return dict(sorted(groups.items(), key=lambda pair: min(pair[1])))


def _unscaled(study: Context, slope: Expr, p: Expr, scale: Expr) -> Expr | None:
    """p times a score stays so."""
    if not slope or scale == 1:
        return slope
    front = p if p in Mul.make_args(slope) else S.One
    return (rest := _quotient(study, slope, front * scale)) and multiplied(front, rest)


def find_predictors(study: Context, probabilities: Slopes, gradient: Sequence[Slopes]) -> list[Predictor]:
    """None, unless they are fewer than the parameters."""
    found: list[tuple[dict[int, Expr], Slopes]] = []
    for leader, ratios in _groups(study, gradient).items():
        scale = Mul(*(base**count for base, count in _doubtful_divisors(study, list(ratios.values())).items()))
        slopes = [_unscaled(study, *pair, scale) for pair in zip(gradient[leader], probabilities, strict=True)]
        if None in slopes or _doubtful_divisors(study, slopes) != _doubtful_divisors(study, gradient[leader]):
            found += [({j: S.One}, gradient[j]) for j in ratios]
        else:
            found.append(({j: merged(u * scale, study.row_domain) for j, u in ratios.items()}, slopes))
    if len(found) == len(gradient):
        return []
    predictors, letter = [], study.definitions.unused("z", "v", "h")
    for a, (ratios, own) in enumerate(found):
        label, regressors = str(a + 1) if found[1:] else "", [ratios.get(j, S.Zero) for j in range(len(gradient))]
        vector = study.definitions.define(study.subscripted(letter + label, rows=True), column(regressors))
        predictors.append(Predictor(label, vector, regressors, own))
    return predictors


def _inner_formulas(study: Context) -> list[Symbol]:
    """The parameters and the user's names for functions of them, as far as the probabilities are written in those."""
    model, definitions = study.model, study.model.definitions
    in_outcome = Definitions({u: v for u, v in definitions.items() if definitions.free(u) & {*model.variables}})
    used = in_outcome.nodes(*(outcome.probability for outcome in study.support.outcomes)) - in_outcome.keys()
    return [u for u in (*definitions, *study.parameters) if u in used and definitions.free(u) & {*study.parameters}]


def named_predictors(study: Context, probabilities: Slopes) -> list[Predictor]:
    """Those of a reparametrised family. None, unless there are no more of them than parameters."""
    inner, definitions = _inner_formulas(study), study.model.definitions
    if len(inner) > len(study.parameters) or definitions.keys().isdisjoint(inner):
        return []
    outer, found = Definitions({u: formula for u, formula in definitions.items() if u not in inner}), []
    for u in inner:
        slopes = []
        for outcome, p in zip(study.support.outcomes, probabilities, strict=True):
            score = Add(*(differentiate(f, u, outer) / f for f in Mul.make_args(outcome.probability)))
            slopes.append(multiplied(p, study.put(score)))
        row = [study.put(differentiate(u, parameter, definitions)) for parameter in study.parameters]
        row = [shortest(*_forms(study, entry)) for entry in row]
        found.append(Predictor(u.name, study.definitions.define(f"grad_{u}", column(row)), row, slopes))
    return found


def _forms(study: Context, formula: Expr) -> list[Expr | None]:
    return [formula, factored(formula, study.domain), factored(formula, study.domain, study.definitions)]


def chained(predictors: Sequence[Predictor], weight: Callable[..., Expr], *indices: Expr) -> Expr:
    """The sum of weight(~a, ~b) z_a[j] z_b[k], for any number of indices. The weight is symmetric."""
    terms = []
    for chosen in product(range(len(predictors)), repeat=len(indices)):
        if all(regressors := [predictors[a].at(index) for a, index in zip(chosen, indices, strict=True)]):
            terms.append(multiplied(weight(*(~a for a in sorted(chosen))), *regressors))
    return Add(*terms)
