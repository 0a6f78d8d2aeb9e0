"""The least escort variance and the best estimator, against a least-squares solve over all ordered samples."""

import pickle
import random
from dataclasses import replace
from itertools import product

import mpmath
import pytest
from flint import fmpq
from sympy import Rational, S, lambdify, symbols, sympify

import symcrlb as sc
from symcrlb.kernel import definitions
from symcrlb.kernel.checker import is_proved, objection
from symcrlb.kernel.rules.unbiased import BestUnbiased, Inestimable
from symcrlb.theory.quantities.targets import read_functions
from symcrlb.theory.study import Study

AT = {"theta": "3/10", "alpha": "1/2"}
FOUR_CELLS = sc.Model(
    parameters=["a", "b"],
    assume=["0 < a < 1", "0 < b < 1"],
    probabilities=["a b^2", "a (1 - b^2)", "(1 - a) b", "(1 - a) (1 - b)"],
)
DOSES = sc.Model(
    parameters="b",
    probabilities=["1/(1 + exp(b dose))", "1/(1 + exp(-b dose))"],
    design={"columns": ["dose"], "rows": [["1/2"], [1], ["3/2"]]},
)


def enumerated(rows, targets, at, alpha):
    """Each row is one draw's probabilities. Unbiasedness is asked at more random points than it has equations."""
    with mpmath.workdps(90):
        chance, names = random.Random(0), symbols(list(at))
        laws, means = lambdify(names, sympify(rows), "mpmath"), lambdify(names, sympify(targets), "mpmath")
        samples = list(product(*(range(len(row)) for row in rows)))

        def law(point):
            table = laws(*point)
            return mpmath.matrix([mpmath.fprod(row[x] for row, x in zip(table, y, strict=True)) for y in samples])

        own = [mpmath.mpf(Rational(value).p) / Rational(value).q for value in at.values()]
        escort = law(own).apply(lambda p: p ** (1 - mpmath.mpf(alpha.p) / alpha.q))
        escort /= sum(escort)
        basis = [(mpmath.ones(len(samples), 1), mpmath.zeros(len(targets), 1))]
        for point in ([mpmath.mpf(chance.random()) for _ in names] for _ in range(25)):
            u = mpmath.matrix([(p - q) / f for p, q, f in zip(law(point), law(own), escort, strict=True)])
            h = mpmath.matrix(means(*point)) - mpmath.matrix(means(*own))
            for v, k in basis:
                share = mpmath.fsum(f * a * b for f, a, b in zip(escort, u, v, strict=True))
                u, h = u - share * v, h - share * k
            if (norm := mpmath.sqrt(mpmath.fsum(f * a * a for f, a in zip(escort, u, strict=True)))) > 1e-50:
                basis.append((u / norm, h / norm))
        best = sum((h * u.T for u, h in basis[1:]), 0 * basis[0][1] * basis[0][0].T)
        best += (mpmath.matrix(means(*own)) - best * law(own)) * basis[0][0].T
        return sum((h * h.T for _, h in basis[1:]), 0 * h * h.T), {y: best[:, k] for k, y in enumerate(samples)}


def close(first, second):
    return mpmath.mnorm(mpmath.matrix(first) - mpmath.matrix(second), 1) < 1e-13 * (1 + mpmath.mnorm(second, 1))


def proved(result):
    return sc.check_steps(result.steps).status == "proved"


@pytest.mark.parametrize(
    ("model", "n", "value"),
    [
        ("bernoulli", 3, 0.079703269782),
        ("linkage", 10, 0.031786199272),
        ("hardy-weinberg", 3, 0.044422913303),
        ("hardy-weinberg", 10, 0.011173108864),
    ],
)
def test_reference_values(model, n, value):
    result = sc.sharp_bound(model)
    assert proved(result) and float(result.evaluate(AT, n=n)[0]) == pytest.approx(value, abs=1e-12)
    assert float(pickle.loads(pickle.dumps(result)).evaluate(AT, n=n)[0]) == pytest.approx(value, abs=1e-12)


def test_at_alpha_zero_it_is_the_variance_of_the_uniformly_best_estimator():
    result = sc.sharp_bound("hardy-weinberg", alpha=0, n=100)
    assert float(result.evaluate(theta="3/10")[0]) == pytest.approx(0.21 / 200, rel=1e-14)
    assert any("uniformly best" in note for note in result.notes)
    best = sc.best_estimator("hardy-weinberg", alpha=0)
    assert [best.evaluate(n=4, N_AA=k, N_Aa=k)[0] for k in (0, 1)] == [0, 0.375] and proved(best)
    squared = sc.best_estimator("bernoulli", of="theta^2")
    assert float(squared.evaluate(n=10, N_1=4)[0]) == pytest.approx(4 * 3 / 90) and proved(squared)
    for other in (sc.sharp_bound("hardy-weinberg", n=3), sc.best_estimator("linkage", alpha=0)):
        assert not any("does not depend" in note for note in other.notes)


