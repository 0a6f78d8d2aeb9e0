"""Statements that are false or undefined, with evidence that comes close to fitting a rule. None may be proved."""

import pytest
from sympy import Float, S, Symbol, exp, log, oo, sqrt

import symcrlb as sc
from symcrlb.expr.conditions import Condition
from symcrlb.expr.matrices import congruent
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import (
    Abs,
    Array,
    Det,
    Entry,
    Generic,
    Index,
    IntegralOver,
    Partial,
    ProductOver,
    SumOver,
    Trace,
    grid,
)
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import is_proved
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules import integral_table
from symcrlb.kernel.rules.algebra import Algebra, Instance, Known, Theorem
from symcrlb.kernel.rules.closed_forms import Closed, ClosedForm, Piece, TermByTerm
from symcrlb.kernel.rules.eguchi import LHopital, Limit
from symcrlb.kernel.rules.independence import Split
from symcrlb.kernel.rules.inequalities import Cases, Induction, Signs, Solved
from symcrlb.kernel.rules.order import Combination, Draws, Minor, Squares, Sylvester, Term, Vector
from symcrlb.kernel.rules.totals import AtOutcome, Everywhere, Outcomes, Table, Tabulation
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, Experiment, Probability, Statistic, at_case
from symcrlb.kernel.step import exists
from symcrlb.kernel.support import Outcome, Statistics
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.quantities.estimators import estimator_of
from symcrlb.theory.study import Study

t, a, k, m, x, theta = map(Symbol, ["t", "a", "k", "m", "x", "theta"])
U, LINE = integral_table.U, Domain()
DESIGN = {
    "parameters": ["b"],
    "probabilities": ["1/(1 + exp(b dose))", "exp(b dose)/(1 + exp(b dose))"],
    "design": {"columns": ["dose"], "rows": [[1], [2], [3]]},
}
FALSE = {}


def false(build):
    FALSE[build.__name__] = build


def step(kind, lhs, relation, rhs, domain, *premises, **details):
    return kind(S(lhs), S(rhs), domain, premises, relation=relation, **details)


def where(*conditions, domain=LINE, integers=()):
    return domain.assuming(*(Condition(S(u), relation, S(v)) for u, relation, v in conditions), integers=integers)


def matrix(*rows):
    return grid([list(map(S, row)) for row in rows])


def instance(general, values, domain, lhs, rhs):
    return step(Instance, lhs, general.relation, rhs, domain, general=general, values=values, subproofs=(general,))


def by_table(total, entry, domain, value=None):
    piece = Piece(U, *total.limits, ((S.One, entry),))
    value = piece.value if value is None else value
    return step(ClosedForm, total, "=", value, domain, evidence=Closed(value, pieces=(piece,)))


@false
def a_premise_that_holds_on_a_part_of_the_domain():
    return step(Signs, t, ">", 0, LINE, step(Signs, t, ">", 0, where((t, ">", 1))))


@false
def a_premise_about_an_empty_range():
    empty, inside = SumOver(k, k, S.One, S.Zero), where((k, ">=", 1), (k, "<=", 0), integers=[k])
    return step(Signs, empty, ">", 1, LINE, step(Signs, k, ">", 0, inside), step(Signs, k, "<", 0, inside))


@false
def a_premise_about_a_summed_variable_that_is_also_assumed():
    total, outside = SumOver(k, k, S.One, S(3)), where((k, "=", 7))
    return step(Signs, total, "<", 0, outside, step(Signs, k, "<=", 3, outside.within(total)))


@false
def a_premise_inside_a_derivative():
    there = where((a, "=", t))
    fact = Condition(S.Zero, "=")
    premise = step(Signs, a, "=", t, there)
    return step(Combination, Partial(a * t, t), "=", Partial(t**2, t), there, premise, terms=[Term(fact)])


@false
def a_value_inside_a_derivative():
    return instance(step(Algebra, Partial(a * t, t), "=", a, LINE), {a: t}, LINE, Partial(t**2, t), t)


@false
def a_value_for_the_variable_of_a_derivative():
    there, values = where((t, "=", 1)), {t: S.One}
    put = step(Algebra, Partial(S.One, S.One), "=", 0, there.at(values))
    return step(Solved, Partial(t**2, t), "=", 0, there, values=values, subproofs=(put,))


