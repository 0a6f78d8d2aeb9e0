"""What plots draw, and what they refuse."""

import math
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

import symcrlb as sc
from symcrlb.cli.supervisor import run_command
from symcrlb.plots import plot as plots


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """plot, giving the panels of the figure that it saved."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k)))

    def draw(model, quantities, **values):
        sc.plot(model, quantities, tmp_path / "figure.svg", **values)
        return figures[-1].axes

    return draw


def points(line):
    return dict(zip(*line.get_data(), strict=True))


def test_the_two_sides_of_example_1_touch_at_one_half(drawn):
    (axes,) = drawn("bernoulli", ["escort_variance", sc.bound], theta="0..1", alpha="1/2", n=10)
    variance, bound = map(points, axes.lines)
    assert variance[0.5] == bound[0.5] == pytest.approx(1 / 40)
    assert all(variance[theta] > bound[theta] for theta in variance if theta not in (0, 0.5, 1))
    assert math.isnan(bound[0]) and math.isnan(bound[1])
    assert (axes.get_xlabel(), axes.get_yscale()) == (r"$\theta$", "linear")


def test_a_list_gives_one_curve_each_and_decay_gets_a_log_scale(drawn):
    (axes,) = drawn("bernoulli", "bound", n=(1, 1000), alpha=[0, "1/2"], theta=0.3)
    assert [line.get_label() for line in axes.lines] == [r"$\alpha$ = 0", r"$\alpha$ = 1/2"]
    assert all(n == int(n) and bound == pytest.approx(0.21 / n) for n, bound in points(axes.lines[0]).items())
    assert axes.get_yscale() == "log"


def test_values_beyond_a_floats_range(drawn):
    (axes,) = drawn("bernoulli", "normalizer", n="1..1e9", alpha=1, theta=0.3)
    assert points(axes.lines[0])[1e9] == pytest.approx(1e9 * math.log10(2))
    assert axes.yaxis.get_major_formatter()(3e8, 0) == "$10^{300000000}$"
    (axes,) = drawn("bernoulli", "normalizer", theta="0..1", alpha=1, n=10_000)
    assert points(axes.lines[0])[0.5] == pytest.approx(1.99506, abs=1e-5)
    assert "10^{3010}" in axes.get_ylabel()


def test_matrices_entries_and_points_outside_the_domain(drawn):
    with pytest.warns(plots.GapWarning, match="outside the domain"):
        diagonal, entry = drawn("abo", ["bound", "metric[a, b]"], a="0..1", b=0.3, alpha=1, n=2)
    assert [line.get_label() for line in diagonal.lines] == ["bound [$a$, $a$]", "bound [$b$, $b$]"]
    expected = sc.metric("abo").evaluate(a=0.25, b=0.3, alpha=1)[0, 1]
    assert points(entry.lines[0])[0.25] == pytest.approx(float(expected))
    assert all(math.isnan(value) == (not 0 < a < 0.7) for a, value in points(entry.lines[0]).items())


def test_users_text_stays_text(drawn):
    title, label = r"Cost in $ and $\oops{", r"$\frac$ <b>"
    model = sc.Model(title=title, parameters=["rate_of_x"], probabilities={label: "rate_of_x", "no": "1 - rate_of_x"})
    (axes,) = drawn(model, "escort", rate_of_x="0..1", alpha=0.5)
    assert axes.get_title("left").startswith(title.replace("$", r"\$"))
    assert axes.lines[0].get_label() == r"escort [\$\frac\$ <b>]"


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_the_command_writes_each_format_reproducibly(tmp_path, suffix, start):
    targets = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for target in targets:
        assert run_command("plot", ["bernoulli", "metric", "theta=0..1", "alpha=0,1", "-o", str(target)]).status == 0
    assert targets[0].read_bytes().startswith(start)
    assert targets[0].read_bytes() == targets[1].read_bytes()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"theta": 0.3, "alpha": 1, "n": 2}, "exactly one range"),
        ({"theta": "0..1", "alpha": "0..1", "n": 2}, "exactly one range"),
        ({"theta": "1..0", "alpha": 1, "n": 2}, "must rise"),
        ({"theta": "0..", "alpha": 1, "n": 2}, "two finite ends"),
        ({"theta": "0..1", "alpha": [0, 1], "n": [1, 2]}, "Only one symbol"),
        ({"theta": "0..1", "n": 2}, "No value is given for alpha"),
        ({"thetta": "0..1", "alpha": 1, "n": 2}, "Did you mean 'theta'"),
        ({"theta": "2..3", "alpha": 1, "n": 2}, "outside the domain"),
        ({"theta": 0.3, "alpha": 1, "n": "1..2.5"}, "whole ends"),
        ({"theta": "0..1", "alpha": 1, "n": 2, "x_scale": "log"}, "above zero"),
    ],
)
def test_a_failed_run_leaves_the_file_as_it_was(tmp_path, values, message):
    target = tmp_path / "figure.png"
    target.write_text("before")
    with pytest.raises(sc.InputError, match=message):
        sc.plot("bernoulli", "bound", target, **values)
    assert target.read_text() == "before"


@pytest.mark.parametrize(
    ("quantities", "message"),
    [([], "at least one"), ([3], "was expected"), ("bound[a", "bound"), ("bound[a]", "2 indices")],
)
def test_what_names_no_quantity_is_refused(drawn, quantities, message):
    with pytest.raises(sc.InputError, match=message):
        drawn("abo", quantities, a="0..1/2", b=0.3, alpha=1, n=2)


def test_matplotlib_is_needed_only_for_drawing():
    script = "import sys, symcrlb as sc; sys.modules['matplotlib'] = None; sc.plot('bernoulli', 'bound', 'a.png')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "InputError: Plots need matplotlib" in done.stderr


def test_a_list_that_may_be_one_number_is_refused(drawn):
    for values in ({"alpha": "0,5", "n": 2}, {"alpha": 0, "n": "1,000"}):
        with pytest.raises(sc.InputError, match="decimal comma"):
            drawn("bernoulli", "bound", theta="0..1", **values)
    for values in ({"alpha": "[0,5]", "n": 2}, {"alpha": 0, "n": "1,5"}):
        assert len(drawn("bernoulli", "bound", theta="0..1", **values)[0].lines) == 2


def test_a_point_at_which_the_bound_is_derived_again(drawn):
    """One draw has no independent second derivatives, and at alpha = 0 the bound is p (1 - p)/n at every order."""
    at = {"n": "1..2", "p1": 0.2, "p2": 0.3, "alpha": 0}
    (axes,) = drawn("categorical-3", "bhattacharyya_bound[p2,p2]", **at)
    assert points(axes.lines[0]) == pytest.approx({1: 0.21, 2: 0.105})
    (axes,) = drawn("bernoulli", "bhattacharyya_bound/bound", n="1..2", theta=0.2, alpha=0)
    assert points(axes.lines[0]) == pytest.approx({1: 1, 2: 1})
