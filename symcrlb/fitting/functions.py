"""A user's functions of the parameters and equations in them, with their gradients in balls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from flint import arb, arb_mat
from sympy import Expr, Matrix, S, Symbol, ordered

from symcrlb.claims.expression import derive
from symcrlb.claims.parse import WORD
from symcrlb.errors import DomainError, InputError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.derivatives import differentiator
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import Definitions, at_values
from symcrlb.expr.nodes import Total
from symcrlb.fitting.reparametrise import ParameterRegion
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.model import Model
from symcrlb.models.values import exact, name_of, read_conditions, read_formula
from symcrlb.numeric.arrays import Array
from symcrlb.numeric.certified import verdict
from symcrlb.numeric.program import Program
from symcrlb.printing.text import condition_text
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.results.derivation import Derivation

# The search for a point of a hypothesis: its steps, the halvings of each, and the last step's relative length.
STEPS, HALVINGS, SETTLED = 100, 40, 1e-10


class Functions:
    """Formulas in the parameters alone. At a box they give their values and their Jacobian."""

    def __init__(self, formulas: Sequence[Expr], parameters: Sequence[Symbol]) -> None:
        none = Definitions()
        by = [differentiator(parameter, none) for parameter in parameters]
        self._program = Program([u for f in formulas for u in (f, *(slope(f) for slope in by))], parameters, none)

    def __call__(self, box: Array) -> tuple[Array, Array]:
        table = np.array(self._program(list(map(arb, box))), object).reshape(-1, 1 + len(box))
        return table[:, 0], table[:, 1:]


class Reader:
    """Reads formulas in a model's names. Values are for covariates, the outcome and symbols of the user's own."""

    def __init__(self, model: Model, constants: Mapping[Symbol, Expr], values: Mapping[Any, Any]) -> None:
        columns = model.design.columns if model.design else {}
        self._model, self.parameters = model, model.parameters
        self.given = {Symbol(name_of(key)): exact(value, name_of(key)) for key, value in values.items()}
        self._pieces = Definitions({name: u for name, u in model.definitions.items() if name not in columns})
        for symbol in self.given.keys() & {*self.parameters, *constants, *self._pieces}:
            raise InputError(f"{symbol} has its value from the fit, and takes no other. Use a new name.")
        self._values, self.used = {**constants, **self.given}, set[Symbol]()
        self.parser = Parser(Scope({**model.names, **{symbol.name: symbol for symbol in self._values}}))
        stated = (condition.map(self._opened) for condition in model.domain.conditions)
        own = [c for c in stated if set() < c.difference.free_symbols <= set(self.parameters)]
        self.domain = Domain([c for c in own if not c.difference.has(Total)], self.parameters)

    def _opened(self, formula: Expr) -> Expr:
        return at_values(self._pieces.unfold(formula), self._values, self._pieces)

    def in_parameters(self, formula: Expr) -> Expr:
        self.used |= self._pieces.free(formula)
        formula = self._opened(formula)
        for symbol in ordered(formula.free_symbols - set(self.parameters)):
            raise InputError(f"No value is given for {symbol}. Give one, such as {symbol}=2.")
        if formula.has(S.ComplexInfinity, S.NaN, S.ImaginaryUnit):
            raise DomainError("The formula is not defined at the values given.")
        return formula

    def formula(self, given: Any, alpha: Expr) -> tuple[Expr, Expr | str]:
        """In the parameters, and as it was read. A quantity is at this alpha unless another is given."""
        words = set(WORD.findall(given)) if isinstance(given, str) else set()
        if words.isdisjoint(QUANTITIES.keys() - self.parser.scope.names.keys()):
            return self.in_parameters(read := read_formula(given, self.parser)), read
        own = [symbol.name for symbol in self.given if symbol.name not in self._model.symbols]
        result = derive(self._model, given, at={ALPHA: alpha, **self._values}, **({"constants": own} if own else {}))
        if not isinstance(result, Derivation) or np.shape(result.entries) != (1, 1):
            raise InputError(f"'{given}' is not one number. Take an entry, by the names of its parameters.")
        unfold, self.used = result.domain.definitions.unfold, set(self.given)
        self.parser.requirements += [condition.map(unfold) for condition in result.conditions]
        return self.in_parameters(unfold(result.entries[0][0])), given

    def require_defined(self, box: Array) -> None:
        """What was read may have cancelled to a formula with a wider domain, as sqrt(a)^2 does."""
        for need in self.parser.requirements:
            difference = self._opened(need.difference)
            if difference.free_symbols <= set(self.parameters):
                (ball,) = Program([difference], self.parameters, Definitions())(list(box))
                if verdict(need, ball) is False:
                    raise DomainError(f"The formula has no value at the estimate: it needs {condition_text(need)}.")

    def equations(self, given: Any) -> tuple[list[Condition], dict[int, Expr]]:
        """As they were written, and by their places the independent ones' differences in the parameters."""
        equations = read_conditions(given, self.parser)
        if not equations or any(equation.relation != "=" for equation in equations):
            raise InputError(f"A Wald test takes equations, such as '{self.parameters[0]} = 1', and no inequality.")
        opened = [equation.map(self.in_parameters) for equation in equations]
        kept = independent([equation.difference for equation in opened])
        require_inside(opened, self.domain)
        return equations, {k: opened[k].difference for k in kept}


