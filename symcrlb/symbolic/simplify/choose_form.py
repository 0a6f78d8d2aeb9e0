"""The choice between a result over named pieces and the same result written out."""

from collections.abc import Collection, Iterator

from sympy import Add, Dummy, Expr, Mul, S, Symbol, cos, expand_mul, sin

from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import Entries, Rows, is_listable, shape
from symcrlb.expr.names import Axes, Definitions, size, substitute
from symcrlb.expr.nodes import Component, Datum, Det, Entry, Grid, Sole, Total, as_power, grid
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import N
from symcrlb.symbolic.simplify.factor import (
    factored,
    is_surd,
    merged,
    product_of,
    scaled,
    shortest,
    with_polynomials_collected,
)

MAX_WRITTEN_ORDER = 5
MAX_SURD_ORDER = 3
MAX_WRITTEN_SIZE = 900
MAX_COUNTED_SIZE = 3000  # Every piece of a long table may hold one sum over all its outcomes.
WRITTEN_BUDGET = 6000
ENTRY_BUDGET = 60_000
MAX_MULTIPLIED_SIZE = 16
ALLOWANCE = 1.4
SHORT = 12
MAX_ALLOWED = 40
MIN_SHARED_SIZE = 30
MAX_CONDITION_SIZE = 30
COST_OF_A_NAME = 4


def length(value: Expr, definitions: Definitions, *beside: Expr) -> int:
    """The size of a formula with its pieces, and those of what is beside it. A symmetric matrix shows entries once."""

    def shown(formula: Expr) -> int:
        entries = {e for row in formula.rows for e in row} if isinstance(formula, Grid) else {formula}
        return sum(size(entry, MAX_COUNTED_SIZE) for entry in entries)

    return shown(value) + sum(COST_OF_A_NAME + shown(piece) for piece in definitions.used_by(value, *beside).values())


def _is_awkward(factor: Expr) -> bool:
    if not factor.is_Pow:
        return False
    return factor.exp.q > 2 and factor.base.is_number if factor.exp.is_Rational else not factor.base.is_number


def _unlike_powers(node: Expr) -> int:
    """How many terms of a sum have a symbolic exponent, or a high root of a number."""
    return sum(any(map(_is_awkward, Mul.make_args(term))) for term in node.args) if node.is_Add else 0


def _stays_long(node: Expr, definitions: Definitions) -> bool:
    """Sums of three or more unlike powers, such as Z and M of most tables, never collapse; nor does Z^n of two.

    Nor does a power of a formula in pieces.
    """
    if node.is_Pow and not node.exp.is_number:
        base = definitions.get(node.base, S.One)
        return isinstance(base, Choice) or (_unlike_powers(base) > 1 and N in node.exp.free_symbols)
    return isinstance(node, Total) or _unlike_powers(node) > 2


def _cost(candidate: Expr, definitions: Definitions) -> float:
    """A formula that stands alone reads better than its length says, unless it spells out sums of powers."""
    spelled_out = any(_unlike_powers(node) > 1 for node in Definitions().nodes(candidate))
    shown = length(candidate, definitions)
    return 1.5 * shown if spelled_out else max((shown - SHORT) / ALLOWANCE, shown - MAX_ALLOWED)


def _with_whole_angles(formula: Expr, domain: Domain, relations: bool) -> Expr | None:
    """The normal form takes cos(w t + phi) apart, so the angle is a symbol for a while."""
    angles = sorted({wave.args[0] for wave in formula.atoms(sin, cos) if wave.args[0].is_Add}, key=str)
    masks = {angle: Dummy() for angle in angles}
    waves = {wave: wave.func(masks[wave.args[0]]) for wave in formula.atoms(sin, cos) if wave.args[0] in masks}
    short = factored(substitute(formula, waves), domain, {}, relations, WRITTEN_BUDGET) if masks else None
    return short and substitute(short, {mask: angle for angle, mask in masks.items()})


