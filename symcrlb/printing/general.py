"""The kernel's general terms, such as p(x) and its derivatives, spelled in letters that the model leaves free."""

from functools import lru_cache

from sympy import Dummy, Expr, Function, S, Symbol, Tuple

from symcrlb.expr.building import joined
from symcrlb.expr.names import rewrite
from symcrlb.expr.nodes import Array, Component, Generic, Grid, Index, IntegralOver, Partial, Token, Transpose, column
from symcrlb.kernel.definitions import At, Eguchi, Estimator, Problem, Quantity, Weight
from symcrlb.kernel.rules.eguchi import Limit
from symcrlb.kernel.rules.totals import Table
from symcrlb.kernel.spaces import Experiment, Likelihood, ProbabilityAt, Space, Statistic, is_general_total
from symcrlb.printing.designs import in_vectors

# Each quantity's symbol, and what it is called. Those that are not here are written as their formulas.
QUANTITIES = {
    "metric": ("g", "the metric"),
    "sample_metric": ("g_n", "the metric of the sample"),
    "normalizer": ("N", "the normalizer of the sample's escort"),
    "escort": ("q", "the escort distribution"),
    "bound": ("CRB", "the generalized Cramér–Rao bound"),
    "jacobian": ("J_f", "the Jacobian of the functions to be estimated"),
    "estimator_mean": ("m_T", "the estimator's mean"),
    "mean_jacobian": ("J_T", "the Jacobian of the estimator's mean"),
    "escort_variance": ("V_T", "the estimator's variance under the escort"),
    "estimator_bound": ("CRB_T", "the bound for the estimator's mean"),
    "gap": ("Delta", "the excess of the estimator's variance over its bound"),
    "mean_gradient": ("Lambda", "the gradient of the estimator's mean"),
    "gram_matrix": ("Gamma", "the weighted Gram matrix of"),
    "response": ("H", "the matrix of any unbiased estimator's inner products with"),
    "mean_response": ("H_T", "the matrix of the estimator's inner products with"),
    "bhattacharyya_bound": ("BhB", "the Bhattacharyya bound"),
    "barankin_bound": ("BaB", "the Barankin bound"),
    "bayesian_bound": ("BayB", "the Bayesian bound"),
    "bayesian_information": ("J_pi", "the information in the sample and the prior together"),
    "prior_jacobian": ("H_pi", "the prior's mean of the Jacobian of the functions to be estimated"),
    "shifted_bound": ("ShB", "the shifted bound"),
    "sharp_bound": ("SpB", "the least escort variance of any unbiased estimator"),
    "best_estimator": ("T_best", "the unbiased estimator of least escort variance"),
    "sample_variability": ("W_n", "the covariance of the sample's weighted score"),
    "attaining_covariance": ("Omega", "the covariance of an unbiased estimator that attains the bound"),
    "sensitivity": ("J", "the sensitivity matrix"),
    "variability": ("W", "the covariance of the weighted score"),
    "asymptotic_covariance": ("Sigma", "the asymptotic covariance of the minimum-divergence estimator"),
    "efficiency": ("eff", "the asymptotic efficiency relative to the classical bound"),
    "m_representation": ("X_m", "the m-representation of the coordinate vectors"),
    "e_representation": ("X_e", "the e-representation of the coordinate vectors"),
    "alpha_representation": ("X_w", "the weighted representation of the coordinate vectors"),
    "influence": ("Psi", "the influence function of an outlier"),
    "contamination_bias": ("bias", "the first-order bias under contamination"),
    "connection": ("Gamma", "the Christoffel symbols"),
    "cubic_tensor": ("Theta", "the cubic tensor"),
    "riemann": ("R", "the Riemann tensor"),
    "ricci": ("Ric", "the Ricci tensor"),
    "ricci_component": ("Ric", "the Ricci tensor"),
    "scalar_curvature": ("scal", "the scalar curvature"),
    "volume_element": ("vol", "the volume element"),
}
# The words for these go on with their list of functions.
OF_FUNCTIONS = ("gram_matrix", "response", "mean_response")
_CLASSICAL = {
    "metric": ("I", "the Fisher information"),
    "sample_metric": ("I_n", "the Fisher information of the sample"),
    "sensitivity": ("J_F", "the Fisher information"),
    "bound": ("CRB_F", "the classical Cramér–Rao bound"),
}
_OF_A_DESIGN = {"metric": " of one replication", "sensitivity": " of one replication", "escort": " in a row"}
_CONNECTIONS = {S.Zero: ("", "primal"), S.One: ("*", "dual"), S.Half: ("_LC", "Levi-Civita")}
_GEOMETRIC = ("connection", "cubic_tensor", "riemann", "ricci", "ricci_component", "scalar_curvature")


