"""The Bayesian bound, whose means are integrals over the parameters themselves.

A prior is a token for a `Support`: its density pi, on a range for each parameter. Let rho be the gradient of log pi.
"""

from sympy import Expr

from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.matrices import Entries, congruent
from symcrlb.expr.nodes import Index, Token, grid
from symcrlb.kernel.definitions import Problem, definition, jacobian, normalizer
from symcrlb.kernel.spaces import Probability
from symcrlb.kernel.support import over_axes


def _integral(problem: Problem, prior: Token, integrand: Expr) -> Expr:
    experiment, axes = problem.experiment, prior.meaning.axes
    assert experiment.family
    parameters = experiment.family.parameters
    if tuple(axis.variable for axis in axes) != parameters or not experiment.fixed.keys().isdisjoint(parameters):
        raise TypeError("A prior runs over every parameter, and none of them has a value.")
    return over_axes(axes, integrand)


@definition
def bayesian_information(problem: Problem, prior: Token) -> Expr:
    """The prior's mean of the total of (grad P + rho P) (grad P + rho P)^T over the escort.

    Each of its three parts must converge. By the last, nothing is lost at the ends in integrating by parts.
    """
    experiment, density = problem.experiment, prior.meaning.outcomes[0].probability
    y, positions = experiment.y, Index.values(experiment.i)
    rho = [differentiate(density, axis.variable, experiment.definitions) / density for axis in prior.meaning.axes]

    def inner(u: Expr, v: Expr) -> Expr:
        return y.total(problem.weight(y) * u * v)

    def entry(i: Expr, j: Expr) -> Expr:
        first, second = Probability(y, i), Probability(y, j)
        cross = rho[i] * inner(y.p, second) + rho[j] * inner(y.p, first)
        parts = inner(first, second), cross, rho[i] * rho[j] * inner(y.p, y.p)
        return sum(_integral(problem, prior, density * normalizer(problem) * part) for part in parts)

    return grid([[entry(min(i, j), max(i, j)) for j in positions] for i in positions])


@definition
def prior_jacobian(problem: Problem, prior: Token, targets: Token) -> Expr:
    """The prior's mean of the targets' Jacobian."""
    density = prior.meaning.outcomes[0].probability
    rows = Entries(problem.experiment.definitions).rows(jacobian(problem, targets).formula)
    return grid([[_integral(problem, prior, density * slope) for slope in row] for row in rows])


@definition
def bayesian_bound(problem: Problem, prior: Token, targets: Token) -> Expr:
    inverted = bayesian_information(problem, prior) ** -1
    return congruent(prior_jacobian(problem, prior, targets), inverted, problem.experiment.definitions)
