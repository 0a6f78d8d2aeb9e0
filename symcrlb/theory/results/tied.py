"""A result along a curve, such as sigma = mu or alpha = 1/n. As with a number, that is put in after differentiating."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sympy import Expr, Symbol

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Condition, fixing, whole
from symcrlb.expr.names import rewrite, substitute
from symcrlb.expr.nodes import Det, Entry, Total
from symcrlb.kernel.rules.algebra import Algebra, Instance
from symcrlb.kernel.rules.inequalities import Solved, need_at
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Need, Step
from symcrlb.models.values import name_of
from symcrlb.numeric.evaluation import refuse
from symcrlb.symbolic.inequalities.equations import applies
from symcrlb.symbolic.inequalities.search import by
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.choose_form import shortened
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.general import combined
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.results.derivation import Derivation


def _renamer(study: Context, values: Mapping[Symbol, Expr]) -> Callable[[Expr], Expr]:
    """Puts in the values. A piece that changes takes a prime."""
    definitions, done = study.definitions, dict[Expr, Expr]()

    def change(node: Expr) -> Expr | None:
        if definitions.free(node).isdisjoint(values):
            return node
        if isinstance(node, Total) and any(node.variable in (s, *u.free_symbols) for s, u in values.items()):
            raise InputError(f"{node.variable} is summed over. Give that sum another variable.")
        if node in definitions:
            primed = re.sub(r"(?=[_(]|$)", "'", node.name, count=1)
            return study.name(primed, put(definitions[node]), definitions.axes.get(node, ()))
        return values.get(node)

    put = partial(rewrite, change=change, done=done)
    return put


def _divisors(study: Context, values: Mapping[Symbol, Expr], put: Callable[[Expr], Expr], domain: Domain) -> None:
    """What is never zero is not zero at the values."""
    for fact in (completed(study, fact) for fact in study.remembered("divisor")):
        opened = substitute(study.definitions.unfold(fact.lhs), values)
        if put(fact.lhs) != fact.lhs and not study.definitions.free(fact.lhs) & {MOVING}:
            need = Need(replace(fact.statement, lhs=opened), domain)
            special = by(Instance, need, general=fact, values=values, subproofs=(fact,))
            for step in (special, combined(put(fact.lhs), fact.relation, fact.rhs, [(special,)])):
                study.divisor(step, step)


def tied(study: Context, result: Derivation, formulas: Mapping[Any, tuple[Expr, list[Condition]]]) -> Derivation:
    """Each formula comes with what it needs in order to be defined."""
    if not formulas:
        return result
    values = {study.symbols[name_of(key)]: formula for key, (formula, _) in formulas.items()}
    definitions, before, put = study.definitions, result.domain, _renamer(study, values)
    involved = set(values).union(*map(definitions.free, values.values()))
    if type(result) is not Derivation or involved & study.places:
        raise InputError(f"For {result.name}, the value of {next(iter(values))} must be a number.")
    moved = [c for c in result.conditions if c.map(put) != c]
    kept, symbols = [c for c in result.conditions if c not in moved], [s for s in before.symbols if s not in values]
    domain = Domain(kept, symbols, before.integers - values.keys(), definitions)
    integers = [whole(s) for s, u in values.items() if s in before.integers and not domain.is_whole(u)]
    for old in (*(c for _, needs in formulas.values() for c in needs), *moved, *integers):
        if domain.decide(new := old.map(put)) is False or domain.assuming(new).is_proved_empty:
            refuse(old, study.fixed | values)
        domain = domain.assuming(*([new] if new.difference.has(Det, Entry) else simplest([new], domain)))
    value = put(result.value)
    short = shortened(value, result.axes, domain, study.model.definitions.keys())

    def proof() -> Step:
        general = result.steps[-1]
        where = domain.assuming(*fixing(study.outcome | values), integers=general.domain.integers)
        _divisors(study, values, put, domain)
        met = tuple(by(Solved, Need(condition, where), values=values) for condition in moved)
        need = need_at(Condition(general.rhs, "=", value), values, where)
        defined = Algebra(general.rhs, general.rhs, general.domain, (general,))
        special = by(Instance, need, general=defined, values=values, subproofs=(defined,))
        there = applies(special) or by(Algebra, need)
        chain = (
            Algebra(general.lhs, general.rhs, where, (general,), subproofs=met),
            Solved(general.rhs, value, where, values=values, subproofs=(there,)),
            Algebra(value, short, where),
        )
        return completed(study, combined(general.lhs, "=", short, [(link,) for link in chain], domain=where))

    shown = Domain(domain.conditions, symbols, before.integers, definitions)
    result_there = replace(result, value=short, domain=shown, conditions=shown.conditions, proof=cache(proof))
    return replace(result_there, fixed={**result.fixed, **values}, special=None, of_piece=None)