@false
def the_derivative_of_a_product_factor_by_factor():
    return step(Algebra, Partial(ProductOver(t, k, S.One, S(2)), t), "=", 1, LINE)


@false
def the_derivative_of_an_integral_whose_end_moves():
    total = IntegralOver(x, x, S.Zero, t)
    exists = step(Known, total, "exists", 0, LINE, known=Theorem.CONVERGENCE)
    return step(Algebra, Partial(total, t), "=", 0, LINE, subproofs=(exists,))


@false
def an_infinite_value():
    return instance(step(Signs, exp(-t), ">", 0, LINE), {t: oo}, LINE, 0, 0)


@false
def a_condition_with_an_index_that_keeps_its_old_symbol():
    experiment = Experiment()
    domain, i = Domain(definitions=experiment.definitions), experiment.i
    assumed = where((Probability(experiment.x, i), ">", t), domain=domain)
    general = step(Signs, Probability(experiment.x, i), ">", t, assumed)
    return instance(general, {i: S.Zero, t: S(100)}, assumed, Probability(experiment.x, 0), 100)


@false
def a_value_for_the_outcome_on_one_side():
    last, values = sc.m_representation("poisson").steps[-1], {x: S.Zero}
    return instance(last, values, last.domain, last.lhs, substitute(last.domain.definitions.unfold(last.rhs), values))


@false
def induction_from_half_a_step():
    domain = where((k, ">=", 1), integers=[k])
    return step(Induction, (k - 1) ** 2, ">", 0, domain, symbol=k, first=S.Half)


@false
def an_index_that_an_array_captures():
    experiment = Experiment()
    i, slope = experiment.i, Probability(experiment.x, experiment.i)
    domain = Domain(definitions=experiment.definitions)
    return step(Algebra, Array(slope, i, S.Zero), "=", slope * Array(S.One, i, S.Zero), domain)


@false
def an_array_with_one_index_twice():
    i = Index.family("i", 2)[0]
    return step(Algebra, Array(t, i, i), "=", Array(t, i, i), LINE)


def _with_inverse():
    first, second = Symbol("A", commutative=False), Symbol("B", commutative=False)
    domain = Domain(definitions=Definitions({first: matrix([2, 1], [1, 1]), second: first**-1}))
    nonzero = step(Signs, Det(first), "!=", 0, domain)
    return first * second, domain, step(Algebra, second, "=", first**-1, domain, subproofs=(nonzero,))


@false
def the_trace_of_an_identity_that_has_cancelled():
    product, domain, premise = _with_inverse()
    return step(Algebra, Trace(product), "=", 1, domain, premise)


@false
def an_entry_of_an_identity_that_has_cancelled():
    product, domain, premise = _with_inverse()
    return step(Algebra, Entry(product, 0, 1), "=", 1, domain, premise)


@false
def a_scalar_as_a_matrix_of_ones():
    ones = matrix([1, 1], [1, 1])
    zero = step(Signs, Det(matrix([0, 0], [0, 0])), ">=", 0, LINE)
    return step(Sylvester, ones, ">=", 1, LINE, subproofs=(zero,))


@false
def the_determinant_of_a_scalar_beside_a_matrix():
    half = matrix([S.Half, 0], [0, S.Half])
    domain = where((half, ">=", S.Half))
    return step(Minor, Det(half), ">=", S.Half, domain, upper=half, lower=S.Half, places=[0, 1])


@false
def identities_of_two_orders():
    return step(Algebra, matrix([1, 0], [0, 1]), "=", matrix([1, 0, 0], [0, 1, 0], [0, 0, 1]), LINE)


@false
def a_node_that_calls_itself_positive():
    class Positive(Generic):
        is_never_zero = True

    return step(Signs, Positive(t), ">", 0, LINE)


@false
def regularity_without_its_theorem():
    study = Study("normal")
    return step(Signs, study.x, "exists", 0, study.domain)


@false
def convergence_of_what_is_nowhere_defined():
    return step(Known, IntegralOver(log(-x), x, S.Zero, S.One), "exists", 0, LINE, known=Theorem.CONVERGENCE)


