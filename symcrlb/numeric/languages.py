"""A straight line as a function in NumPy, C, R or Octave. SymPy's printers write the arithmetic.

Every name is rewritten in ASCII letters, digits and underscores, and any other text stands only in comments.
"""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from math import pi, prod
from typing import Any, ClassVar, NamedTuple

from sympy import E, Expr, Float, Symbol
from sympy.core.function import AppliedUndef
from sympy.printing.c import C99CodePrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.octave import OctaveCodePrinter
from sympy.printing.rcode import RCodePrinter

from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.names import Axes, Definitions
from symcrlb.expr.nodes import Column, Data, Datum, MinimumOver, ProductOver, SumOver
from symcrlb.numeric.straight_line import MAX, MIN, Assignment, Loop, Unwritable, flattened

WIDTH = 100
MAX_NAME = 50  # Octave allows 63.

# In NumPy, C, R and Octave. A bare name is called with the arguments, and None means that the language has none.
# fmt: off
_CALLS: dict[str, tuple[str | None, ...]] = {
    **{name: (f"np.{name}", name, name, name) for name in ["exp", "log", "expm1", "log1p"]},
    **{name: (f"np.{name}", name, name, name) for name in ["sin", "cos", "tan", "tanh"]},
    **{name: (f"np.arc{name[1:]}", name, name, name) for name in ["asin", "acos", "atan", "asinh", "atanh"]},
    "Abs": ("np.abs", "fabs", "abs", "abs"),
    "max": ("np.maximum", "fmax", "pmax", "max"),
    "min": ("np.minimum", "fmin", "pmin", "min"),
    "logaddexp": ("np.logaddexp", "log_add_exp", "log_add_exp", "log_add_exp"),
    "logPhi": ("special.log_ndtr", "log_Phi", "pnorm({0}, log.p = TRUE)", "log_Phi"),
    "erf": ("special.erf", "erf", "(sign({0})*pgamma(({0})^2, 0.5))", "erf"),
    "loggamma": ("special.gammaln", "lgamma", "lgamma", "gammaln"),
    "polygamma": ("special.polygamma", "polygamma", "psigamma({1}, {0})", "psi"),
    "digamma": ("special.digamma", "polygamma(0, {0})", "digamma", "psi"),
    "zeta": ("special.zeta", None, None, None),
    # The Bessel functions are those scaled by an exponential.
    "besseli": ("special.ive", None, "besselI({1}, {0}, TRUE)", "besseli({0}, {1}, 1)"),
    "besselk": ("special.kve", None, "besselK({1}, {0}, TRUE)", "besselk({0}, {1}, 1)"),
    "lowergamma": ("(special.gammainc({0}, {1})*special.gamma({0}))", None,
                   "(pgamma({1}, {0})*gamma({0}))", "(gammainc({1}, {0}).*gamma({0}))"),
    "uppergamma": ("(special.gammaincc({0}, {1})*special.gamma({0}))", None,
                   "(pgamma({1}, {0}, lower.tail = FALSE)*gamma({0}))", "(gammainc({1}, {0}, 'upper').*gamma({0}))"),
    "betainc": ("(special.betainc({0}, {1}, {3})*special.beta({0}, {1}))", None,
                "(pbeta({3}, {0}, {1})*beta({0}, {1}))", "(betainc({3}, {0}, {1}).*beta({0}, {1}))"),
}
# fmt: on


class Routine(NamedTuple):
    """`outputs` are the entries, row by row."""

    name: str
    arguments: Sequence[Symbol]
    statements: Sequence[Assignment | Loop]
    outputs: Sequence[Expr]
    axes: Axes = ()
    comments: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))


def _ascii(letter: str) -> str:
    """A Greek letter by its name, and an accented one without its accent."""
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()


