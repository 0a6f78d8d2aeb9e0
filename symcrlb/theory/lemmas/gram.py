"""The Gram lemma: a total of squares is not negative. The bound (17) and the classical bound both come from it."""

from collections.abc import Sequence
from dataclasses import replace

from sympy import Expr, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import matrix_product
from symcrlb.expr.nodes import Index, Transpose, column, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Estimator, Problem, Quantity
from symcrlb.kernel.rules.algebra import THEOREM_OF, Algebra, Definition, Known
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Squares, Vector, gradient, gram
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Likelihood, Probability, Space
from symcrlb.kernel.step import Step
from symcrlb.symbolic.inequalities.equations import applies
from symcrlb.theory.context.context import Context, outermost
from symcrlb.theory.lemmas.definiteness import weight_of
from symcrlb.theory.lemmas.general import combined, identity, opened

_SYMMETRIC = {"metric", "sample_metric", "sensitivity", "variability", "sample_variability", "escort_variance"}
_SYMMETRIC |= {"gram_matrix"}


def quantities_in(*formulas: Expr) -> list[Quantity]:
    return list(dict.fromkeys(q for formula in formulas for q in outermost(formula, lambda u: isinstance(u, Quantity))))


def in_totals(study: Context, domain: Domain, *formulas: Expr) -> list[Step]:
    """Equations that write quantities as products of the matrices of totals, and say which of those are symmetric."""
    steps: dict[Expr, Step] = {}
    pending = quantities_in(*formulas)
    for quantity in pending:
        if quantity.name in _SYMMETRIC and not quantity.is_commutative:
            steps[quantity] = study.once(("symmetric", quantity), lambda: _symmetric(study, quantity))  # noqa: B023
        elif quantity.name not in _SYMMETRIC and (quantity.formula.has(Quantity) or quantity.formula == 1):
            theorem = THEOREM_OF.get(quantity.name)
            sides = quantity, quantity.formula, domain
            steps[quantity] = Known(*sides, known=theorem) if theorem else Definition(*sides)
            pending += [part for part in quantities_in(quantity.formula) if part not in pending]
    return list(steps.values())


def _symmetric(study: Context, matrix: Quantity) -> Step:
    return study.equal(Transpose(matrix), matrix, opened(study, matrix, samples=False))


def positive(study: Context, quantity: Expr, domain: Domain) -> Step:
    """A normalizer is positive even if its closed form hides that. The sign of that form is then left as a need."""
    plain = Signs(quantity, S.Zero, domain, (value := study.evaluate(quantity),), relation=">")
    if quantity.name != "normalizer" or applies(plain):
        return plain
    return combined(quantity, ">", S.Zero, [(Condition(value.rhs, ">"),)], value, domain=domain)


def mass(study: Context, space: Space, *indices: Expr) -> Step:
    """That a space's probabilities total 1, or their derivatives 0."""
    total = space.total(Probability(space, *indices))
    return study.evaluate(total) if space.size is None else identity(study, total, S.Zero if indices else S.One)


def projection(
    study: Context,
    sides: tuple[Expr, Expr],
    domain: Domain,
    space: Space,
    weight: Expr,
    parts: Sequence[tuple[Expr, Vector]],
    blocks: Sequence[Expr],
    *facts: Step,
) -> Squares:
    """The sides differ by the total of weight r r^T, where r is a combination of two functions u and v of the outcome.

    `blocks` are the weighted totals of u u^T, u v^T and v v^T, in terms of quantities.
    """
    (_, u), (_, v), experiment = *parts, study.experiment
    masses = [mass(study, space, *indices) for indices in dict.fromkeys([(), (experiment.i,), (experiment.j,)])]
    others = sorted((p for p in v.entry.atoms(Likelihood) if not p.has(Index) and p != space.p), key=str)
    masses += [study.evaluate(total) for p in others if (total := space.total(p)) not in {u.lhs for u in masses}]
    wanted = zip([(u, u), (u, v), (v, u), (v, v)], [*blocks[:2], Transpose(blocks[1]), blocks[2]], strict=True)
    equations = []
    for total, value in {gram(space, weight, *pair): value for pair, value in wanted}.items():
        used = [step for side in (total, value) if (step := opened(study, side, samples=False)).lhs != step.rhs]
        equations.append(Algebra(total, value, domain, (*used, *masses)))
    premises = (*equations, *facts, *in_totals(study, domain, *sides, *blocks))
    return Squares(*sides, domain, premises, relation=">=", space=space, weight=weight, parts=parts)


