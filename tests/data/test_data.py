"""Data in every form give the same sample, or a message that names the place and the cause."""

from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import symcrlb as sc
from symcrlb.fitting.observations import read_samples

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
        return read_samples(model, data, {}, **options)()

    return sample


def tally(sample):
    points, counts = sample.points, Counter()
    keys = [*(points.values or [points.cells]), *[points.rows] * bool(sample.study.model.design)]
    for key, count in zip(zip(*keys, strict=True), sample.counts, strict=True):
        counts[key] += int(count)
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


YEARS = "year,count\n2001,3\n2002,0\n2003,2\n2004,5\n2005,1\n2006,4\n"
STORMS, WEIGHTS = [3, 0, 2, 5, 1, 4], [12.5, 13.1, 9.9]
TRIALS = sc.Model(
    parameters="a b",
    pmf="binomial(5, x) r^x (1-r)^(5-x)",
    support="0..5",
    let={"r": "1/(1 + exp(-a - b dose))"},
    design={"columns": ["dose"], "rows": [0, 2]},
)


def observed(sample):
    return sorted(key[0] for key in tally(sample).elements())


@pytest.mark.parametrize(
    ("model", "data", "values"),
    [
        (POISSON, pd.DataFrame({"count": STORMS}).to_csv(), STORMS),
        (POISSON, pd.DataFrame({"count": STORMS})["count"], STORMS),
        (POISSON, pd.DataFrame({"count": [3, 2, 2]})["count"], [3, 2, 2]),
        (POISSON, pd.Series([0, 0, 0, 1, 1, 2]).value_counts(), [0, 0, 0, 1, 1, 2]),
        (POISSON, '"","count"\n"1",3\n"2",1\n"3",2\n', [3, 1, 2]),
        (POISSON, "month,count\nJan,3\nFeb,1\n", [3, 1]),
        (POISSON, "date,count\n2024-01-01,3\n2024-01-02,1\n", [3, 1]),
        (POISSON, "x,count\n1,2\n2,1\n", [1, 1, 2]),
        (POISSON, "x,n\n0,2\n3,1\n", [0, 0, 3]),
        (POISSON, "deaths,frequency\n0,2\n1,1\n", [0, 0, 1]),
        (POISSON, '"","Var1","Freq"\n"1","1",2\n"2","2",1\n', [1, 1, 2]),
        (NORMAL, '"x"\n"1",28\n"2",26\n"5",33\n', [28, 26, 33]),
        (NORMAL, '"g" "x"\n"1" "a b" 12.5\n"2" "c" 13.1\n"3" "c" 9.9\n', WEIGHTS),
        (NORMAL, "x\n1\t12.5\n2\t13.1\n3\t9.9\n", WEIGHTS),
        (NORMAL, '"X","weight"\n1,12.5\n2,13.1\n3,9.9\n', WEIGHTS),
        (NORMAL, "observation,weight\n1,12.5\n2,13.1\n3,9.9\n", WEIGHTS),
        (NORMAL, pd.Series(WEIGHTS, [7, 2, 4]).to_csv(), WEIGHTS),
        (NORMAL, "'x','y'\n12.5,1\n13.1,2\n9.9,3\n", WEIGHTS),
        (NORMAL, "name,weight\nAnn,12.5\nMax,13.1\nZoe,9.9\n", WEIGHTS),
        (NORMAL, "test,w\nTotal protein,1\nTotal protein,2\n", [1, 2]),
        (NORMAL, "x\n1.250\n12.437\n", [1.25, 12.437]),
    ],
)
def test_a_file_with_one_reading_needs_no_option(read, model, data, values):
    assert observed(read(model, data)) == sorted(values)


