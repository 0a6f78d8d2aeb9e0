"""From a quantity's value to the conclusion of its proof: the shortest form, under the simplest conditions."""

from dataclasses import replace
from functools import cache, partial

from symcrlb.expr.conditions import Cause, Condition, fixing
from symcrlb.expr.names import Axes, at_values
from symcrlb.kernel.checker import graph
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Solved
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.numeric.certified import is_normalisation
from symcrlb.numeric.evaluation import enforce, refuse, testers
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.choose_form import doubtful_factors, shortened
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.general import combined
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.results.derivation import Derivation


def _narrowed(study: Context, domain: Domain, own: list[Condition]) -> Domain:
    """With the simplest form of the conditions. Those that the fixed values settle are tested instead."""
    settled = [c for c in own if not study.definitions.free(c.difference)]
    for tester in testers(settled, domain):
        enforce(tester, study.fixed, domain)
    totals = list(filter(is_normalisation, own))  # To simplify these would only open their named pieces.
    plain = [*simplest([c for c in own if c not in settled and c not in totals], domain), *totals]
    if plain and (domain := domain.assuming(*plain)).is_proved_empty:
        refuse(plain[-1], study.fixed)
    return domain


def conclude(study: Context, name: str, step: Step, axes: Axes, notes: tuple[str, ...] = ()) -> Derivation:
    """The result that a step about a quantity gives. Its formula and its conditions are those of the last step."""
    definitions, about_one = study.definitions, not study.definitions.free(step.lhs).isdisjoint(study.places)
    at = study.outcome if about_one else {}
    own = [c.map(partial(at_values, values=at, definitions=definitions)) for c in study.conditions(step)]
    domain = study.domain_at_outcome() if about_one else study.domain
    determinants = [c for c in own if c.cause in (Cause.INVERTIBLE, Cause.INDEPENDENT) and c.relation == "!="]
    domain = _narrowed(study, domain, [c for c in own if c not in determinants])
    singular = [replace(c, lhs=factor) for c in determinants for factor in doubtful_factors(c.lhs, domain)]
    value = at_values(step.rhs, at, definitions)
    short = shortened(value, axes, domain, study.model.definitions.keys())
    # A value for the outcome or the row is one more condition of the conclusion.
    whole = study.at_outcomes.integers & at.keys()
    where = domain.assuming(*singular, *fixing(at), integers=whole)
    root: Step = Algebra(step.lhs, short, where, (step,))
    if value != step.rhs:
        chain = step, Solved(step.rhs, value, where, values=at), Algebra(value, short, where)
        root = combined(step.lhs, "=", short, [(link,) for link in chain], domain=where)
    notes = (*study.model.notes, *notes, *(note for each in graph(step) for note in each.notes))
    if len(axes) == 2 and axes[0] == axes[1] != study.labels and len(axes[0]) > 1:
        notes += (f"The rows and columns of {name} are {', '.join(axes[0])}.",)
    conditions, proof = (*domain.conditions, *singular), cache(partial(completed, study, root))
    fixed, notes = study.fixed | study.outcome, tuple(dict.fromkeys(notes))
    result = Derivation(name, root.rhs, domain, conditions, study.symbols, axes, notes, study.own_symbols, proof, fixed)
    return replace(result, complete=partial(completed, study), design=study.model.design)
