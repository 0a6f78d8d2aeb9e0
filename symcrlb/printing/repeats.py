"""Long subformulas that would be printed several times get a name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, groupby

from sympy import Add, Expr, Mul, S, Symbol

from symcrlb.expr.building import added, distributed, joined, verbatim
from symcrlb.expr.names import Definitions, size
from symcrlb.expr.nodes import Root, Total
from symcrlb.printing.designs import Rows
from symcrlb.printing.display import Equation
from symcrlb.printing.order import is_negative

MIN_SIZE = 6
MIN_EXPONENT_SIZE = 8
MIN_PRODUCT_SIZE = 40
MIN_SAVING = 24


def _shared_products(equations: Sequence[Equation]) -> Iterator[Expr]:
    """For each matrix, the factors that all its entries have."""
    wholes = {frozenset(e.value.args): e.value for e in equations if e.value.is_Mul}
    for _, group in groupby(equations, key=lambda equation: equation.name):
        entries = [{*Mul.make_args(e.value)} for e in group if e.value != 0 and e.value.is_commutative]
        shared = [u for u in set.intersection(*entries) if not u.is_Rational] if entries[1:] else []
        if shared[1:] and size(product := joined(S.One, shared), 100) >= MIN_PRODUCT_SIZE:
            yield wholes.get(frozenset(shared), product)


def _negated(node: Expr) -> Expr | None:
    return distributed(S.NegativeOne, node) if node.is_Add and node.is_commutative else None


class Repeats:
    """Names the repeats of some equations. A call then writes any formula in those names."""

    def __init__(self) -> None:
        self._names: dict[Expr, Expr] = {}
        self._products: list[Expr] = []

    def _parts(self, node: Expr) -> tuple[Expr, ...]:
        """A formula's arguments, among which a shared product is one. A total may bind a symbol, and has none."""
        for product in self._products if node.is_Mul else ():
            if {*product.args} < {*node.args}:
                return product, *(u for u in node.args if u not in product.args)
        return () if isinstance(node, Total) else node.args

    def _worth_naming(self, formulas: Sequence[Expr]) -> set[Expr]:
        """Sums, function values and shared products: they read as one thing. A repeated one is not searched again."""
        counts: Counter[Expr] = Counter()
        pending = list(formulas)
        while pending:
            node = pending.pop()
            is_call = node.is_Function and not all(u.is_Atom for u in node.args)
            if node.is_commutative and (node.is_Add or is_call or node in self._products):
                node = other if node not in counts and (other := _negated(node)) in counts else node
                counts[node] += 1
                if counts[node] > 1:
                    continue
            pending += node.args[:1] if node.is_Pow and size(node.exp, 20) < MIN_EXPONENT_SIZE else self._parts(node)
        lengths = {node: size(node, 100) for node, times in counts.items() if times > 1}
        found = {u for u, k in lengths.items() if k >= MIN_SIZE and (k - 1) * (counts[u] - 1) >= MIN_SAVING}
        return found | {*filter(None, map(_negated, found))}

    def __call__(self, formula: Expr) -> Expr:
        return self._names.get(formula) or self.opened(formula)

    def opened(self, formula: Expr) -> Expr:
        """In the names of its parts, even if it has a name of its own."""
        if not self._names or not (formula.is_Add or formula.is_Mul or formula.is_Pow or formula.is_Function):
            return formula
        return _rebuilt(formula, tuple(map(self, self._parts(formula))))

    def named(
        self, results: Sequence[Equation], pieces: Sequence[Equation], rows: Rows
    ) -> tuple[list[Equation], list[Equation]]:
        """The same equations, with each new piece before its first use."""
        self._products = list(_shared_products([*results, *pieces]))
        repeats = self._worth_naming([equation.value for equation in (*results, *pieces)])
        repeats -= {e.value.as_coeff_Mul()[1] for e in results if not e.index}  # A result is more than 4 u_1.
        repeats |= {e.value for e in pieces if isinstance(e.value, Root)}
        if not repeats:
            return list(results), list(pieces)
        defined: list[Equation] = []
        done: dict[Expr, Expr] = {}
        fresh, numbers = Definitions(reserved=rows.pieces.reserved).fresh, count(1)

        def call(node: Expr, name: str) -> None:
            names = {node: Symbol(name)} | ({other: -Symbol(name)} if (other := _negated(node)) else {})
            done.update(names)
            self._names |= names

        def shorten(node: Expr, is_named: bool = False) -> Expr:
            if node not in done and (parts := self._parts(node)):
                done[node] = _rebuilt(node, tuple(map(shorten, parts)))
                if node in repeats and not is_named:
                    defined.append(Equation(fresh(rows.name_for(node, next(numbers))), done[node]))
                    call(node, defined[-1].name)
            return done.get(node, node)

        for _, group in groupby(pieces, key=lambda equation: equation.name):
            members = list(group)
            name, value, index, _, otherwise = members[0]
            # A repeat that is the whole of a piece has its name already.
            is_named = value in repeats and value not in done and not (index or otherwise)
            members = [equation._replace(value=shorten(equation.value, is_named)) for equation in members]
            defined += members
            if is_named:
                call(value, name)
        return [equation._replace(value=shorten(equation.value)) for equation in results], defined


def _rebuilt(node: Expr, parts: tuple[Expr, ...]) -> Expr:
    """A name may stand for the negative of a sum, and its sign goes to the front."""
    if parts == node.args or not parts:
        return node
    if node.is_Pow and is_negative(parts[0]) and parts[1].is_Integer:
        return node.func(*parts)
    if node.is_Mul and node.is_commutative and any(u.is_Mul and is_negative(u) for u in parts):
        return joined(S.One, parts)
    if node.is_Mul or node.is_Pow:
        return verbatim(node.func, *parts, is_commutative=node.is_commutative)
    return added(*parts) if node.func is Add else node.func(*parts)
