"""One record for each mathematical function. All other code reads its facts here; the tests hold them to mpmath."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from math import inf
from typing import Any

import sympy
from flint import acb, arb, ctx, fmpz
from sympy import Add, Expr, Mul, S, cos, erf, exp, factorial, gamma, log, oo, pi, polygamma, sin, sqrt

from symcrlb.expr import special
from symcrlb.expr.choice import Choice
from symcrlb.expr.nodes import Abs, Phi, phi
from symcrlb.expr.special import besseli, besselk, betainc, lowergamma, uppergamma, zetaderiv

MAX_PRODUCT = 300
LINE = (-inf, inf)

Need = tuple[Expr, str]  # a formula, and its relation to zero
Case = tuple[list[Need], list[Expr]]  # where these needs are met, the sign is that of the product of these


@dataclass(frozen=True)
class Function:
    """A real function, analytic inside its domain unless it is `Abs`. A fact that is left out is not known.

    Each callable takes the function's arguments. Facts of calculus are about the last argument.
    """

    head: type
    domain: Callable[..., list[Need]]
    derivative: Callable[..., Expr] | None
    ball: str | Callable[..., Any]  # FLINT's method of the last argument, or a formula in such methods
    array: str | None  # in NumPy or SciPy; without one, the synonym is computed
    names: tuple[str, ...] | None = None  # in formulas, if not the head's own
    notation: str | None = None  # in print; a last ^ or _ places the order
    arity: int = 1
    usage: str = ""  # for whoever gives it the wrong number of arguments
    has_order: bool = False  # the first argument is a whole number
    signs: Callable[..., Iterable[Case]] | None = None
    range: tuple[Expr, Expr] = (-oo, oo)
    attains_range: bool = False
    increasing: tuple[float, float] | None = None  # the ends of its domain, if it increases strictly there
    odd: bool = False
    inverse: type | None = None
    synonym: Callable[..., Expr] | None = None  # what the normal form puts in its place
    step: Callable[..., Expr] | None = None  # f(u + 1) - f(u)
    far: Callable[..., tuple[Expr, Expr]] | None = None  # as u -> oo, the main part and the size of the rest
    near: Callable[..., tuple[Expr, Expr]] | None = None  # the same as u -> 0+, where Taylor's formula fails
    reduced: Callable[..., list[Expr]] | None = None  # the normal form takes the first of these that is defined
    holomorphic_beyond: float = inf  # poles aside, wherever the real part exceeds this
    exponential: bool = False  # it grows or levels off at least exponentially
    gamma_like: bool = False  # SymPy writes out its values at any cost, and continues it beyond the domain

    @property
    def is_bounded(self) -> bool:
        return all(end.is_finite for end in self.range)


def _everywhere(*_: Expr) -> list[Need]:
    return []


def _positive(*formulas: Expr) -> list[Need]:
    return [(u, ">") for u in formulas]


def _within_one(u: Expr, relation: str = ">=") -> list[Need]:
    return [(1 + u, relation), (1 - u, relation)]


def _half_turns(angle: Expr) -> Iterator[Case]:
    for start, side in ((S.Zero, S.One), (-pi, -S.One), (pi, -S.One)):
        margins = [angle - start, start + pi - angle]
        yield [(margin, ">=") for margin in margins], [side, *margins]


def _is_short_count(k: Expr) -> bool:
    """Whether binomial(m, k) is a product, and so defined for every m. Any other is a ratio of gamma functions."""
    return k.is_Integer and 0 <= k <= MAX_PRODUCT


def _binomial_as_product(m: Expr, k: Expr) -> Expr:
    if _is_short_count(k):
        return Mul(*((m - i) / (i + 1) for i in range(k)))
    return gamma(m + 1) / (gamma(k + 1) * gamma(m - k + 1))


def _far_polygamma(k: Expr, u: Expr) -> tuple[Expr, Expr]:
    first = factorial(k - 1) / u**k if k else -log(u)
    rest = factorial(k) / (2 * u ** (k + 1)) + factorial(k + 1) / (12 * u ** (k + 2))
    return (-1) ** (k + 1) * (first + rest), u ** (-4 - k)


def _far_bessel(side: int, nu: Expr, u: Expr) -> tuple[Expr, Expr]:
    size = exp(side * u) / sqrt(2 * pi**side * u)
    return size * (1 - side * (4 * nu**2 - 1) / (8 * u)), size / u**2


def _far_uppergamma(a: Expr, u: Expr) -> tuple[Expr, Expr]:
    return u ** (a - 1) * exp(-u) * (1 + (a - 1) / u), u ** (a - 3) * exp(-u)


def _near_besselk(nu: Expr, u: Expr) -> tuple[Expr, Expr]:
    if nu is S.Zero:
        return -log(u), S.One
    gain = min(nu, S.One) if nu.is_Rational else Abs(nu) / (1 + Abs(nu))
    return gamma(Abs(nu)) * (2 / u) ** Abs(nu) / 2, u ** (gain - Abs(nu))


def _polygamma_ball(order: arb, u: Any) -> Any:
    if not isinstance(u, arb):
        return u.polygamma(order)
    return u.digamma() if order == 0 else acb(u).polygamma(acb(order)).real


@lru_cache(maxsize=16)
def _anchored_gamma(anchor: int, _precision: int) -> arb:
    return arb(anchor).gamma()


def _factorial_ball(u: Any) -> Any:
    """A long sum at high precision asks for many neighbouring factorials, and a few products cost much less."""
    if isinstance(u, arb) and ctx.prec > 400 and u.is_integer() and 1000 < u < 10**18:
        whole = int(u.unique_fmpz())
        anchor = whole - whole % 64
        return _anchored_gamma(anchor, ctx.prec) * fmpz(anchor).rising(whole - anchor + 1)
    return (u + 1).gamma()


def _binomial_ball(top: arb, bottom: arb) -> arb:
    count = bottom.unique_fmpz() if isinstance(top, arb) and isinstance(bottom, arb) and bottom.is_exact() else None
    if count is not None and 0 <= count < 50:
        return top.bin(int(count))
    if count is not None and top.is_integer() and 0 <= count <= top:
        return _factorial_ball(top) / (_factorial_ball(bottom) * _factorial_ball(top - bottom))
    return (top + 1).gamma() * (bottom + 1).rgamma() * (top - bottom + 1).rgamma()


# fmt: off
RECORDS = {record.head: record for record in [
    Function(exp, _everywhere, exp, "exp", "numpy.exp", range=(S.Zero, oo), increasing=LINE, inverse=log,
             exponential=True),
    Function(log, _positive, lambda u: 1 / u, "log", "numpy.log", names=("log", "ln"), increasing=(0.0, inf),
             inverse=exp, signs=lambda u: [([], [u - 1])]),
    Function(Abs, _everywhere, lambda u: Abs(u) / u, abs, "numpy.abs", names=("abs",), range=(S.Zero, oo),
             attains_range=True, signs=lambda u: [([], [u, u])]),
    Function(sin, _everywhere, cos, "sin", "numpy.sin", range=(-S.One, S.One), attains_range=True, odd=True,
             inverse=sympy.asin, signs=_half_turns, holomorphic_beyond=-inf),
    Function(cos, _everywhere, lambda u: -sin(u), "cos", "numpy.cos", range=(-S.One, S.One), attains_range=True,
             inverse=sympy.acos, signs=lambda u: _half_turns(u + pi / 2), holomorphic_beyond=-inf),
    Function(sympy.tan, lambda u: [(cos(u), "!=")], lambda u: 1 + sympy.tan(u) ** 2, "tan", "numpy.tan", odd=True,
             signs=lambda u: [([], [sin(u), cos(u)])], synonym=lambda u: sin(u) / cos(u)),
    Function(sympy.cot, lambda u: [(sin(u), "!=")], lambda u: -1 - sympy.cot(u) ** 2, "cot", None, names=(), odd=True,
             signs=lambda u: [([], [sin(u), cos(u)])], synonym=lambda u: cos(u) / sin(u)),
    Function(sympy.sinh, _everywhere, sympy.cosh, "sinh", "numpy.sinh", increasing=LINE, odd=True, exponential=True,
             synonym=lambda u: (exp(u) - exp(-u)) / 2),
    Function(sympy.cosh, _everywhere, sympy.sinh, "cosh", "numpy.cosh", range=(S.One, oo), attains_range=True,
             exponential=True, synonym=lambda u: (exp(u) + exp(-u)) / 2),
    Function(sympy.tanh, _everywhere, lambda u: 1 - sympy.tanh(u) ** 2, "tanh", "numpy.tanh", range=(-S.One, S.One),
             increasing=LINE, odd=True, exponential=True, synonym=lambda u: (exp(2 * u) - 1) / (exp(2 * u) + 1)),
    Function(sympy.asin, _within_one, lambda u: 1 / sqrt(1 - u**2), "asin", "numpy.arcsin", notation="arcsin",
             range=(-pi / 2, pi / 2), attains_range=True, increasing=(-1.0, 1.0), odd=True, inverse=sin),
    Function(sympy.acos, _within_one, lambda u: -1 / sqrt(1 - u**2), "acos", "numpy.arccos", notation="arccos",
             range=(S.Zero, pi), attains_range=True, signs=lambda u: [([], [1 - u])],
             synonym=lambda u: pi / 2 - sympy.asin(u)),
    Function(sympy.atan, _everywhere, lambda u: 1 / (1 + u**2), "atan", "numpy.arctan", notation="arctan",
             range=(-pi / 2, pi / 2), increasing=LINE, odd=True, inverse=sympy.tan,
             far=lambda u: (pi / 2 - 1 / u, u**-3), holomorphic_beyond=0),
    Function(sympy.asinh, _everywhere, lambda u: 1 / sqrt(u**2 + 1), "asinh", "numpy.arcsinh", increasing=LINE,
             odd=True, inverse=sympy.sinh, far=lambda u: (log(2 * u), u**-2)),
    Function(sympy.atanh, lambda u: _within_one(u, ">"), lambda u: 1 / (1 - u**2), "atanh", "numpy.arctanh",
             increasing=(-1.0, 1.0), odd=True, synonym=lambda u: (log(1 + u) - log(1 - u)) / 2),
    Function(erf, _everywhere, lambda u: 2 * exp(-(u**2)) / sqrt(pi), "erf", "scipy.special.erf",
             range=(-S.One, S.One), increasing=LINE, odd=True, exponential=True, holomorphic_beyond=-inf,
             far=lambda u: (1 - exp(-(u**2)) / sqrt(pi) / u, exp(-(u**2)) / u**3)),
    Function(sympy.erfc, _everywhere, lambda u: -2 * exp(-(u**2)) / sqrt(pi), "erfc", "scipy.special.erfc",
             range=(S.Zero, S(2)), exponential=True, holomorphic_beyond=-inf, synonym=lambda u: 1 - erf(u)),
    Function(Phi, _everywhere, phi, lambda u: (-u / arb(2).sqrt()).erfc() / 2, None, notation="Φ", increasing=LINE,
             range=(S.Zero, S.One), exponential=True, synonym=lambda u: (1 + erf(u / sqrt(2))) / 2),
    Function(phi, _everywhere, lambda u: -u * phi(u), lambda u: (-u * u / 2).exp() / (2 * arb.pi()).sqrt(), None,
             names=("phi", "normal_pdf"), notation="φ", range=(S.Zero, oo), exponential=True,
             synonym=lambda u: exp(-(u**2) / 2) / sqrt(2 * pi)),
    Function(gamma, _positive, lambda u: gamma(u) * polygamma(0, u), "gamma", "scipy.special.gamma",
             names=("gamma", "Gamma"), notation="Γ", gamma_like=True, signs=lambda u: [(_positive(u), [])]),
    Function(sympy.loggamma, _positive, lambda u: polygamma(0, u), "lgamma", "scipy.special.gammaln",
             notation="log Γ", gamma_like=True, holomorphic_beyond=0, synonym=lambda u: log(gamma(u)), step=log,
             far=lambda u: ((u - S.Half) * log(u) - u + log(2 * pi) / 2 + 1 / (12 * u), u**-3)),
    Function(polygamma, lambda k, u: _positive(u), lambda k, u: polygamma(k + 1, u), _polygamma_ball,
             "scipy.special.polygamma", notation="ψ^", arity=2, has_order=True, gamma_like=True, far=_far_polygamma,
             signs=lambda k, u: [(_positive(u), [(-1) ** (k + 1)])] if k.is_Integer and k > 0 else [],
             step=lambda k, u: (-1) ** k * factorial(k) * u ** (-k - 1)),
    Function(factorial, lambda u: _positive(u + 1), lambda u: gamma(u + 1) * polygamma(0, u + 1), _factorial_ball, None,
             gamma_like=True, signs=lambda u: [(_positive(u + 1), [])], synonym=lambda u: gamma(u + 1)),
    Function(sympy.binomial, lambda m, k: [] if _is_short_count(k) else _positive(m + 1, k + 1, m - k + 1),
             lambda m, k: sympy.binomial(m, k) * (polygamma(0, m - k + 1) - polygamma(0, k + 1)), _binomial_ball,
             "scipy.special.binom", arity=2, gamma_like=True, synonym=_binomial_as_product,
             signs=lambda m, k: [(_positive(m + 1, k + 1, m - k + 1), [])]),
    Function(sympy.zeta, lambda u: _positive(u - 1), lambda u: zetaderiv(1, u), "zeta", "scipy.special.zeta",
             names=("zeta", "Zeta"), notation="ζ", range=(S.One, oo), gamma_like=True, holomorphic_beyond=-inf),
    Function(zetaderiv, lambda k, u: _positive(u - 1), lambda k, u: zetaderiv(k + 1, u), special.zetaderiv_ball, None,
             notation="ζ^", arity=2, has_order=True, signs=lambda k, u: [([], [(-1) ** k])] if k.is_Integer else []),
    Function(besseli, lambda nu, u: [] if nu.is_Integer else _positive(u), special.besseli_slope, "bessel_i",
             "scipy.special.iv", notation="I_", arity=2, usage="Write besseli(order, u).", exponential=True,
             signs=lambda nu, u: [([], [] if nu == 0 else [u] * (2 - nu % 2))] if nu.is_Integer else [
                 (_positive(nu + 1), []), ([(sin(pi * nu), "=")], [])],
             far=partial(_far_bessel, 1), reduced=special.besseli_reduced,
             near=lambda nu, u: ((u / 2) ** nu / gamma(nu + 1), u ** (nu + 2))),
    Function(besselk, lambda nu, u: _positive(u), lambda nu, u: -(besselk(nu - 1, u) + besselk(nu + 1, u)) / 2,
             special.besselk_ball, "scipy.special.kv", notation="K_", arity=2, usage="Write besselk(order, u).",
             range=(S.Zero, oo), exponential=True, far=partial(_far_bessel, -1), near=_near_besselk,
             reduced=special.besselk_reduced),
    Function(lowergamma, lambda a, u: [(a, ">"), (u, ">=")], lambda a, u: u ** (a - 1) * exp(-u), "gamma_lower", None,
             notation="γ", arity=2, usage="Write lowergamma(a, u).", signs=lambda a, u: [([], [u])], exponential=True,
             far=lambda a, u: (gamma(a) - _far_uppergamma(a, u)[0], _far_uppergamma(a, u)[1]),
             near=lambda a, u: (u**a / a - u ** (a + 1) / (a + 1), u ** (a + 2)),
             reduced=special.lowergamma_reduced),
    Function(uppergamma, lambda a, u: _positive(u), lambda a, u: -(u ** (a - 1)) * exp(-u), "gamma_upper", None,
             notation="Γ", arity=2, usage="Write uppergamma(a, u).", range=(S.Zero, oo), exponential=True,
             far=_far_uppergamma, near=lambda a, u: (gamma(a) - u**a / a, u ** (a + 1)),
             reduced=special.uppergamma_reduced),
    Function(betainc, lambda a, b, *ends: [*_positive(a, b), *((v, ">=") for u in ends for v in (u, 1 - u))],
             lambda a, b, _, u: u ** (a - 1) * (1 - u) ** (b - 1), lambda a, b, _, u: u.beta_lower(a, b), None,
             notation="B", arity=4, signs=lambda a, b, _, u: [([], [u])], reduced=special.betainc_reduced,
             near=lambda a, b, _, u: (u**a / a, u ** (a + 1)),
             usage="betainc(a, b, u, v) integrates t^(a-1) (1-t)^(b-1) from u to v. SciPy's betainc(a, b, x), R's "
                   "pbeta and I_x(a, b) are betainc(a, b, 0, x)/beta(a, b)."),
]}
# fmt: on

# Names for formulas in these. Each is written through `apply`, which records the domain before SymPy can cancel it.
ABBREVIATIONS: dict[str, tuple[int, Callable[..., Expr]]] = {
    "sqrt": (1, lambda apply, u: apply(sympy.Pow, u, S.Half)),
    "sign": (1, lambda apply, u: apply(Choice, u, S.NegativeOne, S.Zero, S.One)),
    "digamma": (1, lambda apply, u: apply(polygamma, S.Zero, u)),
    "trigamma": (1, lambda apply, u: apply(polygamma, S.One, u)),
    "beta": (2, lambda apply, a, b: apply(gamma, a) * apply(gamma, b) / apply(gamma, a + b)),
}


def through_erf(node: Expr) -> Expr:
    """Phi, its density or a sum of multiples of them, in the functions whose tails numerical code knows."""
    terms = [term.as_coeff_Mul() for term in node.args] if node.is_Add else [(S.One, node)]
    synonyms = {f: RECORDS[f.func].synonym for _, f in terms if isinstance(f, Phi | phi)}
    return Add(*(c * (synonym(*f.args) if (synonym := synonyms.get(f)) else f) for c, f in terms)) if synonyms else node


def heads(test: Callable[[Function], object]) -> tuple[Any, ...]:
    """The functions whose records pass the test, as `isinstance` takes them."""
    return tuple(head for head, record in RECORDS.items() if test(record))


GAMMA_LIKE = heads(lambda record: record.gamma_like)
GAMMA_LIKE_ATOMS = heads(lambda record: record.gamma_like and not record.synonym)  # as the normal form has them