class Language:
    """Mixed in before one of SymPy's printers. The class attributes are the language's words and templates."""

    title: str
    column: int  # in _CALLS
    words: str  # that no name may be, beside those in the templates
    comment: str
    helpers: ClassVar[Mapping[str, str]] = {}
    indent, end, go_on = "  ", "", ""
    assign = declare = "{} = {}"
    loop: tuple[str, str]
    when: str  # a number is positive
    unless: str
    choice: str
    datum: str
    vector: str
    nan, infinity, pi = "NaN", "Inf", "pi"

    def __init__(self, routine: Routine) -> None:
        super().__init__()
        self.routine, self._names = routine, dict[Expr, str]()
        templates = " ".join(calls[self.column] or "" for calls in _CALLS.values())
        self._taken = {*self.words.split(), *re.findall(r"(?<![\w.])[A-Za-z]\w*", templates), "sqrt", "result"}
        self.arguments = [self._print(symbol) for symbol in routine.arguments]
        self.name = self._identifier(routine.name)

    def _identifier(self, wanted: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", "".join(map(_ascii, wanted))))[:MAX_NAME]
        if not stem[:1].isalpha() or re.match(r"M_(PI|E$|LN|LOG|SQRT|\d_(PI|SQ))|FP_|MATH_|HUGE", stem):  # C's macros
            stem = f"v{stem}"
        name = next(u for k in count(1) if (u := stem if k == 1 else f"{stem}_{k}") not in self._taken)
        name = f"{stem}_" if name != stem and stem in self.words.split() and f"{stem}_" not in self._taken else name
        self._taken.add(name)
        return name

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, Symbol):
            if expr not in self._names:
                self._names[expr] = self._identifier(expr.name)
            return self._names[expr]
        if isinstance(expr, AppliedUndef):
            if not (call := _CALLS.get(expr.name, [None] * 4)[self.column]):
                raise Unwritable(f"the language lacks the function {expr.name}")
            parts = list(map(self._print, expr.args))
            return call.format(*parts) if "{" in call else f"{call}({', '.join(parts)})"
        if isinstance(expr, Choice):
            *cases, (otherwise, _) = expr.cases().items()
            written = self._print(otherwise)
            for branch, signs in reversed(cases):
                relation = {"=": "=="}.get(RELATION_OF[signs], RELATION_OF[signs])
                written = self.choice.format(f"{self._print(expr.test)} {relation} 0", self._print(branch), written)
            return written
        if isinstance(expr, Datum):
            return self.datum.format(*map(self._print, expr.args))
        if isinstance(expr, Expr) and expr.is_Atom:
            if expr == GAP:
                return self.nan
            if expr.is_infinite:
                return self.infinity if expr > 0 else f"-{self.infinity}"
            if expr.is_NumberSymbol and float(expr) == pi:
                return self.pi
            if not expr.is_Rational or max(abs(expr.p), expr.q) >= 2**31:
                return repr(float(expr))
        return super()._print(expr, **settings)  # type: ignore[misc]

    def formula(self, expr: Expr) -> str:
        """SymPy would print a long numerator and denominator apart, and each could overflow."""
        long = {u: Float(u, 17) for u in expr.atoms() if u.is_Rational and max(abs(u.p), u.q) >= 2**53}
        return self._print(expr.xreplace(long | {E: Float(E, 17)}))

    def statement(self, template: str, name: Expr | str, value: Expr | str) -> str:
        parts = (u if isinstance(u, str) else self.formula(u) for u in (name, value))
        return template.format(*parts) + self.end

    def loop_over(self, variable: Expr, low: Expr, high: Expr) -> str:
        return self.loop[0].format(*map(self.formula, (variable, low, high)))

    def accumulated(self, name: Symbol, total: Expr) -> str:
        term, own = self.formula(total.summand), self._print(name)
        if isinstance(total, MinimumOver):
            return self.formula(MIN(name, total.summand))
        if isinstance(total, ProductOver):
            return self.formula(name * total.summand)
        return f"{own} + ({term})" if total.summand.is_Add else f"{own} + {term}"

    def block(self, statements: Sequence[Assignment | Loop]) -> Iterator[str]:
        for each in statements:
            if isinstance(each, Assignment):
                yield self.statement(self.declare, *each)
                continue
            for name, total in each.totals.items():
                start = {SumOver: "0", ProductOver: "1", MinimumOver: self.infinity}[total.func]
                yield self.statement(self.declare, name, start)
            if each.rest:
                yield self.statement(self.declare, each.rest.name, "1")
            yield self.loop_over(*total.args[1:])
            body = [*self.block(each.body)]
            body += [self.statement(self.assign, u, self.accumulated(u, total)) for u, total in each.totals.items()]
            if each.rest:
                rest = self._print(each.rest.name)
                body += [self.statement(self.assign, *each.rest), self.unless.format(rest, "break" + self.end)]
            yield from (self.indent + line for line in body)
            yield from filter(None, self.loop[1:])
            if each.rest:
                undefined = "".join(self.assign.format(self._print(u), "") for u in each.totals) + self.nan
                yield self.when.format(rest, undefined + self.end)

    def body(self) -> list[str]:
        formulas = [*(line.value for line in flattened(self.routine.statements)), *self.routine.outputs]
        columns = sorted((u for u in Definitions().nodes(*formulas) if isinstance(u, Data)), key=Data.sort_key)
        data = [self.statement(self.vector, u, ", ".join(map(self.number, u.values))) for u in columns]
        return [*data, *self.block(self.routine.statements)]

    def number(self, value: Expr) -> str:
        return self.formula(value) if value.is_Rational else repr(float(value))

    def comments(self) -> list[str]:
        pairs = zip(self.routine.arguments, self.arguments, strict=True)
        renamed = [f"{name} is {symbol.name}." for symbol, name in pairs if name != symbol.name]
        lines = []
        for text in (*self.routine.comments, " ".join(renamed)):
            # In C, a backslash or the trigraph ??/ would join the next line to the comment.
            safe = "".join(c if c.isprintable() and c not in "\\?" else " " for c in text)
            lines += textwrap.wrap(safe, WIDTH - 8, break_on_hyphens=False)
        return [f"{self.comment} {line}" for line in lines]

    def folded(self, line: str) -> str:
        """A long line breaks after an operator or a comma, and not inside a short bracket."""
        margin = " " * (len(line) - len(line.lstrip()) + 4)
        lines = [""]
        for part in re.split(r"(?:(?<= [-+] )|(?<=, ))(?![^()]{0,24}\))", line):
            if len(lines[-1]) + len(part) > WIDTH - 4 and lines[-1].strip():
                lines.append(margin)
            lines[-1] += part
        return f"{self.go_on}\n".join(each.rstrip() for each in lines)

    def inside(self, lines: Sequence[str]) -> list[str]:
        return [self.folded(self.indent + line) for line in lines]

    def needed_helpers(self, lines: Sequence[str]) -> list[str]:
        return [source for name, source in self.helpers.items() if any(f"{name}(" in line for line in lines)]

    def source(self) -> str:
        raise NotImplementedError