@false
def the_inverse_of_a_quantity_that_only_exists():
    study = Study("bernoulli")
    metric = completed(study, study.evaluate(definitions.metric(study.problem)))
    singular = definitions.inverse(study.problem, metric.lhs - metric.rhs)
    return step(Algebra, singular, "=", singular, metric.domain, metric)


@false
def a_limit_in_a_symbol_that_a_quantity_hides():
    study = Study("bernoulli")
    metric = completed(study, study.evaluate(definitions.metric(study.problem)))
    return step(LHopital, Limit(metric.lhs, ALPHA, S.Zero), "=", metric.rhs, metric.domain, metric)


@false
def a_product_over_the_outcomes_as_their_sum():
    study = Study("bernoulli")
    return step(Outcomes, ProductOver(study.p, study.x), "=", 1, study.domain)


@false
def a_name_that_hides_the_outcome():
    study = Study("bernoulli")
    name = study.definitions.define("r", study.p)
    return step(Outcomes, study.x.total(name), "=", 2 * name, study.domain)


@false
def a_symbol_that_the_outcome_captures():
    study = Study("poisson")
    written = study.support.outcomes[0].probability
    same = step(Algebra, written, "=", written, study.inner)
    return step(Everywhere, study.p, "=", written, study.domain, variable=study.x, subproofs=(same,))


@false
def a_premise_inside_a_table():
    study = Study("poisson")
    written, there = study.support.outcomes[0].probability, where((x, "=", 0), domain=study.domain)
    table = step(Tabulation, study.p, "=", Table(study.x, written), study.domain)
    zero = step(Signs, x, "=", 0, there)
    return step(Algebra, study.p, "=", Table(study.x, written.xreplace({x: 0})), there, table, zero)


@false
def an_outcome_that_the_model_does_not_have():
    study = Study("bernoulli")
    return step(AtOutcome, study.problem.at(study.p, Outcome("2", S(7))), "=", 7, study.domain)


@false
def a_weight_that_is_positive_in_one_row():
    study = Study(sc.Model(**DESIGN))
    i = study.model.rows[0].variable
    total, weight = study.experiment.over_rows(study.x.total((3 - 2 * i) * study.p)), (3 - 2 * i) * study.p
    first = where((i, "<=", 1), domain=study.row_domain)
    return step(Squares, total, ">=", 0, first, space=study.x, weight=weight, parts=[(S.One, Vector(S.One))])


@false
def a_row_that_is_repeated_a_negative_number_of_times():
    family = Study(sc.Model(**DESIGN)).experiment.family._replace(repeats=t)
    experiment = Experiment(family)
    one, domain = experiment.x, Domain(definitions=experiment.definitions)
    total = experiment.over_rows(one.total(one.p))
    return step(Squares, total, ">=", 0, domain, space=one, weight=one.p, parts=[(S.One, Vector(S.One))])


@false
def a_sum_over_the_sample_as_a_function_of_no_draw():
    study = Study("bernoulli", {"n": 2})
    y = study.experiment.y
    total = y.total(y.p * Statistic(y, S.Zero, estimator_of(study)))
    none, rest = study.experiment.sample(S.Zero, "u"), study.experiment.sample(S(2), "v")
    parts = none.total(rest.total(none.p * rest.p * Statistic(none, S.Zero, estimator_of(study))))
    return step(Split, total, "=", parts, study.domain, draws=0)


@false
def a_sum_up_to_a_number_that_is_not_whole():
    entry = integral_table.TableEntry(integral_table.power_sum, (m,), 0)
    return by_table(SumOver(S.One, k, S.Zero, m), entry, where((m, ">", 0)))


@false
def a_table_entry_differentiated_by_its_end():
    entry = integral_table.TableEntry(integral_table.power_sum, (m,), 0, (1,))
    return by_table(SumOver(S.Zero, k, S.Zero, m), entry, where((m, ">", 0), integers=[m]))


@false
def a_table_entry_of_negative_degree():
    entry = integral_table.TableEntry(integral_table.exponential_series, (t,), -1)
    return by_table(SumOver(entry.total.summand.xreplace({U: k}), k, S.Zero, oo), entry, where((t, ">", 0)))


