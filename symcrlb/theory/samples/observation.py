"""Totals over one observation: the model's own formulas are put in, and sums and integrals are closed."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial

from sympy import Add, Expr, S, Tuple

from symcrlb.errors import DivergentError, ModelError, UndecidedError
from symcrlb.expr.building import factors_of
from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import at_values, nodes_of, size
from symcrlb.expr.nodes import Generic, Index, Total, as_power
from symcrlb.kernel.checker import objection
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.other_supports import common_axes, narrowing
from symcrlb.kernel.rules.algebra import Algebra, Known, Theorem
from symcrlb.kernel.rules.closed_forms import ClosedForm, TermByTerm
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.rules.order import Combination, Draws, Term
from symcrlb.kernel.rules.totals import Everywhere, Outcomes, Table, Tabulation
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, Likelihood, Probability, ProbabilityAt, Statistic, pointwise
from symcrlb.kernel.step import Step, Unproved
from symcrlb.kernel.support import Axis, Outcome, over_axes
from symcrlb.models.validation import MAX_SUMMED_OUTCOMES
from symcrlb.numeric.certified import is_normalisation
from symcrlb.printing.text import at_text, brief, text
from symcrlb.symbolic.asymptotics.convergence import converges
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.simplify.factor import gathered, product_of, tidy
from symcrlb.symbolic.simplify.typed_terms import in_typed_terms
from symcrlb.theory.context.context import Context, outermost
from symcrlb.theory.context.outcome_derivatives import OutcomeDerivatives
from symcrlb.theory.divergences.forms import is_slope
from symcrlb.theory.samples.base import Totaller
from symcrlb.theory.samples.predictors import Predictor, chained, find_predictors, named_predictors
from symcrlb.theory.samples.scores import by_scores

UNDECIDED_CONVERGENCE = (
    "This holds only where its sums and integrals converge, which may need more than the conditions shown. "
    "Evaluation tests that at each point."
)
MAX_TIDIED_TOTAL = 200
CANCELLING_BUDGET = 4000
Place = int | Outcome | None


class Observation(Totaller):
    """In a design, the observation is one of row i."""

    def __init__(self, study: Context) -> None:
        super().__init__(study, study.x)
        self._cells = cache(self._cells_at)
        self._value, self._nonzero = cache(self._value_at), cache(self._nonzero_positions)
        self.table, self.positions = cache(self._tabulation), range(len(study.support.outcomes))

    def _cells_at(self, point: Tuple | None) -> OutcomeDerivatives:
        study, model = self.study, self.study.model
        fix = study.put if point is None else partial(study.experiment.at_point, point)
        mark = "" if point is None else f"_u{list(study.points).index(point) + 1}"
        return OutcomeDerivatives(
            model.ranges.inside(study.in_rows(model.domain)), fix, study.definitions, model.variables, mark
        )

    @cached_property
    def predictors(self) -> list[Predictor]:
        """Without a design, fewer predictors than parameters would leave those unidentified."""
        order = range(len(self.study.parameters))
        if not self.study.model.design or len(order) < 2:
            return []
        slopes = [[self._value(k, Probability(self.space, j)) for k in self.positions] for j in order]
        return find_predictors(self.study, [self._value(k, self.space.p) for k in self.positions], slopes)

    @cached_property
    def inner(self) -> list[Predictor]:
        """A design's predictors, or else the user's names for functions of the parameters."""
        return self.predictors or named_predictors(self.study, [self._value(k, self.space.p) for k in self.positions])

    def _value_at(self, place: Place, node: Generic) -> Expr:
        """The negative index ~a stands for the slope in predictor a. It finds values, and is in no proof."""
        study, corners = self.study, self.study.model.corners
        outcome = study.support.outcomes[place] if isinstance(place, int) else place or study.model.ranges.outcomes[0]
        if not isinstance(node, Likelihood):
            return study.experiment.value(node, [(outcome, S.One)])
        if node.indices and (isinstance(index := node.indices[0], Index) or index < 0):
            slopes = {~a: predictor.slopes[place] for a, predictor in enumerate(self.inner)}  # type: ignore[index]
            return chained(self.inner, slopes.__getitem__, index) if index.is_Symbol else slopes[int(index)]
        if len(node.indices) > 1 and corners:
            raise ModelError(
                f"The density has a corner at {text(corners[0])} = 0, which moves with the parameters. "
                "It has a metric but no second derivatives, so this quantity does not exist."
            )
        study.regularity(node)  # It refuses a model that has no such derivative.
        if len(node.indices) > 2 and study.model.joins:
            raise UndecidedError(
                f"The density has a break at {text(study.model.joins[0])} = 0, which moves with the parameters. "
                "This quantity needs third derivatives, and only the first are shown to be continuous there."
            )
        parameters = sorted((study.parameters[i] for i in node.indices), key=lambda symbol: symbol.name)
        cells = self._cells(node.point if isinstance(node, ProbabilityAt) else None)
        return cells.cell(outcome, place if isinstance(place, int) else 0, tuple(parameters))

    def term(self, summand: Expr, place: Place = None) -> Expr:
        """A function of x at an outcome, or at its position. By default, at the symbolic one of a pmf or a pdf."""
        powers = []
        for factor in reversed(factors_of(summand)):
            base, exponent = as_power(factor)
            if (value := pointwise(base, self.space, partial(self._value, place))) is S.Zero:
                return S.Zero
            powers.append((value, exponent))
        domain = self.study.at_outcomes if place is None else self.study.inner
        return product_of(powers, domain.assuming(*self.study.at_points(summand)))

    def _nonzero_positions(self, node: Generic) -> set[int]:
        return {i for i in self.positions if self._value(i, node) is not S.Zero}

    def _terms(self, summand: Expr) -> dict[int, Expr]:
        """Those in which no derivative or statistic among the factors vanishes. In large tables they are few."""
        sparse = [factor for factor in factors_of(summand) if is_slope(factor) or isinstance(factor, Statistic)]
        positions = sorted(set.intersection(*map(self._nonzero, sparse))) if sparse else self.positions
        return {i: self.term(summand, i) for i in positions}

    def _tabulation(self, node: Generic) -> Step:
        return self.study.step(Tabulation, node, Table(self.space, *(self._value(i, node) for i in self.positions)))

    def total(self, total: Total) -> Step:
        if isinstance(total.summand, Likelihood):
            return self._mass(total)
        added = self._added(total)
        return (by_scores(self.study, total) if nodes_of(added.rhs, Total) else None) or added

    def _weight_by_scores(self, total: Total, written: Expr) -> Step | None:
        """The slope in a predictor is that in its intercept, about which the score identities speak."""
        study, slopes = self.study, {}
        for slope in (u for u in total.summand.atoms(Probability) if u.indices):
            index = slope.indices[0]
            if not (index.is_Integer and index < 0 and 1 in (regressors := self.predictors[~int(index)].regressors)):
                return None
            slopes[slope] = Probability(self.space, regressors.index(S.One))
        if not slopes or not (found := by_scores(study, own := total.xreplace(slopes))):
            return None

        def build() -> Step:
            tables = map(self.table, sorted(own.summand.atoms(Probability), key=text))
            same = study.step(Outcomes, own, written, *tables)
            terms = [Term(found.statement), Term(same.statement, S.NegativeOne)]
            return study.step(Combination, written, found.rhs, terms=terms, subproofs=(found, same))

        return study.postponed(written, found.rhs, build)

    def _axes(self, total: Total) -> Sequence[Axis]:
        """The ranges outside which its summand is zero."""
        study = self.study
        if not (narrow := narrowing(total.summand)):
            return study.support.axes
        try:
            return common_axes(narrow, study.row_domain.assuming(*study.at_points(total)))
        except Unproved as reason:
            raise UndecidedError(f"{reason} Give the test points as numbers, or as multiples of one step.") from None

    def _added(self, total: Total) -> Step:
        study, terms = self.study, self._terms(total.summand)
        value = over_axes(self._axes(total), gathered(terms.values()))
        closing = [closed(study, value, study.at_points(total))] if isinstance(value, Total) else []
        if closing and closing[0].rhs.has(Total):
            closing = [self._weight_by_scores(total, value) or closing[0]]
        if not closing and size(value, MAX_TIDIED_TOTAL) < MAX_TIDIED_TOTAL and not _has_symbolic_power(value):
            value = _without_unit_sums(tidy(value, study.row_domain), study.row_domain)
        if not closing and len(terms) > 1 and _cancels(value, study.row_domain):
            value = S.Zero
        if closing:
            value = in_typed_terms(closing[0].rhs, value, study.row_domain)

        def build() -> Step:
            functions = sorted(total.summand.atoms(Likelihood, Statistic) - {*narrowing(total.summand)}, key=text)
            used, conditions = [step for step in closing if step.lhs != step.rhs], study.conditions(*closing)
            return study.step(
                Outcomes, total, value, *map(self.table, functions), *used, needing=conditions, terms=terms
            )

        return study.postponed(total, value, build, *closing)

    def _mass(self, total: Total) -> Step:
        """That p totals 1, and a derivative of it 0."""
        study, value = self.study, S.Zero if total.summand.indices else S.One
        index = next((i for i in total.summand.indices if isinstance(i, Index)), None)
        if index and not self._has_regular_predictors(total, index):
            each = tuple(study.evaluate(total.xreplace({index: k})) for k in Index.values(index))
            return study.step(Everywhere, total, value, variable=index, subproofs=each)
        conditions, is_dominated = list[Condition](), bool(index) and not study.support.is_finite
        if not (index or value or study.support.is_finite):
            conditions, is_dominated = self._zero_total(total)

        def build() -> Step:
            # Where an end moves, the closed form is preferred: it shows that nothing is lost there.
            attempts = () if is_dominated and not study.model.moving else self._proofs_of_mass(total, value, conditions)
            found = next((step for step in attempts if not isinstance(objection(step), str)), None)
            if found or not is_dominated:
                return found or study.equal(total, value)
            mass = study.evaluate(total.of(total.summand.on(self.space)))
            return study.step(Known, total, value, known=Theorem.REGULARITY, subproofs=(mass,))

        return study.postponed(total, value, build, needing=conditions)

    def _has_regular_predictors(self, total: Total, index: Index) -> bool:
        """Whether the slope in each predictor totals zero with no condition. Then one step serves every parameter."""
        support = self.study.support
        if not self.predictors or total.summand != Probability(self.space, index) or self.study.model.moving:
            return False
        slopes = (total.of(Probability(self.space, ~a)) for a in range(len(self.predictors)))
        return not support.axes or (not support.is_finite and all(self._zero_total(slope)[1] for slope in slopes))

    def _proofs_of_mass(self, total: Total, value: Expr, conditions: list[Condition]) -> Iterator[Step]:
        study, table = self.study, [self.table(self.space.p), self.table(total.summand)]
        if not isinstance(study.support.total(table[1].rhs.args[1:]), Total) and not narrowing(total.summand):
            yield study.step(Outcomes, total, value, *dict.fromkeys(table))
        added = self._added(total)
        yield Algebra(total, value, domain := study.where(total, [*study.at_points(total), *conditions]), (added,))
        if isinstance(added.rhs, Total) and added.rhs.is_listed and study.support.axes[0].count <= MAX_SUMMED_OUTCOMES:
            yield Algebra(total, value, domain, (added, TermByTerm(added.rhs, value, domain)))
        for stated in (c.lhs for c in domain.conditions if is_normalisation(c) and value is S.One):
            yield Algebra(total, value, domain, (Outcomes(total, stated, domain), Signs(stated, value, domain)))
        if value is S.One and isinstance(
            typed := study.support.total(o.probability for o in study.support.outcomes), Total
        ):
            # Loading closed it as it was typed, a form that may show a primitive which the tidied one hides.
            yield Algebra(total, value, domain, (Outcomes(total, typed, domain), closed(study, typed)))
        yield Algebra(total, value, domain, (added, Signs(added.rhs, value, domain)))

    def _zero_total(self, total: Total) -> tuple[list[Condition], bool]:
        """An infinite support does not give that by itself. Conditions for it, and whether dominated convergence does.

        p has no moving jump, so bounds on the derivative's tails show it. Failing those, the closed form does, or it
        becomes a condition that each evaluation tests.
        """
        study, written = self.study, over_axes(self._axes(total), self.term(total.summand, 0))
        domain = study.row_domain.assuming(*study.at_points(total))
        if not isinstance(written, Total) or converges(written, domain):
            return [], isinstance(written, Total)
        value, conditions = close(written, domain)[:2]
        vanishes = is_zero(value, domain.assuming(*conditions))
        return study.needed(*conditions, *([] if vanishes else [Condition(value, "=", cause=Cause.PROBABILITY)])), False

    def at(self, formula: Expr, outcome: Outcome) -> Expr:
        """A sum of functions of x, at an outcome of the model's own or at another."""
        study = self.study
        place = self.study.once("positions", lambda: {o: i for i, o in enumerate(study.support.outcomes)}).get(outcome)
        place = None if outcome is study.model.ranges.outcomes[0] and study.model.ranges.axes else place
        chosen = outcome if place is None and outcome.label else place
        return Add(*(self.term(term, chosen) for term in Add.make_args(formula)))

    def at_draw(self, function: Expr, drawn: Draws) -> Expr:
        return at_values(self.term(function, drawn.position), drawn.values, self.study.definitions)