def gram_lemma(
    study: Context, bound: Quantity, estimator: Estimator, functions: Vector, matrix: Expr, slopes: Expr, domain: Domain
) -> Squares:
    """Under the escort, what is left of the estimator beside w times some functions of the sample has a covariance.

    So its own is at least the `bound`, slopes matrix^-1 slopes^T over the normalizer. The functions must total 0,
    `matrix` is the total of w times their products, and `slopes` that of the estimator times them.
    """
    y, a, problem = study.experiment.y, estimator.a, bound.args[1]
    w, normalizer = weight_of(study, problem, y), definitions.normalizer(problem)
    escort, variance = 1 / (w * normalizer), definitions.escort_variance(problem, estimator)
    centred = Vector(estimator(a) - y.total(escort * estimator(a)), a)
    if functions.entry.is_commutative:
        scores = Vector(w * functions.entry, functions.index)
    else:
        scores = Vector(column([w * u for u in functions.components]))
    inverse = matrix**-1 if matrix.name == "gram_matrix" else definitions.inverse(problem, matrix)
    parts = [(S.One, centred), (-slopes * inverse, scores)]
    blocks = [variance, slopes / normalizer, matrix / normalizer]
    return projection(study, (variance, bound), domain, y, escort, parts, blocks, positive(study, normalizer, domain))


def cramer_rao(study: Context, problem: Problem, estimator: Estimator, domain: Domain) -> Squares:
    """(17), whose functions are the gradient of the sample's probability."""
    bound, slopes = definitions.estimator_bound(problem, estimator), definitions.mean_jacobian(problem, estimator)
    functions, matrix = gradient(study.experiment.y), definitions.sample_metric(problem)
    return gram_lemma(study, bound, estimator, functions, matrix, slopes, domain)


def nested(study: Context, upper: Quantity, lower: Quantity, domain: Domain) -> Squares:
    """Of two values of `gram_bound`, that with more functions is the larger: by what its projection has left."""
    (problem, functions, slopes), (_, fewer, own), y = upper.args[1:], lower.args[1:], study.experiment.y
    w, normalizer = weight_of(study, problem, y), definitions.normalizer(problem)
    chosen = grid([[S(int(u == v)) for v in fewer] for u in functions])
    large, small = (definitions.gram_matrix(problem, each) for each in (functions, fewer))
    u, v = (Vector(column([w * function for function in each])) for each in (functions, fewer))
    picked = matrix_product((slopes, chosen), study.definitions)
    responses = Algebra(own, picked, domain, (study.evaluate(own), study.evaluate(slopes)))
    parts = [(slopes * large**-1, u), (-own * small**-1, v)]
    blocks = [large / normalizer, large * chosen / normalizer, small / normalizer]
    sign = positive(study, normalizer, domain)
    squares = projection(study, (upper, lower), domain, y, 1 / (w * normalizer), parts, blocks, sign)
    return replace(squares, premises=(*(step for step in squares.premises if step.lhs != own), responses))


def above_classical(study: Context, covariance: Quantity, classical: Expr, domain: Domain) -> Step:
    """A sandwich covariance is that of G^-1 times the tilted score, whose part along the score is F^-1 times that."""
    problem, experiment, i = covariance.args[1], study.experiment, study.experiment.i
    whole = definitions.sample_metric(problem.classical)
    if covariance.name == "attaining_covariance":
        space, n, bread, meat = experiment.y, S.One, definitions.sample_metric, definitions.sample_variability
    else:
        space, n, bread, meat = experiment.x, study.n, definitions.sensitivity, definitions.variability
    metric, fisher = bread(problem), bread(problem.classical)
    study.evaluate(definitions.inverse(problem.classical, fisher))
    tilted, score = weight_of(study, problem, space) * Probability(space, i), Probability(space, i) / space.p
    parts = [(metric**-1, Vector(tilted - space.total(space.p * tilted), i)), (-(fisher**-1), Vector(score, i))]
    blocks = [meat(problem) / n, metric / n, fisher / n]
    adding = [] if whole == fisher else [identity(study, whole, n * fisher)]
    return projection(study, (covariance, classical), domain, space, space.p / n, parts, blocks, *adding)