def independent(differences: Sequence[Expr]) -> list[int]:
    """The places of those that are no linear combination of earlier ones. No such combination may be a number."""
    terms = [difference.as_coefficients_dict() for difference in (*differences, S.One)]
    table = Matrix([[each.get(term, 0) for each in terms] for term in set().union(*terms)])
    *kept, last = table.to_DM().rref()[1]
    if last != len(differences):
        raise InputError("The equations contradict each other, or one of them holds nowhere.")
    if not kept:
        raise InputError("The equations hold whatever the parameters are, so there is nothing to test.")
    return kept


def require_inside(equations: Sequence[Condition], domain: Domain) -> None:
    """Refuse a hypothesis that is proved to have no point in the domain's interior."""
    strict = [Condition(c.lhs, c.relation.rstrip("="), c.rhs) for c in domain.conditions if c.relation[0] in "<>"]
    interior = Domain(strict, domain.symbols)
    bounded = set[Symbol]().union(*(c.difference.free_symbols for c in strict))
    near = [equation for equation in equations if equation.difference.free_symbols <= bounded]
    if any(interior.decide(equation) is False for equation in equations) or interior.assuming(*near).is_proved_empty:
        where = f" ({', '.join(map(condition_text, strict))})" if near else ""
        raise DomainError(
            f"The hypothesis holds nowhere inside the domain{where}. On the edge, the statistic does not follow the "
            "chi-square law. Test a value inside, or give an interval."
        )


def inverse_form(values: Array, jacobian: Array, covariance: Array) -> arb:
    """m^T (M V M^T)^-1 m, which is not finite unless M V M^T is proved to have an inverse."""
    m, slopes = arb_mat(values[:, None].tolist()), arb_mat(jacobian.tolist())
    spread = slopes * arb_mat(covariance.tolist()) * slopes.transpose()
    return (m.transpose() * spread.solve(m, nonstop=True, algorithm="precond"))[0, 0]


def has_regular_zero(functions: Functions, domain: Domain, start: Array, covariance: Array) -> bool:
    """Whether Gauss-Newton steps, kept inside the domain, reach a common zero with independent gradients."""
    region = ParameterRegion(domain, domain.symbols)
    z = region.coordinates(start.astype(float)[None])[0]
    scales = np.where(region.sides > 0, 1, np.sqrt(abs(np.diag(covariance).astype(float))) + 1e-4 * abs(z))

    def at(z: Array) -> tuple[Array, Array, Array, Array]:
        (theta,), (chart,), _ = region.chart(z[None])
        values, jacobian = (part.astype(float) for part in functions(theta))
        usable = region.contains(theta[None])[0] and np.isfinite(jacobian @ chart).all()
        return values if usable else values + np.nan, jacobian @ chart * scales, theta, chart * scales

    values, slopes, theta, chart = at(z)
    for _ in range(STEPS):
        sizes = abs(slopes).max(1)
        if not np.isfinite(values / sizes).all():
            break
        step = np.linalg.lstsq(slopes / sizes[:, None], -values / sizes)[0]
        if (abs(step) < (reach := SETTLED * (1 + 1e-4 * abs(z / scales)))).all():
            values, jacobian = functions(np.array(list(map(arb, theta, 1000 * abs(chart) @ reach))))
            return all(u.contains(0) for u in values) and inverse_form(values, jacobian, covariance).is_finite()
        moves = (z + scales * step / 2**k for k in range(HALVINGS))
        distance = np.linalg.norm(values / sizes)
        if (z := next((new for new in moves if np.linalg.norm(at(new)[0] / sizes) < distance), None)) is None:
            break
        values, slopes, theta, chart = at(z)
    return False
