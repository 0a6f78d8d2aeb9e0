"""The models that the benchmarks use: fixed ones of each kind, seeded random ones, and large ones."""

import random
from itertools import product
from math import comb


def table(parameters, assume, probabilities, **more):
    return {"parameters": parameters.split(), "assume": assume, "probabilities": probabilities, **more}


def unit(*names):
    return [f"0 < {name} < 1" for name in names]


def binomial_mixture(trials):
    def cell(x, t):
        return f"{t}^{x} (1 - {t})^{trials - x}"

    cells = [f"{comb(trials, x)} (w {cell(x, 's')} + (1 - w) {cell(x, 't')})" for x in range(trials + 1)]
    return table("w s t", unit("w", "s", "t"), cells)


def logistic_item():
    right = [f"1/(1 + exp(-a ({t} - b)))" for t in (-1, 0, 1)]
    return table("a b", ["a > 0"], [p for r in right for p in (f"({r})/3", f"(1 - {r})/3")])


HELD = {
    "polynomial: Bernoulli": table("t", unit("t"), ["1 - t", "t"]),
    "polynomial: linkage": table("t", unit("t"), ["(2 + t)/4", "(1 - t)/4", "(1 - t)/4", "t/4"]),
    "polynomial: ABO": table(
        "a b", ["a > 0", "b > 0", "a + b < 1"], ["a (2 - a - 2 b)", "b (2 - b - 2 a)", "2 a b", "(1 - a - b)^2"]
    ),
    "roots": table(
        "a b", unit("a", "b"), ["sqrt(a b)", "sqrt(a) (1 - sqrt(b))", "(1 - sqrt(a)) b", "(1 - sqrt(a)) (1 - b)"]
    ),
    "exp: logistic item": logistic_item(),
    "exp: grouped lifetimes": table(
        "r k", ["r > 0", "k > 1"], ["1 - exp(-r)", "exp(-r) - exp(-k r)", "exp(-k r) - exp(-k^2 r)", "exp(-k^2 r)"]
    ),
    "trigonometric": table(
        "t u",
        ["0 < t < pi/2", "0 < u < pi/2"],
        ["cos(t)^2", "sin(t)^2 cos(u)^2", "sin(t)^2 sin(u)^2 cos(t)^2", "sin(t)^4 sin(u)^2"],
    ),
    "mixture: zero-inflated": table(
        "w t", unit("w", "t"), [f"{'w + ' * (x == 0)}{comb(4, x)} (1 - w) t^{x} (1 - t)^{4 - x}" for x in range(5)]
    ),
    "mixture: two binomials": binomial_mixture(5),
}


def random_model(seed):
    """A probability tree whose branches are random functions with values between 0 and 1."""
    rng = random.Random(seed)
    names = list("abc"[: rng.randint(1, 3)])
    shapes = ["{0}", "{0}^2", "{0} {1}", "({0} + 2 {1})/3", "sqrt({0})", "exp(-{0})", "{0}/(1 + {1})", "sin({0})"]
    cells = ["1"]
    for name in [*names, *rng.choices(names, k=rng.randint(1, 2))]:
        others = names[: names.index(name)] or [name]
        branch, cell = rng.choice(shapes).format(name, rng.choice(others)), cells.pop(rng.randrange(len(cells)))
        cells += [f"{cell} * ({branch})", f"{cell} * (1 - ({branch}))"]
    return table(" ".join(names), unit(*names), cells)


def latent_class(items):
    """Two classes; the second answers each item with the first's chance of failing it."""
    names = [f"t{i}" for i in range(1, items + 1)]

    def chance(answers):
        return " ".join(name if right else f"(1 - {name})" for name, right in zip(names, answers, strict=True))

    cells = [
        f"w {chance(answers)} + (1 - w) {chance([not a for a in answers])}" for answers in product((1, 0), repeat=items)
    ]
    return table(" ".join(["w", *names]), unit("w", *names), cells)


def long_table(outcomes):
    """A linear trend with a quadratic correction, over so many outcomes."""
    places = [f"({2 * k + 1 - outcomes}/{outcomes})" for k in range(outcomes)]
    middle = f"{outcomes**2 - 1}/{3 * outcomes**2}"
    cells = [f"(1 + a {u} + b ({u}^2 - {middle}))/{outcomes}" for u in places]
    return table("a b", ["-1/2 < a < 1/2", "-1/2 < b < 1/2"], cells)


LAWS = {
    "logistic": {"probabilities": ["1/(1 + exp(eta))", "1/(1 + exp(-eta))"]},
    "Poisson": {"pmf": "exp(eta x - exp(eta))/x!", "support": "0..oo"},
    "normal": {"pdf": "phi((x - eta)/s)/s", "support": "(-oo, oo)", "assume": ["s > 0"]},
}


def regression(law, coefficients, **design):
    others = range(1, coefficients)
    return {
        "parameters": ["b0", *(f"b{j}" for j in others), *["s"] * (law == "normal")],
        "let": {"eta": " + ".join(["b0", *(f"b{j} z{j}" for j in others)])},
        "design": {"columns": [f"z{j}" for j in others], **design},
        **LAWS[law],
    }