class NumPy(Language, NumPyPrinter):
    title, column, comment, indent, go_on = "NumPy", 0, "#", "    ", " \\"
    words = " ".join([*keyword.kwlist, "float int"])
    loop = ("", "")
    when, unless = "if np.any({} > 0): {}", "if not np.any({} > 0): {}"
    choice, datum, vector = "np.where({}, {}, {})", "{}[int({}) - 1]", "{} = np.array([{}], float)"
    nan, infinity, pi = "np.nan", "np.inf", "np.pi"

    def _module_format(self, name: str, register: bool = True) -> str:
        return name.replace("numpy.", "np.")

    def _print_Pow(self, expr: Expr, rational: bool = False) -> str:
        return f"1/{self.parenthesize(expr.base, 50)}" if expr.exp == -1 else super()._print_Pow(expr, rational)

    def loop_over(self, variable: Expr, low: Expr, high: Expr) -> str:
        ends = [
            self.formula(u) if u.is_number else f"np.{f}({self.formula(u)})" for u, f in ((low, "min"), (high, "max"))
        ]
        return f"for {self._print(variable)} in np.arange({ends[0]}, {ends[1]} + 1.0):"

    def accumulated(self, name: Symbol, total: Expr) -> str:
        """The ends may differ from point to point."""
        x, (low, high), lengths = total.variable, total.limits, self._lengths()
        tests = [
            f"{self.formula(a)} <= {self.formula(b)}"
            for a, b in ((low, x), (x, high))
            if (a + b).free_symbols - {x} - lengths
        ]
        written = super().accumulated(name, total)
        within = f"({') & ('.join(tests)})" if len(tests) > 1 else "".join(tests)
        return self.choice.format(within, written, self._print(name)) if tests else written

    def _lengths(self) -> set[Symbol]:
        return {u.length for u in self.routine.arguments if isinstance(u, Column)}

    def source(self, as_list: bool = False) -> str:
        shape, names = self.routine.shape, ", ".join(self.arguments)
        lines = [f"{u} = np.asarray({u}, float)" for u in self.arguments]
        if len(lines) > 1:
            lines = [f"{names} = (np.asarray(u, float) for u in ({names}))"]
        columns = {u.length: u for u in self.routine.arguments if isinstance(u, Column)}
        lines += [self.statement(self.assign, length, f"{self._print(u)}.size") for length, u in columns.items()]
        lines += self.body()
        entries = list(map(self.formula, self.routine.outputs))
        points = [
            name for u, name in zip(self.routine.arguments, self.arguments, strict=True) if not isinstance(u, Column)
        ]
        if as_list:
            lines.append(f"return [{', '.join(entries)}]")
        else:
            lines.append(f"result = np.empty(np.broadcast({', '.join(points or '0')}).shape + {shape})")
            places = (", ".join(["...", *map(str, place)]) for place in product(*map(range, shape)))
            lines += [f"result[{place}] = {entry}" for place, entry in zip(places, entries, strict=True)]
            lines.append("return result" if shape else "return result[()]")
        imports = ["import numpy as np", *(["from scipy import special"] if "special." in "".join(lines) else [])]
        comments = [self.indent + line for line in self.comments()]
        return "\n".join([*imports, "", "", f"def {self.name}({names}):", *comments, *self.inside(lines), ""])


