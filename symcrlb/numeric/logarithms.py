"""The logarithm of a positive formula, written so that it neither underflows nor overflows in floating point."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter

import sympy
from sympy import Add, Expr, Function, Mul, S, exp, log, loggamma

from symcrlb.expr.choice import GAP, Choice
from symcrlb.expr.conditions import NEGATIVE, NONNEGATIVE, requirements_of
from symcrlb.expr.functions import through_erf
from symcrlb.expr.names import rewrite, size, substitute
from symcrlb.expr.nodes import as_power
from symcrlb.expr.special import besseli, besselk
from symcrlb.kernel.cases import in_case
from symcrlb.kernel.signs.domain import Domain
from symcrlb.symbolic.simplify.factor import factored

MAX_FACTORED_SIZE = 60


class LogSum(Function):
    """log(exp(u) + exp(v))."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return exp(-LogSum(S.Zero, self.args[2 - argindex] - self.args[argindex - 1]), evaluate=False)


class LogErfc(Function):
    """log(erfc(u))."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return -2 * exp(-(self.args[0] ** 2) - self, evaluate=False) / sympy.sqrt(sympy.pi)


class LogGap(Function):
    """log(exp(u) - exp(v))."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return (3 - 2 * argindex) * exp(self.args[argindex - 1] - self, evaluate=False)


class LogErfGap(Function):
    """log(erf(u) - erf(v))."""

    def fdiff(self, argindex: int = 1) -> Expr:
        height = exp(-(self.args[argindex - 1] ** 2) - self, evaluate=False)
        return (6 - 4 * argindex) * height / sympy.sqrt(sympy.pi)


class LogBessel(Function):
    """LogBessel(side, nu, u) is log(I_nu(u)) for the side 1, and log(K_nu(u)) for -1."""

    def fdiff(self, argindex: int = 3) -> Expr:
        side, nu, u = self.args
        if argindex == 2:
            return _bessel(side, nu, u).fdiff(1) / _bessel(side, nu, u)
        return side * exp(LogBessel(side, nu + 1, u) - self, evaluate=False) + nu / u


def _bessel(side: Expr, nu: Expr, u: Expr) -> Expr:
    return (besseli if side > 0 else besselk)(nu, u)


_exp = partial(exp, evaluate=False)
# What each stands for the logarithm of.
_MEANINGS: dict[type, Callable[..., Expr]] = {
    LogSum: lambda u, v: _exp(u) + _exp(v),
    LogGap: lambda u, v: 2 * _exp((u + v) / 2) * sympy.sinh((u - v) / 2, evaluate=False),
    LogErfc: sympy.erfc,
    LogBessel: _bessel,
    LogErfGap: lambda u, v: sympy.erf(u) - sympy.erf(v),
}
_DIFFERENCES: dict[type, Callable[[Expr, Expr], Expr]] = {
    sympy.erf: LogErfGap,
    sympy.erfc: lambda u, v: LogErfGap(v, u),
    sympy.tanh: lambda u, v: log(2) + LogGap(u - v, v - u) - LogSum(u, -u) - LogSum(v, -v),
}


def plainly(formula: Expr, done: dict[Expr, Expr]) -> Expr:
    """The formula in the ordinary functions, for balls, whose exponents have no limit."""

    def change(node: Expr) -> Expr | None:
        if node.func is not exp and node.func not in _MEANINGS:
            return None
        parts = [plainly(part, done) for part in node.args]
        return _exp(*parts) if node.func is exp else log(_MEANINGS[node.func](*parts), evaluate=False)

    return rewrite(formula, change, done)


def gammas_of(factor: Expr) -> list[tuple[Expr, Expr]]:
    """The arguments and the powers of the gamma functions whose product a factor is."""
    base, power = factor.as_base_exp()
    if isinstance(base, sympy.binomial):
        top, bottom = base.args
        return [(top + 1, power), (bottom + 1, -power), (top - bottom + 1, -power)]
    if isinstance(base, sympy.gamma | sympy.factorial):
        return [(base.args[0] + int(isinstance(base, sympy.factorial)), power)]
    return []


def _log_gammas(factor: Expr) -> Expr:
    return Add(*(power * loggamma(argument, evaluate=False) for argument, power in gammas_of(factor)))


def overflow_free(summand: Expr) -> Expr:
    """With each product of powers and gamma functions as one exponential, since r^k and k! overflow by themselves."""
    logs = (node for node in summand.atoms(log) if isinstance(node.args[0], sympy.gamma | sympy.factorial))
    summand = summand.xreplace({node: _log_gammas(node.args[0]) for node in logs})
    if summand.is_Add:
        return Add(*map(overflow_free, summand.args))
    logarithms, others = [], []
    for factor in Mul.make_args(summand):
        base, exponent = as_power(factor)
        if gammas_of(factor) and requirements_of(base.func, base.args):  # binomial(m, 2) may be negative.
            logarithms.append(_log_gammas(factor))
        elif isinstance(base, exp):
            logarithms.append(exponent * base.args[0])
        elif not exponent.is_Integer and not base.is_nonpositive:
            logarithms.append(exponent * log(base, evaluate=False))
        else:
            others.append(overflow_free(factor) if factor.is_Add else factor)
    return Mul(*others, _exp(Add(*logarithms)), evaluate=False) if logarithms else Mul(*others)


