"""What the theory says of the quantities in any model, and the claims that follow from that alone.

Each quantity is replaced by an unknown matrix of which only this is known:

    metric, sample_metric, bound, classical_bound    semidefinite; definite if the metric has an inverse
    gap                                              semidefinite, by (17)
    estimator_bound                                  H bound H^T, where H is the Jacobian of the estimator's mean
    escort_variance                                  estimator_bound + gap
    asymptotic_covariance, attaining_covariance      classical_bound + a semidefinite matrix
    efficiency                                       above 0 and at most 1

Each rests on a total of squares, or on the bound (17) for some positive weight: with the weight 1/p it is the classical
bound, which holds for the linear estimator whose covariance either of the two covariances is.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.claims.matrix_syntax import identity, is_writable
from symcrlb.claims.parse import Vocabulary
from symcrlb.errors import SymcrlbError
from symcrlb.expr.conditions import NONNEGATIVE, POSITIVE, Condition
from symcrlb.expr.matrices import Entries, determinant, shape
from symcrlb.expr.names import Definitions, rewrite
from symcrlb.expr.nodes import Det, Entry, Transpose, column, grid
from symcrlb.kernel.signs.domain import Domain
from symcrlb.theory.results.verdicts import check_steps
from symcrlb.theory.results.verdicts import Status
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.theory import bound_proofs, estimators, quantities, weights

MAX_MINOR_ORDER = 4

_GRAM = ("metric", "sample_metric", "bound", "classical_bound")


@cache
def _is_checked() -> bool:
    return check_steps(bound_proofs.inequality()).status is Status.PROVED


class Theorems:
    """`holds` proves a condition on the claim's domain, at whose points all the mentioned quantities exist."""

    def __init__(
        self, vocabulary: Vocabulary, invertible: Callable[[], bool], holds: Callable[[Condition], bool]
    ) -> None:
        self._vocabulary, self._study, self._holds = vocabulary, vocabulary.study, holds
        self.definitions = self._study.definitions
        self._facts: list[Condition] = []
        self._definite: dict[Expr, bool] = {}
        self._unknowns: dict[str | Expr, Expr] = {}
        self._replaced: set[Symbol] = set()
        if weights.is_sum(self._study):
            self._replace(invertible)

    def _entry(self, name: str) -> Symbol:
        return Symbol(self.definitions.fresh(name))

    def _unknown(self, name: str, order: int, definite: bool) -> Expr:
        """A symmetric matrix of new symbols, of which it is known that its principal minors are not negative."""
        if name not in self._unknowns:
            upper = {(i, j): self._entry(f"{name}_{i}_{j}") for i in range(order) for j in range(i, order)}
            rows = [[upper[min(i, j), max(i, j)] for j in range(order)] for i in range(order)]
            sizes = range(1, order + 1) if order <= MAX_MINOR_ORDER else [1]
            minors = (
                determinant([[rows[i][j] for j in c] for i in c]) for k in sizes for c in combinations(range(order), k)
            )
            self._facts += [Condition(minor, ">" if definite else ">=") for minor in minors]
            self._unknowns[name] = self.definitions.define(name, grid(rows)) if order > 1 else rows[0][0]
            self._definite[self._unknowns[name]] = definite
        return self._unknowns[name]

    def _above(self, lower: Expr, name: str) -> Expr:
        """A matrix that exceeds a semidefinite one by another. Then so does its determinant."""
        order = shape(lower, self.definitions)[0]
        upper = lower + self._unknown(name, order, False)
        if 1 < order <= MAX_MINOR_ORDER and lower.is_Symbol:
            self._facts.append(Condition(Det(upper), ">=", Det(lower)))
        return upper

    def _is_tied_to_bound(self) -> bool:
        """Whether the estimator's bound exists and, if `bound` is that of some functions, is the same."""
        options, stated = self._vocabulary.options, self._vocabulary.mentioned["bound"]
        try:
            own = quantities.estimator_bound.of(self._study, **options)
        except SymcrlbError:
            return False
        needed = list(own.conditions)
        if options.get("of") is not None:
            if shape(own.value, self.definitions) != shape(stated, self.definitions):
                return False
            needed += self._vocabulary.notation.scalars(Condition(own.value, "=", stated))[0]
        return all(map(self._holds, needed))

    def _estimator_bound(self, order: int, bound: Expr | None) -> Expr:
        study, options = self._study, self._vocabulary.options
        if bound is None or not self._is_tied_to_bound():
            return self._unknown("estimator_bound", order, False)
        if options.get("of") is not None:
            return bound
        jacobian = grid(estimators.mean_slopes(estimators.estimator_of(study, options.get("estimator"))))
        if jacobian == identity(len(study.labels)):
            return bound
        product = jacobian * bound * Transpose(jacobian)
        name = self.definitions.define("estimator_bound", Entry(product, 0, 0) if order == 1 else product)
        self._definite[name] = False
        return name

    def _replace(self, invertible: Callable[[], bool]) -> None:
        mentioned = self._vocabulary.mentioned
        orders = {name: shape(symbol, self.definitions)[0] for name, symbol in mentioned.items()}
        of_parameters = self._vocabulary.options.get("of") is None
        known: dict[str, Expr] = {}
        for name in _GRAM:
            if name in mentioned:
                known[name] = self._unknown(name, orders[name], invertible() if "metric" in name else of_parameters)
        for name in ("asymptotic_covariance", "attaining_covariance"):
            if name in mentioned:
                classical = self._unknown("classical_bound", orders[name], of_parameters)
                known[name] = self._above(classical, f"{name}_excess")
        if order := next((orders[name] for name in ("escort_variance", "estimator_bound", "gap") if name in orders), 0):
            known["estimator_bound"] = self._estimator_bound(order, known.get("bound"))
            known["escort_variance"] = self._above(known["estimator_bound"], "gap")
            known["gap"] = self._unknowns["gap"]
        if "efficiency" in mentioned:
            shares = [self._entry(f"efficiency_{i}") for i in range(orders["efficiency"])]
            self._facts += [c for share in shares for c in (Condition(share, ">"), Condition(share, "<=", S.One))]
            known["efficiency"] = column(shares)
        self._replaced = {mentioned[name] for name in known.keys() & mentioned.keys()}
        renamed = {mentioned[name]: value for name, value in known.items() if name in mentioned}
        self.definitions = Definitions({**self.definitions, **renamed}, self.definitions.reserved)

    @property
    def reason(self) -> str:
        if self._vocabulary.mentioned.keys() <= set(_GRAM):
            return "It follows from the metric's being a total of squares with positive weights."
        return "It follows from the bound (17), whose proof for any model was checked."

    def _combination(self, matrix: Expr) -> dict[Expr, Expr] | None:
        """The matrix as a sum of multiples of semidefinite ones."""
        if matrix in self._definite:
            return {matrix: S.One}
        if matrix in self.definitions:
            return self._combination(self.definitions[matrix])
        if matrix.is_Pow and matrix.exp == -1 and (inner := self._combination(matrix.base)) and len(inner) == 1:
            ((base, scale),) = inner.items()
            self._definite[base**-1] = True  # It exists, or the claim would have no meaning.
            return {base**-1: 1 / scale}
        if matrix.is_Add:
            terms = [self._combination(term) for term in matrix.args]
            if all(term is not None for term in terms):
                known = [term for term in terms if term]
                return {key: Add(*(term.get(key, 0) for term in known)) for keys in known for key in keys}
        scalars, matrices = matrix.args_cnc()
        if scalars and len(matrices) == 1 and (inner := self._combination(matrices[0])):
            return {key: Mul(*scalars) * scale for key, scale in inner.items()}
        return None

    def imply(self, relation: Condition, domain: Domain, plain: Callable[[Expr], Expr], allowance: int) -> bool:
        """Whether a scalar relation, or an ordering of matrices, follows. `plain` writes a scalar for the domain."""
        if self._replaced.isdisjoint(self._study.definitions.nodes(relation.lhs, relation.rhs)):
            return False
        entries, ordering = Entries(self.definitions), self._vocabulary.notation.is_ordering(relation)

        def written(scalar: Expr) -> Expr:
            return plain(self.definitions.unfold(entries.scalar(self._without_determinants(scalar))))

        def known(goal: Expr) -> Domain:
            facts = (
                fact
                for fact in [fact.map(written) for fact in self._facts]
                if fact.lhs.free_symbols & goal.free_symbols
            )
            return Domain(
                [*(c.map(domain.definitions.unfold) for c in domain.conditions), *facts],
                domain.symbols,
                domain.integers,
            )

        if not is_writable(self._without_determinants(relation.difference), self.definitions) and not ordering:
            return False
        if not ordering:
            goal = relation.map(written)
            return prove(goal, known(goal.difference), allowance) is not None and _is_checked()
        terms = self._combination(relation.difference if 1 in relation.signs else -relation.difference)
        scales = {matrix: written(scale) for matrix, scale in (terms or {}).items()}
        signs = {matrix: known(scale).sign(scale) for matrix, scale in scales.items()}
        definite = any(sign == POSITIVE and self._definite[matrix] for matrix, sign in signs.items())
        semidefinite = terms is not None and all(sign <= NONNEGATIVE for sign in signs.values())
        return semidefinite and (definite or 0 in relation.signs) and _is_checked()

    def _without_determinants(self, scalar: Expr) -> Expr:
        """A large determinant is not written out: it becomes one more unknown, of the sign that its matrix gives."""

        def change(node: Expr) -> Expr | None:
            if not isinstance(node, Det) or shape(node.args[0], self.definitions)[0] <= MAX_MINOR_ORDER:
                return None
            terms = self._combination(node.args[0]) or {}
            if node not in self._unknowns:
                self._unknowns[node] = self._entry("det")
                if terms and all(scale.is_positive for scale in terms.values()):
                    self._facts.append(
                        Condition(self._unknowns[node], ">" if any(map(self._definite.get, terms)) else ">=")
                    )
            return self._unknowns[node]

        return rewrite(scalar, change, {})
