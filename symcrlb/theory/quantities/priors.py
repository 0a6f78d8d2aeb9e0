"""A prior: a smooth positive density on a part of the model's domain, which vanishes at its ends."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sympy import Expr, S, Symbol, oo

from symcrlb.errors import DivergentError, DomainError, InputError, ModelError, UndecidedError, suggestion
from symcrlb.expr.choice import Choice
from symcrlb.expr.conditions import Cause, Condition, requirements, smoothness
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.lines import affine_parts
from symcrlb.expr.nodes import Abs, Token, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.support import Axis, Outcome, Support, inside_axes
from symcrlb.models import validation
from symcrlb.models.normalisers import require_no_moving_break
from symcrlb.models.ranges import room
from symcrlb.models.reading import read_axis, reading
from symcrlb.models.values import name_of, read_formula
from symcrlb.numeric.sampler import point_where
from symcrlb.printing.text import brief, condition_text, text
from symcrlb.symbolic.asymptotics.convergence import axes_of, converges, is_impossible, on_fixed_ranges, vanishing
from symcrlb.symbolic.closed_forms.closing import close
from symcrlb.symbolic.inequalities.simplify_conditions import negation
from symcrlb.theory.context.context import Context

EXAMPLE = 'such as prior={"pdf": "30 theta^2 (1-theta)^2"} or --prior "30 theta^2 (1-theta)^2 on (0, 1)"'


def _as_keys(given: Any) -> Mapping[str, Any]:
    """From "FORMULA", "FORMULA on (0, 1)" or "FORMULA on a=(0, 1), b=(0, 1-a)"."""
    if isinstance(given, str) and " on " in given:
        formula, _, spans = given.rpartition(" on ")
        pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", spans)]
        return {
            "pdf": formula,
            "support": {x.strip(): span.strip() for x, _, span in pairs} if "=" in spans else spans.strip(),
        }
    keys = given if isinstance(given, Mapping) else {"pdf": given}
    if keys.get("pdf") is None or keys.keys() - {"pdf", "support"}:
        raise InputError(f"bayesian_bound needs a prior, which has a 'pdf' and may have a 'support', {EXAMPLE}.")
    return keys


class Prior:
    """`outer` is the study's domain without the parameters, and with the prior's `conditions`."""

    def __init__(self, study: Context, given: Any) -> None:
        self.study, self.conditions = study, list[Condition]()
        if fixed := [theta for theta in study.parameters if theta in study.fixed]:
            raise InputError(f"bayesian_bound is a mean over {fixed[0]}, which therefore takes no value.")
        keys, parser, domain = _as_keys(given), Parser(Scope(study.model.names)), study.domain
        kept = (c for c in domain.conditions if not self.moves(c.difference))
        symbols = [symbol for symbol in domain.symbols if symbol not in study.parameters]
        self.outer = Domain(kept, symbols, domain.integers, study.definitions)
        with reading("prior"):
            self.density = self._plain(read_formula(keys["pdf"], parser))
            self.axes = self._axes(keys.get("support"), parser)
        support = Support((Outcome("", self.density),), self.axes)
        self.token = Token("prior", support, study.definitions.free(support.total([self.density])))
        self._validate(support, [condition.map(self._plain) for condition in parser.requirements])

    def moves(self, formula: Expr) -> bool:
        return not self.study.definitions.free(formula).isdisjoint(self.study.parameters)

    @property
    def inside(self) -> Domain:
        return inside_axes(self.axes, self.outer)

    def _plain(self, formula: Expr) -> Expr:
        formula = self.study.put(self.study.model.definitions.unfold(self.study.apart(formula)))
        if not self.study.places.isdisjoint(formula.free_symbols):
            raise InputError("A prior cannot depend on the outcome or on a design's columns.")
        return formula

    def _own_end(self, theta: Symbol, side: int) -> Expr:
        """The tightest of the bounds that the model's domain sets, in terms of the parameters before this one."""
        domain = self.study.domain
        ends = [bound.value for bound in domain.bounds(theta)[side > 0]] or [side * oo]
        for end in ends:
            if all(end == other or domain.decide(Condition(side * (other - end), ">=")) for other in ends):
                return end
        raise InputError(f"The model's domain gives {theta} no single range. Give the prior a 'support'.")

    def _axes(self, spans: Any, parser: Parser) -> tuple[Axis, ...]:
        study, axes = self.study, list[Axis]()
        if not (spans is None or isinstance(spans, Mapping) or len(study.labels) == 1):
            raise InputError(f"With several parameters a support names them, as in {study.labels[0]}=(0, 1).")
        spans = {name_of(k): v for k, v in spans.items()} if isinstance(spans, Mapping) else {study.labels[0]: spans}
        for name in spans.keys() - study.labels:
            raise InputError(f"The model has no parameter '{name}'. {suggestion(name, study.labels)}")
        for k, theta in enumerate(study.parameters):
            if (span := spans.get(theta.name)) is None:
                axis = Axis(theta, self._own_end(theta, -1), self._own_end(theta, 1), discrete=False)
            else:
                axis = read_axis(theta, span, parser, False).map(self._plain)
            if axis.discrete or not axis.symbols(study.definitions).isdisjoint(study.parameters[k:]):
                raise InputError(f"The range of {theta} is an interval, whose ends may use the parameters before it.")
            if axis.low.is_number and axis.high.is_number and not axis.low < axis.high:
                raise InputError(f"The range of {theta} must end above its start.")
            axes.append(axis)
        return tuple(axes)

    def _at_worst(self, condition: Condition) -> Condition:
        """An inequality that is linear in a parameter holds within its range if it holds at the worse end."""
        for axis in reversed(self.axes) if condition.relation[0] in "<>" else ():
            margin = condition.difference if condition.relation[0] == ">" else -condition.difference
            parts = affine_parts(self.study.definitions.unfold(margin), axis.variable)
            if (
                parts
                and parts[0].is_Rational
                and parts[0]
                and not (end := axis.low if parts[0] > 0 else axis.high).is_infinite
            ):
                condition = Condition(parts[0] * end + parts[1], ">=", cause=condition.cause)
        return condition

    def throughout(self, conditions: Iterable[Condition], failure: str) -> list[Condition]:
        """What is needed of the other symbols, for the conditions to hold on the prior's whole support."""
        inside, free = self.inside, self.study.definitions.free
        doubtful = [c for c in conditions if not (inside.states(c) or inside.decide(c))]
        needed = validation.unproved(map(self._at_worst, doubtful), self.axes, self.outer)
        for c in doubtful:
            is_settled = (free(c.difference) | self.token.symbols).issubset(self.study.parameters)
            if inside.decide(c) is False or (is_settled and point_where(inside, negation(c))):
                raise DomainError(f"{failure}: {condition_text(c)} does not hold throughout the prior's support.")
        if is_impossible(needed, self.outer):
            raise DomainError(f"{failure}: it needs {', '.join(map(condition_text, needed))}.")
        return needed

    def _assume(self, conditions: Iterable[Condition]) -> None:
        new = [c for c in conditions if not self.outer.decide(c)]
        self.conditions += new
        self.outer = self.outer.assuming(*new)

    def _validate(self, support: Support, written: list[Condition]) -> None:
        density, study = self.density, self.study
        if any(self.moves(node.test) for node in density.atoms(Choice)):
            raise InputError("A prior in pieces may jump. Give it one formula, in which abs may stand.")
        require_no_moving_break(density, study.parameters, study.definitions)
        self._assume(room(self.axes, self.outer))
        own = [c for c in study.domain.conditions if self.moves(c.difference)]
        self._assume(self.throughout(own, "The prior needs a 'support' within the model's domain"))
        corners = {Condition(node.args[0], "!=") for node in density.atoms(Abs)}  # It is continuous at those.
        smooth = [
            *written,
            *requirements(density),
            *(c for c in smoothness(density) if self.moves(c.lhs) and c not in corners),
        ]
        self._assume(self.throughout(dict.fromkeys(smooth), "The prior is not smooth"))
        self._assume(self._at_ends(support.total([density])))
        self._assume(self.throughout([Condition(density, ">", cause=Cause.PROBABILITY)], "The prior is not positive"))
        try:
            self._assume(validation.normalisation(support, (), self.outer))
        except ModelError:
            total = support.total([density])
            mass = "infinite" if converges(total, self.outer) is False else brief(close(total, self.outer).value)
            raise InputError(f"The prior's integral is {mass}, not 1. Correct its constant or its support.") from None

    def _at_ends(self, mass: Total) -> list[Condition]:
        """Conditions for it to vanish at each finite end. At an infinite one, that it has a finite mass is enough."""
        ranges, conditions = axes_of(on_fixed_ranges(mass, self.study.definitions)), []
        for axis, own in zip(self.axes, ranges, strict=True):
            others = [Axis(u.variable, u.limits[0], u.limits[1], discrete=False) for u in ranges if u is not own]
            domain = inside_axes(others, self.outer)
            for side, end in ((-1, axis.low), (1, axis.high)):
                if end.is_infinite:
                    continue
                place = f"at {axis.variable} = {brief(end)}"
                turned = own.limits[side > 0].is_infinite  # (-oo, a) has become (0, oo).
                try:
                    found = vanishing(own.of(ranges[-1].summand), -side if turned else side, 0, domain)
                except DivergentError:
                    found = [Condition(S.Zero, ">")]
                if found is None:
                    raise UndecidedError(f"It is not decided whether the prior vanishes {place}.")
                if is_impossible(found, domain) or False in map(domain.decide, found):
                    raise DomainError(
                        f"The prior does not vanish {place}, so the Bayesian bound does not hold. Choose one that "
                        "does. For unbiased estimators, bound needs no prior."
                    )
                conditions += validation.unproved(found, others, self.outer)
        return conditions

    def __str__(self) -> str:
        ranges = (f"{axis.variable} in ({text(axis.low)}, {text(axis.high)})" for axis in self.axes)
        return f"{text(self.density)}, for {' and '.join(ranges)}"
