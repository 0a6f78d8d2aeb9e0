"""A fault in a search or in a derivation may cost a verdict, and must not make a wrong one."""

from dataclasses import replace
from importlib import import_module

import pytest
from flint import arb
from sympy import Rational, Symbol

import symcrlb as sc
from symcrlb.claims.prove import Argument
from symcrlb.claims.refute import Failure, Search


def test_a_wrong_formula_refutes_nothing(monkeypatch):
    monkeypatch.setattr(import_module("symcrlb.theory.results.conclusion"), "shortened", lambda value, *_: 2 * value)
    verdict = sc.check("bernoulli", "n classical_bound = theta (1 - theta)")
    assert verdict.status == "undecided" and "classical_bound is not proved" in verdict.reason


@pytest.mark.parametrize("theta", [Rational(1, 2), Rational(2)], ids=["where it holds", "outside the domain"])
def test_a_witness_is_confirmed(monkeypatch, theta):
    def glance(search):
        return Failure(search.starts[0] | {Symbol("theta"): theta}, search._conditions[0], False, arb(1), 128)

    monkeypatch.setattr(Search, "glance", glance)
    assert sc.check("bernoulli", "theta^2 < theta").status == "undecided"


def test_a_proof_of_a_weaker_claim_is_refused(monkeypatch):
    proof = Argument.proof
    monkeypatch.setattr(Argument, "proof", lambda self, claim, *more: proof(self, replace(claim, relation=">="), *more))
    monkeypatch.setattr(Search, "_among", lambda *_: None)
    assert sc.check("bernoulli", "(2 theta - 1)^2 > 0").status == "undecided"


def test_only_the_opposite_of_a_claim_refutes_it(monkeypatch):
    proof = Argument.proof
    monkeypatch.setattr(import_module("symcrlb.claims.check"), "negation", lambda claim: replace(claim, relation=">="))
    monkeypatch.setattr(Argument, "proof", lambda self, c, *more: proof(self, c, *more) if c.relation == ">=" else None)
    assert sc.check("bernoulli", "theta^2 > 0").status == "undecided"


def test_proved_names_what_it_takes_on_trust():
    skewed = sc.Model(parameters="s", pdf="2 exp(-x^2/2) Phi(s x)/sqrt(2 pi)", support="(-oo, oo)")
    steps = sc.normalizer(skewed).steps
    for verdict in (sc.check_steps(steps), sc.check_step(steps[-1])):
        assert verdict.status == "proved" and "The conditions for that convergence are not checked" in str(verdict)
    assert "takes on trust" in " ".join(str(sc.check("poisson", "n classical_bound = lambda")).split())
    assert str(sc.check_steps(sc.bound("bernoulli").steps)) == "proved"
