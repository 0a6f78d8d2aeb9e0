"""Connections and curvature against central differences of the divergence, and against known geometries."""

import pickle
from functools import cache
from itertools import product

import mpmath
import pytest
import sympy
from eguchi_reference import DIGITS, DIVERGENCES, FERMI, ORDERS, Reference, agrees, exact
from mpmath import mpf

import symcrlb as sc
from symcrlb.expr.matrices import array
from symcrlb.expr.names import size
from symcrlb.expr.nodes import Sole, Transpose
from symcrlb.kernel.checker import objection
from symcrlb.kernel.definitions import Quantity
from symcrlb.kernel.normal.field import is_zero
from symcrlb.kernel.rules.simplex import Contraction
from symcrlb.kernel.spaces import Probability
from symcrlb.theory.geometry.curvature import Curvature, TableCurvature
from symcrlb.theory.geometry.simplex import SimplexCurvature
from symcrlb.theory.results.verdicts import check_steps
from symcrlb.theory.study import Study


@pytest.fixture(autouse=True)
def precision():
    with mpmath.workdps(DIGITS):
        yield


def table(*probabilities):
    """The model, and its law in plain Python."""
    names = [name for name in "abc" if any(name in p for p in probabilities)]
    model = sc.Model(
        parameters=names, probabilities=list(probabilities), assume=[f"0 < {name} < 1/3" for name in names]
    )
    return model, sympy.lambdify(names, list(map(sympy.sympify, probabilities)), "mpmath")


MODELS = {
    "curved": table("a*b", "a**2", "b", "1 - a*b - a**2 - b"),
    "simplex": table("a*(1 + b)", "b**2", "1 - a*(1 + b) - b**2"),
    "solid": table("a*b", "b*c", "c**2", "a", "1 - a*b - b*c - c**2 - a"),
    "tetrahedron": table("a*c", "b", "c", "1 - a*c - b - c"),
}
POINT = {"a": "0.3", "b": "0.2", "c": "0.25"}
SHARES = {"primal": 0, "dual": 1, "levi-civita": mpf(1) / 2}
GENERAL = "sum((p - q)^2 exp(p + 2 q))"


def number(result, point=POINT, digits=40):
    return result.evaluate({name: v for name, v in (ORDERS | point).items() if name in result.symbols}, digits=digits)


@cache
def setting(name, divergence):
    model, law = MODELS[name]
    order = len(model.parameters)
    return model, Reference(DIVERGENCES[divergence], law, order), exact(*POINT.values())[:order]


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_connections_are_third_derivatives(divergence):
    model, reference, point = setting("curved", divergence)
    primal, dual, mean, cubic = (
        number(quantity(model, divergence=divergence))
        for quantity in (sc.connection, sc.dual_connection, sc.levi_civita, sc.cubic_tensor)
    )
    for index in product(range(2), repeat=3):
        first, second = (reference.christoffel(point, share, *index) for share in (0, 1))
        for found, expected in ((primal, first), (dual, second), (mean, (first + second) / 2), (cubic, second - first)):
            assert agrees(found[index], expected)


@pytest.mark.parametrize(
    ("name", "divergence", "connection"),
    [
        *product(["curved", "simplex"], ["bhhj", "renyi", "gamma", GENERAL], SHARES),
        *product(["solid", "tetrahedron"], ["s-divergence"], ["primal", "levi-civita"]),
    ],
)
def test_curvatures_follow_the_textbook_formula(name, divergence, connection):
    model, reference, point = setting(name, divergence)
    expected = reference.riemann(point, SHARES[connection])
    riemann, ricci, scalar = (
        quantity(model, divergence=divergence, connection=connection)
        for quantity in (sc.riemann, sc.ricci, sc.scalar_curvature)
    )
    found = number(riemann)
    assert all(agrees(found[index], value) for index, value in expected.items())
    assert agrees(number(ricci), reference.ricci(point, expected))
    assert agrees(number(scalar), reference.scalar(point, expected))


