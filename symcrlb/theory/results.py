"""From a value and its trail to a `Derivation`: shortest form, simplest conditions, last step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Cause, Condition
from symcrlb.expr.names import Axes
from symcrlb.models.support import at_values
from symcrlb.numeric.certified import is_normalisation
from symcrlb.numeric.evaluation import enforce, refuse, testers
from symcrlb.proof.derivation import Derivation
from symcrlb.proof.identities import unmet_requirements
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.choose_form import doubtful_factors, shortened
from symcrlb.theory.setting import Setting
from symcrlb.theory.trail import Item, Mark


def derivation(
    setting: Setting, name: str, value: Expr, axes: Axes, trail: Sequence[Item], section: Section
) -> Derivation:
    domain = setting.domain
    if Mark.AT_AN_OUTCOME in trail or not setting.definitions.free(value).isdisjoint(setting.places):
        domain, value = setting.domain_at_outcome(), at_values(value, setting.outcome, setting.definitions)
    own = [item for item in trail if isinstance(item, Condition)]
    settled = [c for c in own if c.cause is not Cause.INVERTIBLE and not setting.definitions.free(c.difference)]
    for tester in testers(settled, domain):
        enforce(tester, setting.fixed, domain)
    needed = [c for c in own if c.cause is not Cause.INVERTIBLE and c not in settled]
    totals = list(filter(is_normalisation, needed))  # To simplify these would only open their named pieces.
    if plain := [*simplest([c for c in needed if c not in totals], domain), *totals]:
        domain = domain.assuming(*plain)
        if domain.is_proved_empty:
            refuse(plain[-1], setting.fixed)
    determinants = [c for c in own if c.cause is Cause.INVERTIBLE]
    singular = [replace(c, lhs=factor) for c in determinants for factor in doubtful_factors(c.lhs, domain)]
    conditions = (*domain.conditions, *singular)
    short = shortened(value, axes, domain, setting.model.definitions.keys())

    @cache
    def last_step() -> list[Step]:
        # That an inverse exists is part of the result's meaning; the step states it of the very matrix inverted.
        needed = [c for side in (value, short) for c in unmet_requirements(side, domain)]
        reason = "Put the pieces together." if short == value else "Put the pieces together, and simplify."
        label = Symbol(name) if value.is_commutative else Symbol(name, commutative=False)
        where = domain.assuming(*conditions, *needed)
        return [Step(Rule.ALGEBRA, value, short, where, reason, section, name=label, axes=axes)]

    steps = [*(item for item in trail if not isinstance(item, Condition | str | Mark)), last_step]
    notes = [*setting.model.notes, *(item for item in trail if isinstance(item, str))]
    if len(axes) == 2 and axes[0] == axes[1] != setting.labels and len(axes[0]) > 1:
        notes.append(f"The rows and columns of {name} are {', '.join(axes[0])}.")
    symbols, fixed = setting.symbols, setting.fixed | setting.outcome
    return Derivation(name, short, domain, conditions, symbols, axes, tuple(notes), setting.own_symbols, steps, fixed)