def converging(total, domain, *premises):
    return step(Known, total, "exists", 0, domain, *premises, known=Theorem.CONVERGENCE)


def in_pieces(total, domain, *pieces):
    value = sum(piece.value for piece in pieces)
    return step(ClosedForm, total, "=", value, domain, evidence=Closed(value, pieces=pieces))


def term(coefficient, entry, *arguments, degree=0):
    return S(coefficient), integral_table.TableEntry(entry, tuple(map(S, arguments)), degree)


@false
def a_sum_over_the_integers_taken_at_the_halves():
    terms = (term(exp(-S.Half), integral_table.geometric_series, exp(-1)),)
    pieces = (Piece(side * (U + S.Half), S.Zero, oo, terms) for side in (-1, 1))
    return in_pieces(SumOver(exp(-Abs(k)), k, -oo, oo), LINE, *pieces)


@false
def a_piece_that_runs_backwards():
    ramp = Piece(2 * U - 2, S.Zero, S.One, (term(8, integral_table.beta_integral, 1, 2),))
    return in_pieces(IntegralOver(Abs(x) - x, x, S(-2), S(-1)), LINE, ramp, Piece(U, S.Zero, S(-1), ()))


@false
def a_substitution_that_a_name_hides():
    domain = Domain(definitions=Definitions({a: exp(U) - U}))
    total = IntegralOver(exp(-(log(Abs(x)) ** 2)) / Abs(x), x, -oo, oo)
    return in_pieces(total, domain, Piece(U + a, -oo, oo, (term(1, integral_table.gaussian_integral, 1, 0),)))


@false
def a_substitution_that_a_sum_captures():
    total = IntegralOver(SumOver(exp(-x / k), k, S.One, S(2)), x, S.Zero, oo)
    terms = (term(k * SumOver(S.One, k, S.One, S(2)), integral_table.gamma_integral, 1, 1),)
    return in_pieces(total, where((k, ">", 0)), Piece(k * U, S.Zero, oo, terms))


@false
def an_inner_integral_that_diverges_and_cancels():
    endless = IntegralOver(S.One, t, S.Zero, oo)
    total = IntegralOver(IntegralOver(2 * x - 1, t, S.Zero, oo), x, S.Zero, S.One)
    terms = term(2 * endless, integral_table.beta_integral, 2, 1), term(-endless, integral_table.beta_integral, 1, 1)
    return in_pieces(total, LINE, Piece(U, S.Zero, S.One, terms))


@false
def an_outer_sum_from_a_number_that_is_not_whole():
    inner = Closed(exp(-k), pieces=(Piece(U, S.Zero, oo, (term(exp(-k), integral_table.gamma_integral, 1, 1),)),))
    outer = Piece(U + a, S.Zero, oo, (term(exp(-a), integral_table.geometric_series, exp(-1)),))
    total = SumOver(IntegralOver(exp(-k - x), x, S.Zero, oo), k, a, oo)
    return step(ClosedForm, total, "=", outer.value, LINE, evidence=Closed(outer.value, pieces=(outer,), inner=inner))


@false
def an_integral_from_infinity():
    total = IntegralOver(exp(-(x**2)), x, oo, -oo)
    return step(Signs, total, ">", 0, LINE, subproofs=(converging(total, LINE),))


@false
def a_premise_that_defines_the_end_of_its_own_range():
    total = IntegralOver(exp(-x), x, log(t), oo)
    return converging(total, LINE, step(Signs, x, ">", log(t), LINE.within(total)))


@false
def a_premise_about_a_range_that_holds_no_integer():
    total, inside = SumOver(k, k, S.Half, S.Half), where((k, ">", 0), (k, "<", 1), integers=[k])
    premises = (step(Signs, lhs, ">", rhs, inside) for lhs, rhs in ((t, k), (k, 0), (k, total)))
    return step(Signs, t, ">", 0, LINE, *premises)


@false
def a_premise_that_rewrites_the_variable_of_a_total():
    mass, mean, square = (SumOver(k**power, k, S.One, S(2)) for power in range(3))
    return step(Algebra, mean**2, "=", mass * square, LINE, step(Algebra, k, "=", Abs(k), LINE.within(mass)))


