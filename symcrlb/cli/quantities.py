"""The commands that list, derive, evaluate and draw quantities."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any, TypeVar

import mpmath
from sympy import Rational

from symcrlb.claims.expression import find_wanted
from symcrlb.cli.arguments import Command, Options, split_words
from symcrlb.cli.reply import Reply
from symcrlb.cli.series import expanded, read_series, take_infinities
from symcrlb.cli.tables import Outcome, attempt, own_values, tabulate
from symcrlb.errors import SymcrlbError
from symcrlb.models.files import catalogue, load_to_study
from symcrlb.models.lists import read_lists
from symcrlb.models.model import Model
from symcrlb.models.values import exact, name_of
from symcrlb.numeric.certified import bits_for
from symcrlb.printing.decimals import decimal_text, numbers_text
from symcrlb.printing.latex import display_latex, numbers_latex
from symcrlb.printing.text import WIDTH, chain_text, text
from symcrlb.printing.text_layout import display_text, equation_name
from symcrlb.printing.value_tables import as_decimal
from symcrlb.theory.divergences.catalogue import DESCRIPTIONS, read_divergence
from symcrlb.theory.geometry.quantities import dually_flat
from symcrlb.theory.quantities.arguments import Inquiry, require_taken
from symcrlb.theory.quantities.registry import ASKED_BY_NAME, Wanted
from symcrlb.theory.results.derivation import Derivation, display
from symcrlb.theory.results.searched import Searched
from symcrlb.theory.results.secondary import infinite
from symcrlb.theory.results.tensors import Tensor

T = TypeVar("T")
CODE_FORMATS = ("numpy", "c", "r", "octave")


def run_list(command: Command) -> Reply:
    """Show the catalogue of models, the quantities and the named divergences."""
    command.read()

    def section(heading: str, entries: Mapping[str, str]) -> str:
        margin = max(map(len, entries)) + 4
        rows = (
            textwrap.fill(about, WIDTH, initial_indent=f"  {name}".ljust(margin), subsequent_indent=" " * margin)
            for name, about in entries.items()
        )
        return "\n".join([heading, *rows])

    quantities = {name: (q.__doc__ or "").split("\n")[0].replace("`", "") for name, q in ASKED_BY_NAME.items()}
    sections = {"Models": catalogue(), "Quantities": quantities, "Divergences": DESCRIPTIONS}
    return Reply("\n\n".join(section(heading, entries) for heading, entries in sections.items()))


def _default_names(model: Model, options: Options) -> list[str]:
    if options.prior:
        return ["bayesian_bound"]
    if options.of or options.format in CODE_FORMATS:
        return ["bound"]
    if options.outliers:
        return ["contamination_bias"]
    estimated = options.estimator or (model.estimator and not model.estimator.draws)
    return ["metric", "bound", *(["escort_variance"] if estimated else [])]


def _as_far_as_possible(outcomes: Sequence[T | SymcrlbError]) -> tuple[list[T], Reply]:
    """The results that exist. One that does not is reported, and sets the exit status; if none does, that is all."""
    results = [outcome for outcome in outcomes if not isinstance(outcome, SymcrlbError)]
    errors = [outcome for outcome in outcomes if isinstance(outcome, SymcrlbError)]
    if errors and not results:
        raise errors[0]
    return results, Reply(status=errors[0].exit_status, message=f"symcrlb: {errors[0]}") if errors else Reply()


def _derive_all(model: Model, names: list[str], values: dict[str, str], options: Options) -> list[Outcome]:
    """The quantities that are meant, in one study."""
    given, requests = options.for_quantities(), list(map(find_wanted, names or _default_names(model, options)))
    quantities = [quantity for quantity, _ in requests]
    series, ends = read_series(options, given, quantities), take_infinities(values)
    require_taken(given, quantities, "--{}")
    asked = Inquiry(quantities, model, values, options.divergence, **given)

    def derive(request: Wanted) -> Derivation:
        result = asked.result(request.quantity)
        return expanded(result[request.entry] if request.entry else result, ends, series)

    return [attempt(derive, request) for request in dict.fromkeys(requests)]


def _described(result: Derivation) -> dict[str, Any]:
    """A result for JSON. Formulas are in the input language."""
    shown = display([result])
    return {
        "formulas": {equation_name(equation): text(equation.value) for equation in shown.results},
        "pieces": {equation_name(equation): text(equation.value) for equation in shown.pieces},
        "axes": result.axes,
        "conditions": list(map(chain_text, shown.conditions)),
        "integers": [symbol.name for symbol in shown.integers],
        "notes": shown.notes,
        "latex": result.latex(),
    }


def run_derive(command: Command) -> Reply:
    """Print the closed forms of a model's quantities, in symbolic alpha and n unless name=value fixes them."""
    command.add_model("a quantity from 'symcrlb list', an expression in them, or name=value to fix a symbol exactly")
    command.add_quantity_options()
    command.add_argument("--series", metavar="NAME=POINT", help="expand about a point, to --order; 3 by default")
    command.add_format(("text", "latex", "json", *CODE_FORMATS))
    options = command.read()
    names, values = split_words(options.words)
    if names == [dually_flat.__name__]:
        verdict = dually_flat(options.model, at=values, divergence=options.divergence)
        return Reply(str(verdict), verdict.status.exit_status)
    results, failure = _as_far_as_possible(_derive_all(load_to_study(options.model), names, values, options))
    if options.format == "json":
        written = json.dumps({result.name: _described(result) for result in results}, indent=2, ensure_ascii=False)
    elif options.format in CODE_FORMATS:  # Imports and helpers that several functions share are written once.
        parts = (part for result in results for part in result.code(options.format).rstrip().split("\n\n"))
        written = "\n\n".join(dict.fromkeys(parts))
    else:
        written = (display_latex if options.format == "latex" else display_text)(display(results))
    return failure._replace(output=written)