def observation(study: Context) -> Observation:
    return study.once("observation", lambda: Observation(study))


def observed(study: Context, total: Total) -> Step:
    """The value of a total of one observation, whose summand is a plain product of functions of the outcome."""
    return study.once(("value", total), lambda: observation(study).total(total))


def closed(study: Context, total: Total, given: Sequence[Condition] = ()) -> Step:
    """The closed form of a sum or an integral, or the total itself, under the conditions of its convergence."""
    logging.getLogger("symcrlb").info("closing %s", brief(total))
    try:
        found = close(total, study.row_domain.assuming(*given), None if study.needs_every_order else ALPHA)
    except DivergentError as error:
        raise DivergentError(f"This quantity does not exist{at_text(study.fixed)}. {error}") from None
    needing, domain = [*given, *study.needed(*found.conditions)], study.row_domain.assuming(*given, *found.conditions)
    left = () if study.support.is_finite else outermost(found.value, lambda node: isinstance(node, Total))
    notes = () if all(converges(part, domain) for part in left) else (UNDECIDED_CONVERGENCE,)
    if found.value == total:
        return study.step(Algebra, total, total, needing=needing, notes=notes)
    step = study.step(ClosedForm, total, found.value, evidence=found, needing=needing, notes=notes)
    return study.once(("closed", step), lambda: step)


def _cancels(total: Expr, domain: Domain) -> bool:
    """Whether the terms add up to zero once their named pieces are opened."""
    is_open = not _has_symbolic_power(total) and not domain.definitions.keys().isdisjoint(total.free_symbols)
    return is_open and is_zero(total, domain, budget=CANCELLING_BUDGET)


def _without_unit_sums(product: Expr, domain: Domain) -> Expr:
    """A common denominator can leave the sum of the named probabilities as a factor."""
    sums = (u for u in factors_of(product) if u.is_Add and all(term.is_Symbol for term in u.args))
    return product.xreplace({u: S.One for u in sums if _cancels(u - 1, domain)})


def _has_symbolic_power(expr: Expr) -> bool:
    return (expr.is_Pow and not expr.exp.is_Rational) or any(map(_has_symbolic_power, expr.args))