class Evaluated(Expr):
    """Evaluated(formula, variable, value)."""

    is_commutative = True


def _free(experiment: Experiment, *wanted: str) -> str:
    return experiment.definitions.unused(*wanted)


def _letter(experiment: Experiment, index: Index) -> str:
    own, alphabet = ("ab", "abcd") if index.name in "ab" else ("ijklmr", "ijklmrsh")
    letters = [letter for letter in alphabet if letter not in experiment.definitions.reserved]
    place = own.find(index.name)
    return letters[place] if 0 <= place < len(letters) else _free(experiment, f"{index.name}_0")


def _parameter(experiment: Experiment, index: Expr, star: str = "") -> Symbol:
    """An index is a `Dummy`, by which a printer knows it from a parameter."""
    if isinstance(index, Index):
        return Dummy(_letter(experiment, index) + star, dummy_index=0)
    stem, bar, rest = (experiment.family.parameters[index].name if experiment.family else "theta").partition("_")
    return Symbol(stem + star + bar + rest)


def variable(space: Space) -> Symbol:
    experiment = space.experiment
    if space.size is None:
        several = experiment.family and len(experiment.family.ranges.axes) > 1
        return Symbol(_free(experiment, "omega") if several else space.name)
    if space.name != "y":
        return Symbol(_free(experiment, f"y_{space.name}"))
    sample = _free(experiment, "y", "Y")
    return Symbol(sample if space is experiment.y else _free(experiment, f"{sample}_1"))


def is_continuous(space: Space) -> bool:
    family = space.experiment.family
    return bool(family and not all(axis.discrete for axis in family.support.axes))


def law(space: Space) -> str:
    """The name of the probability on a space."""
    return _free(space.experiment, *(("p", "f") if space.size is None else ("P", "L")))


def _statistic(token: Token, space: Space) -> str:
    """An estimator that is a sample mean is written with the sum of its terms."""
    name = _free(space.experiment, token.name)
    is_sum = space.size is not None and token.meaning and not token.meaning.draws
    return f"{name}_sum" if is_sum else name


def named(quantity: Quantity) -> tuple[str, str] | None:
    """A quantity's symbol without indices, and what it is called."""
    name, (_, problem, *arguments) = quantity.name, quantity.args
    if name == "tensor":
        name = arguments.pop(0).name
    if name in ("inverse", "transformed", "gram_bound") or (name == "normalizer" and problem.divergence is None):
        return None
    symbol, words = QUANTITIES.get(name, (name, f"the {name.replace('_', ' ')}"))
    if problem.divergence is None:
        symbol, words = _CLASSICAL.get(name, (f"{symbol}_F", f"{words} under Fisher's metric"))
    if problem.experiment.rows and name in _OF_A_DESIGN:
        words += _OF_A_DESIGN[name]
    if name == "expression":
        words = f"the expression {arguments[0].name}"
    if name in _GEOMETRIC and name != "cubic_tensor":
        mark, kind = _CONNECTIONS.get(arguments[0], ("_mixed", "mixed"))
        symbol, words = symbol + mark, f"{words} of the {kind} connection"
    if name in OF_FUNCTIONS:  # A dependent list gives way to a shorter one.
        symbol = f"{symbol}_{len(arguments[0])}"
    wanted = [symbol, "q_esc"] if name == "escort" else [symbol]
    return problem.experiment.letters.get(quantity) or _free(problem.experiment, *wanted), words


def _quantity(node: Quantity) -> Expr:
    if (known := named(node)) is None:
        return spelled(node.formula)
    indices = node.args[3:] if node.name in _GEOMETRIC else ()
    labels = ", ".join(_parameter(node.args[1].experiment, index).name for index in indices)
    name = f"{known[0]}[{labels}]" if labels else known[0]
    return Symbol(name) if node.is_commutative else Symbol(name, commutative=False)


def divergence(space: Space) -> Symbol:
    return Symbol(f"{_free(space.experiment, 'D', 'd')}({law(space)}, {law(space)}*)")


def _eguchi(space: Space, first: Expr, second: Expr) -> Expr:
    experiment, p = space.experiment, law(space)
    moved = [*(_parameter(experiment, i) for i in first), *(_parameter(experiment, j, "*") for j in second)]
    return -Evaluated(Partial(divergence(space), *moved), Symbol(f"{p}*"), Symbol(p))