def _fixed_first(model: Model, names: list[str], values: dict[str, str], options: Options) -> dict[str, str]:
    """The values that change the derivation itself. Some totals close only at a whole alpha, and some need n."""
    if any(map(infinite, values.values())):  # A limit turns on signs, which the other values settle.
        return values
    early = {"alpha" for name, v in values.items() if name_of(name) == "alpha" and exact(v, name) in range(-2, 3)}
    if options.estimator or options.divergence or (model.estimator and model.estimator.draws):
        early.add("n")
    if any(find_wanted(name).quantity.name in ("sharp_bound", "best_estimator") for name in names):
        early |= {"n", *(constant.name for constant in model.constants)}
    if options.divergence:
        early |= {order.name for order in read_divergence(options.divergence).orders if order.name not in model.names}
    return {name: value for name, value in values.items() if name_of(name) in early}


def _singly(result: Derivation) -> list[Derivation]:
    """A tensor is shown by its distinct nonzero components."""
    return (result.components() or [result[(0,) * len(result.axes)]]) if isinstance(result, Tensor) else [result]


def _decimals(value: Any, digits: int) -> list[list[str]]:
    rows = value.tolist() if isinstance(value, mpmath.matrix) else [[value]]
    return [[decimal_text(entry, digits) for entry in row] for row in rows]


def _written(numbers: Sequence[tuple[Derivation, Any]], found: Mapping[str, Rational], form: str, digits: int) -> str:
    # A test point that was found is a decimal, and the value is certified at exactly that.
    points = {name: str(as_decimal(point)) for name, point in found.items()}
    if form == "latex":
        shown = numbers_latex([(result.name, value, result.axes) for result, value in numbers], digits)
        return "\n".join([shown, *(f"at ${name} = {Decimal(point):f}$" for name, point in points.items())])
    decimals = [(result, _decimals(value, digits)) for result, value in numbers]
    if form == "json":
        named = {result.name: rows if result.axes else rows[0][0] for result, rows in decimals}
        return json.dumps(named | points, indent=2)
    lines = [numbers_text(result.name, rows, result.axes) for result, rows in decimals]
    return "\n".join([*lines, *(f"at {name} = {u}, the best test point found" for name, u in points.items())])


def run_eval(command: Command) -> Reply:
    """Evaluate a model's quantities at an exact point. Every digit that is printed is right.

    A list, such as alpha=0,0.25,0.5, or a range, such as alpha=0..1:0.25, gives a row for each combination.
    """
    command.add_model("a quantity from 'symcrlb list', an expression such as bound[a,b], or name=value")
    command.add_quantity_options()
    command.add_format(("text", "csv", "latex", "json"))
    command.add_argument("--digits", type=int, default=15, metavar="D", help="significant digits; default %(default)s")
    options = command.read()
    bits_for(options.digits)
    names, values = split_words(options.words)
    model, values = load_to_study(options.model).with_constants(options.constants).given(values)
    derived = cache(lambda early: _derive_all(model, names, dict(early), options))

    def derive(point: dict[str, Any]) -> list[Outcome]:
        return derived(tuple(_fixed_first(model, names, point, options).items()))

    def completed(point: dict[str, Any]) -> dict[str, Any]:
        """A formula in a listed symbol is a number in each row."""
        return point | model.given({name: u for name, u in point.items() if not infinite(u)})[1]

    counted = [axis.variable for axis in model.ranges.axes if axis.discrete]
    lists = read_lists(values, [*model.domain.integers, *counted])
    if lists or options.format == "csv":
        points = [completed(values | dict(zip(lists, chosen, strict=True))) for chosen in product(*lists.values())]
        return tabulate(derive, points, list(lists), options.format, options.digits)
    results, missing = _as_far_as_possible(derive(values))
    found: dict[str, Rational] = {}

    def evaluated(result: Derivation) -> tuple[Derivation, Any]:
        own = own_values(result, results, values)
        if isinstance(result, Searched) and result.point.name not in map(name_of, values):
            own[result.point.name] = found[result.point.name] = result.test_point(own)
        return result, result.evaluate(own, digits=options.digits)

    numbers, failure = _as_far_as_possible([attempt(evaluated, part) for result in results for part in _singly(result)])
    _, status, error = max(missing, failure)
    notes = dict.fromkeys(note for result, _ in numbers for note in result.notes)
    written = _written(numbers, found, options.format, options.digits)
    return Reply(written, status, "\n".join(filter(None, [*notes, error])))


def run_plot(command: Command) -> Reply:
    """Draw quantities against one symbol: symcrlb plot bernoulli bound theta=0..1 alpha=0,1/2,1 n=5 -o bound.png"""
    from symcrlb.plots.plot import SCALES, plot

    command.add_model("a quantity or an entry such as bound[a,a]; one name=from..to; name=value; one name=v1,v2,...")
    command.add_argument("-o", "--output", required=True, metavar="FILE", help="ending in .png, .svg or .pdf")
    command.add_argument("--x-scale", choices=SCALES, default="auto")
    command.add_argument("--y-scale", choices=SCALES, default="auto")
    command.add_quantity_options()
    options = command.read()
    names, values = split_words(options.words)
    chosen = options.for_quantities() | {"x_scale": options.x_scale, "y_scale": options.y_scale}
    target = plot(options.model, names, options.output, at=values, divergence=options.divergence, **chosen)
    return Reply(message=f"Wrote {target}.")
