"""Steps that order scalars and matrices: sums of what has a sign, totals of squares, and minors."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

from sympy import Add, Dummy, Expr, S, Symbol

from symcrlb.expr.conditions import ZERO, Condition, requirements, sign_of_product, sign_of_sum, smoothness
from symcrlb.expr.derivatives import differentiate
from symcrlb.expr.matrices import array, congruent, matrix_product, shape
from symcrlb.expr.names import Definitions, at_values, substitute
from symcrlb.expr.nodes import Det, Entry, Grid, Index, Total, Transpose, column, grid
from symcrlb.kernel.existence import existence
from symcrlb.kernel.parts import weighty
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import Case, Probability, Space, at_case, is_general_total
from symcrlb.kernel.step import Equation, Need, Step, needing, require, rule
from symcrlb.kernel.support import inside_axes


class Term(NamedTuple):
    """factor * frame (lhs - rhs) frame^T, for the two sides of a fact. A frame of `full_rank` keeps it strict."""

    fact: Condition
    factor: Expr = S.One
    frame: Expr = S.One
    full_rank: bool = False


@rule
class Combination(Step):
    """The difference of the sides is a sum of terms, each of which has a known sign."""

    terms: Sequence[Term]

    def needs(self) -> Iterator[Need]:
        premises, definitions, signs = Premises(self), self.domain.definitions, []
        parts = [factor * congruent(frame, fact.difference, definitions) for fact, factor, frame, _ in self.terms]
        premises.require_equal(self.statement.difference, Add(*parts), "The difference is not the sum of those terms.")
        for fact, factor, frame, full_rank in self.terms:
            signed = fact.relation != "exists" and (fact.relation != "!=" or fact.difference.is_commutative)
            require(factor.is_commutative and signed, "A term has no sign.")
            yield Need(fact, self.domain)
            yield from (need for part in (factor, frame) for need in existence(part, self.domain, premises))
            if full_rank:
                yield Need(Condition(Det(congruent(frame, S.One, definitions)), "!="), self.domain)
            invertible = full_rank or frame == 1 or (frame.is_Pow and frame.exp == -1)
            sign = sign_of_product([premises.domain.sign(factor), fact.signs])
            signs.append(sign if invertible else sign | ZERO)
        require(sign_of_sum(signs) <= self.statement.signs, "The signs of the terms do not give the relation.")


class Vector(NamedTuple):
    """A function of the outcome with a component for each value of the index, or a column of such functions."""

    entry: Expr
    index: Expr = S.Zero

    @property
    def components(self) -> list[Expr]:
        if self.entry.is_commutative:
            return [substitute(self.entry, {self.index: k} if self.index else {}) for k in Index.values(self.index)]
        require(isinstance(self.entry, Grid) and not self.index, "It is not a column of functions.")
        return [entry for (entry,) in self.entry.rows]


def gram(space: Space, weight: Expr, u: Vector, v: Vector) -> Expr:
    """The total of weight u v^T. Over one observation of a design, it is summed over the rows too."""
    if not (u.entry.is_commutative and v.entry.is_commutative):
        return grid([[gram(space, weight, Vector(a), Vector(b)) for b in v.components] for a in u.components])
    column_index = Index.partner(v.index)
    require(not u.index or column_index != u.index, "A row and a column have the same index.")
    total = space.total(weight * u.entry * substitute(v.entry, {v.index: column_index} if v.index else {}))
    return array(space.experiment.over_rows(total) if space.size is None else total, u.index, column_index)


def gradient(space: Space, centre: Expr = S.Zero) -> Vector:
    return Vector(Probability(space, space.experiment.i) - space.p * centre, space.experiment.i)


@rule
class OneTerm(Step):
    """A sum is at least any one of its terms, if none is negative."""

    def needs(self) -> Iterator[Need]:
        require(is_general_total(self.lhs), "The left side is not a total over a sample space.")
        require(self.statement == Condition(self.lhs, ">=", self.lhs.summand), "The right side is not its term.")
        family = self.lhs.variable.experiment.family
        require(family is None or all(axis.discrete for axis in family.support.axes), "An integral has no terms.")
        yield Need(Condition(self.rhs, ">="), self.domain)


Parts = Sequence[tuple[Expr, Vector]]


def residual(parts: Parts, definitions: Definitions) -> Expr:
    return Add(*(matrix_product((frame, array(*vector)), definitions) for frame, vector in parts))


def _in_every_row(condition: Condition, space: Space, domain: Domain) -> Iterator[Need]:
    """Those that `gram` sums over. Each counts as often as it is repeated."""
    rows = inside_axes(space.experiment.rows, domain)
    yield Need(Condition(space.experiment.repeats, ">"), rows)
    yield Need(condition, rows if space.size is None else domain)


class Draws(NamedTuple):
    """An outcome by its position in the support, with values for its variables and its row, drawn so many times.

    With an `order`, a witness takes that derivative in the last variable, of which its coefficient may be a function.
    """

    position: int
    values: dict[Symbol, Expr]
    count: Expr = S.One
    order: int = 0


# A combination of samples, each with its coefficient.
Witness = Sequence[tuple[Expr, Sequence[Draws]]]


@rule
class _OfAResidual(Step):
    """A rule about a function r of the outcome, which is the sum of frame * vector over the parts."""

    space: Space
    weight: Expr
    parts: Parts

    def _blocks(self, others: Parts) -> list[Expr]:
        """The terms of the total of weight r s^T, where s has the other parts."""
        definitions, space = self.domain.definitions, self.space
        require(space.experiment.definitions is definitions, "The total is about another model.")
        fixed = {space, *(axis.variable for axis in space.experiment.rows)}
        for frame, (entry, index) in (*self.parts, *others):
            indices = {s for u in (frame, self.weight, entry) for s in definitions.free(u) if isinstance(s, Index)}
            plain = indices <= {index} and index not in definitions.free(frame) | definitions.free(self.weight)
            require(plain and fixed.isdisjoint(definitions.free(frame)), "A frame varies with the outcome.")
        return [
            matrix_product((first, gram(space, self.weight, u, v), Transpose(second)), definitions)
            for first, u in self.parts
            for second, v in others
        ]

    def _total_is(self, value: Expr, others: Parts) -> Iterator[Need]:
        premises, blocks = Premises(self), self._blocks(others)
        premises.require_equal(value, Add(*blocks), "The difference is not that total of products.")
        return (need for block in blocks for need in existence(block, self.domain, premises))

    def _vanishing(self) -> Condition:
        experiment = self.space.experiment
        require(experiment.is_finite and not experiment.rows, "The support is not finite, or is a design's.")
        return Condition(residual(self.parts, self.domain.definitions), "=")


@rule
class Vanishing(_OfAResidual):
    """r is zero at every outcome if the total of weight r r^T, which is the difference in an `equation`, is zero."""

    equation: Condition

    def needs(self) -> Iterator[Need]:
        require(self.statement == self._vanishing() and self.equation.relation == "=", "It is not about r = 0.")
        yield from self._total_is(self.equation.difference, self.parts)
        yield from needing([self.equation, Condition(self.weight, ">")], self.domain)


@rule
class Orthogonal(_OfAResidual, Equation):
    """The difference of the sides is a total of weight r s^T, and r is zero at every outcome."""

    against: Vector

    def needs(self) -> Iterator[Need]:
        yield from self._total_is(self.statement.difference, [(S.One, self.against)])
        yield from existence(self._vanishing().lhs, self.domain, Premises(self))
        yield Need(self._vanishing(), self.domain)


@rule
class Squares(_OfAResidual):
    """The difference of the sides is the total of weight r r^T.

    It is definite if the values of r at some `witnesses` span every direction.
    """

    witnesses: Sequence[Witness] = ()

    def needs(self) -> Iterator[Need]:
        require(self.relation == ">=" or (self.relation == ">" and self.witnesses), "Squares are only not negative.")
        yield from self._total_is(self.statement.difference, self.parts)
        yield from _in_every_row(Condition(self.weight, self.relation), self.space, self.domain)
        if self.relation == ">":
            needs: list[Need] = []
            rows = [self._values(witness, needs) for witness in self.witnesses]
            require(all(len(row) == len(rows) for row in rows), "It takes as many witnesses as there are directions.")
            yield from (*needs, Need(Condition(Det(grid(rows)), "!="), self.domain))

    def _values(self, witness: Witness, needs: list[Need]) -> list[Expr]:
        """The combination of the values of r."""
        family = self.space.experiment.family
        twins = {parameter: Dummy() for parameter in (family.parameters if family else ())}
        samples = [(coefficient, draws, self._case(draws, needs, twins)) for coefficient, draws in witness]

        def combined(entry: Expr) -> Expr:
            back = {twin: parameter for parameter, twin in twins.items()}
            values = [
                (S.One, self._derivative(coefficient, entry, draws, needs))
                if any(draw.order for draw in draws)
                else (coefficient, substitute(at_case(entry, self.space, case), back))
                for coefficient, draws, case in samples
            ]
            for coefficient, value in values:
                needs.extend(needing(requirements(definitions.unfold(coefficient)), self.domain))
                require(definitions.free(value).isdisjoint(places), "A witness does not settle the outcome.")
                needs.extend(needing(smoothness(definitions.unfold(value)), self.domain))
            return Add(*(coefficient * value for coefficient, value in values))

        definitions = self.domain.definitions
        places = {self.space, *(axis.variable for axis in self.space.experiment.rows)}
        parts = [(frame, Vector(column([*map(combined, u.components)]))) for frame, u in self.parts]
        value, (order, _) = residual(parts, definitions), Premises(self).shape(self.statement.difference)
        return [Entry(value, k, 0) for k in range(int(order))]

    def _derivative(self, coefficient: Expr, entry: Expr, sample: Sequence[Draws], needs: list[Need]) -> Expr:
        """What is zero throughout an interval has zero derivatives. `_case` has the outcome lie in the range."""
        family, definitions = self.space.experiment.family, self.domain.definitions
        require(family and self.space.size is None and len(sample) == len(family.support.axes) == 1, "It is no curve.")
        assert family
        (draw,), (axis,) = sample, family.support.axes
        x, is_atom = axis.variable, draw.values[axis.variable] in axis.atoms
        require(not (axis.discrete or is_atom or self.space.experiment.rows), "There are no outcomes beside that one.")
        terms = Add.make_args(definitions.unfold(at_case(entry, self.space, [(family.support.outcomes[0], S.One)])))
        curve = Add(*(definitions.unfold(coefficient) * term for term in terms))
        require(
            not any(x in definitions.free(total) for total in curve.atoms(Total)), "A total varies with the outcome."
        )
        there = partial(substitute, values=draw.values)
        for part in (definitions.unfold(coefficient), curve):  # A divisor of the coefficient may cancel in the curve.
            needs += needing((c.map(there) for c in (*requirements(part), *smoothness(part))), self.domain)
        for _ in range(draw.order):
            curve = differentiate(curve, x)
        return there(curve)

    def _case(self, sample: Sequence[Draws], needs: list[Need], twins: dict[Symbol, Symbol]) -> Case:
        """An outcome may be given in the parameters. Their `twins` hold it still while p is differentiated."""
        experiment, size, domain = self.space.experiment, self.space.size, self.domain
        family = experiment.family
        require(family and (size is None or not experiment.rows), "These outcomes cannot be listed.")
        assert family
        require(sum(draws.count for draws in sample) == (1 if size is None else size), "The sample has another size.")
        axes = (*experiment.rows, *family.support.axes)
        for _, values, count, _ in sample:
            require(values.keys() == {axis.variable for axis in axes}, "An outcome is not given in full.")
            require(all(value.free_symbols <= experiment.symbols for value in values.values()), "An outcome varies.")
            wholes = [count, *(values[axis.variable] for axis in axes if axis.discrete)]
            require(all(map(domain.is_whole, wholes)), "An outcome or a count is not a whole number.")
            formula = family.support.outcomes[0].probability
            inside = (
                c.map(experiment.fix)
                for a in axes
                for c in weighty(a.total(formula), values[a.variable], family.definitions)
            )
            there = partial(at_values, values=values, definitions=domain.definitions)
            needs += needing([Condition(count, ">="), *(c.map(there) for c in inside)], domain)
        held = [(k, {x: substitute(u, twins) for x, u in values.items()}, count) for k, values, count, _ in sample]
        return [(family.support.outcomes[k].at(values, family.definitions), count) for k, values, count in held]


@rule
class Identified(Step):
    """If one weighted total of grad(p) grad(p)^T has an inverse, each is definite, over a sample too.

    A direction in which one of them vanishes changes no probability. A multiple of p may be taken from grad(p) first.
    """

    space: Space
    weight: Expr
    centre: Expr = S.Zero
    known: tuple[Space, Expr]

    def needs(self) -> Iterator[Need]:
        experiment, (space, weight) = self.space.experiment, self.known
        same = space.experiment is experiment and experiment.definitions is self.domain.definitions
        require(same and self.space not in self.domain.definitions.free(self.centre), "It is about another model.")
        indices = {s for u in (self.weight, weight, self.centre) for s in u.free_symbols if isinstance(s, Index)}
        require(indices <= {experiment.i} - self.weight.free_symbols - weight.free_symbols, "A weight has an index.")
        own = gram(self.space, self.weight, *[gradient(self.space, self.centre)] * 2)
        require(self.statement == Condition(own, ">"), "It is not about such a total.")
        x, rows = experiment.x, inside_axes(experiment.rows, self.domain)
        yield Need(Condition(x.total(Probability(x, experiment.i)), "="), rows)
        yield from _in_every_row(Condition(self.weight, self.relation), self.space, self.domain)
        yield from () if self.space.size is None else [Need(Condition(self.space.size, ">"), self.domain)]
        yield Need(Condition(Det(gram(space, weight, gradient(space), gradient(space))), "!="), self.domain)


def minor(matrix: Expr, places: Sequence[int], order: float) -> Expr:
    whole = len(places) == order or matrix is S.Zero
    return Det(matrix if whole else grid([[Entry(matrix, i, j) for j in places] for i in places]))


@rule
class Minor(Step):
    """If A >= B >= 0, both symmetric, then no principal minor of A is below that of B. B may be 0, and A then any."""

    upper: Expr
    lower: Expr = S.Zero
    places: Sequence[int]

    def needs(self) -> Iterator[Need]:
        premises, (order, _) = Premises(self), Premises(self).shape(self.upper)
        require(self.lower is S.Zero or premises.shape(self.lower) == (order, order), "The shapes differ.")
        require(self.places and sorted({*self.places} & {*range(int(order))}) == list(self.places), "No such minor.")
        sides = [minor(matrix, self.places, order) for matrix in (self.upper, self.lower)]
        require(self.relation in (">", ">=") and [self.lhs, self.rhs] == sides, "It is not about those minors.")
        yield Need(Condition(self.upper, self.relation, self.lower), self.domain)
        if self.lower is not S.Zero and len(self.places) > 1:
            for matrix in (self.upper, self.lower):
                premises.require_equal(Transpose(matrix), matrix, "A matrix is not shown to be symmetric.")
            yield Need(Condition(self.lower, ">="), self.domain)


def _principal_minors(relation: Condition, order: int, chosen: Iterable[Sequence[int]]) -> list[Condition]:
    """What an ordering of square matrices says of these minors. A quadratic form sees only the symmetric part."""
    half, strict, rows = S.Half if 1 in relation.signs else -S.Half, 0 not in relation.signs, range(order)
    entries = [[Entry(relation.lhs, i, j) - Entry(relation.rhs, i, j) for j in rows] for i in rows]
    form = grid([[half * (entries[i][j] + entries[j][i]) for j in rows] for i in rows])
    return [Condition(minor(form, places, order), ">" if strict else ">=") for places in chosen]


def consequences(relation: Condition, definitions: Definitions, chosen: Iterable[Sequence[int]]) -> list[Condition]:
    """What a relation between matrices says of scalars, so that a witness against one of these refutes it.

    Those are its entries. For an ordering they are the diagonal and the chosen minors.
    """
    rows, columns = max(shape(side, definitions) for side in (relation.lhs, relation.rhs))
    places = product(range(rows), range(columns))
    entries = [replace(relation, lhs=Entry(relation.lhs, *at), rhs=Entry(relation.rhs, *at)) for at in places]
    if relation.relation == "!=":
        return [Condition(Add(*(entry.difference**2 for entry in entries)), ">")]
    if relation.relation == "=" or columns == 1:
        return entries
    minors = _principal_minors(relation, rows, (sorted(set(each)) for each in chosen))
    return [*entries[:: rows + 1], *dict.fromkeys(minors)]


@rule
class Sylvester(Step):
    """A matrix is definite if its leading minors are positive, and semidefinite if no principal minor is negative."""

    def needs(self) -> Iterator[Need]:
        require(self.relation in ("<", "<=", ">", ">="), "It does not order two matrices.")
        order = Premises(self).shape(self.statement.difference)[0]
        require(order < 100, "The order is not known.")
        rows, strict = range(int(order)), 0 not in self.statement.signs
        chosen = [rows[: k + 1] for k in rows] if strict else [c for k in rows for c in combinations(rows, k + 1)]
        return needing(_principal_minors(self.statement, len(rows), chosen), self.domain)


@rule
class Entrywise(Equation):
    """Two matrices are equal if their entries are."""

    def needs(self) -> Iterator[Need]:
        shapes = {Premises(self).shape(side) for side in (self.lhs, self.rhs) if side is not S.Zero}
        require(len(shapes) == 1 and max(size := shapes.pop()) < 10**6, "The shapes differ, or are not known.")
        places = [(i, j) for i in range(int(size[0])) for j in range(int(size[1]))]
        return needing((self.statement.map(lambda side: Entry(side, *at)) for at in places), self.domain)  # noqa: B023
