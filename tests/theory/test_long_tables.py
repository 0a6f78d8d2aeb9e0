"""Long tables: their limit, and a normalising constant that every outcome shares."""

import numpy
import pytest

import symcrlb as sc
from symcrlb.models import files


def test_a_table_over_the_limit_loads_but_is_not_studied(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_STUDIED_OUTCOMES", 3)
    path = tmp_path / "long.toml"
    path.write_text('parameters = ["t"]\nprobabilities = ["t/2", "t/2", "(1 - t)/2", "(1 - t)/2"]')
    model = sc.load(path)
    assert len(model.support.outcomes) == 4
    for work in (
        sc.bound,
        lambda source: sc.check(source, "metric > 0"),
        lambda source: sc.fit(source, [0, 3], alpha=0),
    ):
        for source in (path, model):
            with pytest.raises(sc.LimitError, match="at most 3 outcomes, and this one has 4"):
                work(source)


def test_the_refusal_comes_before_any_formula_is_read(tmp_path):
    path = tmp_path / "long.toml"
    path.write_text(f'parameters = ["t"]\nprobabilities = {["("] * 5001}')
    with pytest.raises(sc.LimitError, match="at most 5,000 outcomes"):
        sc.bound(path)


def test_a_long_normalised_table_is_proved():
    ranks = numpy.arange(1, 41)
    model = sc.Model(parameters="s", assume="s > 0", probabilities=[f"{k}^(-s)" for k in ranks], normalize=True)
    result, p = sc.classical_bound(model), ranks**-1.5 / sum(ranks**-1.5)
    information = p @ numpy.log(ranks) ** 2 - (p @ numpy.log(ranks)) ** 2
    assert float(result.evaluate(s=1.5, n=1)) == pytest.approx(1 / information)
    assert sc.check_steps(result.steps).status == "proved"