def _each(rows: Rows, domain: Domain, unfolded: dict[Symbol, Expr], relations: bool, most: int) -> Expr | None:
    written: dict[Expr, Expr] = {}
    for entry in dict.fromkeys(entry for row in rows for entry in row):
        short = factored(entry, domain, unfolded, relations, WRITTEN_BUDGET)
        if short is not None and short.has(sin, cos):
            short = shortest(short, _with_whole_angles(Definitions(unfolded).unfold(entry), domain, relations))
        if unfolded.keys().isdisjoint(entry.free_symbols) and (short is None or size(entry) + 2 < size(short)):
            short = entry
        if short is None or (most := most - size(short)) < 0:
            return None
        written[entry] = short
    return grid([[written[entry] for entry in row] for row in rows])


def _relations(nodes: Collection[Expr]) -> tuple[bool, ...]:
    """Without the relations among special functions and, if there are any, with them."""
    special = any(node.is_Function and node.func.__name__ not in ("exp", "log") for node in nodes)
    return (False, True) if special else (False,)


def _written_out(value: Expr, domain: Domain, users: Collection[Symbol], most: int) -> Iterator[Expr | None]:
    definitions = domain.definitions
    nodes = definitions.nodes(value)
    grids = (node for node in nodes if isinstance(node, Grid))
    if most > MAX_WRITTEN_SIZE or any(max(shape(node, definitions)) > MAX_WRITTEN_ORDER for node in grids):
        return
    if any(isinstance(node, Component) for node in nodes):
        return
    hopeless = any(_stays_long(node, definitions) for node in nodes)
    inverts = any(node.is_Pow and not node.is_commutative for node in nodes)
    if hopeless and (inverts or value.is_commutative or isinstance(value, Grid)):
        return
    rows = Entries(definitions).rows(value)
    if not (inverts or value.is_commutative or isinstance(value, Grid)) and size(value) <= MAX_MULTIPLIED_SIZE:
        yield _each(rows, domain, {}, False, most)
    if hopeless:
        return
    own = {name: formula for name, formula in definitions.items() if name in nodes and name not in users}
    for relations in _relations(nodes):
        yield _each(rows, domain, own, relations, most)
    if theirs := [name for name in users if name in nodes]:
        # A design's reader has the names for its rows in mind, so they give way only to what is shorter outright.
        in_rows = any(isinstance(node, Datum) for node in nodes)
        most = min(most, length(value, Definitions(own)) - len(theirs)) if in_rows else most
        yield from (_each(rows, domain, dict(definitions), relations, most) for relations in _relations(nodes))
    is_rational = not any(u.is_Function or (u.is_Pow and not (u.exp.is_Integer or is_surd(u))) for u in nodes)
    if inverts and is_rational and len(rows) <= MAX_SURD_ORDER:
        short = {entry: _over_surds(entry, domain) for entry in dict.fromkeys(u for row in rows for u in row)}
        yield None if None in short.values() else grid([[short[entry] for entry in row] for row in rows])


def factorisation(determinant: Expr, domain: Domain, relations: bool = True) -> Expr:
    """The determinant as a product, if it is small enough to write out."""
    definitions = domain.definitions
    product, nodes = definitions.get(determinant, determinant), definitions.nodes(determinant)
    large = any(isinstance(node, Grid) and len(node.args) > MAX_WRITTEN_ORDER for node in nodes)
    if large or any(_unlike_powers(node) > 1 or isinstance(node, Total) for node in nodes):
        return product
    return factored(Entries(definitions).scalar(determinant), domain, definitions, relations) or product


def doubtful_factors(determinant: Expr, domain: Domain) -> list[Expr]:
    """Short formulas that are all nonzero exactly where the determinant is; at worst, the determinant itself."""
    terms = Add.make_args(domain.definitions.get(determinant, determinant))
    if sum(isinstance(term, Total) and term.variable in domain.symbols for term in terms) > 1:
        return [determinant]  # Among the means over a prior is a cross term, whose sign would be sought in vain.
    product = factorisation(determinant, domain)
    factors = [
        factor.base if factor.is_Pow and factor.exp.is_Integer else factor
        for factor in Mul.make_args(product)
        if 0 in domain.sign(factor)
    ]
    short = sum(map(size, factors)) <= MAX_CONDITION_SIZE and not any(
        f.has(Total) or _unlike_powers(f) for f in factors
    )
    return factors if short else [determinant]


