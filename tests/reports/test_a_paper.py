"""What goes into a paper on a model for any design, and the slips that its author makes on the way."""

import re

import pytest

import symcrlb as sc

ROWS = {"rows": [[1], [2], [4]], "repeats": 40}
TRUTH = {"lambda": 0.6, "c": 0.2}


@pytest.fixture(scope="module")
def assay():
    return sc.Model(
        parameters=["lambda", "c"],
        assume=["lambda > 0", "0 < c < 1", "d > 0"],
        probabilities={"negative": "(1-c) exp(-lambda d)", "positive": "1 - (1-c) exp(-lambda d)"},
        design={"columns": ["d"]},
    )


def test_a_report_gives_the_row_of_each_probability(assay, tmp_path):
    written = sc.report(assay, tmp_path / "proof.tex", quantities=["bound"], fragment=True).read_text()
    assert set(re.findall(r"p_\{\\mathrm\{negative\}(.*?)\}", written)) == {",i"}


def test_the_probabilities_total_is_no_factor(assay):
    metric = sc.metric(assay, alpha=0)
    assert "G_i = exp(-2 d_i lambda) / (p_negative_i p_positive_i)" in str(metric)
    assert sc.check_steps(metric.steps).status == "proved"


def test_a_regressor_has_no_exponential_that_cancels():
    model = sc.Model(
        parameters=["b", "c"],
        assume=["b > 0", "0 < c < 1", "d > 0"],
        let={"r": "(1-c) exp(-b d)"},
        probabilities=["r", "1 - r"],
        design={"columns": ["d"]},
    )
    assert "z_i = [[d_i (1-c), 1]]^T" in str(sc.metric(model))


def test_a_fit_names_only_the_columns_that_the_data_have(assay):
    fit = sc.fit(assay, {"d": [1, 2, 4], "negative": [20, 11, 3], "positive": [20, 29, 37]}, alpha=0)
    assert fit.notes[0] == "Columns read: 'd' as the covariate d; 'negative, positive' as counts."


def test_latex_names_the_paper_that_it_goes_beyond(assay):
    assert "beyond arXiv:2507.21022" in sc.metric(assay).latex()


def test_a_table_has_its_caption_in_mathematics_and_its_reading_in_comments(assay):
    data = sc.sample(assay, seed=1, at=TRUTH, **ROWS)
    caption, *lines = sc.fit(assay, data, alpha=[0, 1]).latex().splitlines()
    assert r"$\alpha = 0$" in caption and caption.endswith(r"\nopagebreak")
    assert [line[0] for line in lines if "Columns read" in line] == ["%"]


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda model: sc.sharp_bound(model), "needs the design's rows"),
        (lambda model: sc.bound(model, d=[1, 2]), "Give the design's rows"),
        (lambda model: sc.bound(model, lambda_=1), "**{'lambda': value}"),
        (lambda model: sc.sample(model, at=TRUTH | {"n": 5}, **ROWS), "is called size"),
    ],
)
def test_a_slip_is_told_its_remedy(assay, slip, advice):
    with pytest.raises(sc.InputError, match=re.escape(advice)):
        slip(assay)
