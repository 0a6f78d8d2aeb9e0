"""Data in every form give the same sample, or a message that names the place and the cause."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import symcrlb as sc
from symcrlb.fitting.sample import read_sample

GENOTYPES, NORMAL, POISSON = map(sc.load, ["hardy-weinberg", "normal", "poisson"])
DOSES = sc.Model(
    parameters="a b",
    let={"r": "1/(1 + exp(-a - b dose))"},
    probabilities={"alive": "1 - r", "dead": "r"},
    design={"columns": ["dose"], "rows": [0.5, 1.5], "repeats": [1, 2]},
)
COUNTS = {(0,): 1250, (1,): 2, (2,): 1}
LENGTHS = {(1.25,): 1, (1234.5,): 1, (-0.375,): 1}
DEATHS = {(1, 1): 1, (0, 2): 1, (1, 2): 1}


@pytest.fixture
def read(tmp_path):
    def sample(model, data, **options):
        if isinstance(data, str | bytes):
            (tmp_path / "d.csv").write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / "d.csv"
        return read_sample(model, data, {}, **options)

    return sample


def tally(sample):
    points, counts = sample.points, Counter()
    keys = [*(points.values or [points.cells]), *[points.rows] * bool(sample.study.model.design)]
    for key, count in zip(zip(*keys, strict=True), sample.counts, strict=True):
        counts[key] += count
    return counts


@pytest.mark.parametrize(
    "data",
    [
        {"AA": 1250, "Aa": 2, "aa": 1},
        ["AA"] * 1250 + ["Aa", " Aa ", "aa"],
        np.array(["AA"] * 1250 + ["Aa", "Aa", "aa"]),
        pd.Series(["AA"] * 1250 + ["Aa", "Aa", "aa"], dtype="category"),
        pd.Series(["AA"] * 1250 + ["Aa", "Aa", "aa"]).value_counts(),
        pd.DataFrame({"type": ["aa", "Aa", "AA"], "Count": [1.0, 2.0, 1250.0]}),
        [("AA", 1250), ("Aa", 2), ("aa", 1)],
        "genotype,count\nAA,1250\nAa,2\naa,1\n",
        '\ufeffSurvey of 2024\r\n\r\ncount ; genotype\r\n"1 250" ; AA\r\n;\r\n2; Aa \r\n1;aa\r\n',
        'genotype,people\nAA,"1,250"\nAa,2\naa,1\n',
        "Exported,2024\ngenotype,n\nAA,1000\nAa,2\nAA,250\naa,1\n",
        "AA\t1250\nAa\t2\naa\t1",
        "sep=;\nAA;Aa;aa\n1250;2;1\n",
        "# counted twice\n,genotype,freq\n0,AA,1250\n1,Aa,2\n2,aa,1\n",
    ],
)
def test_counts(read, data):
    assert tally(read(GENOTYPES, data)) == COUNTS


@pytest.mark.parametrize(
    "data",
    [
        (1.25, Fraction(2469, 2), Decimal("-0.375")),
        np.array([[1.25], [1234.5], [-0.375]], np.float32),
        pd.DataFrame({"note": list("abc"), "length": [1.25, 1234.5, -0.375]}),
        [{"x": 1.25, "y": 0}, {"x": 1234.5, "y": 0}, {"x": -0.375, "y": 0}],
        "1.25\n1234.5\n-0.375\n",
        "length\n1,25\n1234,5\n−0,375\n",
        "Lengths of three rods\nlength\n5/4\n\n1.2345e3\n-.375\n",
        "id;length\n1;1,25\n2;1.234,5\n3;-0,375\n",
        'x,remark\n1.25,"a; b"\n"1,234.5",\n-0.375\n',
        "rod  x\na  1.25\nb  1234.5\nc  -0.375\n",
    ],
)
def test_measurements(read, data):
    assert tally(read(NORMAL, data)) == LENGTHS


@pytest.mark.parametrize(
    "data",
    [
        ["dead", "alive", "dead"],
        {(0.5, "dead"): 1, (1.5, "alive"): 1, (1.5, "dead"): 1},
        "outcome;Dose\ndead;0,5\nalive;1,5\ndead;1,50\n",
        "dose,dead,alive\n0.5,1,0\n1.5,1,1\n",
    ],
)
def test_covariates(read, data):
    assert tally(read(DOSES, data)) == DEATHS


def test_a_float_means_its_shortest_decimal(read):
    (value,), _ = read(NORMAL, np.array([0.1], np.float32)).points.exact(0)
    assert abs(10 * value - 1) < 1e-15


def test_options_settle_what_is_in_doubt(read):
    assert tally(read(NORMAL, "x\n1,250\n", decimal=",")) == {(1.25,): 1}
    assert tally(read(NORMAL, "x\n1,250\n", decimal=".")) == {(1250,): 1}
    assert tally(read(NORMAL, "a,b\n1.5,2.5\n", column="b")) == {(2.5,): 1}
    assert tally(read(POISSON, "0,7\n1,3\n", counts=2)) == {(0,): 7, (1,): 3}


def test_whatever_is_left_out_is_said(read):
    notes = " ".join(read(NORMAL, "Two rods\n\nx,colour\n1,red\n\n# checked\n2,blue\n").table.notes)
    for words in ["line 1 (title)", "line 3 (the heading", "line 6 (comment)", "line 5 (empty)", "not used: 'colour'"]:
        assert words in notes


@pytest.mark.parametrize(
    ("model", "data", "words"),
    [
        (GENOTYPES, ["AA", "aA"], "row 2: 'aA' is not an outcome"),
        (GENOTYPES, "genotype\nAX\nAA\n", "line 2: 'AX' is not an outcome"),
        (GENOTYPES, [125, 18, 20], "If these are counts"),
        (GENOTYPES, {"AA": 0.25, "aa": 0.75}, "'AA'.*not a whole number"),
        (GENOTYPES, {"AA": -1, "aa": 5}, "cannot be a count"),
        (GENOTYPES, {"AA": 0}, "Every count is zero"),
        (GENOTYPES, "genotype;count\nAA;1.250\n", "line 2.*'1.250'.*decimal="),
        (POISSON, [1, 2, -1, -1], "row 3: '-1' is outside the support.*1 more"),
        (POISSON, np.array([1, 2.5]), "row 2: '2.5' is not a whole number"),
        (POISSON, "x,families\n0,7\n1,3\n", "'families' may hold counts"),
        (NORMAL, pd.Series([1, None, 2], dtype="Int64"), "row 2: the value is missing"),
        (NORMAL, np.ma.array([1.0, 2.0], mask=[0, 1]), "row 2: the value is missing"),
        (NORMAL, [1, None], "row 2: the value is missing"),
        (NORMAL, "NA\n1\n2\n", "line 1: the value is missing"),
        (NORMAL, "x\nabout 3\n1\n", "line 2: 'about 3'"),
        (NORMAL, "length\n#DIV/0!\n1\n", "line 2: '#DIV/0!'"),
        (NORMAL, "x\n1\n10²\n", "line 3: '10²'"),
        (NORMAL, "x\n1,250\n", "line 2: '1,250'.*decimal="),
        (NORMAL, "1,25\n2,5\n", "decimal=','"),
        (NORMAL, "a,b\n1.5,2.5\n", "column=NAME"),
        (NORMAL, "rod,x\na,1\nb,2\nTotal,3\n", "line 4: the row 'Total'"),
        (NORMAL, "rod,x\na,1\nb,2,5\n", "line 3: .* more fields"),
        (NORMAL, "x\n1\n".encode("utf-16"), "UTF-8"),
        (NORMAL, ["1", "1e-99999999"], "row 2: .*exponent"),
        (NORMAL, "x\n", "no observations"),
        (NORMAL, [], "no observations"),
        (NORMAL, {1, 2}, "sequence of observations"),
        (DOSES, ["dead"], "needs the covariates dose"),
        (DOSES, "dosis,outcome\n1,dead\n", "no column 'dose'.*'dosis'"),
    ],
)
def test_refusals(read, model, data, words):
    with pytest.raises(sc.InputError, match=words):
        read(model, data)


def test_the_end_of_an_interval_needs_a_density_there(read):
    assert read(sc.load("exponential"), [0, 1]).size == 2
    with pytest.raises(sc.InputError, match="row 1: '0' is outside the support"):
        read(sc.load("gamma"), [0, 1])
