"""What a report starts from: the model as it was given, its conditions, its derivatives and the divergence."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sympy import Expr, Integer, Symbol, Tuple, expand, gamma, polygamma

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions, size, substitute
from symcrlb.expr.nodes import Datum, Phi, Token, Total, phi
from symcrlb.expr.special import besseli, besselk, betainc, lowergamma, uppergamma
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import P, Q, X
from symcrlb.kernel.listing import Way
from symcrlb.kernel.rules.totals import Tabulation
from symcrlb.kernel.spaces import N, Space
from symcrlb.kernel.step import Step
from symcrlb.kernel.support import Axis
from symcrlb.models.estimator import Estimator
from symcrlb.models.model import Model
from symcrlb.printing import boxes
from symcrlb.printing.boxes import Box, Fence, Row
from symcrlb.printing.designs import indexed_names
from symcrlb.printing.general import divergence, law, named, spelled, variable
from symcrlb.printing.gradients import in_gradients
from symcrlb.printing.lines import equality
from symcrlb.printing.notation import names_in
from symcrlb.printing.statements import Sentence, Span, series
from symcrlb.reports.composer import MAX_ALIKE, MAX_COLUMNS, SHOWN_OF_MANY, Composer, Layout, abridged, counted
from symcrlb.reports.glossary import Glossary, listing
from symcrlb.reports.numerical_check import point_spans
from symcrlb.reports.outline import is_mass, with_row_index
from symcrlb.theory.results.verdicts import Status, own_verdict
from symcrlb.theory.study import Study

MAX_OUTCOMES = 64
_LETTERS = {gamma: "Gamma", uppergamma: "Gamma", besseli: "I", besselk: "K", betainc: "B"}


def _functions(study: Study) -> set[type]:
    probabilities = (outcome.probability for outcome in study.model.ranges.outcomes)
    return {node.func for node in study.definitions.nodes(*probabilities, *study.definitions)}


def study_page(study: Study, layout: Layout, subtitle: str) -> Composer:
    names = {*study.model.names, *names_in(study.definitions)}
    page = Composer(names, layout, study.model.title or "A statistical model", subtitle)
    # A letter that labels an outcome names nothing else. The sample's P, D and T are always followed by arguments.
    labels = {o.label for o in study.model.ranges.outcomes if len(o.label) == 1 and o.label.isupper()} - {*"PDT"}
    free = Definitions(reserved={*study.definitions.reserved, *labels})
    written = {label: free.unused(label) for label in sorted(labels - {*study.model.names})}
    # A prime would be taken for a derivative or a transpose, and a matrix Gamma or K for the function.
    functions = _functions(study)
    heads = [letter for function, letter in _LETTERS.items() if function in functions]
    taken = "|".join(["[A-Z]'", "Gamma'+", *heads])
    primed = [*written, *sorted(u for u in names - {*study.model.names} if re.fullmatch(taken, u))]
    stems = {re.split(r"[\d_'(]", name)[0] for name in (*names, *labels)}
    page.capitals = (u for u in "QUSXEO" if u not in stems)
    primed = ["N'"] * ("N" in study.definitions.reserved and "N'" not in names) + primed
    written |= zip(primed, page.capitals, strict=False)
    written |= {"I_n": "F_n"} if "I" in heads and "F_n" not in names else {}
    page.notation.written_as |= written | ({"mu'": "m"} if "m" not in stems and "mu'" not in study.model.names else {})
    return page


def with_integers(symbols: Iterable[Symbol]) -> Sentence:
    """What follows some conditions, if there are integers."""
    return [", with ", names, " integers" if names[1:] else " an integer"] if (names := series(symbols)) else []


def _special_functions(study: Study) -> Sentence:
    """Those whose letters have other uses in the field."""
    heads, free = _functions(study), Definitions(reserved=study.definitions.reserved)
    x, a, b = (Symbol(free.fresh(free.unused(*wanted))) for wanted in ("tvu", "kmr", "lmr"))
    meanings: dict[Expr, Span] = {
        Phi(x): ["the standard normal distribution function, and ", phi(x), " its density"],
        polygamma(0, x): "the digamma function",
        besseli(a, x): "the modified Bessel function of the first kind",
        besselk(a, x): "the modified Bessel function of the second kind",
        lowergamma(a, x): "the lower incomplete gamma function",
        uppergamma(a, x): "the upper incomplete gamma function",
        betainc(a, b, Integer(0), x): "the incomplete beta function, not regularised",
    }
    return [
        [" ", u, " is ", words, "."]
        for u, words in meanings.items()
        if u.func in heads | ({Phi} if phi in heads else set())
    ]


def _range(axis: Axis, page: Composer) -> Span:
    if axis.discrete:
        return ["an integer ", axis.variable, " from ", axis.low, " to ", axis.high]
    ends = boxes.listing(page.notation(end, True) for end in axis.outer_ends)
    kept = [" for which ", Condition(axis.cut.at(axis.variable), ">")] if axis.cut else []
    named = ", or one of the atoms " if axis.atoms[1:] else ", or the atom "
    atoms = [named, series(axis.atoms)] if axis.atoms else []
    return ["a real ", axis.variable, " in ", Fence(ends), kept, atoms]


def _by_outcome(page: Composer, function: Box, formulas: Sequence[tuple[str, Expr]]) -> None:
    shown, notation = abridged(formulas, MAX_OUTCOMES), page.notation
    page.show(equality(Row([function, Fence(notation.label(label))]), notation(formula)) for label, formula in shown)
    page.and_so_on(len(formulas) - len(shown), "outcome")


def _design(glossary: Glossary, study: Study) -> None:
    page, design = glossary.page, study.model.design
    if design is None:
        return
    row, count, repeats = design.rows.variable, design.rows.high, study.experiment.repeats
    formulas = {**design.columns, **({repeats: design.repeats} if repeats in study.definitions else {})}
    indexed = indexed_names(study.model.definitions, row)
    ours = (name.name for name in study.definitions if name.name in indexed.values())
    derived, x, p = indexed_names(study.definitions, row), variable(study.x), law(study.x)
    weight = spelled(study.problem.weight(study.x)).name.partition("(")[0]
    for stem in (
        stem for stem in (p, f"{p}*", weight) if f"{stem}_{row}" not in {*page.notation.known, *indexed.values()}
    ):
        derived |= {f"{stem}{at}": f"{stem}_{row}{at}" for at in ("", f"({x})")}
    page.notation.written_as |= derived | indexed | {name: study.definitions.unused(name) for name in ours}
    glossary.take_as_defined(study.definitions, [name for name in formulas if name in study.definitions])
    for name, formula in formulas.items():
        if isinstance(formula, Datum):
            page.notation.call(formula, name)
    opening = "The observations are independent, and follow a design of "
    if not count.is_Integer:
        given = [[name] if design.unknowns else [name, " = ", u] for name, u in design.columns.items()]
        has = f" has the covariate{'s' * bool(given[1:])} "
        often = "once" if repeats == 1 else [repeats, " times"]
        page.go_on(opening, count, " rows. Row ", row, has, series(given), ", and is observed ", often, ".")
        return
    page.go_on(opening, counted(int(count), "row"), ", each observed once." if design.repeats == 1 else ".")
    columns, shown = list(design.columns.items()), abridged(range(1, count + 1), MAX_ALIKE)
    for start in range(0, len(columns), MAX_COLUMNS):
        some = dict(columns[start : start + MAX_COLUMNS])
        data = [row, *some.values(), *[design.repeats] * (design.repeats != 1)]
        rows = [[substitute(u, {row: Integer(i)}) for u in data] for i in shown]
        rest = [["…"] * len(data)] if len(shown) < count else []
        header: Sentence = [["Row ", row], *some, ["Repeats ", repeats if repeats in formulas else []]]
        page.table(header[: len(data)], rows + rest)


def _estimator(glossary: Glossary, model: Model, estimator: Estimator) -> None:
    page, statistics = glossary.page, estimator.statistics
    glossary.define([f for s in statistics for f in (s.target, s.rule) if isinstance(f, Expr)], model.definitions)
    stem = "T'" if "T" in model.names else "T"
    for i, statistic in enumerate(statistics[:SHOWN_OF_MANY], 1):
        page.opening = ["The estimator of ", statistic.target, " is "]
        name = page.notation.name(f"T_{i}" if len(statistics) > 1 else stem)
        if estimator.draws:
            page.say(statistic.rule, ".")
        elif isinstance(statistic.rule, Expr):
            argument, rule = Fence(page.notation(model.variables[0])), page.notation(statistic.rule, True)
            page.say("the sample mean of ", Row([name, argument, boxes.EQUALS, rule]), ".")
        else:
            page.say("the sample mean of")
            _by_outcome(page, name, list(statistic.rule.items()))
    if len(statistics) > SHOWN_OF_MANY:
        page.say(f"And so on, for {counted(len(statistics) - SHOWN_OF_MANY, 'more component')}.")


def _outliers(page: Composer, token: Token, share: Expr) -> None:
    support, _ = token.meaning
    kind = "probability" if all(axis.discrete for axis in support.axes) else "density"
    laws: Sentence = []
    for outcome in abridged(support.outcomes, MAX_OUTCOMES):
        values = list(outcome.values.values())
        place = (Tuple(*values) if values[1:] else values[0]) if values else page.notation.label(outcome.label)
        laws.append([outcome.probability, " at ", series(_range(axis, page) for axis in support.axes) or place])
    laws += ["so on"] * (len(laws) < len(support.outcomes))
    page.say(
        "Under contamination, a share ",
        share,
        f" of the observations are outliers, with the {kind} ",
        series(laws),
        ".",
    )


def _observation(glossary: Glossary, study: Study) -> None:
    page, model, x = glossary.page, study.model, variable(study.x)
    outcomes, axes, p = model.ranges.outcomes, model.ranges.axes, page.notation.name(law(study.x))
    glossary.define([o.probability for o in outcomes[:MAX_OUTCOMES]], model.definitions)
    one = ["In row ", model.design.rows.variable, ", an observation "] if model.design else "An observation "
    # A range that is cut by an inequality in a name keeps that name.
    for test in (axis.cut.at(axis.variable) for axis in axes if axis.cut):
        for name in (u for u, value in model.definitions.items() if u.name in model.names and value.is_commutative):
            if glossary.is_defined(name, model.definitions) and expand(model.definitions[name] - test) == 0:
                page.notation.call(test, name)
    if axes:
        kind = "probability" if all(axis.discrete for axis in axes) else "density"
        kind += " or, at an atom, the probability" if axes[0].atoms else ""
        page.go_on(one, "is ", series(_range(axis, page) for axis in axes), f", with the {kind}")
        variables = Fence(boxes.listing(map(page.notation, model.variables)))
        page.show([equality(Row([p, variables]), page.notation(outcomes[0].probability))])
        if axes[0].atoms:
            page.say("Below, an integral without ends also adds its integrand at each atom.")
        if len(axes) > 1:
            page.say("Below, ", x, " stands for ", variables, ".")
    else:
        page.go_on(one, x, f" has {counted(len(outcomes), 'outcome')}, with the probabilities")
        _by_outcome(page, p, [(outcome.label, outcome.probability) for outcome in outcomes])
    escort, _ = named(definitions.escort(study.problem)) or ("q", "")
    row = f"_{model.design.rows.variable}" if model.design else ""
    if escort + row not in page.notation.known:
        page.notation.written_as[escort] = escort + row + (f"({x})" if axes else "")
    own = [name for name in study.definitions if name.name.startswith(f"{law(study.x)}(")]
    glossary.take_as_defined(study.definitions, own if study.fixed.keys().isdisjoint(model.names.values()) else [])


def state_divergence(page: Composer, study: Study) -> None:
    orders = [order for order in study.divergence.orders if order not in study.fixed]
    of_order = [f", of real order{'s' if orders[1:] else ''} ", series(orders)] if orders else []
    page.go_on(page.sentence(f"We work with {study.divergence.title}"), of_order, ".")


def state_model(glossary: Glossary, study: Study, options: Mapping[str, Any], quantities: Collection[Expr]) -> None:
    """Only what bears on the `quantities`."""
    page, model, given, fixed = glossary.page, study.model, options.get("estimator"), study.fixed | study.outcome
    page.say(
        f"The parameter{'s are' if len(model.parameters) > 1 else ' is'} ",
        series(model.parameters),
        ["; ", series(model.constants), f" {'are' if model.constants[1:] else 'is'} known"] if model.constants else [],
        ".",
    )
    _design(glossary, study)
    glossary.take_as_defined(model.definitions, model.design.columns if model.design else ())
    _observation(glossary, study)
    if any(quantity.has(definitions.Estimator) for quantity in quantities):
        estimator = model.estimator if given is None else model.read_estimator(given)
        assert estimator
        _estimator(glossary, model, estimator)
    for outliers in dict.fromkeys(q.args[2:] for q in quantities if getattr(q, "name", "") == "contamination_bias"):
        _outliers(page, *outliers)
    has_order = any(quantity.has(study.problem) for quantity in quantities)
    conditions = model.domain.conditions
    glossary.define([c.difference for c in conditions], model.definitions)
    notes = page.notes(note for note in model.notes if has_order or "alpha" not in note)
    page.say(
        ["Throughout, ", listing(conditions)] if conditions else "The parameters take any real values",
        with_integers(symbol for symbol in model.domain.symbols if symbol in model.domain.integers),
        [". A sample has ", N, f" independent {'replications of the design' if model.design else 'observations'}."],
        _special_functions(study),
        [" This report fixes ", point_spans(fixed), "."] if fixed else [],
        [" ", notes] if notes else [],
    )


def define_divergence(page: Composer, step: Step) -> None:
    """With its orders left open, since a fixed one may be a limit."""
    space, problem = step.lhs.args[:2]
    p, x = law(space), variable(space)
    formula = problem.divergence.xreplace({P: Symbol(f"{p}({x})"), Q: Symbol(f"{p}*({x})"), X: x})
    formula = formula.replace(lambda u: isinstance(u, Total), lambda u: spelled(space.total(u.summand)))
    page.say("On any space, let the divergence be")
    page.show([equality(page.notation(divergence(space)), page.notation(formula))])
    has_order = bool(problem.divergence.free_symbols - {P, Q, X})
    page.say("or its limit at an order where this has no value." if has_order else "as a function of two laws.")


def tabulate_model(glossary: Glossary, steps: Sequence[Step]) -> None:
    """The model's formulas, from which the proofs of these steps start."""
    if glossary.page.in_full:
        return
    tables = [s for s in steps if isinstance(s, Tabulation) and own_verdict(s).status is Status.PROVED]
    for space in dict.fromkeys(step.lhs.args[0] for step in tables):
        own = (step for step in tables if step.lhs.args[0] is space)
        listed = ([with_row_index(step.lhs, u) for u in (step.lhs, *step.rhs.args[1:])] for step in own)
        columns = {name: values for name, *values in map(in_gradients, listed)}
        columns = {name: columns[name] for name in sorted(columns, key=lambda u: (u != spelled(space.p), size(u)))}
        if any(glossary.tabulated.get(name) != values for name, values in columns.items()):
            glossary.tabulated |= columns
            sums = any(is_mass(step) and step.lhs.summand == space.p for step in steps)
            _tabulate(glossary, space, columns, sums)


