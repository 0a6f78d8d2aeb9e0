"""A script that re-checks a derivation's identities with SymPy alone, so that a referee need not trust symcrlb."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files

from sympy import Expr, Integer, S, Symbol
from sympy.core.function import AppliedUndef

from symcrlb import __version__
from symcrlb.certificate.script import Script, Unwritable
from symcrlb.expr.names import Definitions, substitute
from symcrlb.expr.nodes import Datum, Grid, Partial, SumOver, Total
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA, N
from symcrlb.numeric.sampler import points
from symcrlb.printing.text import brief
from symcrlb.theory.results.derivation import Derivation
from symcrlb.proof.laws import inside, summand_of
from symcrlb.proof.step import Rule, Step
from symcrlb.reports.numerical_check import choose_point
from symcrlb.reports.passages import content
from symcrlb.theory.divergences.catalogue import BHHJ
from symcrlb.theory.study import Study

MAX_PAIRED_OUTCOMES = 12
MAX_PAIRED_PARAMETERS = 5

HEAD = '''"""A certificate, written by symcrlb {version}. Run it with Python 3.11 or later; it needs only SymPy.

A small prover comes first, and then the identities of the derivation, one call each. A line of output says "proved"
for an exact proof, and "agrees" for a numerical comparison at one point. The exit status is 1 if a check FAILED, and 3
if one is UNDECIDED: neither proved here nor shown false by numbers. Otherwise it is 0.
"""
'''


class _Certificate:
    def __init__(self) -> None:
        self.script = Script()
        self.left_out: Counter[str] = Counter()
        self._assumed = ""
        self._point = cache(self._point_of)

    def _pairs(self, pairs: Mapping[Expr, Expr], definitions: Definitions) -> str:
        """A general function that is replaced is named without its argument, since its derivatives go with it."""

        def side(u: Expr, is_function: bool) -> str:
            return self.script.function(u) if is_function else self.script.code(u, definitions)

        both = {key: isinstance(key, AppliedUndef) and isinstance(value, AppliedUndef) for key, value in pairs.items()}
        return (
            "{" + ", ".join(f"{side(key, both[key])}: {side(value, both[key])}" for key, value in pairs.items()) + "}"
        )

    def _point_of(self, domain: Domain) -> str | None:
        point = next(points(domain, given={ALPHA: S.One / 5} if ALPHA in domain.symbols else None, attempts=10), None)
        return None if point is None else self._declared_point(point)

    def _declared_point(self, point: Mapping[Symbol, Expr]) -> str:
        pairs = (
            f"{self.script.code(s, Definitions())}: sp.S({self.script.code(v, Definitions())})"
            for s, v in point.items()
        )
        return self.script.declare(tuple(point.items()), "point", "{" + ", ".join(pairs) + "}")

    def _numeric_point(self, step: Step, *formulas: Expr) -> str | None:
        """A point of the step's domain, if the formulas have values there that SymPy can compute."""
        nodes = step.domain.definitions.nodes(*formulas, *(c.difference for c in step.conditions))
        nested = any(isinstance(n, Total) and n.summand.has(Total) for n in nodes)
        if nested or any(isinstance(n, AppliedUndef | Datum) for n in nodes):
            return None
        needed = set().union(*map(step.domain.definitions.free, formulas)) - step.at.keys()
        return self._point(step.domain) if needed <= set(step.domain.symbols) else None

    def _named(self, value: Expr, definitions: Definitions) -> str:
        """The value, by the name of the piece that it is, so that the piece itself is checked."""
        for symbol, formula in () if value.is_Atom else definitions.items():
            if formula == value:
                return self.script.code(symbol, definitions)
            for i, row in enumerate(formula.args if isinstance(formula, Grid) and len(formula.args) < 9 else ()):
                if value in row:
                    return f"{self.script.code(symbol, definitions)}[{i}, {row.index(value)}]"
        return self.script.code(value, definitions)

    def _call(self, function: str, label: str, *arguments: str, **options: str | None) -> None:
        given = [*arguments, *(f"{name}={code}" for name, code in options.items() if code not in (None, "{}", "[]"))]
        self.script.statement(f"{function}({label!a}, ", *given)

    def _assume(self, step: Step) -> None:
        definitions = step.domain.definitions
        positive = [
            c.difference if c.relation == ">" else -c.difference
            for c in step.conditions
            if c.relation in "<>" and not any(isinstance(node, Total) for node in definitions.nodes(c.difference))
        ]
        if (code := self.script.codes(positive, definitions)) != self._assumed:
            self._assumed = code
            self.script.statement("assume(", code)

    def _identity(
        self, step: Step, lhs: str, rhs: str, remark: str = "", given: Sequence[str] = (), point: str | None = None
    ) -> None:
        script, definitions = self.script, step.domain.definitions
        at = step.at if step.rule in (Rule.ALGEBRA, Rule.TOTAL) else {}
        used = definitions.nodes(step.lhs, step.rhs, *(side for p in step.premises for side in (p.lhs, p.rhs)))
        varied = {v for node in used if isinstance(node, Partial) for v in node.args[1:]}
        fixed = {f: [v for v in variables if v in varied] for f, variables in step.independent.items() if f in used}
        constant = ", ".join(
            f"{script.function(f)}: [{script.codes(vs, definitions)}]" for f, vs in fixed.items() if vs
        )
        options = {"given": f"[{', '.join(given)}]", "at": self._pairs(at, definitions), "constant": f"{{{constant}}}"}
        self._assume(step)
        self._call("identity", _label(step) + remark, lhs, rhs, **options, point=point)

    def _hypotheses(self, step: Step, change: Callable[[Expr], Expr] = lambda side: side) -> Iterator[str]:
        stated = [(c.lhs, c.rhs, step) for c in step.conditions if c.relation == "="]
        stated += [(p.lhs, p.rhs, p) for p in step.premises if p.relation == "=" and p.rule is not Rule.LIMIT]
        for lhs, rhs, source in stated:
            if lhs.is_commutative and (not source.at or source.at.items() <= step.at.items()):
                yield f"({self.script.codes((change(lhs), change(rhs)), source.domain.definitions)})"

    def _algebra(self, step: Step) -> None:
        if step.lhs == step.rhs or step.domain.definitions.get(step.lhs) == step.rhs:
            return
        lhs, rhs = (self.script.code(side, step.domain.definitions) for side in (step.lhs, step.rhs))
        self._identity(
            step, lhs, rhs, given=list(self._hypotheses(step)), point=self._numeric_point(step, step.lhs, step.rhs)
        )

    def _total(self, step: Step) -> None:
        assert step.law
        script, model = self.script, step.law.domain.definitions
        tables = (
            ", ".join(f"{script.code(f, model)}: sp.S({script.code(v, model)})" for f, v in o.items())
            for o in step.law.outcomes
        )
        key = tuple(tuple(outcome.items()) for outcome in step.law.outcomes)
        outcomes = script.declare(key, "outcomes", lambda: "[" + ", ".join(f"{{{table}}}" for table in tables) + "]")
        lhs = f"over({outcomes}, {script.code(step.lhs.summand, step.domain.definitions)})"
        # On a range, the two summands are compared.
        claimed = summand_of(step.rhs, step.law.ranges)
        if claimed is None:
            raise Unwritable
        step = replace(step, domain=inside(step))
        rhs, point = self._named(claimed, step.domain.definitions), self._numeric_point(step, claimed)
        self._identity(step, lhs, rhs, given=list(self._hypotheses(step)), point=point)

    def _derivative(self, step: Step) -> None:
        variables = step.evidence if isinstance(step.evidence, tuple) else (step.evidence,)
        given = list(self._hypotheses(step, lambda side: Partial(side, *variables)))
        lhs, rhs = (self.script.code(side, step.domain.definitions) for side in (step.lhs, step.rhs))
        self._identity(step, lhs, rhs, given=given)

    def _limit(self, step: Step) -> None:
        definitions = step.domain.definitions
        if any(isinstance(node, Total | Partial) for node in definitions.nodes(step.lhs)):
            raise Unwritable
        ((variable, value),) = step.at.items()
        lhs = f"sp.limit({self.script.codes((step.lhs, variable, value), definitions)}, '+-')"
        self._identity(step, lhs, self.script.code(step.rhs, definitions), f", as {variable} tends to {value}")

    def _induction(self, step: Step) -> None:
        draws, definitions = step.evidence, step.domain.definitions
        recurrence, *lemmas = step.premises
        hypothesis = {step.lhs: step.rhs} | {lemma.lhs: lemma.rhs for lemma in lemmas}
        one = SumOver(substitute(definitions[step.lhs].summand, draws.first), draws.x)
        for lhs, size, remark in (
            (one, S.One, ", for one draw"),
            (substitute(recurrence.rhs, hypothesis), draws.n + 1, ", from n to n + 1"),
        ):
            closed = f"{self.script.declare((step, 'closed'), 'closed_form', self.script.code(step.rhs, definitions))}"
            self._identity(
                step,
                self.script.code(lhs, definitions),
                f"{closed}.subs({self.script.codes((draws.n, size), definitions)})",
                remark,
            )

    def _closed_form(self, step: Step) -> None:
        point, definitions = self._numeric_point(step, step.lhs, step.rhs), step.domain.definitions
        if point is None:
            raise Unwritable
        self._call(
            "evidence", _label(step), self.script.code(step.lhs, definitions), self._named(step.rhs, definitions), point
        )

    def add(self, step: Step) -> None:
        writers = {
            Rule.DEFINITION: lambda step: None,
            Rule.ALGEBRA: self._algebra,
            Rule.TOTAL: self._total,
            Rule.DERIVATIVE: self._derivative,
            Rule.LIMIT: self._limit,
            Rule.INDUCTION: self._induction,
            Rule.CLOSED_FORM: self._closed_form,
        }
        try:
            if step.rule not in writers:
                raise Unwritable
            writers[step.rule](step)
        except Unwritable:
            self.left_out[step.rule.value] += 1

    def add_bound(self, study: Study, bound: Derivation) -> None:
        """The printed bound itself, against sums over all samples of two draws."""
        model, script = study.model, self.script
        small = len(model.support.outcomes) <= MAX_PAIRED_OUTCOMES and len(model.parameters) <= MAX_PAIRED_PARAMETERS
        if not small or model.support.axes or model.design or study.divergence != BHHJ or study.n not in (N, 2):
            return
        point, values = choose_point(study, [bound])
        if values:
            at = self._declared_point({**study.fixed, **point, N: Integer(2)})
            probabilities = script.codes([outcome.probability for outcome in model.support.outcomes], model.definitions)
            symbols = f"[{script.codes(model.parameters, model.definitions)}], {script.code(ALPHA, model.definitions)}"
            closed = script.code(bound.value, study.definitions)
            closed = f"Matrix([{closed}])" if bound.value.is_commutative else closed
            self._call(
                "evidence",
                "the bound, against its definition at n = 2",
                closed,
                f"bound_for_two_draws([{probabilities}], {symbols}, {at})",
                at,
            )


def _label(step: Step) -> str:
    return f"{brief(step.lhs if step.name is None else step.name, 50)} = {brief(step.rhs, 40)}"


def certificate(title: str, steps: Sequence[Step], bound: tuple[Study, Derivation] | None = None) -> str:
    written = _Certificate()
    for step in {content(step): step for step in steps}.values():
        written.add(step)
    if bound:
        written.add_bound(*bound)
    prover = (files("symcrlb.certificate") / "prover.py").read_text(encoding="utf-8").split("\n", 1)[1]
    left_out = ", ".join(f"{rule}: {count}" for rule, count in written.left_out.items())
    closing = [f"print({f'Steps that are not re-checked here, by rule: {left_out}'!a})"] * bool(left_out)
    body = ["# The derivation.", "R = sp.Rational", f"print({title!a})", *written.script.lines, *closing, "finish()"]
    return HEAD.format(version=__version__) + prover + "\n\n" + "\n".join(body) + "\n"
