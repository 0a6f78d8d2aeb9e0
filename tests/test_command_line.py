"""The command line, run as a user runs it."""

import json
import signal
import subprocess
import sys
import time

import pytest

ABO = ["a=0.3", "b=0.1", "alpha=1/2", "n=3"]
ENDLESS = ["eval", "gamma", "metric", "k=1/3", "lambda=2", "alpha=1/7", "--digits", "100000"]


def test_derive(command):
    result = command("derive", "bernoulli", "metric", "alpha=0")
    assert (result.returncode, result.stdout) == (0, "metric = 1/(theta (1-theta))\nfor 0 < theta < 1\n")


def test_derive_as_json(command):
    found = json.loads(command("derive", "bernoulli", "classical_bound", "--format", "json").stdout)
    assert found["classical_bound"]["formulas"] == {"classical_bound": "theta (1-theta) / n"}


def test_eval(command):
    found = json.loads(
        command("eval", "abo", "normalizer", "bound[a,b]", *ABO, "--digits", 30, "--format", "json").stdout
    )
    assert found == {
        "normalizer": "6.60577602917954810140778328336",
        "bound[a, b]": "-0.00349939492932573386450317444820",
    }


def test_eval_of_a_function_of_the_sample(command):
    result = command(
        "eval", "bernoulli", "estimator_mean", "theta=1/2", "n=2", "--estimator", "theta=x1 x2", "--digits", 3
    )
    assert result.stdout.startswith("estimator_mean = 0.250\n")
    assert "biased" in result.stdout + result.stderr


def test_ten_thousand_digits_of_a_tiny_number(command):
    result = command("eval", "bernoulli", "bound", "theta=0.3", "alpha=0.3", "n=1e9", "--digits", 10_000)
    assert len(result.stdout.removeprefix("bound = ").partition("e-")[0]) == 10_001


def test_what_exists_is_printed(command, tmp_path):
    (tmp_path / "m.toml").write_text('parameters = ["a", "b"]\nprobabilities = ["a b", "1 - a b"]')
    result = command("derive", "m.toml")
    assert (result.returncode, result.stdout[:6]) == (2, "metric")
    assert "not identifiable" in result.stderr


def test_list(command):
    assert {"bernoulli", "categorical-K", "gap", "renyi"} <= set(command("list").stdout.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["derve"], "Did you mean 'derive'"),
        (["derive", "bernouli"], "Did you mean 'bernoulli'"),
        (["derive", "abo", "bond"], "Did you mean 'bound'"),
        (["derive", "abo", "gap"], "needs an estimator"),
        (["derive", "abo", "metric", "--of", "a"], "does not apply"),
        (["derive", "abo", "a=1/2", "a=1/3"], "two different values"),
        (["eval", "abo", "a=0.3"], "No value is given"),
        (["eval", "abo", *ABO, "--digits", "0"], "digits"),
        (["verify", "example-2"], "Did you mean 'example-1'"),
    ],
)
def test_bad_input(command, words, message):
    result = command(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_time_limit_stops_flint(command):
    result = command(*ENDLESS, "--time-limit", 2)
    assert result.returncode == 3
    assert "--time-limit" in result.stderr


def test_interrupt():
    process = subprocess.Popen([sys.executable, "-m", "symcrlb", *ENDLESS], stderr=subprocess.PIPE, text=True)
    time.sleep(3)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("symcrlb: Interrupted.\n", 130)


def test_deriving_imports_nothing_heavy():
    program = "import sys, symcrlb.cli.derive; print({'numpy', 'scipy', 'jinja2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
