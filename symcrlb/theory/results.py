"""From a value and its trail to a `Derivation`: shortest form, simplest conditions, last step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from sympy import Expr, Symbol

from symcrlb.algebra.conditions import Cause, Condition
from symcrlb.algebra.definitions import Axes, substitute
from symcrlb.algebra.domain import Domain
from symcrlb.algebra.solving import simplest
from symcrlb.models.support import at_values
from symcrlb.numeric.evaluation import enforce, refuse, require_integers, testers
from symcrlb.proof.derivation import Derivation
from symcrlb.proof.identities import unmet_requirements
from symcrlb.proof.step import Rule, Section, Step
from symcrlb.theory.setting import Setting
from symcrlb.theory.shortening import doubtful_factors, shortened
from symcrlb.theory.trail import Item


def _with_outcome(setting: Setting) -> Domain:
    """The domain of a formula in the outcome or the row, which may have been fixed."""
    domain = setting.at_outcomes
    require_integers(setting.outcome, domain.integers)
    conditions = {c: c.map(lambda side: substitute(side, setting.outcome)) for c in domain.conditions}
    for original, condition in conditions.items():
        if condition != original and setting.domain.decide(condition) is False:
            refuse(original, setting.outcome)
    kept = [new for old, new in conditions.items() if new == old or not setting.domain.decide(new)]
    symbols = [symbol for symbol in domain.symbols if symbol not in setting.outcome]
    return Domain(kept, symbols, domain.integers - setting.outcome.keys(), setting.definitions)


def derivation(
    setting: Setting, name: str, value: Expr, axes: Axes, trail: Sequence[Item], section: Section
) -> Derivation:
    domain = setting.domain
    if not setting.definitions.free(value).isdisjoint(setting.places):
        domain, value = _with_outcome(setting), at_values(value, setting.outcome, setting.definitions)
    own = [item for item in trail if isinstance(item, Condition)]
    settled = [c for c in own if c.cause is not Cause.INVERTIBLE and not setting.definitions.free(c.difference)]
    for tester in testers(settled, domain):
        enforce(tester, setting.fixed, domain)
    if plain := simplest([c for c in own if c.cause is not Cause.INVERTIBLE and c not in settled], domain):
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

    steps = [*(item for item in trail if not isinstance(item, Condition | str)), last_step]
    notes = [*setting.model.notes, *(item for item in trail if isinstance(item, str))]
    if len(axes) == 2 and axes[0] == axes[1] != setting.labels and len(axes[0]) > 1:
        notes.append(f"The rows and columns of {name} are {', '.join(axes[0])}.")
    return Derivation(name, short, domain, conditions, setting.symbols, axes, tuple(notes), setting.own_symbols, steps)