def is_concluded(result):
    last = result.steps[-1]
    return check_steps(result.steps).status == "proved" and isinstance(last.lhs, Quantity) and last.rhs == result.value


DOSES = sc.Model(
    parameters=["a", "b"],
    let={"r": "1/(1 + exp(-a - b dose))"},
    probabilities=["r", "1 - r"],
    design={"columns": ["dose"], "rows": [[0], [1], [3]]},
)


@pytest.mark.parametrize(
    ("quantity", "model", "options"),
    [
        ("connection", "poisson", {}),
        ("dual_connection", "abo", {"divergence": FERMI}),
        ("levi_civita", "normal", {}),
        ("cubic_tensor", DOSES, {}),
        ("riemann", "bernoulli", {}),
        ("riemann", MODELS["curved"][0], {"connection": "dual"}),
        ("ricci", MODELS["tetrahedron"][0], {"divergence": "s-divergence", "connection": "primal"}),
        ("ricci", "abo", {"a": "3/10", "b": "1/10"}),
        ("scalar_curvature", "categorical-3", {"divergence": "gamma"}),
        ("scalar_curvature", "categorical-3", {"divergence": "sum((p - q)^2/(1 + p + 2 q))"}),
        ("scalar_curvature", "categorical-9", {"alpha": "1/2"}),
        ("scalar_curvature", "gamma", {"alpha": 0}),
        ("volume_element", DOSES, {}),
        ("volume_element", "abo", {"divergence": "sum((p - q)^2) - sum(p (p - q))^2/2"}),
        ("volume_element", "abo", {"divergence": "sum((p - q)^2) + sum(p (p - q))^2"}),
        ("bound", "categorical-12", {}),
        ("bound", "categorical-3", {"n": 1}),
        ("bound", "categorical-3", {"n": 3, "alpha": "1/2"}),
        ("bound", "categorical-3", {"divergence": "s-divergence"}),
        ("classical_bound", "categorical-4", {}),
    ],
)
def test_a_result_is_the_conclusion_of_its_proof(quantity, model, options):
    assert is_concluded(getattr(sc, quantity)(model, **options))


def test_a_component_has_its_own_proof():
    riemann = sc.riemann("categorical-3")
    for component in (riemann[0, 1, 1, 0], riemann[0, 0, 1, 0], pickle.loads(pickle.dumps(riemann))[1, 0, 1, 0]):
        assert is_concluded(component)


@pytest.mark.parametrize(
    ("owner", "method", "model"),
    [(SimplexCurvature, "_numerator", "categorical-3"), (TableCurvature, "curl", "abo"), (Curvature, "_scalar", "abo")],
)
def test_a_slip_in_a_fast_path_is_not_proved(monkeypatch, owner, method, model):
    right = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: 2 * right(*arguments))
    assert check_steps(sc.scalar_curvature(model, alpha=2).steps).status != "proved"


@pytest.mark.parametrize("side", [0, 1])
def test_an_unsymmetric_form_is_contracted_on_its_own_side_only(side):
    """G^-1 G c is c, but G^-1 G^T c is not."""
    study = Study("categorical-3")
    x, p, i, j, m = study.x, study.p, study.experiment.i, study.experiment.j, study.experiment.m
    tangent, slope = p - p**2 / x.total(p**2), Probability(x, m)

    def form(u, v):
        return x.total(u * v) + x.total(p * u) * x.total(p**2 * v)

    metric, row = array(form(Probability(x, i), Probability(x, j)), i, j), Transpose(array(x.total(p * slope), m))
    product = Sole(row * metric**-1 * array(form(slope, tangent) if side else form(tangent, slope), m))
    details = {"space": x, "metric": metric, "products": [(x.total(p * slope), tangent)]}
    step = study.step(Contraction, product, x.total(p * tangent), study.evaluate(x.total(p)), **details)
    assert isinstance(objection(step), str) == (side == 0)


