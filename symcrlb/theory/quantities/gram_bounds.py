"""The bound h Gamma^-1 h^T of any list of functions of the sample."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from sympy import Add, Expr, Mul, S, Tuple

from symcrlb.errors import DivergentError, DomainError, UndecidedError
from symcrlb.expr.conditions import ZERO, Cause, Condition, requirements
from symcrlb.expr.matrices import Entries, congruent, is_unit_matrix, matrix_product
from symcrlb.expr.names import Axes, rewrite, size, term_by_term
from symcrlb.expr.nodes import Det, Index, Total, Transpose, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Problem
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.closed_forms import TermByTerm
from symcrlb.kernel.rules.dependence import Redundant
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.numeric.counterexample import counterexample
from symcrlb.printing.text import at_text, brief
from symcrlb.symbolic.simplify.choose_form import doubtful_factors
from symcrlb.symbolic.simplify.factor import factored, product_of, tidy
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.lemmas.general import put_in
from symcrlb.theory.study import Study, method

BUDGET = 1_000_000
MAX_ROWS = 6
MAX_SIZE = 2000
TRIED_POINTS = 4


def _by_terms(study: Study, total: Expr, *factors: Expr) -> Step:
    """The total of a product of sums."""
    terms = (total.of(Mul(*chosen)) for chosen in product(*map(Add.make_args, factors)))
    written = Add(*terms)
    return study.evaluate(total) if written == total else study.then(study.equal(total, written))


def _lettered(study: Study, letter: str, quantity: Expr, step: Step, axes: Axes) -> Step:
    """The step with a name for its value, by which a report also calls the quantity."""
    named = study.named(letter, step, axes)
    if named.rhs != step.rhs:
        study.experiment.letters[quantity] = named.rhs.name
    return named


@method
def _gram_matrix(study: Study, quantity: Expr) -> Step:
    (problem, functions), y = quantity.args[1:], study.experiment.y
    w = problem.weight(y)
    weights.require_bound(study, problem)

    def entry(u: Expr, v: Expr) -> Step:
        total = y.total(w * u * v)
        return study.once(("gram", total), lambda: _by_terms(study, total, w, u, v))

    step = study.entry_by_entry(quantity.formula, [[entry(u, v) for v in functions] for u in functions])
    return _lettered(study, "Gamma", quantity, step, (_labels(functions),) * 2)


def _labels(functions: Tuple) -> tuple[str, ...]:
    return tuple(str(k + 1) for k in range(len(functions)))


@method
def _mean_response(study: Study, quantity: Expr) -> Step:
    (functions, estimator), y = quantity.args[2:], study.experiment.y
    statistics = map(estimator, Index.values(estimator.a))
    rows = [[_by_terms(study, y.total(a * u), a, u) for u in functions] for a in statistics]
    return study.entry_by_entry(quantity.formula, rows)


@method
def _response(study: Study, quantity: Expr) -> Step:
    rows = Entries(study.definitions).rows(quantity.formula)
    needing = study.needed(*(c for row in rows for u in row for c in requirements(study.definitions.unfold(u))))
    short = grid([[tidy(entry, study.domain.assuming(*needing)) for entry in row] for row in rows])
    return study.equal(quantity.formula, short, needing=needing)


def _row_by_row(study: Study, matrix: Expr) -> Step:
    """Its value with the sums over a short design written out, where a dependence can be seen."""
    step, names = study.evaluate(matrix), study.definitions
    if not study.model.rows or study.model.rows[0].count > MAX_ROWS:
        return step

    def opened(node: Expr) -> Expr | None:
        return node if isinstance(node, Total) else rewrite(names[node], opened, {}) if node in names else None

    def written(total: Total) -> Step:
        terms = term_by_term(names.unfold(total))
        needing = [*study.conditions(step), *study.needed(*requirements(terms))]
        return study.step(TermByTerm, total, terms, needing=needing)

    value = rewrite(step.rhs, opened, {})
    terms = [written(u) for u in outermost(value, lambda node: isinstance(node, Total)) if u.is_listed]
    return study.equal(matrix, put_in(value, terms), study.equal(matrix, value, step), *terms)


def _combinations(study: Study, problem: Problem, functions: Tuple, domain: Domain) -> dict[int, dict[int, Expr]]:
    """For each function that is shown to depend on earlier ones, its coefficients on those that do not.

    That is the same under every weight, so the classical Gram matrix is reduced, which has no symbolic powers.
    """
    own = study.evaluate(definitions.gram_matrix(problem, functions)).rhs
    if counterexample(Det(own), ZERO, domain, TRIED_POINTS) is not None:
        return {}
    try:
        matrix = _row_by_row(study, definitions.gram_matrix(problem.classical, functions)).rhs
    except DivergentError:
        return {}
    order, pivots, found = len(functions), dict[int, list[Expr]](), dict[int, dict[int, Expr]]()

    def short(row: Iterable[Expr]) -> list[Expr]:
        return [u if (v := factored(u, domain, study.definitions, True, BUDGET)) is None else v for u in row]

    for k, row in enumerate(Entries(study.definitions).rows(matrix)):
        row = short([*row, *(S(int(j == k)) for j in range(order))])
        for j, pivot in pivots.items():
            row = short(u - row[j] / pivot[j] * v for u, v in zip(row, pivot, strict=True))
            if max(size(u, MAX_SIZE) for u in row) >= MAX_SIZE:
                return found
        if row[k] == 0:
            found[k] = {j: -row[order + j] for j in pivots}
        else:
            pivots[k] = row
    return found


def _require_matching(study: Study, response: Step, combinations: dict[int, dict[int, Expr]], domain: Domain) -> None:
    """An estimator responds to a combination of functions with that combination of its responses."""
    rows = zip(response.lhs.args[3].labels, Entries(study.definitions).rows(response.rhs), strict=True)
    for (target, row), (k, coefficients) in product(rows, combinations.items()):
        if is_zero(excess := row[k] - Add(*(c * row[j] for j, c in coefficients.items())), domain):
            continue
        at = at_text(study.fixed)
        if counterexample(excess, ZERO, domain, TRIED_POINTS) is None:
            raise UndecidedError(f"It is not decided whether {target} has an unbiased estimator{at}.")
        unless = f", except perhaps where {brief(tidy(excess, domain))} = 0" if 0 in domain.sign(excess) else ""
        raise DivergentError(
            f"No unbiased estimator of {target} exists{at}, so its bound is infinite: the mean of every estimator "
            f"obeys a linear relation that {target} does not{unless}."
        )


def without_redundant(study: Study, bound: Expr) -> Step:
    """That a `gram_bound` is that of functions of which none is shown to depend on the others."""

    def derive() -> Step:
        problem, functions, slopes = bound.args[1:]
        whole, response = study.evaluate(definitions.gram_matrix(problem, functions)), study.evaluate(slopes)
        domain = study.where(bound, study.conditions(whole, response))
        combinations = {} if study.facts_about(Det(whole.rhs)) else _combinations(study, problem, functions, domain)
        if not combinations:
            return study.equal(bound, bound)
        _require_matching(study, response, combinations, domain)
        kept = [k for k in range(len(functions)) if k not in combinations]
        if not kept:
            raise DomainError("The bound says nothing here, as all its functions are zero. Choose other points.")
        rows = [[S(combinations.get(k, {k: 1}).get(j, 0)) for j in kept] for k in range(len(functions))]
        frame, own = grid(rows), Tuple(*(functions[k] for k in kept))
        smaller = definitions.gram_bound(problem, own, problem.quantity(slopes.name, own, *slopes.args[3:]))
        needing = _independence(study, *(c for row in rows for u in row for c in requirements(u)))
        whole, matrix = (_row_by_row(study, definitions.gram_matrix(problem, each)) for each in (functions, own))
        part = study.evaluate(smaller.args[3])
        spanned = congruent(frame, matrix.lhs, study.definitions)
        matching = matrix_product((part.lhs, Transpose(frame)), study.definitions)
        proofs = (
            study.equal(whole.lhs, spanned, whole, matrix, needing=needing),
            study.equal(slopes, matching, response, part, needing=needing),
        )
        return study.step(Redundant, bound, smaller, study.evaluate(smaller), combinations=frame, subproofs=proofs)

    return study.once(("reduced", bound), derive)


def _independence(study: Study, *conditions: Condition) -> list[Condition]:
    return study.needed(*(replace(condition, cause=Cause.INDEPENDENT) for condition in conditions))


@method
def _gram_bound(study: Study, quantity: Expr) -> Step:
    problem, functions, slopes = quantity.args[1:]
    if (smaller := without_redundant(study, quantity)).rhs != quantity:
        return study.then(smaller)
    matrix, normalizer = map(
        study.evaluate, (definitions.gram_matrix(problem, functions), definitions.normalizer(problem))
    )
    response = study.evaluate(slopes)
    if not (is_unit := is_unit_matrix(response.rhs)):
        response = _lettered(study, "H", slopes, response, (slopes.args[3].labels, _labels(functions)))
    known, domain = study.facts_about(Det(matrix.rhs)), study.where(quantity, study.conditions(matrix))
    doubtful = [] if known else doubtful_factors(Det(matrix.rhs), domain)
    needing = [*study.conditions(matrix), *_independence(study, *(Condition(u, "!=") for u in doubtful))]
    inverse = product_of([(matrix.rhs, -S.One)], study.domain) if matrix.rhs.is_commutative else matrix.rhs**-1
    value = congruent(S.One if is_unit else response.rhs, inverse, study.definitions) / normalizer.rhs
    return study.equal(quantity.formula, value, matrix, response, normalizer, *known, needing=needing)
