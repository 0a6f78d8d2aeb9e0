"""A result that is worked out from another result's formula: a limit, a series or a supremum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from sympy import Expr, S

from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.step import Step
from symcrlb.models.values import name_of
from symcrlb.numeric.evaluation import Evaluation
from symcrlb.numeric.supremum import ExtendedEvaluation, is_extended
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.verdicts import Steps

ASSUMED = "assumed, not proved"
_INFINITE = {"oo": S.Infinity, "+oo": S.Infinity, "inf": S.Infinity, "-oo": -S.Infinity, "-inf": -S.Infinity}


def infinite(value: Any) -> Expr | None:
    """The infinity that a user's value stands for, if any."""
    return _INFINITE.get(str(value).strip().replace("∞", "oo").replace("+inf", "inf"))


class Assumed(Step):
    """A step that was found by a search alone. The kernel has no such rule, so a proof with one is undecided."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Secondary(Derivation):
    """Its value may be infinite. `conclusions` makes the last step about each entry, from the `source`'s last step."""

    source: Derivation
    conclusions: Sequence[Callable[[Step], Step]] | None

    @classmethod
    def of(cls, source: Derivation, domain: Domain, **changes: Any) -> Self:
        changes = dict.fromkeys(("proof", "special", "origin")) | changes
        return source.recast(cls, source=source, domain=domain, conditions=domain.conditions, **changes)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"conclusions": None}

    @cached_property
    def steps(self) -> Steps:
        """The source's steps, and then one for each entry."""
        if self.conclusions is None:
            return super().steps
        behind = self.source.steps[-1]
        return Steps.behind(*(conclude(behind) for conclude in self.conclusions))

    def _entry(self, at: tuple[int, ...], **changes: Any) -> Derivation:
        row, column = (*at, 0)[:2]
        own = self.conclusions and [self.conclusions[row * len(self.entries[0]) + column]]
        return replace(self, value=self.entries[row][column], conclusions=own, **changes)

    def _at(self, values: Mapping[Any, Any], bits: int) -> Any:
        """A symbol that has gone to infinity may be given that value."""
        gone = {symbol.name: end for symbol, end in self.fixed.items() if end.is_infinite}
        kept = {key: u for key, u in values.items() if name_of(key) not in gone or infinite(u) != gone[name_of(key)]}
        return super()._at(kept, bits)

    @cached_property
    def _evaluation(self) -> Evaluation:
        kind = ExtendedEvaluation if is_extended(self.value) else Evaluation
        return kind(self.value, self.conditions, self.domain, self._entry_name)


def assumed(lhs: Callable[[Expr], Expr], value: Expr, domain: Domain, behind: Step) -> Step:
    return Assumed(lhs(behind.lhs), value, domain, subproofs=(behind,))