def test_flatness_is_proved_only_by_steps(monkeypatch):
    monkeypatch.setattr(SimplexCurvature, "_numerator", lambda *_: sympy.S.Zero)
    assert sc.dually_flat("categorical-3", divergence="hellinger").status == "undecided"


@pytest.mark.parametrize(
    ("model", "divergence"),
    [*product(["abo", "categorical-3"], ["bhhj", "hellinger", "gamma", FERMI]), ("normal", "bhhj")],
)
def test_the_duality_identity_is_proved(model, divergence):
    model = sc.load(model)
    metric, primal, dual = (q(model, divergence=divergence) for q in (sc.metric, sc.connection, sc.dual_connection))
    for i, j, k in product(range(2), repeat=3):
        difference = metric.expr[i, j].diff(model.parameters[k]) - primal.expr[k, i, j] - dual.expr[k, j, i]
        assert is_zero(difference, dual.domain)


@pytest.mark.parametrize("divergence", ["bhhj", "kl", "itakura-saito", FERMI, "bregman(exp(t) + t^4)"])
def test_the_simplex_is_dually_flat_under_a_bregman_divergence(divergence):
    for model in ("categorical-4", MODELS["simplex"][0]):
        assert sc.dually_flat(model, divergence=divergence).status == "proved"
    assert not sc.riemann("categorical-4", divergence=divergence, connection="dual").components()


def test_the_simplex_is_not_dually_flat_under_hellinger():
    verdict = sc.dually_flat("categorical-3", divergence="hellinger")
    assert verdict.status == "refuted"
    p1, p2 = (mpf(verdict.witness[name].p) / verdict.witness[name].q for name in ("p1", "p2"))
    reference = Reference(DIVERGENCES["hellinger"], lambda a, b: [a, b, 1 - a - b], 2)
    assert abs(reference.riemann((p1, p2), 0)[0, 1, 0, 1]) > 1


def test_exponential_families_are_dually_flat_only_at_alpha_zero():
    independent = table("a*b", "a*(1 - b)", "(1 - a)*b", "(1 - a)*(1 - b)")[0]
    for model in ("normal", independent):
        assert sc.dually_flat(model, alpha=0).status == "proved"
        verdict = sc.dually_flat(model)
        assert verdict.status == "refuted"
        assert verdict.witness["alpha"] != 0


def test_the_three_cell_curvature_is_short():
    curvature = sc.scalar_curvature("categorical-3")
    p1, p2, alpha, z, p3 = sympy.symbols("p1 p2 alpha Z p3")
    assert curvature.value == (1 - alpha) ** 2 / (2 * (p1 * p2 * p3) ** alpha * z**2)
    assert size(curvature.pieces[z]) < 25


@pytest.mark.parametrize("divergence", ["bhhj", "gamma", FERMI])
def test_scalar_curvature_ignores_the_parametrisation(divergence):
    moved = sc.Model(
        parameters=["u", "v"],
        assume=["0 < u < 1", "0 < v < 1"],
        let={"a": "u v", "b": "u (1 - v)", "o": "1 - u"},
        probabilities=["a^2 + 2 a o", "b^2 + 2 b o", "2 a b", "o^2"],
    )
    expected = number(sc.scalar_curvature("abo", divergence=divergence), {"a": "0.3", "b": "0.1"})
    assert agrees(number(sc.scalar_curvature(moved, divergence=divergence), {"u": "0.4", "v": "0.75"}), expected, 38)


def test_known_curvatures():
    assert sc.scalar_curvature("normal", alpha=0).expr == -1
    assert sc.scalar_curvature("categorical-6", alpha=0).expr == 5
    assert sc.scalar_curvature("bernoulli").expr == 0
    alpha, sigma, k = mpf("0.375"), mpf(2), mpf(3)
    normal = -(2 + alpha) * (1 + alpha) ** 2.5 * (2 * mpmath.pi * sigma**2) ** (alpha / 2) / (2 + alpha**2)
    assert agrees(number(sc.scalar_curvature("normal"), {"sigma": 2}), normal)
    first, second = mpmath.psi(1, k), mpmath.psi(2, k)
    assert agrees(
        number(sc.scalar_curvature("gamma", alpha=0), {"k": 3, "alpha": 0}),
        (first + k * second) / (2 * (k * first - 1) ** 2),
    )