def logarithm(formula: Expr, domain: Domain) -> Expr:
    """log(formula), split over those factors whose sign is proved on the domain."""
    if formula in domain.definitions:
        return logarithm(domain.definitions[formula], domain)
    formula = through_erf(formula)
    if isinstance(formula, Choice):
        inside = {u: in_case(formula.test, signs, domain) or domain for u, signs in formula.cases().items()}
        return Choice(formula.test, *(u if u == GAP else logarithm(u, inside[u]) for u in formula.args[1:]))
    if formula.is_Mul:
        return _of_product(formula, domain)
    if formula.is_Pow:
        base, exponent = formula.args
        if domain.sign(base) <= NONNEGATIVE or not exponent.is_Integer:
            return exponent * logarithm(base, domain)
    if isinstance(formula, exp):
        return formula.args[0]
    if isinstance(formula, sympy.gamma | sympy.factorial | sympy.binomial) and domain.is_positive(formula):
        return _log_gammas(formula)
    if isinstance(formula, besseli | besselk) and domain.is_positive(formula) and domain.is_positive(formula.args[1]):
        return LogBessel(1 if isinstance(formula, besseli) else -1, *formula.args)
    if isinstance(formula, sympy.erfc):
        return LogErfc(*formula.args)
    return _of_sum(formula, domain) if formula.is_Add else log(formula, evaluate=formula.is_Rational)


def _of_product(product: Expr, domain: Domain) -> Expr:
    terms, doubtful = [], []
    for factor in product.args:
        if domain.sign(factor) <= NONNEGATIVE:
            terms.append(logarithm(factor, domain))
        elif factor.is_Add and domain.sign(factor) == NEGATIVE:
            terms.append(logarithm(-factor, domain))
            doubtful.append(S.NegativeOne)
        else:
            doubtful.append(factor)
    rest = Mul(*doubtful)
    return Add(*terms, log(rest, evaluate=False) if rest.is_Mul else logarithm(rest, domain))


def _of_difference(total: Expr) -> Expr | None:
    """c F(u) - c F(v), the probability of a bin, for a function F whose values would cancel in a tail."""
    if len(total.args) != 2:
        return None
    (minus, second), (plus, first) = sorted((term.as_coeff_Mul() for term in total.args), key=itemgetter(0))
    if plus != -minus or first.func != second.func or first.func not in _DIFFERENCES:
        return None
    return log(plus) + _DIFFERENCES[first.func](first.args[0], second.args[0])


def _of_sum(total: Expr, domain: Domain) -> Expr:
    whole = through_erf(domain.definitions.unfold(total))
    for mark in (power for power in whole.atoms(sympy.Pow) if power.base is S.Zero and power.exp.is_Symbol):
        # 0^x changes the outcome x = 0 alone.
        beyond, at_zero = substitute(whole, {mark: S.Zero}), {mark.exp: S.Zero}
        if domain.is_positive(beyond):
            step = log(substitute(whole, at_zero) / substitute(beyond, at_zero), evaluate=False)
            return logarithm(beyond, domain) + mark * step
    constant, rest = whole.as_coeff_Add()
    coefficient, function = rest.as_coeff_Mul()
    if isinstance(function, sympy.erf) and constant == abs(coefficient):
        return log(constant) + LogErfc(-sympy.sign(coefficient) * function.args[0])
    if (difference := _of_difference(whole)) is not None:
        return difference
    if not whole.has(exp, sympy.gamma, sympy.factorial, sympy.binomial) and all(
        power.exp.is_Rational for power in whole.atoms(sympy.Pow)
    ):
        return log(total, evaluate=False)
    if all(map(domain.is_positive, total.args)):
        return LogSum(logarithm(total.args[0], domain), logarithm(Add(*total.args[1:]), domain))
    # 1 - 1/(1 + exp(-u)) is exp(-u)/(1 + exp(-u)), which cancels nothing.
    product = factored(whole, domain) if size(whole) < MAX_FACTORED_SIZE else None
    if product is not None and not product.is_Add:
        sums = [f.as_base_exp()[0] for f in Mul.make_args(product) if f.as_base_exp()[0].is_Add]
        if all(_by_sign(part, domain) for part in sums):
            return logarithm(product, domain)
    if sides := _by_sign(total, domain):
        return LogGap(*(logarithm(side, domain) for side in sides))
    return log(total, evaluate=False)


def _by_sign(total: Expr, domain: Domain) -> tuple[Expr, Expr] | None:
    """What is added and what is taken away, if every term's sign is known."""
    above, below = ([sign * u for u in total.args if domain.is_positive(sign * u)] for sign in (1, -1))
    return (Add(*above), Add(*below)) if above and len(above) + len(below) == len(total.args) else None