def random_model(seed):
    """Three cells, affine for an even seed, in which the first cell's count gives an unbiased estimator."""
    chance = random.Random(seed)
    slope, start, share = (Rational(chance.randint(1, 3), 8) for _ in range(3))
    first = f"{start} + {slope}*theta"
    second = f"{share}*(1 - theta)" if seed % 2 == 0 else f"{share}*(1 - theta)^2/(2 + theta)"
    cells = [first, f"({second})/2", f"1 - ({first}) - ({second})/2"]
    model = sc.Model(parameters="theta", assume="0 < theta < 1", probabilities=cells)
    estimator = {"theta": {"0": (1 - start) / slope, "1": -start / slope, "2": -start / slope}}
    at, alpha = {"theta": Rational(chance.randint(1, 9), 10)}, Rational(chance.choice([-3, -1, 1, 2, 3, 6]), 4)
    return model, cells, estimator, at, alpha


@pytest.mark.parametrize("seed", range(4))
def test_random_models_against_enumeration_and_in_order(seed):
    model, cells, estimator, at, alpha = random_model(seed)
    point = {**at, "alpha": alpha, "n": 3}
    least, values = enumerated([cells] * 3, ["theta"], at, alpha)
    sharp, best = sc.sharp_bound(model), sc.best_estimator(model)
    assert proved(sharp) and proved(best) and close(sharp.evaluate(point), least)
    for y in ((0, 0, 0), (0, 1, 2), (1, 1, 2)):
        assert close(best.evaluate(point | {f"N_{k}": y.count(k) for k in range(3)}), values[y])
    ladder = sc.bound(model), sc.bhattacharyya_bound(model), sharp, sc.escort_variance(model, estimator=estimator)
    numbers = [round(float(each.evaluate(point)[0]), 12) for each in ladder]
    assert numbers == sorted(numbers)


@pytest.mark.parametrize(
    ("cells", "targets"),
    [
        (["a*b^2", "a*(1 - b^2)", "(1 - a)*b", "(1 - a)*(1 - b)"], ["a", "a*(1 - a)*b"]),
        (["a/4", "b/4", "(1 - a)/4", "(3 - b)/4"], ["a*b", "b"]),
    ],
)
def test_two_parameters_and_functions_of_them(cells, targets):
    model = sc.Model(parameters=["a", "b"], assume=["0 < a < 1", "0 < b < 1"], probabilities=cells)
    at, alpha = {"a": "1/5", "b": "2/3"}, Rational(1, 3)
    least, values = enumerated([cells] * 2, targets, at, alpha)
    sharp, best = sc.sharp_bound(model, of=targets), sc.best_estimator(model, of=targets)
    assert proved(sharp) and close(sharp.evaluate(at, alpha=alpha, n=2), least)
    assert proved(best) and close(best.evaluate(at, alpha=alpha, n=2, N_1=1, N_2=0, N_3=1), values[1, 3])


def test_four_cells_at_eight_draws():
    at = {"a": "1/5", "b": "2/3", "alpha": "1/2", "n": 8}
    lower, sharp = (bound(FOUR_CELLS, of="a").evaluate(at)[0] for bound in (sc.bhattacharyya_bound, sc.sharp_bound))
    mean = sc.escort_variance(FOUR_CELLS, estimator={"a": {"0": 1, "1": 1, "2": 0, "3": 0}}).evaluate(at)[0]
    assert lower < sharp < mean


def test_a_uniformly_best_estimator_without_a_complete_statistic():
    best = sc.best_estimator(FOUR_CELLS, of="a", alpha=0, n=4)
    assert any("uniformly best" in note for note in best.notes) and best.evaluate(N_1=1, N_2=1, N_3=0)[0] == 0.75
    assert not any("does not depend" in note for note in sc.sharp_bound(FOUR_CELLS, of="(1 - a) b", alpha=0, n=4).notes)


@pytest.mark.parametrize("alpha", [1, 2])
def test_the_centre_may_lie_on_or_beyond_the_boundary(alpha):
    cells = ["(2 + theta)/4", "(1 - theta)/4", "(1 - theta)/4", "theta/4"]
    values, best = enumerated([cells] * 2, ["theta"], {"theta": "3/10"}, S(alpha))[1], sc.best_estimator("linkage")
    for y in ((0, 1), (0, 3)):
        assert close(best.evaluate({f"N_{k}": y.count(k) for k in range(4)}, theta="3/10", alpha=alpha, n=2), values[y])


def test_independent_parts_have_a_covariance_of_exactly_zero():
    at = {"a": "1/5", "b": "2/3"}
    for cells, is_zero in (
        (["a*b", "a*(1 - b)", "(1 - a)*b", "(1 - a)*(1 - b)"], True),
        (["a*b/2", "a*(2 - b)/2", "(1 - a)*b", "(1 - a)*(1 - b)"], False),
    ):
        model = sc.Model(parameters=["a", "b"], assume=["0 < a < 1", "0 < b < 1"], probabilities=cells)
        result = sc.sharp_bound(model)
        assert proved(result) and (result.entries[0][1] == 0) == is_zero
        assert close(result.evaluate(at, alpha="1/2", n=2), enumerated([cells] * 2, ["a", "b"], at, S.Half)[0])