class C(Language, C99CodePrinter):
    title, column, comment, indent, end = "C", 1, "//", "    ", ";"
    words = """alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern
        false float for goto if inline int long main nullptr register restrict return short signed sizeof static struct
        switch true typedef typeof union unsigned void volatile while linux unix NAN INFINITY math_errhandling pow cbrt
        erfc log1p gamma tgamma j0 j1 jn y0 y1 yn"""
    declare, vector = "double {} = {}", "const double {}[] = {{{}}}"
    loop = ("for (double {0} = {1}; {0} <= {2}; {0}++) {{", "}")
    when, unless = "if ({} > 0) {}", "if (!({} > 0)) {}"
    choice, datum = "({} ? {} : {})", "{}[(int) ({}) - 1]"
    nan, infinity, pi = "NAN", "INFINITY", repr(pi)
    helpers: ClassVar = {
        "log_add_exp": """static double log_add_exp(double u, double v) {
    return fmax(u, v) + log1p(exp(-fabs(u - v)));
}""",
        "log_Phi": """static double log_Phi(double u) {
    if (u > -35) return u > 0 ? log1p(-erfc(u/sqrt(2))/2) : log(erfc(-u/sqrt(2))/2);
    double w = 1/(u*u);  // Mills's series, where erfc would underflow
    return log1p(-w*(1 - 3*w*(1 - 5*w*(1 - 7*w*(1 - 9*w))))) - u*u/2 - log(-u*2.5066282746310002);
}""",
        "polygamma": """static double polygamma(int k, double u) {
    const double bernoulli[] = {1.0/6, -1.0/30, 1.0/42, -1.0/30, 5.0/66, -691.0/2730};
    double sum = 0;  // The recurrence, and then the asymptotic series
    for (; u < 20 + 2*k; u++) sum += tgamma(k + 1)/pow(u, k + 1);
    sum += (k ? tgamma(k)/pow(u, k) : -log(u)) + tgamma(k + 1)/(2*pow(u, k + 1));
    for (int j = 2; j <= 12; j += 2) sum += bernoulli[j/2 - 1]*tgamma(j + k)/tgamma(j + 1)/pow(u, j + k);
    return k % 2 ? sum : -sum;
}""",
    }

    def __init__(self, routine: Routine) -> None:
        lengths = dict.fromkeys(u.length for u in routine.arguments if isinstance(u, Column))
        super().__init__(routine._replace(arguments=[*routine.arguments, *lengths]))
        self.math_macros = dict[Expr, str]()  # M_SQRT2 and its like are not standard.

    def source(self) -> str:
        shape, lines, entries = self.routine.shape, self.body(), list(map(self.formula, self.routine.outputs))
        pairs = zip(self.routine.arguments, self.arguments, strict=True)
        arguments = [f"const double {name}[]" if isinstance(u, Column) else f"double {name}" for u, name in pairs]
        if prod(shape) == 1:
            lines.append(f"return {entries[0]};")
        else:
            arguments.append("double result" + "".join(f"[{k}]" for k in shape))
            places = ("".join(f"[{k}]" for k in place) for place in product(*map(range, shape)))
            lines += [f"result{place} = {entry};" for place, entry in zip(places, entries, strict=True)]
        head = f"{'double' if prod(shape) == 1 else 'void'} {self.name}({', '.join(arguments) or 'void'}) {{"
        function = "\n".join([*self.comments(), self.folded(head), *self.inside(lines), "}\n"])
        return "\n\n".join(["#include <math.h>", *self.needed_helpers(lines), function])


