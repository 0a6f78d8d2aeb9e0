"""The command line, run as a user runs it."""

import json
import os
import select
import shlex
import signal
import subprocess
import sys
import time
from functools import partial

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
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    words = [sys.executable, "-m", "symcrlb", *ENDLESS]
    process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, preexec_fn=listening)
    time.sleep(3)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("symcrlb: Interrupted.\n", 130)


def shell(line, **environment):
    """Runs a line of bash in which `symcrlb` is the command, and Python's default is to start processes afresh."""
    program = "import multiprocessing as m, symcrlb.cli.main as c; m.set_start_method('spawn'); exit(c.main())"
    line = line.replace("symcrlb", shlex.join([sys.executable, "-c", program]))
    return subprocess.run(["bash", "-c", line], env=os.environ | environment, capture_output=True, encoding="utf-8")


def reads_to_the_end(pipe, seconds):
    """A pipe ends when every process that holds it has ended."""
    return bool(select.select([pipe], [], [], seconds)[0]) and not os.read(pipe.fileno(), 100)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGHUP])
def test_the_work_ends_with_the_command(stop):
    listening = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # nohup ignores it.
    words = [sys.executable, "-m", "symcrlb", *ENDLESS]
    with subprocess.Popen(words, stdout=subprocess.PIPE, preexec_fn=listening) as process:
        assert not reads_to_the_end(process.stdout, 2)
        process.send_signal(stop)
        assert reads_to_the_end(process.stdout, 5)


def test_tex_ends_with_the_command(tmp_path):
    os.mkfifo(tmp_path / "held")
    (tex := tmp_path / "pdflatex").write_text(f"#!/bin/sh\nexec sleep 60 > {shlex.quote(str(tmp_path / 'held'))}")
    tex.chmod(0o755)
    words = [sys.executable, "-m", "symcrlb", "report", "bernoulli", "metric", "-o", tmp_path / "out.pdf"]
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(words, env=environment) as process, open(tmp_path / "held") as held:
        process.kill()
        assert reads_to_the_end(held, 5)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("symcrlb check bernoulli 'bound > 0' > /dev/full", 2),
        ("symcrlb --help > /dev/full", 2),
        ("symcrlb list --help > /dev/full", 2),
        ("symcrlb list >&-", 2),
        ("symcrlb derive bernouli 2> /dev/full", 2),
        ("symcrlb list 2>&-", 0),
        ("set -o pipefail; symcrlb list | true", 0),
    ],
)
def test_a_failed_write_is_no_refutation(line, status):
    result = shell(line)
    assert result.returncode == status
    assert ("Cannot write the output" in result.stderr) == (" >" in line)
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("words", ["--help", "", "list"])
def test_an_ascii_locale(words):
    result = shell(f"symcrlb {words}", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert result.returncode == (0 if words else 2)
    assert "–" in result.stdout + result.stderr


def test_data_from_another_command():
    result = shell("symcrlb fit poisson <(printf '1\\n2\\n2\\n5\\n') alpha=0 --format json")
    assert float(json.loads(result.stdout)["estimate"]["lambda"]) == 2.5


def test_a_model_from_another_command():
    result = shell('symcrlb derive <(echo "$COIN") alpha=0', COIN='parameters = "t"\nprobabilities = ["t", "1 - t"]')
    assert result.stdout.startswith("metric = 1/(t (1-t))")
    assert "at most" in shell("symcrlb derive <(yes)").stderr


def test_the_output_is_not_the_figure(command, tmp_path):
    (tmp_path / "a.pdf").write_text("a picture")
    result = command("report", "bernoulli", "--figure", "a.pdf", "-o", tmp_path / "a.pdf")
    assert (result.returncode, (tmp_path / "a.pdf").read_text()) == (2, "a picture")
    assert "would overwrite" in result.stderr


def test_deriving_imports_nothing_heavy():
    program = "import sys, symcrlb.cli.quantities; print({'numpy', 'scipy', 'jinja2', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
