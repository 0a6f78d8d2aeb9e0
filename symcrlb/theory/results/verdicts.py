"""The checker's answer in words, held against balls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NoReturn
from weakref import WeakKeyDictionary

from sympy import Expr, Symbol

from symcrlb.errors import InternalError
from symcrlb.kernel.checker import graph, objection
from symcrlb.kernel.rules.algebra import Known, Theorem
from symcrlb.kernel.spaces import MOVING
from symcrlb.kernel.step import Step
from symcrlb.models.pickling import Portable
from symcrlb.numeric.counterexample import counterexample
from symcrlb.printing.text import at_text, brief, condition_text, point_text, text

REFUTING_POINTS = 30


class Status(StrEnum):
    PROVED = "proved"
    UNDECIDED = "undecided"
    REFUTED = "refuted"

    @property
    def exit_status(self) -> int:
        return {"proved": 0, "refuted": 1, "undecided": 3}[self]


@dataclass(frozen=True)
class Verdict(Portable):
    """`witness` is an exact point at which a refuted claim fails, and which satisfies every assumption."""

    status: Status
    reason: str = ""
    point: Mapping[Symbol, Expr] | None = None

    @property
    def witness(self) -> dict[str, Expr] | None:
        return None if self.point is None else {symbol.name: value for symbol, value in self.point.items()}

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else str(self.status)

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict has three values. Compare its status with 'proved', 'refuted' or 'undecided'.")


class Steps(tuple[Step, ...]):
    """A proof. Each step stands after those that it uses, and the last is the conclusion."""

    @classmethod
    def behind(cls, *conclusions: Step) -> "Steps":
        return cls(graph(*conclusions))

    def __repr__(self) -> str:
        number = {step: k for k, step in enumerate(self, 1)}

        def line(step: Step) -> str:
            used = [str(number[each]) for each in (*step.premises, *step.subproofs) if each in number]
            stated = f"{text(step.lhs)} {step.relation} {text(step.rhs)}"
            stated = condition_text(step.statement) if step.relation == "exists" else stated
            return f"{number[step]}. {stated}  [{', '.join([step.rule, *used])}]"

        return "\n".join(map(line, self))


_OWN: WeakKeyDictionary[Step, Verdict] = WeakKeyDictionary()


def own_verdict(step: Step) -> Verdict:
    """On the step alone. Balls may refute what the checker left open, and must agree with what it proved."""
    if step not in _OWN:
        doubt, statement, point = objection(step), step.statement, None
        concrete = MOVING not in step.domain.definitions.free(step.lhs) | step.domain.definitions.free(step.rhs)
        trivial = step.domain.definitions.get(step.rhs, step.rhs) == step.lhs
        if concrete and not trivial and (step.relation == "=" or statement.difference.is_commutative):
            point = counterexample(statement.difference, statement.signs, step.domain, REFUTING_POINTS if doubt else 1)
        if point is not None and not any(map(objection, graph(step))):
            raise InternalError(
                f"{brief(step.lhs)} {step.relation} {brief(step.rhs)} was proved, yet fails at {point_text(point)}."
            )
        if point is not None:
            _OWN[step] = Verdict(Status.REFUTED, f"It fails{at_text(point)}.", point)
        elif doubt:
            reason = doubt if isinstance(doubt, str) else f"It is not shown that {condition_text(doubt[0].condition)}."
            _OWN[step] = Verdict(Status.UNDECIDED, reason)
        else:
            _OWN[step] = Verdict(Status.PROVED)
    return _OWN[step]


def on_trust(steps: Iterable[Step]) -> str:
    """What a reader must be told beside "proved", if anything."""
    used = {step.known for step in steps if isinstance(step, Known)}
    theorems = "; and ".join(theorem.value for theorem in Theorem if theorem in used)
    unchecked = " The conditions for that convergence are not checked." if Theorem.CONVERGENCE in used else ""
    return f"The proof takes on trust {theorems}.{unchecked}" if used else ""


def check_steps(steps: Iterable[Step]) -> Verdict:
    """Whether the conclusion follows: the weakest of these steps, and of all that they rest on, decides."""
    if not (whole := graph(*steps)):
        return Verdict(Status.UNDECIDED, "There are no steps.")
    weakest = max(map(own_verdict, whole), key=lambda verdict: list(Status).index(verdict.status))
    return Verdict(Status.PROVED, on_trust(whole)) if weakest.status is Status.PROVED else weakest


def check_step(step: Step) -> Verdict:
    """Proved means defined and true at every point of the step's conditions."""
    own, whole = own_verdict(step), check_steps([step])
    if own.status is Status.PROVED and whole.status is not Status.PROVED:
        return Verdict(Status.UNDECIDED, f"It rests on a step that is not proved. {whole.reason}")
    return whole if own.status is Status.PROVED else own
