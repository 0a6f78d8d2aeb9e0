"""Sums, products and powers, built without SymPy's searches."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

import sympy
from sympy import Add, Basic, Expr, Mul, Pow, Rational, S
from sympy.core.basic import ordering_of_classes

from symcrlb.expr.nodes import Datum, Held, as_power

MAX_EXACT_BITS = 20_000
_RANKS = {name: rank for rank, name in enumerate(ordering_of_classes)}


@lru_cache(maxsize=1 << 14)
def _canonical(node: Expr) -> tuple[object, ...]:
    """Sorts as `Expr.compare` does, which would walk through both formulas at every comparison."""
    name, parts = type(node).__name__, [_canonical(u) if isinstance(u, Basic) else u for u in node._hashable_content()]
    return _RANKS.get(name, len(_RANKS)), name, len(parts), *parts


def factors_of(product: Expr) -> tuple[Expr, ...]:
    """As `Mul.make_args`, which spends most of its time on sympifying."""
    return product.args if product.is_Mul else (product,)


def _is_inert(base: Expr) -> bool:
    """Whether SymPy, after asking many questions about a power of this, would leave it as it is."""
    has_no_rules = base.is_Add or type(base)._eval_power is Expr._eval_power
    return base.is_Symbol or base is S.Pi or (has_no_rules and not base.is_number)


def verbatim(kind: type, *arguments: Expr, is_commutative: bool = True) -> Expr:
    """A sum, a product or a power of just these arguments, in this order."""
    node = Expr.__new__(kind, *arguments)
    node.is_commutative = is_commutative
    return node


@lru_cache(maxsize=4096)
def power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, where a number too long to write out, such as 2^(10^9), stays a power."""
    if exponent.is_Rational and abs(exponent.p) + exponent.q > 64:
        bases = [f.as_base_exp()[0] for f in Mul.make_args(base) if f.is_number]
        bits = sum(
            (abs(b.p) * b.q or 1).bit_length() - 1 if b.is_Rational else MAX_EXACT_BITS * b.is_Add for b in bases
        )
        if bits * max(abs(exponent.p), exponent.q) > MAX_EXACT_BITS:
            return Pow(Held(base), exponent)
    if exponent is S.One or (base is S.One and exponent.free_symbols):
        return base
    if not (base.is_commutative and exponent.is_commutative) or exponent is S.Zero:
        return Pow(base, exponent)
    if exponent.is_Integer and (base.is_Mul or base.is_Pow):
        parts = map(as_power, factors_of(base))
        return multiplied(*(power(inner, distributed(exponent, upper)) for inner, upper in parts))
    if exponent.is_Integer and base.is_Rational and base.p:
        above, below = (base.p, base.q) if exponent.p > 0 else (base.q, base.p)
        return Rational(above ** abs(exponent.p), below ** abs(exponent.p))
    if exponent.is_Integer and type(base) is sympy.exp:
        return exponential(distributed(exponent, base.args[0]))
    stays = _is_inert(base) or ((base.is_Mul or (base.is_Integer and base.p > 1)) and not exponent.is_number)
    return verbatim(Pow, base, exponent) if stays else Pow(base, exponent)


@lru_cache(maxsize=4096)
def exponential(exponent: Expr) -> Expr:
    """exp(exponent), without SymPy's search for logarithms and multiples of pi i in a polynomial."""
    bases = (as_power(factor)[0] for term in Add.make_args(exponent) for factor in factors_of(term))
    stays = not exponent.is_Rational and all(u.is_Symbol or u.is_Rational or isinstance(u, Datum) for u in bases)
    return sympy.exp(exponent, evaluate=not stays)