@pytest.mark.parametrize("fixed", [False, True])
def test_six_parameters_evaluate_to_fifty_digits(fixed):
    """Two independent trinomials and two coins: Fisher's geometry is a product, with two spheres of radius 2."""
    factors = (["a", "b", "(1 - a - b)"], ["c", "d", "(1 - c - d)"], ["e", "(1 - e)"], ["f", "(1 - f)"])
    model = sc.Model(
        parameters=list("abcdef"),
        assume=[f"0 < {name} < 1/2" for name in "abcdef"],
        probabilities=[" ".join(cell) for cell in product(*factors)],
    )
    point = dict(zip("abcdef", ["0.1", "0.2", "0.3", "0.15", "0.4", "0.35"], strict=True), alpha=0)
    assert agrees(
        sc.scalar_curvature(model, at=point if fixed else {}).evaluate({} if fixed else point, digits=50), 1, 49
    )


@pytest.mark.parametrize("name", ["curved", "simplex"])
def test_the_volume_is_the_root_of_the_determinant(name):
    model, reference, point = setting(name, "bhhj")
    assert agrees(number(sc.volume_element(model)), mpmath.sqrt(mpmath.det(reference.metric(point))))


def test_the_volume_of_the_simplex():
    volume = sc.volume_element("categorical-3", divergence="s-divergence")
    metric = Reference(DIVERGENCES["s-divergence"], lambda a, b: [a, b, 1 - a - b], 2).metric(exact("0.3", "0.2"))
    assert agrees(number(volume, {"p1": "0.3", "p2": "0.2"}), mpmath.sqrt(mpmath.det(metric)))
    assert check_steps(volume.steps).status == "proved"


def test_a_tensor_shows_each_nonzero_component_once():
    riemann = sc.riemann("categorical-3")
    assert [component.name for component in riemann.components()] == ["riemann[p1, p2, p1, p2]"]
    assert str(riemann).count("riemann[") == 1
    assert riemann["p1", "p2", "p2", "p1"].expr == -riemann[0, 1, 0, 1].expr == riemann.expr[0, 1, 1, 0] != 0
    assert riemann["p1", "p1", "p2", "p1"].expr == 0
    assert str(sc.connection("categorical-3")).startswith("connection = 0")
    with pytest.raises(sc.InputError, match="4 indices"):
        riemann["p1", "p2"]
    with pytest.raises(sc.InputError, match="no connection"):
        sc.riemann("categorical-3", connection="amari")


def test_components_can_be_checked():
    assert sc.check("categorical-3", "riemann[p1, p2, p2, p1] > 0", assume=["alpha < 1"]).status == "proved"
    assert sc.check("abo", "cubic_tensor[a, b, b] = dual_connection[b, b, a] - connection[b, b, a]").status == "proved"
    assert sc.check("abo", "connection[a, a, b] = connection[a, b, a]").status == "refuted"


def test_a_singular_metric_has_no_curvature():
    model = sc.Model(parameters=["a", "b"], probabilities=["(a + b)/2", "(a + b)/2", "1 - a - b"])
    with pytest.raises(sc.SingularError):
        sc.scalar_curvature(model)


def test_a_tensor_at_an_order_that_its_formula_leaves_out():
    """At alpha = -1 the connection is the total of p'' p'/p^2: here that of x (x - 2)(1 - x) on (0, 1), and -1."""
    censored = sc.Model(parameters="l", assume="l > 0", pdf="l exp(-l x)", support="(0, 1)", atoms={1: "exp(-l)"})
    assert sc.connection(censored).evaluate(l=1, alpha=-1)["l", "l", "l"] == -1.25
