"""Geometric formulas are long over their pieces, and often collapse to a few factors or to zero once written out."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from sympy import Expr, Mul, Pow, S, Symbol

from symcrlb.expr.nodes import Total
from symcrlb.kernel.normal.field import Field, in_field
from symcrlb.kernel.normal.lowest_terms import LowestTerms
from symcrlb.kernel.signs.domain import Domain
from symcrlb.numeric.certified import Certifier
from symcrlb.numeric.sampler import points
from symcrlb.symbolic.simplify.choose_form import length
from symcrlb.symbolic.simplify.factor import MAX_TIDY_TERMS, factored

# How far the search for a short form goes, and that for a zero: products of terms, and terms in one factor.
SHORT_EFFORT, ZERO_EFFORT = (300_000, 400), (5_000_000, 5000)
PRECISION = 200
MAX_COLLAPSED = 250


def collapsed(values: Sequence[Expr], domain: Domain, users: Collection[Symbol]) -> list[Expr]:
    """Some scalars, each as zero if it is one, and written out if that is shorter. The `users` names are kept."""
    definitions, pending = domain.definitions, [value for value in dict.fromkeys(values) if not value.is_Rational]
    nodes = definitions.nodes(*pending)
    plain = {} if any(isinstance(node, Total) for node in nodes) else _worked_out(pending, domain, *SHORT_EFFORT)
    suspects = _not_seen_nonzero([value for value in pending if value not in plain], domain)
    plain |= {value: u for value, u in _worked_out(suspects, domain, *ZERO_EFFORT).items() if u is S.Zero}
    names = {definitions.unfold(name): name for name in users if name in nodes}
    shorter = {}
    for value, written in plain.items():
        if written is not None and (short := factored(written, domain)) is not None:
            short = with_common_exponents(short.xreplace(names), domain)
            if length(short, definitions) <= min(MAX_COLLAPSED, length(value, definitions)):
                shorter[value] = short
    return [shorter.get(value, value) for value in values]


def _worked_out(values: Sequence[Expr], domain: Domain, budget: int, most: int) -> dict[Expr, Expr | None]:
    """The values that are reached before the effort runs out, without pieces; None for one that is long."""
    found: dict[Expr, Expr | None] = {}

    def work(field: Field) -> None:
        exact = LowestTerms(field, most)
        for value in values:
            ratio = exact.scalar(value)
            terms = sum(len(field.factors[factor]) for factor in ratio.powers if factor not in field.atoms)
            found[value] = field.write(ratio) if terms <= MAX_TIDY_TERMS else None

    in_field(work, domain, budget=budget)
    return found


def with_common_exponents(product: Expr, domain: Domain) -> Expr:
    """a^e b^e as (a b)^e, for positive a and b."""
    groups = defaultdict(list)
    for factor in Mul.make_args(product):
        if factor.is_Pow and not factor.exp.is_Rational and domain.is_positive(factor.base):
            groups[factor.exp].append(factor)
    shared = {exponent: powers for exponent, powers in groups.items() if len(powers) > 1}
    rest = (f for f in Mul.make_args(product) if not (f.is_Pow and f in shared.get(f.exp, ())))
    joined = [Pow(Mul(*(power.base for power in powers)), exponent) for exponent, powers in shared.items()]
    return Mul(*rest, *joined) if joined else product


def _not_seen_nonzero(values: Sequence[Expr], domain: Domain) -> Sequence[Expr]:
    """One point shows most formulas to be nonzero, far sooner than their normal forms would."""
    if values and not any(isinstance(n, Total) and not n.is_discrete for n in domain.definitions.nodes(*values)):
        certifier = Certifier(values, domain)
        for point in islice(points(domain, certifier.symbols), 1):
            balls = certifier.enclosures(point, PRECISION)
            return [value for value, ball in zip(values, balls, strict=True) if not abs(ball) > 0]
    return values
