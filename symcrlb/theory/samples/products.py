"""Totals over independent draws of products of any derivatives at any points, in named cumulants of one draw."""

from sympy import Expr, Mul

from symcrlb.expr.building import power
from symcrlb.expr.nodes import Total
from symcrlb.kernel.cumulants import Block, Product
from symcrlb.kernel.spaces import Likelihood
from symcrlb.kernel.step import Step
from symcrlb.symbolic.simplify.closed_form import short_form
from symcrlb.symbolic.simplify.factor import factored, shortest
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.general import by_formula, general_totals, put_in
from symcrlb.theory.samples.base import Summand
from symcrlb.theory.samples.moments import has_closed
from symcrlb.theory.samples.rows import summed

BUDGET = 20_000


def _subscripts(study: Context, total: Total) -> list[str]:
    """For each factor its other point, as u1, and the order of its derivative or the parameters in it."""

    def subscript(node: Likelihood) -> str:
        point = f"u{list(study.points).index(node.point) + 1}" if node in summand.others else ""
        if len(study.labels) == 1:
            return point + "d" * len(node.indices) if point else str(len(node.indices))
        return point + "".join(study.labels[i] for i in node.indices)

    summand = Summand.of(total)
    return [*sorted(map(subscript, (*summand.slopes, *summand.others))), *("T" for _ in summand.statistics)]


def _moment(study: Context, total: Total) -> Step:
    summand, step = Summand.of(total), study.evaluate(total)
    stem = "m" if summand.slopes or summand.statistics or any(u.indices for u in summand.others) else "W"
    name = study.subscripted(stem if summand.others or stem == "m" else "M", *_subscripts(study, total), rows=True)
    return study.named(name, step)


def _cumulant(study: Context, product: Product, block: Block) -> Step:
    """Of one replication. Where the moments are closed products, or polynomials, it is far shorter than they are."""
    general = product.cumulant(block)
    totals = general_totals(general)
    steps = list(map(study.evaluate, totals))
    value, domain = put_in(general, steps), study.where(study.p, study.conditions(*steps))
    mass = study.evaluate(product.moment(()))
    if has_closed(study, mass) and not value.has(Total):
        value = short_form(value, domain)
    elif mass.rhs.is_Rational and not value.has(Total):
        value = shortest(value, factored(value, domain, budget=BUDGET))
    else:
        steps = [_moment(study, total) for total in totals]
        value = put_in(general, steps)
    name = study.subscripted("c", *_subscripts(study, product.moment(block)))
    return study.named(name, summed(study, study.equal(general, value, *steps)))


def by_cumulants(study: Context, total: Total) -> Step:
    y, summand = total.variable, Summand.of(total)
    product = Product(y, summand.exponent(y), [*summand.slopes, *summand.others, *summand.statistics])
    mass = summed(study, _moment(study, product.moment(())), product=True)
    mass = study.named("_".join(["W" if summand.others else "M", *_subscripts(study, product.moment(()))]), mass)
    cumulants = {
        block: study.once(("cumulant", product.cumulant(block)), lambda: _cumulant(study, product, block))  # noqa: B023
        for block in sorted({block for way in product.ways for block in way}, key=lambda block: (len(block), block))
    }

    def formula(mass: Expr, *values: Expr) -> Expr:
        return Mul(power(mass, y.size), product.mean(dict(zip(cumulants, values, strict=True)).__getitem__))

    return by_formula(study, total, formula, mass, *cumulants.values())
