"""A model that fills the simplex. Every function that sums to 0 is a tangent, so no metric has to be inverted."""

from collections.abc import Iterator, Sequence

from sympy import Add, Dummy, Expr, Mul, S

from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import array, general_entry
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Array, Det, Entry, Token, Trace
from symcrlb.kernel.existence import existence
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.spaces import Probability, Space, Statistic
from symcrlb.kernel.step import Equation, Need, needing, require, rule


@rule
class Contraction(Equation):
    """The trace of G^-1 F, or a product L G^-1 R, where G[r, m] = g(d_m p, d_r p) is an invertible form.

    The entry [m, r] of F, or L[., m] R[r, .], is a sum of `products` f(d_m p) g(Y, d_r p), each given as f and Y.
    If Y sums to 0 it is a combination of the d_m p, whose coefficients G^-1 finds, and so the product becomes f(Y).
    For a trace under g = sum(w d_m p d_r p), sum(`diagonal` d_m p d_r p) may be added. It is such a sum, with
    each outcome's indicator less its part along the normal 1/w.
    """

    space: Space
    metric: Array
    products: Sequence[tuple[Expr, Expr]] = ()
    diagonal: Expr = S.Zero
    weight: Expr = S.One

    def needs(self) -> Iterator[Need]:
        x, premises, definitions = self.space, Premises(self), self.domain.definitions
        experiment, family = x.experiment, x.experiment.family
        table = family and not (family.support.axes or family.rows) and experiment.definitions is definitions
        require(table and x.size is None, "The outcomes are not a table.")
        require(family and len(family.support.outcomes) == len(family.parameters) + 1 > 2, "It is not a simplex.")
        m, r = experiment.m, experiment.r
        first, second, form = Probability(x, m), Probability(x, r), general_entry(self.metric, r, m, definitions)
        require(form is not None and self.metric.free_symbols.isdisjoint({m, r}), "The metric is no such form.")
        entry, indices = self._contracted(m, r)
        parts, values = [x.total(self.diagonal * first * second)], [S.Zero]
        for f, tangent in self.products:
            require(tangent.free_symbols.isdisjoint({m, r}) and r not in f.free_symbols, "A product is not as stated.")
            parts.append(f * self._applied(form, first, tangent))
            values.append(self._applied(f, first, tangent))
            premises.require_equal(x.total(tangent), S.Zero, "A function is not shown to sum to 0.")
            yield from existence(x.total(tangent), self.domain, premises)
        if self.diagonal is not S.Zero:
            w, free = self.weight, self.weight.free_symbols | self.diagonal.free_symbols
            require(free.isdisjoint({m, r}) and not indices, "The diagonal part is not as stated.")
            premises.require_equal(form, x.total(w * first * second), "The metric has another weight.")
            values.append(x.total(self.diagonal * (1 / w - 1 / (w**2 * x.total(1 / w)))))
            yield Need(Condition(w, ">"), self.domain)
        premises.require_equal(entry, Add(*parts), "What is contracted is not the sum of those parts.")
        value = array(Add(*values), *indices) if indices else Add(*values)
        premises.require_equal(value, self.rhs, "That is not what the contraction gives.")
        yield from existence(value, self.domain, premises)
        yield from needing([Condition(x.total(first), "="), Condition(Det(self.metric), "!=")], self.domain)

    def _applied(self, form: Expr, slope: Expr, tangent: Expr) -> Expr:
        """A form that is shown to be linear in this derivative of p, at the tangent."""
        x, index, scale = self.space, slope.args[1], Dummy()
        u, v = (Statistic(x, S.Zero, Token(name, None, ())) for name in "UV")
        at_u, at_v, at_both = (substitute(form, {slope: each}) for each in (u, v, scale * u + v))
        require(index not in at_u.free_symbols and x not in form.free_symbols, "A form has an index of its own.")
        Premises(self).require_equal(at_both, scale * at_u + at_v, "A form is not linear.")
        return substitute(form, {slope: tangent})

    def _contracted(self, m: Expr, r: Expr) -> tuple[Expr, Sequence[Expr]]:
        """What is summed against the entry [m, r] of G^-1, and the indices that stay."""
        lhs, definitions, inverse = self.lhs, self.domain.definitions, self.metric**-1
        factors = (lhs.args[0] if isinstance(lhs, Trace | Entry) else lhs).as_ordered_factors()
        if isinstance(lhs, Trace):
            require(len(factors) == 2 and factors[0] == inverse, "It is not the trace of G^-1 F.")
            entries, indices = [general_entry(factors[1], r, m, definitions)], ()
        else:
            require(len(factors) == 3 and factors[1] == inverse, "It is not a product L G^-1 R.")
            indices = self.rhs.args[1:] if isinstance(self.rhs, Array) else ()
            whole = Premises(self).shape(factors[0] * factors[2]) == Premises(self).shape(self.rhs)
            whole = whole and not (indices and isinstance(lhs, Entry))
            require(whole and {m, r}.isdisjoint(indices), "The right side has another shape.")
            row, column = indices or (S.Zero, S.Zero)
            entries = [general_entry(*at, definitions) for at in ((factors[0], row, m), (factors[2], r, column))]
        require(None not in entries and lhs.free_symbols.isdisjoint({m, r, *indices}), "It has no general entries.")
        return Mul(*entries), indices
