"""A divergence is only its formula: any function of sums, over the outcomes, of formulas in p and q."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from textwrap import shorten
from typing import Any, NamedTuple

import sympy
from sympy import Expr, Symbol
from sympy.core.function import AppliedUndef

from symcrlb.errors import FormulaError, InputError, LimitError, suggestion
from symcrlb.expr.conditions import Condition
from symcrlb.expr.grammar import Parser, Scope
from symcrlb.expr.names import rewrite, size, substitute
from symcrlb.expr.nodes import Abs, SumOver
from symcrlb.kernel import definitions
from symcrlb.kernel.definitions import P, Q, T, X
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import ALPHA
from symcrlb.models.pickling import Portable
from symcrlb.models.reading import listed, reading
from symcrlb.models.values import name_of, read_conditions, read_formula
from symcrlb.printing.text import brief

MAX_SIZE = 600
MAX_SHOWN = 150


class Named(NamedTuple):
    title: str
    formula: str
    source: str
    orders: str = ""


_SHIFTS = {"A": "(1 + lambda (1 - alpha))", "B": "(alpha - lambda (1 - alpha))"}
NAMED = {
    "bhhj": Named(
        "BHHJ divergence",
        "sum(q^(1+alpha)/(1+alpha) - p q^alpha/alpha + p^(1+alpha)/(alpha (1+alpha)))",
        "Basu, Harris, Hjort and Jones (1998), divided by 1 + alpha as in (6)",
    ),
    "kl": Named("Kullback–Leibler divergence", "sum(p log(p/q))", "Kullback and Leibler (1951), in nats"),
    "itakura-saito": Named("Itakura–Saito divergence", "sum(p/q - log(p/q) - 1)", "Itakura and Saito (1968)"),
    "hellinger": Named(
        "Hellinger divergence", "sum((sqrt(p) - sqrt(q))^2)", "Hellinger (1909), squared and not halved"
    ),
    "chi-square": Named("chi-square divergence", "sum((p - q)^2/q)", "Pearson (1900), not halved"),
    "neyman": Named("Neyman chi-square divergence", "sum((p - q)^2/p)", "Neyman (1949), not halved"),
    "jensen-shannon": Named(
        "Jensen–Shannon divergence",
        "sum(p log(2 p/(p + q)) + q log(2 q/(p + q)))/2",
        "Lin (1991), with equal weights and in nats",
    ),
    "cressie-read": Named(
        "Cressie–Read divergence",
        "sum(p^(1+lambda)/q^lambda - p)/(lambda (1 + lambda))",
        "Cressie and Read (1984), without the factor 2 n of their statistic",
        "lambda",
    ),
    "renyi": Named("Rényi divergence", "log(sum(p^r q^(1-r)))/(r - 1)", "Rényi (1961), of order r and in nats", "r"),
    "gamma": Named(
        "gamma divergence",
        "log(sum(p^(1+alpha)))/(alpha (1+alpha)) - log(sum(p q^alpha))/alpha + log(sum(q^(1+alpha)))/(1+alpha)",
        "Fujisawa and Eguchi (2008), with their gamma = alpha",
    ),
    "relative-alpha-entropy": Named(
        "relative alpha-entropy",
        "log(sum(p^(1+alpha)))/alpha - (1+alpha) log(sum(p q^alpha))/alpha + log(sum(q^(1+alpha)))",
        "Kumar and Sundaresan (2015), of their order 1 + alpha",
    ),
    "s-divergence": Named(
        "S-divergence",
        "sum(q^(1+alpha)/{A} - (1+alpha) p^{A} q^{B}/({A} {B}) + p^(1+alpha)/{B})".format(**_SHIFTS),
        "Ghosh, Harris, Maji, Basu and Pardo (2017); at lambda = 0 it is 1 + alpha times BHHJ",
        "lambda",
    ),
}
DESCRIPTIONS = {name: f"{named.formula}; {named.source}" for name, named in NAMED.items()}
_ALIASES = {"kullback-leibler": "kl", "pearson": "chi-square", "chi-squared": "chi-square", "chi2": "chi-square"}


@dataclass(frozen=True, repr=False)
class Divergence(Portable):
    """D(p, q) = `formula`, whose sums are `SumOver(summand, X)`. Its `orders` are its only other symbols.

    The `title` can stand in the middle of a sentence.
    """

    title: str
    formula: Expr
    orders: tuple[Symbol, ...] = ()
    assumed: tuple[Condition, ...] = ()
    notes: tuple[str, ...] = ()

    def beside(self, taken: Collection[str]) -> "Divergence":
        """The same divergence, with a new name for each of its own orders whose name a model has taken."""
        used = {*taken, *(order.name for order in self.orders)}
        new = {
            order: Symbol(next(name for k in count(1) if (name := f"{order.name}_{'D' * k}") not in used))
            for order in self.orders
            if order != ALPHA and order.name in taken
        }
        return replace(
            self,
            formula=substitute(self.formula, new),
            orders=tuple(new.get(order, order) for order in self.orders),
            assumed=tuple(condition.map(lambda side: substitute(side, new)) for condition in self.assumed),
            notes=(
                *self.notes,
                *(f"The divergence's {old} is called {to}, since {old} is taken." for old, to in new.items()),
            ),
        )

    def __repr__(self) -> str:
        return f"<{self.title}>"


BHHJ = Divergence("the BHHJ divergence", definitions.BHHJ, (ALPHA,))


def _only(arguments: Sequence[Expr], call: str) -> Expr:
    if len(arguments) != 1:
        raise FormulaError(f"{call} takes one argument, not {len(arguments)}.")
    return arguments[0]


def _sum(*arguments: Expr) -> Expr:
    return SumOver(_only(arguments, "sum, which runs over all outcomes,"), X)


def _generator(arguments: Sequence[Expr], call: str) -> Expr:
    generator = _only(arguments, call)
    if generator.has(P, Q):
        raise FormulaError(f"Write the generator in t, as in {call}(t log(t)).")
    return generator


_CALLS: dict[str, Callable[..., Expr]] = {
    "sum": _sum,
    "bregman": lambda *arguments: definitions.bregman(_generator(arguments, "bregman")),
    "csiszar": lambda *arguments: definitions.csiszar(_generator(arguments, "csiszar")),
}


def _read(given: Any, parser: Parser) -> Expr:
    """In SymPy a sum is Function("sum")(summand)."""
    if not isinstance(given, Expr):
        return read_formula(given, parser)
    calls = {node: sympy.Dummy(f"#{i}") for i, node in enumerate(given.atoms(AppliedUndef)) if node.name in _CALLS}
    outer = given.xreplace(calls)
    inner = {
        stand_in.name: _CALLS[node.name](*(_read(argument, parser) for argument in node.args))
        for node, stand_in in calls.items()
        if outer.has(stand_in)
    }
    return read_formula(outer, Parser(Scope({**parser.scope.names, **inner})))


def _without_idle_moduli(formula: Expr) -> Expr:
    """|u|^2 has no corner."""

    def change(node: Expr) -> Expr | None:
        even = node.is_Pow and isinstance(node.base, Abs) and node.exp.is_even
        return _without_idle_moduli(node.base.args[0]) ** node.exp if even else None

    return rewrite(formula, change, {})


def _parser(orders: Any) -> Parser:
    names = [name_of(order) for order in listed(orders)]
    for name in names:
        if not name.isidentifier() or name in ("p", "q", "t", "x", "n", *_CALLS) or name.startswith("theta_"):
            raise FormulaError(f"'{name}' cannot name an order. Use another letter, such as r.")
    return Parser(Scope({name: Symbol(name) for name in ("p", "q", "t", "alpha", *names)}, _CALLS))


def _finished(formula: Expr, parser: Parser, assume: Any, shown: str) -> Divergence:
    formula = _without_idle_moduli(formula if formula.has(SumOver) else _sum(formula))
    if formula.has(T):
        raise FormulaError("t stands only inside bregman(...) or csiszar(...). Elsewhere write p and q.")
    if rewrite(formula, lambda node: sympy.Dummy() if isinstance(node, SumOver) else None, {}).has(P, Q):
        raise FormulaError("p and q vary with the outcome, so each must stand inside a sum(...).")
    if size(formula, MAX_SIZE) >= MAX_SIZE:
        raise LimitError(f"A divergence may have at most {MAX_SIZE} symbols and operations.")
    assumed = tuple(read_conditions(assume, parser))
    if any(condition.difference.has(P, Q, T) for condition in assumed):
        raise FormulaError("A divergence's assumptions can only be about its orders.")
    if Domain(assumed).is_proved_empty:
        raise FormulaError("The assumptions on the orders contradict each other. Drop or correct one.")
    used = formula.free_symbols.union(*(condition.difference.free_symbols for condition in assumed)) - {P, Q}
    orders = tuple(symbol for symbol in parser.scope.names.values() if symbol in used)
    return Divergence(f"the divergence {shown}", formula, orders, assumed)


def divergence(formula: Any, orders: Any = (), assume: Any = ()) -> Divergence:
    """A divergence from text or SymPy, in p, q, alpha and any further `orders`, on which `assume` sets conditions.

    A formula with no sum in it is taken as the summand.
    """
    with reading("divergence"):
        parser = _parser(orders)
        read = _read(formula, parser)
        shown = shorten(formula, MAX_SHOWN) if isinstance(formula, str) else brief(read, MAX_SHOWN)
        return _finished(read, parser, assume, shown)


def _generated(call: str, generator: Any, orders: Any, assume: Any) -> Divergence:
    with reading(call):
        parser = _parser(orders)
        if isinstance(generator, Expr):
            known = parser.scope.names.keys() - {"p", "q", "t"}
            variables = [symbol for symbol in generator.free_symbols if name_of(symbol) not in known]
            generator = generator.xreplace({variables[0]: T}) if len(variables) == 1 else generator
        read = read_formula(generator, parser)
        return _finished(_CALLS[call](read), parser, assume, f"{call}({brief(read, MAX_SHOWN)})")


def bregman(generator: Any, orders: Any = (), assume: Any = ()) -> Divergence:
    """sum(phi(p) - phi(q) - phi'(q) (p - q)), for a generator phi written in t. Its weight is phi''."""
    return _generated("bregman", generator, orders, assume)


def csiszar(f: Any, orders: Any = (), assume: Any = ()) -> Divergence:
    """sum(q f(p/q)), for an f written in t with f(1) = 0. Its metric is f''(1) times Fisher's."""
    return _generated("csiszar", f, orders, assume)


def _named(text: str) -> Divergence:
    word = re.sub(r"[\s_–-]+", "-", text.strip().lower().replace("é", "e"))
    spellings = (_ALIASES.get(word, word), word.removesuffix("-divergence"), f"{word}-divergence")
    named = next((NAMED[name] for name in spellings if name in NAMED), None)
    if named is None:
        hint = "Fix an order like any symbol, as in r=2." if "(" in word else "A formula in p and q will do too."
        raise InputError(f"There is no divergence '{text:.80}'. {suggestion(word, NAMED)} {hint}")
    return replace(divergence(named.formula, named.orders.split()), title=f"the {named.title}")


@lru_cache(maxsize=64)
def _from_text(text: str) -> Divergence:
    if not {"p", "q", "t"} & set(re.findall(r"[^\W\d]+", text)):
        return _named(text)
    formula, *clause = re.split(r"\bfor\b", text, maxsplit=1)
    parts = [part.strip() for part in re.split(r",|\band\b", clause[0])] if clause else []
    orders = re.findall(r"\b[^\W\d]\w*\b(?!\s*\()", " ".join(map(name_of, parts)))
    return divergence(formula, list(dict.fromkeys(orders)), [part for part in parts if re.search("[<>=≤≥≠]", part)])


def read_divergence(given: Any) -> Divergence:
    """None for BHHJ, a name, or a formula. In text, a closing 'for r, s > 0' declares orders and their conditions."""
    if given is None or isinstance(given, Divergence):
        return given or BHHJ
    return _from_text(given) if isinstance(given, str) else divergence(given)