def test_a_design_that_is_rational_in_an_exponential():
    rows = [[f"1/(1 + exp(b*{dose}))", f"1/(1 + exp(-b*{dose}))"] for dose in ("1/2", "1", "3/2")]
    least, values = enumerated(rows, ["1/(1 + exp(-b))"], {"b": "2/5"}, S.Half)
    sharp, best = (quantity(DOSES, of="1/(1 + exp(-b))", n=1) for quantity in (sc.sharp_bound, sc.best_estimator))
    assert proved(sharp) and close(sharp.evaluate(b="2/5", alpha="1/2"), least)
    assert proved(best) and close(best.evaluate(b="2/5", alpha="1/2", N_1_1=1, N_1_2=1, N_1_3=0), values[1, 1, 0])


@pytest.mark.parametrize(
    ("model", "options", "when"),
    [
        ("abo", {}, "any n"),
        ("abo", {"of": "b", "n": 5}, "any n"),
        ("bernoulli", {"of": "theta/(1 - theta)"}, "any n"),
        (DOSES, {}, "any n"),
        ("group-testing", {"k": 3}, "any n"),
        ("bernoulli", {"of": "theta^3", "n": 2}, "n = 2"),
        ("hardy-weinberg", {"of": "theta^5", "n": 2}, "n = 2"),
    ],
)
def test_no_unbiased_estimator(model, options, when):
    with pytest.raises(sc.DivergentError, match=f"exists at {when},.* proved"):
        sc.sharp_bound(model, **options)


def test_too_few_draws_are_found_at_evaluation():
    with pytest.raises(sc.DivergentError, match="n = 2"):
        sc.sharp_bound("hardy-weinberg", of="theta^5").evaluate(AT, n=2)


@pytest.mark.parametrize(("model", "of"), [("poisson", None), ("group-testing", None), ("bernoulli", "sqrt(theta)")])
def test_what_is_out_of_reach_is_sent_to_another_bound(model, of):
    with pytest.raises(sc.InputError, match="bhattacharyya_bound"):
        sc.sharp_bound(model, of=of)


def test_counts_are_those_of_a_sample():
    best = sc.best_estimator("hardy-weinberg")
    for counts in ({"N_AA": 3, "N_Aa": 1}, {"N_AA": "1/2", "N_Aa": 1}, {"N_AA": 1, "N_Aa": 1, "N_aa": 0}):
        with pytest.raises(sc.DomainError):
            best.evaluate(AT | counts, n=3)


def test_the_command_fixes_the_constants_before_it_derives(command):
    done = command("eval", "binomial", "sharp_bound", "m=4", "n=10", "theta=0.3", "alpha=0")
    assert done.returncode == 0 and "= 0.00525000" in done.stdout


def test_claims():
    assert sc.check("bernoulli", "escort_variance = sharp_bound").status == "proved"
    assert sc.check("hardy-weinberg", "escort_variance >= sharp_bound >= bhattacharyya_bound").status == "proved"
    assert sc.check("hardy-weinberg", "escort_variance = sharp_bound").status == "refuted"
    assert (
        sc.check(
            "hardy-weinberg", "escort_variance >= sharp_bound", estimator={"theta": {"AA": "1/2", "Aa": "1/4", "aa": 0}}
        ).status
        == "refuted"
    )


def test_the_kernel_rejects_wrong_evidence():
    def own_step(result):
        return next(step for step in result.steps if isinstance(step, BestUnbiased))

    solved, affine = own_step(sc.sharp_bound("hardy-weinberg", of="theta^3")), own_step(sc.sharp_bound("linkage"))
    wrong = [
        replace(solved, draws=1),
        replace(solved, rhs=2 * solved.rhs),
        replace(solved, scale=S(2), rhs=solved.rhs / 2),
    ]
    wrong.append(replace(affine, centre=affine.centre._replace(point=[S.Half])))
    assert is_proved(solved, affine) and all(map(objection, wrong))
    study = Study("abo", {"n": 2})
    twins = [(fmpq(0), fmpq(0)), (fmpq(2), fmpq(0))]
    for of, points, holds in (
        ("a", twins, True),
        ("b", twins, False),
        ("a b", (), False),
        ("a", [(fmpq(1, 3), fmpq(1, 4))], False),
        ("a", [twins[0], (fmpq(1), fmpq(0))], False),
    ):
        estimable = definitions.estimable(study.problem, S.Zero, read_functions(study, of)[0])
        assert is_proved(Inestimable(estimable, S.Zero, study.domain, points=points)) == holds


def test_it_is_at_least_the_shifted_bound():
    assert sc.check("hardy-weinberg", "sharp_bound >= shifted_bound").status == "proved"
    assert sc.check("hardy-weinberg", "shifted_bound >= sharp_bound").status == "refuted"


def test_a_solve_is_not_differentiated():
    for quantity in (sc.sharp_bound, sc.best_estimator):
        with pytest.raises(sc.UndecidedError):
            quantity("hardy-weinberg", n=2).series("alpha", 0)
    with pytest.raises(sc.UndecidedError):
        sc.fit("hardy-weinberg", {"AA": 12, "Aa": 30, "aa": 40}, alpha="1/2").of("sharp_bound", n=3)
