"""From a quantity's value to the conclusion of its proof: the shortest form, under the simplest conditions."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from typing import Any

from sympy import Expr

from symcrlb.errors import InputError
from symcrlb.expr.conditions import Cause, Condition, fixing
from symcrlb.expr.names import Axes, at_values
from symcrlb.expr.nodes import Det, Token
from symcrlb.kernel.checker import graph
from symcrlb.kernel.definitions import expression
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.inequalities import Solved
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Step
from symcrlb.numeric.certified import is_normalisation
from symcrlb.numeric.evaluation import enforce, refuse, testers
from symcrlb.symbolic.inequalities.simplify_conditions import simplest
from symcrlb.symbolic.simplify.choose_form import doubtful_factors, shortened
from symcrlb.theory.context.context import Context
from symcrlb.theory.lemmas.general import combined, defined
from symcrlb.theory.lemmas.needs import completed
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.pieces import positions

_SINGULAR = (Cause.INVERTIBLE, Cause.INDEPENDENT)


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


def piece_conditions(result: Derivation, piece: Expr) -> list[Condition]:
    """Those of the result. That a matrix has an inverse is left out, if the piece does not need it."""
    nodes = result.domain.definitions.nodes
    inverts = any(isinstance(u, Det) or (u.is_Pow and not u.is_commutative) for u in nodes(piece))

    def is_later(condition: Condition) -> bool:
        is_idle = isinstance(condition.lhs, Det) and not inverts
        return condition.cause in _SINGULAR and (is_idle or piece in nodes(condition.difference))

    return [condition for condition in result.conditions if not is_later(condition)]


def _piece(study: Context, result: Derivation, name: str, piece: Expr) -> Derivation:
    """Its steps start from the total that it names, if it names one."""
    definitions = study.definitions
    if result.domain.definitions is not definitions:
        raise InputError(f"The pieces of {result.name} are not results of their own.")
    named = (step for step in study.remembered("named") if step.rhs == piece and MOVING in definitions.free(step.lhs))
    source = next(named, None)
    standing = study.at_outcomes.conditions
    needing = [] if source else [c for c in piece_conditions(result, piece) if c not in standing]
    lhs, premises = (source.lhs, [source]) if source else (piece, [])
    step: Step = study.step(Algebra, lhs, definitions.get(piece, piece), *premises, needing=needing)
    step = defined(study, expression(study.problem, Token(name, None, ()), lhs), step)
    axes = () if piece.is_commutative else definitions.axes.get(piece) or positions(piece, definitions, [study.labels])
    return conclude(study, name, step, axes, verbatim=[step.rhs])


def conclude(
    study: Context, name: str, step: Step, axes: Axes, notes: tuple[str, ...] = (), verbatim: Collection[Any] = ()
) -> Derivation:
    """The result that a step about a quantity gives. Its formula and its conditions are those of the last step.

    A formula or a condition that is `verbatim` is not simplified.
    """
    definitions, about_one = study.definitions, not study.definitions.free(step.lhs).isdisjoint(study.places)
    at = study.outcome if about_one else {}
    own = [c.map(partial(at_values, values=at, definitions=definitions)) for c in study.conditions(step)]
    domain = study.domain_at_outcome() if about_one else study.domain
    determinants = [c for c in own if c.cause in _SINGULAR and c.relation == "!="]
    domain = _narrowed(study, domain, [c for c in own if c not in determinants and c not in verbatim])
    domain = domain.assuming(*(c for c in own if c not in determinants and c in verbatim))
    if about_one and not at:  # What is needed of every row holds in the one that the result is about.
        domain = domain.assuming(*(c for c in study.in_rows(domain).conditions if not domain.states(c)))
    singular = [replace(c, lhs=factor) for c in determinants for factor in doubtful_factors(c.lhs, domain)]
    value = at_values(step.rhs, at, definitions)
    short = value if value in verbatim else shortened(value, axes, domain, study.model.definitions.keys())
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
    return replace(
        result, complete=partial(completed, study), of_piece=partial(_piece, study), design=study.model.design
    )
