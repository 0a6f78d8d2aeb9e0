"""What a divergence induces on one model. A value is found quickly, and shown to be the definition's on request."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from sympy import Add, Expr, Mul, S

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.matrices import Entries
from symcrlb.expr.names import substitute
from symcrlb.expr.nodes import Det, SumOver, Total, grid
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import Eguchi
from symcrlb.kernel.rules.inequalities import Signs
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.theory.context.context import outermost
from symcrlb.theory.divergences import weights
from symcrlb.theory.divergences.forms import ANY, each_total, is_slope, placed, power_of_p, split_summand
from symcrlb.theory.geometry.collapse import collapsed
from symcrlb.theory.geometry.connections import METRIC, Mixture, form_of
from symcrlb.theory.lemmas import definiteness
from symcrlb.theory.lemmas.general import defined, general_totals
from symcrlb.theory.lemmas.identifiability import invertibility
from symcrlb.theory.quantities.bounds import is_positive
from symcrlb.theory.samples.base import Summand
from symcrlb.theory.samples.observation import observed
from symcrlb.theory.samples.products import by_cumulants
from symcrlb.theory.study import Study

# Positions of parameters, or indices that stand for any.
Places = Sequence[int | Expr]


class Induced:
    """One derivation. Its result takes over the conditions and the notes of all that was used on the way."""

    def __init__(self, study: Study) -> None:
        self.study, self.problem, self.space = study, study.problem, study.experiment.replication
        self._used: dict[Step, None] = {}
        self._forms: dict[tuple[object, ...], Expr] = {}
        self.needing = list(weights.positive_weight(study).conditions)
        self._has_minors = not is_positive(study)
        if self._has_minors or (study.model.design and weights.conditions_on_p(study)):
            self.use(study.evaluate(definitions.metric(self.problem)))  # It says where the metric is positive.

    @property
    def letters(self) -> Places:
        experiment = self.study.experiment
        return experiment.i, experiment.j, experiment.k, experiment.l

    def use(self, step: Step) -> Expr:
        self._used[step] = None
        return step.rhs

    @property
    def conditions(self) -> list[Condition]:
        return [*self.study.conditions(*self._used), *self.needing]

    @property
    def domain(self) -> Domain:
        return self.study.where(S.One, (c for c in self.conditions if c.cause is not Cause.INVERTIBLE))

    def collapsed(self, values: Sequence[Expr]) -> list[Expr]:
        return collapsed(values, self.domain, self.study.model.definitions)

    def result(self, lhs: Expr, value: Expr, build: Callable[[], Step]) -> Step:
        notes = weights.remarks(self.study.divergence)
        return self.study.postponed(lhs, value, build, *self._used, needing=self.needing, notes=notes)

    def equal(self, lhs: Expr, rhs: Expr, *premises: Step) -> Step:
        return self.study.equal(lhs, rhs, *dict.fromkeys(premises), needing=self.conditions)

    def defined(self, quantity: Expr, value: Expr, *premises: Step) -> Step:
        """That a quantity has this value, as its formula has."""
        return defined(self.study, quantity, self.equal(quantity.formula, value, *premises))

    def name(self, stem: str, index: Places, formula: Expr, *axes: tuple[str, ...]) -> Expr:
        return self.study.name("_".join([stem, *(self.study.labels[int(i)] for i in index)]), formula, axes)

    def eguchi(self, first: str, second: str, index: Places) -> Expr:
        at = dict(zip("ijkl", map(S, index), strict=False))
        return self.problem.eguchi(self.space, [at[letter] for letter in first], [at[letter] for letter in second])

    def form(self, mixture: Mixture) -> Expr:
        """With each function of p turned to be positive."""

        def oriented(summand: Expr) -> Expr:
            kernel, slopes = split_summand(summand)
            return ANY.x.total(weights.oriented(self.study, kernel) * Mul(*slopes))

        if (key := tuple(mixture.items())) not in self._forms:
            for first, second in mixture:
                self.needing += weights.form(self.study, first, second).conditions
                if not self.study.support.is_finite:  # That a derivative of p totals 0 may then be a condition.
                    rule = self.study.differentiated(self.eguchi(first, second, self.letters))
                    self.needing += self.study.conditions(rule)
            self._forms[key] = each_total(form_of(self.study, mixture), oriented)
        return self._forms[key]

    def placed(self, form: Expr, index: Places = ()) -> Expr:
        return placed(form, self.space, dict(zip("ijkl", map(S, index), strict=False)))

    def total(self, total: Total, stem: str = "") -> Step:
        """A total over one replication. Given a stem, it has a name."""
        study = self.study
        if not study.model.design:
            step = observed(study, total)
        elif Summand.of(total).exponent(self.space) is None:
            step = study.evaluate(total)
        else:
            step = study.once(("cumulants", total), lambda: by_cumulants(study, total))
        return study.named("_".join([stem, *self._labels(total)]), step) if stem else step

    def _labels(self, total: Total) -> list[str]:
        slopes = Summand.of(total).slopes or outermost(total.summand, is_slope)
        return [self.study.labels[i] for index in sorted(slope.args[1:] for slope in slopes) for i in index]

    def _totals(self, mixture: Mixture, index: Places) -> tuple[Expr, list[Step]]:
        form = self.form(mixture)
        written, shared = self.placed(form, index), any(len(term.atoms(SumOver)) > 1 for term in Add.make_args(form))
        totals = general_totals(written)
        return written, [self.total(t, ("u" if self._labels(t) else "M") if shared else "") for t in totals]

    def value(self, mixture: Mixture, index: Places) -> Expr:
        written, steps = self._totals(mixture, index)
        return substitute(written, {step.lhs: self.use(step) for step in steps})

    def in_totals(self, formula: Expr, written: Expr) -> Step:
        """By Eguchi's rule, that a formula in the divergence's derivatives is this one in totals."""
        nodes = outermost(formula, lambda node: isinstance(node, Eguchi))
        return self.equal(formula, written, *map(self.study.differentiated, nodes))

    def shown(self, mixture: Mixture, index: Places, value: Expr) -> Step:
        """That the mixture has this value at the index."""
        formula = Add(*(share * self.eguchi(*letters, index) for letters, share in mixture.items()))
        written, steps = self._totals(mixture, index)
        facts = self.in_totals(formula, written), self.equal(written, value, *steps)
        return self.study.added_up(formula, value, facts)

    def named_metric(self) -> Expr:
        """A weight that is a power of p gives the metric that the bound has, with its names."""
        study, axes, order = self.study, (self.study.labels,) * 2, range(len(self.study.labels))
        if self._has_minors or (weights.is_sum(study) and power_of_p(weights.weight(study)) is not None):
            return study.name("g", self.use(study.evaluate(definitions.metric(self.problem))), axes)
        return study.name("G", grid([[self.value(METRIC, sorted((i, j))) for j in order] for i in order]), axes)

    @cached_property
    def metric(self) -> Expr:
        """Where it has an inverse."""
        metric = self.named_metric()
        self.needing += invertibility(self.study, metric) + self.study.conditions(definiteness.zero_totals(self.study))
        return metric

    @cached_property
    def shown_metric(self) -> Step:
        metric, order = definitions.metric(self.problem), range(len(self.study.labels))
        steps = [self.shown(METRIC, (i, j), self.value(METRIC, (i, j))) for i in order for j in order]
        return self.defined(metric, self.metric, *steps)

    def determinant(self, relation: str) -> Step:
        """That the metric's determinant is not zero, or that it is not negative."""
        study, metric, determinant = self.study, definitions.metric(self.problem), Det(self.metric)
        if any(c.lhs == determinant and c.relation == relation for c in self.needing):
            return study.step(Signs, determinant, S.Zero, relation=relation, needing=self.conditions)
        if self._has_minors:
            whole = self.equal(determinant, Det(grid(Entries(study.definitions).rows(self.metric))))
            return study.step(Signs, determinant, S.Zero, whole, relation=relation)
        domain = study.where(S.One, self.conditions)
        if relation == "!=":
            return definiteness.positive_determinant(study, self.shown_metric, domain)
        signed = replace(definiteness.definite_metric(study, metric), domain=domain)
        return definiteness.has_inverse(definiteness.transferred(self.metric, signed, self.shown_metric))

    @cached_property
    def nonsingular(self) -> Step:
        return self.study.once(("divisor", self.metric), lambda: self.determinant("!="))

    @cached_property
    def inverse(self) -> Step:
        quantity = definitions.inverse(self.problem, definitions.metric(self.problem))
        return self.defined(quantity, self.metric**-1, self.shown_metric, self.nonsingular)