class _ByColumns(Language):
    """R and Octave keep an array with its first index running fastest."""

    length: str
    array: str

    def lines(self) -> list[str]:
        shape, columns = self.routine.shape, {u.length: u for u in self.routine.arguments if isinstance(u, Column)}
        lines = [self.statement(self.assign, n, self.length.format(self._print(u))) for n, u in columns.items()]
        lines += self.body()
        entries = dict(zip(product(*map(range, shape)), map(self.formula, self.routine.outputs), strict=True))
        if prod(shape) == 1:
            return [*lines, self.statement(self.assign, "result", *entries.values())]
        extents = shape if len(shape) > 1 else (*shape, 1)
        lines.append(self.statement(self.assign, "result", self.array.format(", ".join(map(str, extents)))))
        for place, entry in entries.items():
            index = ", ".join(str(k + 1) for k in place)
            lines.append(self.statement(self.assign, self.datum.format("result", index), entry))
        return lines


class R(_ByColumns, RCodePrinter):
    title, column, comment = "R", 2, "#"
    words = """if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA pi c array length seq_len
        log1p any isTRUE"""
    assign = declare = "{} <- {}"
    loop = ("", "}")
    when, unless = "if (isTRUE(any({} > 0))) {}", "if (!isTRUE(any({} > 0))) {}"
    choice, datum, vector = "(if ({}) {} else {})", "{}[{}]", "{} <- c({})"
    length, array = "length({})", "array(0, c({}))"
    helpers: ClassVar = {"log_add_exp": "log_add_exp <- function(u, v) pmax(u, v) + log1p(exp(-abs(u - v)))"}

    def loop_over(self, variable: Expr, low: Expr, high: Expr) -> str:
        """low:high would run backwards where the range is empty."""
        if low.is_Integer and high.is_Integer and low <= high:
            return f"for ({self._print(variable)} in {low}:{high}) {{"
        terms = high if low == 1 else MAX(0, high - low + 1)
        shift = "" if low == 1 else f"{self.formula(low - 1)} + "
        return f"for ({self._print(variable)} in {shift}seq_len({self.formula(terms)})) {{"

    def source(self) -> str:
        lines, head = self.lines(), f"{self.name} <- function({', '.join(self.arguments)}) {{"
        return "\n".join([*self.comments(), head, *self.inside([*self.needed_helpers(lines), *lines, "result"]), "}\n"])


class Octave(_ByColumns, OctaveCodePrinter):
    title, column, comment, end, go_on = "Octave", 3, "%", ";", " ..."
    words = """arguments break case catch classdef continue do else elseif end end_try_catch end_unwind_protect
        endarguments endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties
        endspmd endswitch endwhile enumeration events for function global if methods otherwise parfor persistent
        properties return spmd switch try until unwind_protect unwind_protect_cleanup while varargin varargout nargin
        nargout Inf NaN pi merge numel zeros log1p erfc erfcx any"""
    loop = ("for {} = {}:{}", "end")
    when, unless = "if any({} > 0), {} end", "if ~any({} > 0), {} end"
    choice, datum, vector = "merge({}, {}, {})", "{}({})", "{} = [{}]"
    length, array = "numel({})", "zeros({})"
    helpers: ClassVar = {
        "log_add_exp": "log_add_exp = @(u, v) max(u, v) + log1p(exp(-abs(u - v)));",
        "log_Phi": "log_Phi = @(u) merge(u > 0, log1p(-erfc(u/sqrt(2))/2), log(erfcx(-u/sqrt(2))/2) - u.^2/2);",
    }

    def source(self) -> str:
        lines, head = self.lines(), f"function result = {self.name}({', '.join(self.arguments)})"
        return "\n".join([*self.comments(), head, *self.inside([*self.needed_helpers(lines), *lines]), "end\n"])


LANGUAGES: dict[str, type[Language]] = {"numpy": NumPy, "c": C, "r": R, "octave": Octave}
