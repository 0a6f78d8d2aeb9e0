"""Orderings of the metrics, the bounds and the covariances, for the claims and the divisions that need them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sympy import Expr, S, Symbol

from symcrlb.errors import SymcrlbError
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import Entries, shape
from symcrlb.expr.nodes import Entry, Transpose, column, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import objection
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.rules.algebra import Algebra, Definition, Instance
from symcrlb.kernel.rules.order import Minor, OneTerm, Squares, Vector, gradient
from symcrlb.kernel.rules.unbiased import Sharpest, unbiasedness
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Probability, Space
from symcrlb.kernel.step import Step, Unproved
from symcrlb.symbolic.inequalities.search import prove
from symcrlb.theory.divergences import weights
from symcrlb.theory.lemmas import definiteness
from symcrlb.theory.lemmas.equality_case import strictly
from symcrlb.theory.lemmas.general import combined, identity, opened
from symcrlb.theory.lemmas.gram import above_classical, cramer_rao, gram_lemma, in_totals, mass, nested, positive
from symcrlb.theory.quantities.gram_bounds import without_redundant
from symcrlb.theory.study import Study

_SANDWICHES = ("asymptotic_covariance", "attaining_covariance")


def definite_quantity(study: Study, quantity: Quantity, domain: Domain) -> Step:
    """That a metric, its inverse, a bound or a sandwich covariance is positive definite."""
    problem, written = quantity.args[1], in_totals(study, domain, quantity)
    if quantity.name in _SANDWICHES:
        classical = definitions.bound(problem.classical)
        parts = [(above_classical(study, quantity, classical, domain),), (definite_quantity(study, classical, domain),)]
        return combined(quantity, ">", S.Zero, parts, *written)
    if quantity.name in ("bound", "inverse"):
        metric = quantity.args[2] if quantity.name == "inverse" else definitions.sample_metric(problem)
        study.evaluate(definitions.inverse(problem, metric))
        scale = [positive(study, definitions.normalizer(problem), domain)] if quantity.name == "bound" else []
        part = definite_quantity(study, metric, domain), 1 / scale[0].lhs if scale else S.One, metric**-1
        return combined(quantity, ">", S.Zero, [part], *written, *scale)
    known = definiteness.identified(study, definiteness.own_moments(study, problem), domain)
    return definiteness.definite_metric(study, quantity, known)


def diagonal(fact: Step, i: int) -> Step:
    """An ordering of matrices, at one entry of the diagonal."""
    if fact.lhs.is_commutative:
        return fact
    details = {"upper": fact.lhs, "lower": fact.rhs, "places": [i], "subproofs": (fact,)}
    return Minor(Entry(fact.lhs, i, i), Entry(fact.rhs, i, i), fact.domain, relation=fact.relation, **details)


def positive_variance(study: Study, covariance: Quantity, i: int, domain: Domain) -> Step:
    """Of a parameter, or of a function of them whose gradient does not vanish."""
    if covariance.name != "transformed":
        return diagonal(definite_quantity(study, covariance, domain), i)
    inner, jacobian = covariance.args[2], study.evaluate(covariance.args[3])
    row = grid([Entries(study.definitions).rows(jacobian.rhs)[i]])
    part = definite_quantity(study, inner, domain), S.One, row, True
    return combined(Entry(covariance, i, i), ">", S.Zero, [part], study.evaluate(covariance), study.evaluate(inner))


def inverted(study: Study, fact: Step) -> Step:
    """From A >= B > 0, that B^-1 >= A^-1. With D = B^-1 - A^-1, D is A^-1 (A - B) A^-1 + D B D."""
    upper, lower, domain = fact.lhs, fact.rhs, fact.domain
    below = definite_quantity(study, lower, domain)
    inverses = map(definiteness.has_inverse, (combined(upper, ">", S.Zero, [(fact,), (below,)]), below))
    matrices = [side for side in (upper, lower) if not side.is_commutative]
    symmetric = [Algebra(Transpose(u), u, domain, (*in_totals(study, domain, u),)) for u in matrices]
    parts = [(fact, S.One, upper**-1), (below, S.One, lower**-1 - upper**-1)]
    return combined(lower**-1, fact.relation, upper**-1, parts, *symmetric, *inverses)


def _pointwise(study: Study, space: Space, function: Expr, domain: Domain) -> Step | None:
    """That a function of a probability is not negative, from its sign between 0 and 1."""
    p = study.once("a probability", lambda: Symbol(study.definitions.fresh("u")))
    between = domain.assuming(Condition(p, ">"), Condition(p, "<=", S.One))
    general = prove(Condition(function.xreplace({space.p: p}), ">="), between)
    if general is None:
        return None
    whole, where = mass(study, space), study.in_rows(domain) if space.size is None else domain
    term = OneTerm(whole.lhs, space.p, where, relation=">=")
    at_most_one = combined(space.p, "<=", S.One, [(term, S.NegativeOne)], whole)
    return Instance(
        function, S.Zero, where, relation=">=", general=general, values={p: space.p}, subproofs=(general, at_most_one)
    )


def termwise(study: Study, quantity: Quantity, domain: Domain) -> Iterator[Step]:
    """A metric or the normalizer against its classical value, if every term of the difference has one sign."""
    problem, experiment = quantity.args[1], study.experiment
    space = experiment.replication if quantity.name == "metric" else experiment.y
    w = definiteness.weight_of(study, problem, space)
    if quantity.name == "normalizer":
        other, excess, vector, known = S.One, 1 / w - space.p, Vector(S.One), mass(study, space)
    else:
        other, excess, vector = problem.classical.quantity(quantity.name), w - 1 / space.p, gradient(space)
        known = opened(study, other, samples=False)
    premises, parts = (opened(study, quantity, samples=False), known), [(S.One, vector)]
    for upper, lower, weight in ((quantity, other, excess), (other, quantity, -excess)):
        if sign := _pointwise(study, space, weight, domain):
            details = {"space": space, "weight": weight, "parts": parts, "subproofs": (sign,)}
            yield Squares(upper, lower, domain, premises, relation=">=", **details)


def _restated(study: Study, fact: Step, lower: Expr, *values: Expr) -> Iterator[Step]:
    """The fact with another lower side, if the values of these quantities show that to be the same."""
    domain, definitions_ = fact.domain, study.definitions
    if lower != fact.rhs and shape(lower, definitions_) == shape(fact.rhs, definitions_):
        written = [step for step in in_totals(study, domain, lower, fact.rhs) if step.lhs not in values]
        same = Algebra(fact.rhs, lower, domain, (*written, *map(study.evaluate, values)))
        if not isinstance(objection(same), str):
            yield combined(fact.lhs, fact.relation, lower, [(fact,)], same)


def _of_an_estimator(study: Study, quantity: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    problem, estimator = quantity.args[1:]
    study.evaluate(definitions.estimator_bound(problem, estimator))
    weak, slopes = cramer_rao(study, problem, estimator, domain), definitions.mean_jacobian(problem, estimator)
    bound = definite_quantity(study, definitions.bound(problem), domain)
    yield combined(weak.rhs, ">=", S.Zero, [(bound, S.One, slopes)], *in_totals(study, domain, weak.rhs))
    for fact in (fact for make in (lambda: weak, lambda: strictly(study, weak)) if (fact := make())):
        yield fact
        gap = definitions.gap(problem, estimator)
        yield combined(gap, fact.relation, S.Zero, [(fact,)], *in_totals(study, domain, gap))
        for other in (other for other in others if other.name in ("bound", "transformed")):
            yield from _restated(study, fact, other, slopes, *other.args[3:])


def _is_gram_bound(quantity: Quantity) -> bool:
    return isinstance(quantity.formula, Quantity) and quantity.formula.name == "gram_bound"


def _as_gram_bound(study: Study, bound: Quantity, domain: Domain) -> Step:
    """That a bound is the `gram_bound` of functions that are independent."""
    smaller = without_redundant(study, bound.formula)
    return Definition(bound, smaller.rhs, domain, subproofs=() if smaller.lhs == smaller.rhs else (smaller,))


def _above_gram_bound(study: Study, variance: Quantity, bound: Quantity, domain: Domain) -> Step:
    """The Gram lemma, for an estimator that responds to the bound's functions as an unbiased one does."""
    (problem, estimator), written = variance.args[1:], _as_gram_bound(study, bound, domain)
    functions, slopes = written.rhs.args[2:]
    own, matrix = definitions.mean_response(problem, functions, estimator), definitions.gram_matrix(problem, functions)
    lower = definitions.gram_bound(problem, functions, own)
    fact = gram_lemma(study, lower, estimator, Vector(column(functions)), matrix, own, domain)
    unbiased = Algebra(own, slopes, domain, (study.evaluate(own), study.evaluate(slopes)))
    same = Algebra(lower, bound, domain, (written, unbiased, *in_totals(study, domain, lower, written.rhs)))
    return combined(variance, ">=", bound, [(fact,)], same)