@false
def a_derivative_at_a_corner():
    return step(Signs, Partial(Abs(t), t) ** 2, ">=", 0, LINE)


@false
def a_derivative_by_the_variable_of_a_sum():
    return step(TermByTerm, SumOver(Partial(k**2, k) - Partial(k, k), k, S.One, S.One), "=", 0, LINE)


@false
def a_parameter_that_does_not_move_with_its_index():
    study = Study("normal")
    return step(Algebra, Partial(study.model.parameters[0], study.experiment.i), "=", 0, study.domain)


@false
def a_symbol_that_sympy_takes_for_positive():
    u, root = Symbol("u", positive=True), step(Signs, sqrt(a), ">=", 0, where((a, ">=", 0)))
    return instance(instance(root, {a: u**2}, LINE, u, 0), {u: S(-1)}, LINE, -1, 0)


@false
def numbers_that_round():
    return instance(step(Signs, t + 1, ">", t, LINE), {t: Float(1e30)}, LINE, Float(1e30), Float(1e30))


@false
def a_limit_of_an_inverse_that_blows_up():
    return step(LHopital, Limit(a * Entry(matrix([a, 0], [0, 1]) ** -1, 0, 0), a, S.Zero), "=", 0, LINE)


@false
def a_limit_of_what_is_not_defined():
    return step(LHopital, Limit(a * log(t), a, S.Zero), "=", 0, LINE)


@false
def a_matrix_that_is_not_zero_as_a_definite_one():
    swap, row = matrix([0, t], [t, 0]), matrix([1, 0])
    fact, form = Condition(swap, "!="), congruent(row, swap, LINE.definitions)
    nonzero = step(Signs, Det(congruent(row, S.One, LINE.definitions)), "!=", 0, LINE)
    terms = [Term(fact, frame=row, full_rank=True)]
    return step(Combination, form, "!=", 0, LINE.assuming(fact), terms=terms, subproofs=(nonzero,))


@false
def an_outcome_that_moves_with_the_parameter():
    study = Study("exponential")
    (rate,), (variable,) = study.model.parameters, study.model.variables
    outcome = study.support.outcomes[0].at({variable: rate}, study.definitions)
    slope = study.problem.at(Probability(study.x, 0), outcome)
    return step(AtOutcome, slope, "=", outcome.probability.diff(rate), study.domain)


@false
def an_outcome_that_fixes_the_parameter():
    study = Study("exponential")
    outcome = study.support.outcomes[0].at(
        dict.fromkeys((*study.model.parameters, *study.model.variables), S.One), study.definitions
    )
    return step(AtOutcome, study.problem.at(Probability(study.x, 0), outcome), "=", 0, study.domain)


@false
def a_logarithm_that_cancels_at_each_outcome():
    study = Study("bernoulli")
    nothing = (Probability(study.x, 0) ** 2 - 1) * log(t)
    return step(Everywhere, nothing, "=", 0, study.domain, variable=study.x)


@false
def a_logarithm_that_cancels_at_one_outcome():
    study = Study("bernoulli")
    nothing = (Probability(study.x, 0) ** 2 - 1) * log(t)
    return step(AtOutcome, study.problem.at(nothing, study.support.outcomes[0]), "=", 0, study.domain)


@false
def an_outcome_that_an_inner_sum_captures():
    study = Study("poisson")
    written = SumOver(study.support.outcomes[0].probability, x, S.One, S.One)
    same = step(Algebra, written, "=", written, study.domain)
    total = SumOver(study.p, x, S.One, S.One)
    return step(Everywhere, total, "=", written, study.domain, variable=study.x, subproofs=(same,))


@false
def the_zeros_of_a_table_over_another_space():
    study = Study("bernoulli", {"n": 2})
    y = study.experiment.y
    count = Statistic(y, S.Zero, estimator_of(study))
    values = [at_case(count, y, case) for case in Way().listing(y).cases]
    table = step(Tabulation, count, "=", Table(y, *values), study.domain)
    kept = [o.probability for o, value in zip(study.support.outcomes, values, strict=False) if value != 0]
    return step(Outcomes, study.x.total(count * study.p), "=", count * sum(kept), study.domain, table)