def _on_space(node: Generic, space: Space) -> Expr:
    experiment, x, rest = space.experiment, variable(space).name, node.args[1:]
    if isinstance(node, Likelihood):
        p = Symbol(f"{law(space)}({x})")
        p = Partial(p, *(_parameter(experiment, i) for i in node.indices)) if node.indices else p
        if not (isinstance(node, ProbabilityAt) and experiment.family):
            return p
        sides = experiment.family.parameters, node.point
        return Evaluated(p, *(side[0] if len(side) == 1 else Tuple(*side) for side in sides))
    if isinstance(node, Weight):
        return Symbol(f"{_free(experiment, 'w', 'rho')}({x})")
    if isinstance(node, Eguchi):
        return _eguchi(space, *rest[1:])
    if isinstance(node, Statistic):
        index, token = rest
        name = _statistic(token, space)
        if isinstance(index, Index):
            name += f"_{_letter(experiment, index)}"
        elif index or isinstance(getattr(token, "a", None), Index):
            name += f"_{index + 1}"
        return Symbol(f"{name}({x})")
    if isinstance(node, Table):
        return column(list(map(spelled, rest)))
    return Function(type(node).__name__.lower())(variable(space), *map(spelled, rest))


def experiment_of(formula: Expr) -> Experiment | None:
    if isinstance(formula, Space | Problem | Estimator):
        return formula.experiment
    return next(filter(None, map(experiment_of, formula.args)), None) if is_general(formula) else None


def _at_outcome(node: At) -> Expr:
    (token, formula), experiment = node.args, experiment_of(node)
    outcome, written = token.meaning, spelled(formula)
    if experiment and experiment.family and not experiment.family.ranges.axes:
        return Evaluated(written, variable(experiment.x), Symbol(outcome.label))
    for symbol, value in outcome.values.items():
        written = Evaluated(written, symbol, value)
    return written


def _over_outcomes(table: Grid) -> Expr | None:
    """A function of x that is listed at every outcome."""
    is_column = len(table.rows[0]) == 1
    rows = [[row[0] for row in table.rows]] if is_column else table.rows
    experiment = experiment_of(table)
    if not (experiment and experiment.family and all(isinstance(entry, At) for row in rows for entry in row)):
        return None
    outcomes = list(experiment.family.support.outcomes)
    if any([e.args[0].meaning for e in row] != outcomes or len({e.args[1] for e in row}) > 1 for row in rows):
        return None
    listed = Array(column([spelled(row[0].args[1]) for row in rows]), variable(experiment.x), S.Zero)
    return listed if is_column or len(rows) > 1 else Transpose(listed)


def _array(node: Array) -> Expr:
    experiment, (entry, *indices) = experiment_of(node) or Experiment(), node.args
    row, col = (_parameter(experiment, i) if isinstance(i, Index) else i for i in indices)
    return Transpose(Array(spelled(entry), col, row)) if row == 0 != col else Array(spelled(entry), row, col)


def _change(node: Expr) -> Expr | None:
    if not is_general(node):
        return node
    if is_general_total(node):
        kind = IntegralOver if is_continuous(node.variable) else node.func
        return kind(spelled(node.summand), variable(node.variable))
    if node.is_Mul:  # Like powers stay apart, since to join them may be the point of a step.
        return joined(S.One, map(spelled, node.args))
    match node:
        case Space():
            return variable(node)
        case Token() | Index():
            return Dummy(node.name, dummy_index=0)
        case Quantity():
            return _quantity(node)
        case At():
            return _at_outcome(node)
        case Component(args=(Symbol() as vector, Index() as index)):
            return Symbol(f"{vector.name}[{_letter(index.experiment or Experiment(), index)}]")
        case Array():
            return in_vectors(node) or _array(node)
        case Grid():
            return _over_outcomes(node)
        case Partial() if experiment := experiment_of(node):
            moved = (_parameter(experiment, v) if isinstance(v, Index) else v for v in node.args[1:])
            return Partial(spelled(node.args[0]), *moved)
        case Generic() if isinstance(node.args[0], Space):
            return _on_space(node, node.args[0])
        case Generic() if not isinstance(node, Limit):
            return Function(type(node).__name__.lower())(*map(spelled, node.args))
    return None


@lru_cache(maxsize=1 << 16)
def is_general(formula: Expr) -> bool:
    """Whether it holds a term that has to be spelled."""
    own = isinstance(formula, Generic | Token | Index) and not isinstance(formula, Limit)
    return own or any(map(is_general, formula.args))


def spelled(formula: Expr) -> Expr:
    return rewrite(formula, _change, {})