def joined(coefficient: Expr, factors: Iterable[Expr]) -> Expr:
    """Mul(coefficient, *factors) for factors with distinct bases, without SymPy's search for what to combine."""
    numbers, others, matrices = list[Expr](), list[Expr](), list[Expr]()
    for outer in factors:
        for factor in factors_of(outer):
            if factor.is_Number or factor is S.ComplexInfinity:
                coefficient = factor if coefficient is S.One else coefficient * factor
            elif factor.is_Pow and factor.args[0].is_Rational:
                base, exponent = factor.args  # In a product SymPy writes (1/2)^a as 2^-a.
                numbers.append(power(1 / base, -exponent) if base.p == 1 < base.q else factor)
            else:
                (others if factor.is_commutative else matrices).append(factor)
    if numbers and (numbers[1:] or numbers[0].exp.is_Rational or not numbers[0].base.is_Integer):
        coefficient, rest = Mul(coefficient, *numbers).as_coeff_Mul()
        numbers = [] if rest is S.One else [*factors_of(rest)]
    if coefficient is S.Zero or not coefficient.is_Rational or matrices[1:]:
        return S.Zero if coefficient is S.Zero else Mul(coefficient, *numbers, *others, *matrices)
    others = sorted(others + numbers, key=_canonical)
    parts = others + matrices if coefficient is S.One else [coefficient, *others, *matrices]
    return verbatim(Mul, *parts, is_commutative=not matrices) if parts[1:] else parts[0] if parts else S.One


def distributed(number: Expr, expr: Expr) -> Expr:
    """number * expr. SymPy multiplies out 2 (1 - t), and sums rely on that to collect their terms."""
    if number is S.One:
        return expr
    if expr.is_Add and expr.is_commutative:
        return added(*(joined(number, [term]) for term in expr.args))
    return joined(number, [expr])


@lru_cache(maxsize=4096)
def multiplied(*factors: Expr) -> Expr:
    """Mul(*factors), quickly where only whole bases such as symbols and sums have to be combined."""
    kept: list[Expr] = []
    alike: dict[Hashable, list[Expr]] = {}
    for factor in factors:
        for part in factors_of(factor):
            base = part.args[0] if part.is_Pow else part
            if base.is_Rational or not part.is_commutative:
                kept.append(part)
            elif base.is_Atom and not _is_inert(base):
                return Mul(*factors)
            else:
                alike.setdefault(base.args[0].as_coeff_Mul()[1:] if type(base) is sympy.exp else base, []).append(part)
    for key, parts in alike.items():
        if parts[1:] and (isinstance(key, tuple) or not _is_inert(key)):
            return Mul(*factors)
        kept.append(power(key, added(*(as_power(part)[1] for part in parts))) if parts[1:] else parts[0])
    product = joined(S.One, kept)
    is_multiple = product.is_Mul and len(product.args) == 2 and product.args[0].is_Rational and product.args[1].is_Add
    return distributed(*product.args) if is_multiple else product


@lru_cache(maxsize=4096)
def added(*terms: Expr) -> Expr:
    """Add(*terms), without SymPy's building each power anew to put its coefficient in front."""
    constant, alike = S.Zero, dict[tuple[Expr, ...], list[Expr]]()
    for outer in terms:
        for term in outer.args if outer.is_Add else (outer,):
            if term.is_Rational:
                constant = term if constant is S.Zero else constant + term
                continue
            rest = parts[1:] if (parts := factors_of(term))[0].is_Rational else parts
            is_infinite = rest[0].is_Number or rest[0] is S.ComplexInfinity
            if is_infinite or not term.is_commutative or (rest[0].is_Add and not rest[1:]):
                return Add(*terms)
            alike.setdefault(rest, []).append(term)
    kept = [joined(sum(u.as_coeff_Mul()[0] for u in us), rest) if us[1:] else us[0] for rest, us in alike.items()]
    kept = sorted((term for term in kept if term is not S.Zero), key=_canonical)
    kept = kept if constant is S.Zero else [constant, *kept]
    return verbatim(Add, *kept) if kept[1:] else kept[0] if kept else S.Zero


def subtracted(first: Expr, second: Expr) -> Expr:
    """Negating a term changes only its coefficient, so that it cancels its like however that is written."""
    return added(first, *(-term for term in (second.args if second.is_Add and second.is_commutative else [second])))


BUILDERS: dict[type, Callable[..., Expr]] = {Add: added, Mul: multiplied, Pow: power, sympy.exp: exponential}
