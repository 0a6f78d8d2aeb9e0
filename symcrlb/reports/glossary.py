"""What a report has said of its symbols and conditions, so that each is explained once, before it is used."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from sympy import Expr, Symbol, pi, sin

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import Definitions
from symcrlb.expr.nodes import Index
from symcrlb.kernel.definitions import Eguchi, Quantity, Weight
from symcrlb.kernel.spaces import Likelihood, Space, Statistic
from symcrlb.printing.designs import on_one_line
from symcrlb.printing.display import Chain, Equation, chains, equations
from symcrlb.printing.general import OF_FUNCTIONS, is_continuous, is_general, named, spelled, variable
from symcrlb.printing.repeats import Repeats
from symcrlb.printing.statements import Sentence, Span, equation_lines, series
from symcrlb.reports.composer import SHOWN_OF_MANY, Composer, abridged, counted

MAX_LISTED = 300
MAX_CONDITIONS = 60
MAX_IN_SENTENCE = 2


def _worded(chain: Chain) -> Span:
    first, is_zero = chain.sides[0], chain.relations == ("=",) and chain.sides[1] == 0
    return [first.args[0] / pi, " whole"] if is_zero and isinstance(first, sin) and first.has(pi) else chain


def listing(conditions: Iterable[Condition]) -> Sentence:
    stated = list(map(_worded, chains(conditions)))
    if len(stated) > MAX_CONDITIONS:
        more = counted(len(stated) - 2 * SHOWN_OF_MANY, "more condition")
        return series([*stated[:SHOWN_OF_MANY], *stated[-SHOWN_OF_MANY:], more])
    return series(stated)


def _sample(space: Space) -> tuple[Span, ...]:
    if space.size is None:
        return variable(space), " is one observation"
    if space.name != "y":
        return variable(space), f" is the draws that the estimator {'uses' if space.name == 'u' else 'does not use'}"
    return variable(space), " is the sample" if space is space.experiment.y else " is one replication"


def _meanings(node: Expr) -> Iterator[tuple[Span, ...]]:
    """Of the general terms in a formula."""
    if not is_general(node):
        return
    if isinstance(node, Quantity):
        known = named(node)
        if known and node.name in OF_FUNCTIONS:
            yield from _meanings(node.args[2])
            yield Symbol(known[0]), f" is {known[1]} ", *series(node.args[2])
        else:
            yield from [(Symbol(known[0]), f" is {known[1]}")] if known else _meanings(node.formula)
        return
    if isinstance(node, Likelihood | Eguchi | Weight | Statistic):
        space = node.args[0]
        if space.size is not None or not space.experiment.family:
            yield (
                *_sample(space),
                f", with the {'density' if is_continuous(space) else 'probability'} ",
                spelled(space.p),
            )
        if isinstance(node, Likelihood) and node.has(Index):
            yield Symbol("nabla"), " is the gradient in the parameters"
        if isinstance(node, Weight):
            yield Symbol(spelled(node).name.partition("(")[0]), " is the weight of each outcome in the metric"
        if isinstance(node, Statistic) and space.size is not None:
            what = "sum of the statistic over its draws" if node.is_additive else "estimator"
            yield spelled(node.xreplace({i: min(i, i.twin, key=str) for i in node.atoms(Index)})), f" is the {what}"
        if isinstance(node, Eguchi):
            yield ("an asterisk marks the divergence's second argument and its parameters",)
    for part in node.args:
        yield from _meanings(part)


class Glossary:
    def __init__(self, page: Composer) -> None:
        self.page = page
        self._meant: set[tuple[Span, ...]] = set()
        self._defined: dict[Symbol, Expr] = {}
        self.tabulated: dict[Expr, Sequence[Expr]] = {}
        self.letters: dict[Expr, Symbol] = {}  # for the parts of a step's working
        self.repeats = Repeats()  # those that the theorem has named

    def meanings(self, formulas: Iterable[Expr]) -> Sentence:
        """Of the general terms that are new."""
        new = [m for m in dict.fromkeys(m for formula in formulas for m in _meanings(formula)) if m not in self._meant]
        self._meant.update(new)
        return [span for meaning in new for span in ("; ", *meaning)][1:]

    def learn(self, other: "Glossary") -> None:
        self._meant |= other._meant
        self._defined |= other._defined

    def is_defined(self, symbol: Symbol, definitions: Definitions) -> bool:
        return self._defined.get(symbol) == definitions[symbol]

    def take_as_defined(self, definitions: Definitions, symbols: Iterable[Symbol]) -> None:
        """For pieces that were given in another way, as a design's columns are by its table."""
        self._defined |= {symbol: definitions[symbol] for symbol in symbols}

    def undefined(self, formulas: Iterable[Expr], definitions: Definitions) -> list[Symbol]:
        """The pieces that would be seen and have not been defined, in their order of definition."""
        found: set[Symbol] = set()
        pending = list(formulas)
        while pending:
            for symbol in self.page.notation.symbols_shown(pending.pop()):
                if symbol in definitions and symbol not in found and not self.is_defined(symbol, definitions):
                    found.add(symbol)
                    pending.append(definitions[symbol])
        return [symbol for symbol in definitions if symbol in found] if found else []

    def show(self, listed: Sequence[Equation]) -> None:
        shown = abridged(listed, MAX_LISTED)
        self.page.show(equation_lines(shown, self.page.notation))
        self.page.and_so_on(len(listed) - len(shown), "equation")

    def define(self, formulas: Iterable[Expr], definitions: Definitions, but: Collection[Expr] = ()) -> None:
        used = [symbol for formula in formulas for symbol in self.page.notation.symbols_shown(formula)]
        if not (symbols := self.undefined((symbol for symbol in used if symbol not in but), definitions)):
            return
        self.take_as_defined(definitions, symbols)
        brief = [box for s in symbols[:MAX_IN_SENTENCE] if (box := self.page.in_words(s, definitions[s]))]
        if len(brief) == len(symbols):
            self.page.go_on("Write ", series(brief), ".")
        else:
            self.page.go_on("Write")
            axes = definitions.axes
            values = {s: definitions[s] if axes.get(s) else on_one_line(definitions[s]) for s in symbols}
            listed = (e for s in symbols for e in equations(s.name, values[s], axes.get(s, ())))
            self.show([e._replace(value=self.repeats.opened(e.value)) for e in listed])