def _with_common_factor(matrix: Expr, axes: Axes, domain: Domain) -> Expr:
    """A factor that all entries share is written once. Of a^n and a^(n+1), a^n is shared."""
    entries = dict.fromkeys(entry for row in matrix.rows for entry in row if entry is not S.Zero)
    powers = [dict(as_power(factor) for factor in Mul.make_args(e)) for e in entries]
    common = []
    for base, exponent in powers[0].items() if len(powers) > 1 else ():
        steps = [expand_mul(entry.get(base, S.Zero) - exponent) for entry in powers]
        if not any(steps) or (not exponent.is_number and all(step.is_Integer for step in steps)):
            nearest_zero = max(steps) if exponent.could_extract_minus_sign() else min(steps)
            common.append((base, exponent + nearest_zero))
    front = product_of(common, domain)
    if size(front) * (len(entries) - 1) < MIN_SHARED_SIZE:
        return matrix
    divisors = [(base, -exponent) for base, exponent in common]
    rest = [[entry and product_of([(entry, S.One), *divisors], domain) for entry in row] for row in matrix.rows]
    definitions = domain.definitions
    same = (name for name, value in definitions.items() if name.name[0] == "B" and value == grid(rest))
    earlier = next((name for name in same if definitions.axes.get(name) == axes), None)
    return front * (definitions.define("B", grid(rest), axes) if earlier is None else earlier)


def shortened(value: Expr, axes: Axes, domain: Domain, users: Collection[Symbol]) -> Expr:
    """`users` are the names under [let], which are kept unless opening them shortens the result."""
    definitions = domain.definitions
    while value in definitions and value not in users:
        value = definitions[value]
    number, name = value.as_coeff_Mul()
    if name.is_commutative and name in definitions and name not in users:
        value = scaled(number, definitions[name])
    if value.is_commutative and value.is_Mul:
        value = shortest(value, merged(value, domain))
    named = length(value, definitions)
    written = [c for c in _written_out(value, domain, users, int(ALLOWANCE * named) + SHORT) if c is not None]
    best = min([*written, value], key=lambda c: named if c is value else _cost(c, definitions))
    best = best if best is value else with_polynomials_collected(best, domain)
    best = substitute(best, {e: Sole(*e.args) for e in best.atoms(Entry) if shape(e.args[0], definitions) == (1, 1)})
    return _with_common_factor(best, axes, domain) if isinstance(best, Grid) and best is not value else best


def _over_surds(formula: Expr, domain: Domain) -> Expr | None:
    """Factors over the rationals miss what cancels beside sqrt(3), so such a number is a symbol for a while."""
    surds = filter(is_surd, domain.definitions.nodes(formula))
    masks = {surd: Dummy() for surd in sorted(surds, key=str)}
    short = (
        factored(substitute(domain.definitions.unfold(formula), masks), domain, budget=ENTRY_BUDGET) if masks else None
    )
    return short and factored(substitute(short, {mask: surd for surd, mask in masks.items()}), domain)


def single_entry(entry: Expr, domain: Domain, conditions: Collection[Condition]) -> Expr:
    """One entry by itself may be short where its whole matrix is not."""
    definitions = domain.definitions
    nodes = definitions.nodes(entry)
    large = any(isinstance(u, Grid) and max(shape(u, definitions)) > MAX_WRITTEN_ORDER for u in nodes)
    inverts = any(isinstance(u, Det) or (u.is_Pow and not u.is_commutative) for u in nodes)
    if not is_listable(entry, definitions) or (large and inverts):
        return entry
    plain = Entries(definitions).scalar(entry)
    candidates: list[Expr | None] = [entry, plain] if size(plain, MAX_WRITTEN_SIZE) < MAX_WRITTEN_SIZE else [entry]
    if not any(_stays_long(node, definitions) for node in definitions.nodes(plain)):
        candidates += [factored(plain, domain, definitions, r, ENTRY_BUDGET) for r in _relations(nodes)]
        candidates.append(_over_surds(plain, domain))
    beside = [condition.difference for condition in conditions]
    return min((c for c in candidates if c is not None), key=lambda c: length(c, definitions, *beside))