def _above_cramer_rao(study: Study, bound: Quantity, other: Quantity, domain: Domain) -> Iterator[Step]:
    """A bound whose functions include the gradient is at least (17), which is the `gram_bound` of that alone."""
    written = _as_gram_bound(study, bound, domain)
    (problem, functions, slopes), fewer = written.rhs.args[1:], gradient(study.experiment.y).components
    if {*fewer} <= {*functions} and shape(other, study.definitions) == shape(bound, study.definitions):
        lower = definitions.unbiased_bound(problem, fewer, slopes.args[3])
        metric = definitions.sample_metric(problem)
        study.evaluate(definitions.inverse(problem, metric))
        equal = identity(study, definitions.gram_matrix(problem, lower.args[2]), metric, samples=False)
        study.once(("value", equal.lhs), lambda: study.then(equal))  # So it has an inverse where the metric does.
        fact, values = nested(study, written.rhs, lower, domain), [lower.args[3], *other.args[3:]]
        fact = replace(fact, premises=(equal, *fact.premises))
        opening = [step for step in in_totals(study, domain, lower, other) if step.lhs not in values]
        same = Algebra(lower, other, domain, (*opening, equal, *map(study.evaluate, values)))
        yield combined(bound, ">=", other, [(fact,)], written, same)


def _around_sharp_bound(study: Study, sharp: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    for other in others:
        if other.name in ("escort_variance", "gap"):
            variance = definitions.escort_variance(*other.args[1:])
            with suppress(Unproved):
                mean, everywhere = unbiasedness(variance, sharp.args[-1], domain)
                unbiased = Algebra(mean.lhs, mean.rhs, everywhere, (study.evaluate(mean.lhs),))
                yield Sharpest(variance, sharp, domain, relation=">=", subproofs=(unbiased,))
        elif not isinstance(objection(step := Sharpest(sharp, other, domain, relation=">=")), str):
            yield step


def _of_a_sandwich(study: Study, quantity: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    classical = definitions.bound(quantity.args[1].classical)
    yield (fact := above_classical(study, quantity, classical, domain))
    # With as many parameters as the outcomes leave free, every estimator that solves (4) is efficient.
    is_saturated = not study.support.axes and len(study.support.outcomes) == len(study.labels) + 1
    for other in (other for other in others if is_saturated and other.name in _SANDWICHES and other != quantity):
        yield from _restated(study, fact, other, classical, other)


def _of_functions(study: Study, quantity: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    inner, jacobian = quantity.args[2:]
    for fact in _about(study, inner, [other.args[2] for other in others if other.name == "transformed"], domain):
        sides = [u if u == 0 else definitions.transformed(u.args[1], u, jacobian) for u in (fact.lhs, fact.rhs)]
        yield combined(sides[0], ">=", sides[1], [(fact, S.One, jacobian)], *in_totals(study, domain, *sides))


def _of_efficiency(study: Study, quantity: Quantity, domain: Domain) -> Iterator[Step]:
    classical, robust, order = quantity.args[2:]
    upper, lower = (side.args[2] if side.name == "transformed" else side for side in (robust, classical))
    fact, written = above_classical(study, upper, lower, domain), in_totals(study, domain, quantity)
    if robust.name == "transformed":
        fact = combined(robust, ">=", classical, [(fact, S.One, robust.args[3])], *written[1:])
    lowers, uppers = ([positive_variance(study, side, i, domain) for i in range(order)] for side in (classical, robust))
    exists = Algebra(quantity.formula, quantity.formula, domain, (*uppers,))
    ratios = replace(written[0], subproofs=(exists,))
    for i, (lower, upper) in enumerate(zip(lowers, uppers, strict=True)):
        yield combined(Entry(quantity, i, 0), ">", S.Zero, [(lower, 1 / upper.lhs)], ratios, upper)
        yield combined(S.One, ">=", Entry(quantity, i, 0), [(diagonal(fact, i), 1 / upper.lhs)], ratios, upper)


def _centred_squares(study: Study, variability: Quantity, domain: Domain) -> Step:
    x, i = study.x, study.experiment.i
    tilted = definiteness.weight_of(study, variability.args[1], x) * Probability(x, i)
    premises = opened(study, variability, samples=False), mass(study, x)
    parts = [(S.One, Vector(tilted - x.total(x.p * tilted), i))]
    return Squares(variability, S.Zero, domain, premises, relation=">=", space=x, weight=x.p, parts=parts)


def _about(study: Study, quantity: Quantity, others: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    name, is_classical = quantity.name, quantity.args[1].divergence is None
    if name == "variability":
        yield _centred_squares(study, quantity, domain)
    if name in ("metric", "sample_metric", "sensitivity"):
        yield definiteness.definite_metric(study, quantity)
    if name in ("metric", "sample_metric", "sensitivity", "bound", *_SANDWICHES):
        yield definite_quantity(study, quantity, domain)
    if name in _SANDWICHES:
        yield from _of_a_sandwich(study, quantity, others, domain)
    elif name in ("escort_variance", "estimator_bound", "gap"):
        for bound in filter(_is_gram_bound, others):
            variance = definitions.escort_variance(*quantity.args[1:])
            if shape(variance, study.definitions) == shape(bound, study.definitions):
                yield _above_gram_bound(study, variance, bound, domain)
        yield from _of_an_estimator(study, quantity, others, domain)
    elif _is_gram_bound(quantity):
        for other in (other for other in others if other.name in ("bound", "transformed")):
            yield from _above_cramer_rao(study, quantity, other, domain)
    elif name == "sharp_bound":
        yield from _around_sharp_bound(study, quantity, others, domain)
    elif name == "transformed":
        yield from _of_functions(study, quantity, others, domain)
    elif name == "efficiency":
        yield from _of_efficiency(study, quantity, domain)
    elif name in ("metric", "sample_metric", "normalizer") and not is_classical and weights.is_sum(study):
        yield from termwise(study, quantity, domain) if all(axis.discrete for axis in study.support.axes) else ()


def facts(study: Study, quantities: Sequence[Quantity], domain: Domain) -> Iterator[Step]:
    """Steps A >= B or A > B about these quantities. Each is only a candidate, until it is completed and checked."""
    seen = set()
    for quantity in quantities:
        with suppress(SymcrlbError):  # A quantity that a lemma compares with may not exist.
            for fact in _about(study, quantity, quantities, domain):
                if fact.statement not in seen:
                    seen.add(fact.statement)
                    yield fact
