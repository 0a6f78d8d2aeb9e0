"""A seeded sample of `make mutants`, and that the tool sees a slip which nothing checks."""

import re
import subprocess
import sys
from pathlib import Path


def mutants(*words):
    arguments = [sys.executable, "-m", "mutants.run", *words]
    run = subprocess.run(arguments, cwd=Path(__file__).parents[2], capture_output=True, encoding="utf-8", timeout=280)
    return run.returncode, re.findall(r"^(\w+) +symcrlb/", run.stdout, re.MULTILINE)


def test_no_slip_of_a_sample_survives():
    status, outcomes = mutants("--sample=20", "--tries=1", "--case=table", "--case=poisson", "--case=scalar claim")
    assert (status, len(outcomes)) == (0, 20)


def test_it_is_the_checker_that_stops_a_slip():
    words = "--sample=6", "--case=table", "symcrlb/theory/samples/independent.py"
    (status, checked), (bypassed, unchecked) = mutants(*words), mutants(*words, "--unchecked")
    assert (status, bypassed) == (0, 1)
    assert {first for first, second in zip(checked, unchecked, strict=True) if second == "survived"} == {"caught"}