def _tabulate(glossary: Glossary, space: Space, columns: dict[Expr, list[Expr]], sums: bool) -> None:
    page, listed, definitions = glossary.page, Way().listing(space), space.experiment.definitions
    labels = abridged([case[0][0].label for case in listed.cases], MAX_ALIKE)
    glossary.define([v for values in columns.values() for v in values[: len(labels)]], definitions)
    adds = "integrates" if any(not axis.discrete for axis in listed.axes) else "sums"
    page.go_on("The model", [", in which ", space.p, f" {adds} to 1,"] if sums else [], " gives")
    if listed.axes:
        own = f"{law(space)}("
        shown = [(name, u) for name, (u, *_) in columns.items() if not (u.is_Symbol and u.name.startswith(own))]
        shown = shown or [(name, definitions[u]) for name, (u, *_) in columns.items()]
        page.show(equality(page.notation(name), page.notation(value)) for name, value in shown)
        return
    names = list(columns)
    widths = (max(page.notation(u, True).width for u in (name, *columns[name][: len(labels)])) for name in names)
    most = len(names) if sum(width + 2 for width in widths) < 0.8 * page.width else MAX_COLUMNS
    for some in (names[k : k + most] for k in range(0, len(names), most)):
        rows = zip(map(page.notation.label, labels), *(columns[name] for name in some), strict=False)
        page.table([variable(space), *some], list(rows))
    page.and_so_on(len(listed.cases) - len(labels), "outcome")
