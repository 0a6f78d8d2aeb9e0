"""The opening of a report: the model as it was given, and the conditions under which everything is said."""

from collections.abc import Sequence

from sympy import Expr, Integer

from symcrlb.expr.nodes import Datum
from symcrlb.kernel.spaces import N
from symcrlb.kernel.support import Axis
from symcrlb.models.estimator import Estimator
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Fence, Row
from symcrlb.printing.general import law, variable
from symcrlb.printing.lines import Line
from symcrlb.printing.statements import series
from symcrlb.reports.composer import Composer, Span, counted
from symcrlb.reports.glossary import SHOWN_OF_MANY, Glossary
from symcrlb.reports.numerical_check import point_spans
from symcrlb.reports.proof import MAX_ALIKE, MAX_COLUMNS
from symcrlb.theory.study import Study

MAX_OUTCOMES = 64


def _range(axis: Axis, page: Composer) -> list[Span]:
    ends = boxes.listing(page.notation(end, True) for end in (axis.low, axis.high))
    if axis.discrete:
        return ["an integer ", axis.variable, " from ", axis.low, " to ", axis.high]
    return ["a real ", axis.variable, " in ", Fence(ends)]


def _by_outcome(page: Composer, function: Box, formulas: Sequence[tuple[str, Expr]]) -> None:
    shown = formulas if len(formulas) <= MAX_OUTCOMES else formulas[:SHOWN_OF_MANY]
    page.show(
        Line(Row([function, Fence(page.notation.label(label))]), Row([boxes.EQUALS, page.notation(formula)]))
        for label, formula in shown
    )
    if len(shown) < len(formulas):
        page.say(f"and so on, for {counted(len(formulas) - len(shown), 'more outcome')}.")


def _design(glossary: Glossary, study: Study) -> None:
    page, design = glossary.page, study.model.design
    if design is None:
        return
    count, row = len(design.repeats.values), design.rows.variable
    page.say(f"The observations are independent, and follow a design of {counted(count, 'row')}.")
    columns, repeats = list(design.columns.items()), study.experiment.repeats
    named = [*columns, *([(repeats, design.repeats)] if repeats.is_Symbol else [])]
    varying = (name for name in study.model.definitions if row in study.model.definitions.free(name))
    page.notation.index_by(row.name, [name.name for name in (*varying, *(name for name, _ in named))])
    glossary.take_as_defined(study.definitions, [name for name, _ in named if name in study.definitions])
    for name, values in named:
        page.notation.call(Datum(values, row), name)
    for start in range(0, len(columns), MAX_COLUMNS):
        data = [*(values for _, values in columns[start : start + MAX_COLUMNS]), design.repeats]
        shown = map(Integer, range(1, 1 + (count if count <= MAX_ALIKE else SHOWN_OF_MANY)))
        rows: list[list[list[Span]]] = [[[i], *([Datum(values, i)] for values in data)] for i in shown]
        rows += [[["…"]] * (len(data) + 1)] * (count > MAX_ALIKE)
        page.table(
            [
                ["Row ", row],
                *([name] for name, _ in columns[start : start + MAX_COLUMNS]),
                ["Repeats ", *[repeats] * repeats.is_Symbol],
            ],
            rows,
        )


def _estimator(page: Composer, study: Study, estimator: Estimator) -> None:
    stem = "T'" if "T" in study.model.names and len(estimator.statistics) == 1 else "T"
    for i, statistic in enumerate(estimator.statistics[:SHOWN_OF_MANY], 1):
        opening: list[Span] = ["The estimator of ", statistic.target, " is "]
        name = page.notation.name(stem + f"_{i}" * (len(estimator.statistics) > 1))
        if estimator.draws:
            page.say(*opening, statistic.rule, ".")
        elif isinstance(statistic.rule, Expr):
            defined = Row(
                [
                    name,
                    Fence(page.notation(study.model.variables[0])),
                    boxes.EQUALS,
                    page.notation(statistic.rule, True),
                ]
            )
            page.say(*opening, "the sample mean of ", defined, ".")
        else:
            page.say(*opening, "the sample mean of")
            _by_outcome(page, name, list(statistic.rule.items()))
    if len(estimator.statistics) > SHOWN_OF_MANY:
        page.say(f"And so on, for {counted(len(estimator.statistics) - SHOWN_OF_MANY, 'more component')}.")


def state_model(glossary: Glossary, study: Study, estimator: Estimator | None) -> None:
    page, model = glossary.page, study.model
    outcomes, axes = model.ranges.outcomes, model.ranges.axes
    names: list[Span] = [
        f"The parameter{'s are' if len(model.parameters) > 1 else ' is'} ",
        *series([[p] for p in model.parameters]),
    ]
    if model.constants:
        names += [
            "; ",
            *series([[c] for c in model.constants]),
            f" {'are' if len(model.constants) > 1 else 'is'} known",
        ]
    page.say(*names, ".")
    _design(glossary, study)
    glossary.take_as_defined(model.definitions, model.design.columns if model.design else ())
    glossary.define([o.probability for o in outcomes[:MAX_OUTCOMES]], model.definitions)
    p = page.notation.name(law(study.x))
    if axes:
        kind = "probability" if all(axis.discrete for axis in axes) else "density"
        page.go_on("An observation is ", *series([_range(axis, page) for axis in axes]), f", with the {kind}")
        variables = boxes.listing(map(page.notation, model.variables))
        left = Row([p, Fence(variables)])
        page.show([Line(left, Row([boxes.EQUALS, page.notation(outcomes[0].probability)]))])
        if len(axes) > 1:
            page.say("Below, ", variable(study.x), " stands for ", Fence(variables), ".")
    else:
        page.go_on(
            "An observation ", variable(study.x), f" has {counted(len(outcomes), 'outcome')}, with the probabilities"
        )
        _by_outcome(page, p, [(outcome.label, outcome.probability) for outcome in outcomes])
    own = [name for name in study.definitions if name.name.startswith(f"{law(study.x)}(")]
    glossary.take_as_defined(study.definitions, own if study.fixed.keys().isdisjoint(model.names.values()) else [])
    if estimator:
        formulas = [f for s in estimator.statistics for f in (s.target, s.rule) if isinstance(f, Expr)]
        glossary.define(formulas, model.definitions)
        _estimator(page, study, estimator)
    conditions = model.domain.conditions
    glossary.define([c.difference for c in conditions], model.definitions)
    integers = [[symbol] for symbol in model.domain.symbols if symbol in model.domain.integers]
    page.say(
        *(
            ["Throughout, ", *glossary.conditions(conditions)]
            if conditions
            else ["The parameters take any real values"]
        ),
        *([", with ", *series(integers), " whole"] if integers else []),
        ". A sample has ",
        N,
        " independent replications of the design." if model.design else " independent observations.",
        *(
            [" This report fixes ", *point_spans(page, study.fixed | study.outcome), "."]
            * bool(study.fixed | study.outcome)
        ),
        *([" ", *page.notes(model.notes)] if model.notes else []),
    )