def _draw(study, number):
    name = Symbol(f"x{number}")
    estimator = definitions.Estimator(study.experiment, Statistics((name,), {name: (x, number)}), 1)
    return estimator(S.Zero)


@false
def two_draws_as_one():
    study = Study("bernoulli", {"n": 2})
    y, used, rest = study.experiment.y, study.experiment.sample(S.One, "u"), study.experiment.sample(S.One, "v")
    summand = y.p * _draw(study, 1) * _draw(study, 2)
    parts = used.total(rest.total(summand.xreplace({y.p: used.p * rest.p}).xreplace({y: used})))
    return step(Split, y.total(summand), "=", parts, study.domain, draws=1)


@false
def a_part_of_the_sample_that_an_inner_total_captures():
    study = Study("bernoulli", {"n": 2})
    y, used, rest = study.experiment.y, study.experiment.sample(S.One, "u"), study.experiment.sample(S.One, "v")
    parts = used.total(rest.total(used.total(used.p**2 * rest.p) ** 2))
    return step(Split, y.total(used.total(used.p * y.p) ** 2), "=", parts, study.domain, draws=1)


def _with_a_hole(value, hole):
    """Equal to the value in the normal form, but without one where the hole is zero."""
    return value * (hole**2 + hole) / (hole * (hole + 1))


def _table(change):
    study = Study("hardy-weinberg")
    *first, last = (outcome.probability.diff(theta) for outcome in study.support.outcomes)
    return step(Tabulation, Probability(study.x, 0), "=", Table(study.x, *first, change(last)), study.domain)


def _terms(change):
    study = Study("hardy-weinberg")
    *first, last = terms = [outcome.probability for outcome in study.support.outcomes]
    short = dict(enumerate([*first, change(last)]))
    return step(Outcomes, study.x.total(study.p), "=", sum(terms), study.domain, terms=short)


@pytest.mark.parametrize("build", [_table, _terms])
def test_the_last_entry_is_examined_although_its_parts_were_met_before(build):
    assert is_proved(build(lambda p: _with_a_hole(p, theta)))
    assert not is_proved(build(lambda p: _with_a_hole(p, 2 * theta - 1)))
    assert not is_proved(build(lambda p: p * (1 + theta / 10**30)))


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("relation", [">", ">="])
def test_a_witness_cannot_divide_by_what_may_be_zero(order, relation):
    """The total of (t p)^2 is zero at t = 0, although t cancels from the witness."""
    model = sc.Model(parameters=["a"], constants=["t"], assume="a > 0", pdf="a x^(a-1)", support="(0, 1)")
    study = Study(model)
    r = t * study.p
    total = study.x.total(r**2)
    domain = where((t, relation, 0), (a, ">", 1), domain=study.domain).assuming(exists(total))
    details = {"space": study.x, "weight": S.One, "parts": [(S.One, Vector(r))]}
    witnesses = [[(1 / t, [Draws(0, {x: S.Half}, order=order)])]]
    squares = step(Squares, total, ">", 0, domain, witnesses=witnesses, **details)
    assert is_proved(completed(study, squares)) == (relation == ">")


@pytest.mark.parametrize("start", [0, 1])
def test_what_is_defined_in_one_case_is_not_taken_to_be_in_another(start):
    """The needs of both cases are about one formula, and only the first case shows it to have a value."""
    domain = where((t, ">", start))
    cases = step(Cases, exp(log(t - 1) * a), ">", 0, domain, formula=t - 2)
    assert is_proved(cases) == bool(start)


def test_a_part_that_failed_in_a_vain_attempt_is_examined_again():
    """The subproof's condition is tried first, and fails on the logarithm. The need itself has that too."""
    part = exp(a * log(t))
    vain = step(Signs, part, ">", 0, where((part + 1, ">", 0), (part, ">", 0)))
    for domain in (LINE, where((t, ">", 0))):
        terms = [Term(Condition(part, ">"), S.Zero), Term(Condition(S.One, ">"))]
        assert is_proved(step(Combination, 1, ">", 0, domain, terms=terms, subproofs=(vain,))) == (domain is not LINE)


@pytest.mark.parametrize("name", FALSE)
def test_it_is_not_proved(name):
    assert not is_proved(FALSE[name]())