@pytest.mark.parametrize(
    ("model", "data", "option", "values"),
    [
        (POISSON, YEARS, {"column": "count"}, STORMS),
        (POISSON, YEARS.replace("count", "frequency"), {"column": "frequency"}, STORMS),
        (POISSON, pd.Series(STORMS, range(2001, 2007), name="count").iloc[[0, 2, 3]], {"column": "count"}, [3, 2, 5]),
        (POISSON, "deaths,count\n0,2\n1,1\n", {"counts": "count"}, [0, 0, 1]),
        (POISSON, "deaths,count\n0,2\n1,1\n2+,1\n", {"column": "count"}, [2, 1, 1]),
        (POISSON, pd.Series([0, 0, 1]).value_counts().to_csv(), {"counts": "count"}, [0, 0, 1]),
        (POISSON, pd.Series([1, 1, 2]).value_counts().to_csv(), {"counts": "count"}, [1, 1, 2]),
        (POISSON, "year,freq\n2010,3\n2005,1\n", {"column": "freq"}, [3, 1]),
        (
            POISSON,
            pd.Series([0, 0, 1], name="k").value_counts().reindex(range(3), fill_value=0),
            {"counts": 2},
            [0, 0, 1],
        ),
        (NORMAL, "x\n2,26\n1,28\n", {"decimal": ","}, [1.28, 2.26]),
        (POISSON, "X,count\n1,3\n2,5\n", {"column": "count"}, [3, 5]),
        (TRIALS, "dose,x,n\n0,1,5\n2,3,5\n", {"counts": "none"}, [1, 3]),
        (TRIALS, "dose,x,n\n0,1,2\n2,1,1\n", {"counts": "n"}, [1, 1, 1]),
        (NORMAL, "X,weight\n1,12.5\n4,13.1\n6,9.9\n", {"column": "weight"}, WEIGHTS),
        (NORMAL, "income\n1.250\n998\n12.400\n", {"decimal": ","}, [1250, 998, 12400]),
        (NORMAL, "income\n1.250\n12.400\n", {"decimal": "."}, [1.25, 12.4]),
        (NORMAL, "x\ty\n1.251\t0,5\n", {"decimal": ","}, [1251]),
        (NORMAL, "x\n1,28\n2,26\n", {"decimal": ","}, [1.28, 2.26]),
    ],
)
def test_two_readings_are_settled_by_the_option_that_the_message_names(read, model, data, option, values):
    with pytest.raises(sc.InputError, match=f"{next(iter(option))}="):
        read(model, data)
    assert observed(read(model, data, **option)) == sorted(values)


def test_a_fit_prints_the_part_of_each_column(tmp_path):
    (tmp_path / "years.csv").write_text(YEARS)
    fit = sc.fit(POISSON, tmp_path / "years.csv", alpha=0, column="count")
    assert list(fit.estimate.values()) == [2.5]
    assert "Columns read: 'count' as the outcome x. Not used: 'year'." in str(fit)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, tmp_path, encoding):
    model = 'title = "Größe"\r\nparameters = ["p"]\r\n[probabilities]\r\n"grün" = "p"\r\n"weiß" = "1 - p"\r\n'
    (tmp_path / "m.toml").write_bytes(model.encode(encoding))
    assert tally(read(sc.load(tmp_path / "m.toml"), "Färbung\r\nweiß\r\ngrün\r\nweiß\r\n".encode(encoding))) == {
        (0,): 1,
        (1,): 2,
    }
    assert observed(read(NORMAL, ("x\n" + "1\n" * 150_000 + "–3\n").encode(encoding)))[:2] == [-3, 1]


def test_a_file_never_replaces_a_model_of_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "normal").write_text("some output")
    assert sc.load("normal").parameters == NORMAL.parameters
    (tmp_path / "normal").write_text('parameters = ["p"]\nprobabilities = { a = "p", b = "1 - p" }')
    with pytest.raises(sc.InputError, match=r"Write \./normal"):
        sc.load("normal")
    assert len(sc.load("./normal").parameters) == 1


def test_whatever_is_left_out_is_said(read):
    notes = " ".join(read(NORMAL, "Two rods\n\nx,colour\n1,red\n\n# checked\n2,blue\n").table.notes)
    for words in ["line 1 (title)", "line 3 (heading", "line 6 (comment)", "line 5 (empty)", "Not used: 'colour'"]:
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
        (POISSON, "x,families\n0,7\n1,3\n", "counts="),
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
        (NORMAL, "rod,x\na,1\nb,2\nTotal,3\n", "line 4.*'Total' marks a summary"),
        (NORMAL, "rod,x\na,1\nb,2,5\n", "line 3: .* more fields"),
        (NORMAL, b"PK\x03\x04\x14\x00", "workbook.*as CSV"),
        (NORMAL, b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x01\x02", "not text"),
        (NORMAL, "name,weight\na,12.5\nb,13.1\nSD,0.4\nMax,13.1\n", "line 4.*'SD' marks a summary"),
        (NORMAL, "name,weight\na,12.5\nb,13.1\nStd. Dev.,0.4\n", "line 4.*summary"),
        (NORMAL, "name,weight\na,1\nb,2\nSubtotal,3\n" + "c,4\n" * 20, "line 4.*summary"),
        (NORMAL, "name,weight\na,1\nb,2\n,3\n", "line 4.*missing"),
        (NORMAL, pd.DataFrame({"name": ["a", "b", "All"], "x": [1, 2, 3]}), "row 3.*summary"),
        (NORMAL, 'x,remark\n1,"5 inch\n2,a\n3,b\n', "never closed"),
        (NORMAL, "a x c\n1 2 3\n4 6\n7 8 9\n", "line 3.*fewer fields"),
        (NORMAL, "id,x\n1,2,5\n2,3,7\n", "line 2.*more fields"),
        (NORMAL, "a,1\nb,NA\nc,3\n", "line 2.*missing"),
        (NORMAL, "id,weight\n1,12 kg\n2,13 kg\n", "line 2.*'12 kg'"),
        (NORMAL, pd.Series([1.5, 2.0, 0.5]).to_csv(index=False), "line 1.*pandas"),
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
