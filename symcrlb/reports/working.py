"""The working of a step: the form that both sides of an identity reach, a sum's terms, an integral's substitution."""

from collections.abc import Collection, Iterable
from itertools import count
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, Pow, Symbol, collect, factor_terms

from symcrlb.expr.building import verbatim
from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import Det, Grid, Index, IntegralOver, as_power
from symcrlb.kernel.listing import Way
from symcrlb.kernel.normal.field import Field, in_field, is_zero
from symcrlb.kernel.normal.identities import QUICK_BUDGET
from symcrlb.kernel.normal.ratios import Ratio
from symcrlb.kernel.premises import Premises
from symcrlb.kernel.rules.algebra import Algebra
from symcrlb.kernel.rules.closed_forms import ClosedForm
from symcrlb.kernel.rules.integral_table import U
from symcrlb.kernel.rules.totals import Outcomes, Table
from symcrlb.kernel.signs.domain import Domain
from symcrlb.kernel.spaces import at_case, pointwise
from symcrlb.kernel.step import Step
from symcrlb.printing import boxes
from symcrlb.printing.general import is_general
from symcrlb.printing.lines import GOING_ON, Line, equality
from symcrlb.printing.order import Bracketed, InOrder
from symcrlb.printing.statements import Span, series
from symcrlb.reports.composer import Composer
from symcrlb.reports.glossary import Glossary
from symcrlb.symbolic.simplify.choose_form import factorisation
from symcrlb.symbolic.simplify.factor import tidy
from symcrlb.theory.results.verdicts import Status, check_steps

MAX_FORM = 120
MAX_ATOMS = 4
MAX_TERMS = 8


class Working(NamedTuple):
    """The `form` has a placeholder for each of the `atoms`."""

    atoms: dict[Expr, Dummy]
    form: Expr


def _collected(factor: Expr, domain: Domain) -> Expr:
    """A sum, by the powers of whichever symbol makes it shortest."""
    symbols = sorted(factor.free_symbols, key=str) if factor.is_Add else []
    return min([factor, *(collect(factor, symbol, lambda part: tidy(part, domain)) for symbol in symbols)], key=size)


def _written(field: Field, ratio: Ratio, domain: Domain) -> Working:
    """The atoms that stand in sums get placeholders."""
    sums = [field.factors[f] for f in ratio.powers if f not in field.atoms]
    summed = sorted({generator for terms in sums for generator in field.generators_in(terms)})
    atoms = {field.atoms[g]: Dummy(f"v{g}") for g in summed if not field.atoms[g].is_Atom}
    coefficient, factors = tidy(field.write(ratio).subs(list(atoms.items())), domain).as_coeff_mul()
    if coefficient < 0 and (first := next((factor for factor in factors if factor.is_Add), None)) is not None:
        coefficient, factors = -coefficient, [-factor if factor is first else factor for factor in factors]
    return Working(atoms, Mul(coefficient, *(_collected(factor, domain) for factor in factors)))


def working(step: Step) -> Working | None:
    """Only for an identity between scalars that needs its names written out, and whose common form is short."""
    if type(step) is not Algebra:
        return None
    domain, (lhs, rhs) = step.domain, map(Premises(step).rewritten, (step.lhs, step.rhs))
    nodes = domain.definitions.nodes(lhs, rhs)
    if any(is_general(u) or not u.is_commutative for u in nodes) or is_zero(lhs - rhs, domain, {}, QUICK_BUDGET):
        return None

    # A power of named things, with a symbolic exponent, reads better as it stands.
    powers = [u for u in Mul.make_args(rhs) if u.is_Pow and not u.exp.is_number]
    kept = Mul(*(u for u in powers if not u.base.free_symbols.isdisjoint(domain.definitions)))

    def common(field: Field) -> Working | None:
        ratio = field.split(field.convert(lhs / kept))
        if size(field.write(ratio)) > MAX_FORM:
            return None
        atoms, rest = _written(field, ratio, domain)
        return Working(atoms, kept * rest)

    found = in_field(common, domain, budget=QUICK_BUDGET)
    if found and found.form != rhs and len(found.atoms) <= MAX_ATOMS:
        # What is printed is confirmed as it is printed.
        meant = found.form.xreplace({letter: atom for atom, letter in found.atoms.items()})
        return found if all(is_zero(side - meant, domain, budget=QUICK_BUDGET) for side in (lhs, rhs)) else None
    return None


def _at_each_outcome(step: Step, formula: Expr) -> list[Expr]:
    """Its values, as the checker had them for a sum over a few outcomes."""
    if not (isinstance(step, Outcomes) and step.way == Way() and step.lhs.variable.size is None):
        return []
    space, tables = step.lhs.variable, {p.lhs: p.rhs.args[1:] for p in step.premises if isinstance(p.rhs, Table)}
    listing = step.way.listing(space)

    def value(k: int) -> Expr:
        case = listing.cases[k]
        return pointwise(formula, space, lambda u: tables[u][k] if u in tables else at_case(u, space, case))

    return [] if listing.axes or len(listing.cases) > MAX_TERMS else list(map(value, range(len(listing.cases))))


def uncollected(step: Step) -> Expr | None:
    """A sum over a few outcomes before its terms are collected."""
    terms = [u for u in _at_each_outcome(step, step.lhs.summand) if u != 0] if isinstance(step, Outcomes) else []
    written = Add(*terms, evaluate=False)
    is_plain = len(terms) == len(Add.make_args(step.rhs)) and len(set(terms)) == len(terms)
    return None if is_plain or len(terms) < 2 or size(written) > MAX_FORM or is_general(written) else written


def as_put_in(step: Step) -> Expr | None:
    """A sum over a few outcomes, with each factor of each term as it stands in the model's table."""
    powers = [as_power(factor) for factor in Mul.make_args(step.lhs.summand)]
    terms = []
    for values in filter(all, zip(*(_at_each_outcome(step, base) for base, _ in powers), strict=True)):
        held = zip((u if u.is_Symbol else Bracketed(u) for u in values), powers, strict=True)
        terms.append(verbatim(Mul, *(u if e == 1 else verbatim(Pow, u, e) for u, (_, e) in held)))
    written = InOrder(*terms)
    return written if terms[1:] and size(written) <= MAX_FORM and not is_general(written) else None


def show_entry(glossary: Glossary, steps: Iterable[Step]) -> bool:
    """Of the sums that make up a matrix, the one that has the most factors is worked out."""
    sums = (step for step in steps if isinstance(step, Outcomes) and not step.lhs.has(Index))
    step = max(sums, key=lambda step: (len(Mul.make_args(step.lhs.summand)), -size(step.rhs)), default=None)
    if step is None or (terms := as_put_in(step)) is None:
        return False
    page = glossary.page
    glossary.define([terms, step.rhs], step.domain.definitions)
    page.go_on("For instance,")
    page.show(
        equality(left, page.notation(side)) for left, side in ((page.notation(step.lhs), terms), (GOING_ON, step.rhs))
    )
    return True


def determinant(step: Step) -> Step | None:
    """The checked value of the determinant, if the step writes out the inverse of one small matrix."""
    definitions = step.domain.definitions

    def inverted(*formulas: Expr) -> set[Expr]:
        return {u.base for u in definitions.nodes(*formulas) if u.is_Pow and not u.is_commutative and u.exp == -1}

    opened = inverted(*(premise.rhs for premise in step.premises)) - inverted(step.rhs)
    if type(step) is not Algebra or len(opened) != 1 or not isinstance(definitions.get(matrix := opened.pop()), Grid):
        return None
    if not any(u for i, row in enumerate(definitions[matrix].rows) for u in row[:i]):
        return None
    value = factorisation(Det(matrix), step.domain)
    found = Algebra(Det(matrix), value, step.domain)
    is_short = not value.has(Det) and size(value) <= MAX_FORM
    return found if is_short and check_steps([found]).status is Status.PROVED else None


def new_variable(step: Step) -> Symbol:
    return Symbol(step.domain.definitions.unused("t", "v", "u"))


def after_substitution(step: Step) -> Expr | None:
    """The integral in its new variable, as the checker had it, if one substitution covers the range."""
    if not (isinstance(step, ClosedForm) and isinstance(step.lhs, IntegralOver) and len(step.evidence.pieces) == 1):
        return None
    evidence, (piece,), u = step.evidence, step.evidence.pieces, new_variable(step)
    if piece.outcome == U or evidence.inner or evidence.terms or evidence.centre is not None:
        return None
    is_short = 0 < len(piece.terms) <= MAX_ATOMS and size(piece.summand) <= MAX_FORM
    return IntegralOver(factor_terms(substitute(piece.summand, {U: u})), u, piece.low, piece.high) if is_short else None


def _say(page: Composer, words: Span, *sides: Expr) -> None:
    if brief := page.in_words(*sides):
        page.go_on(words, " ", brief, ".")
    else:
        page.go_on(words)
        *left, right = map(page.notation, sides)
        page.show([equality(left[0], right) if left else Line(boxes.EMPTY, right)])


def show_working(glossary: Glossary, step: Step, is_one_of_many: bool, said: Collection[Expr]) -> None:
    """A determinant is not given again if it is among the sides that have been `said`."""
    if (inverse := determinant(step)) and inverse.lhs not in said:
        glossary.define([inverse.lhs, inverse.rhs], step.domain.definitions)
        _say(glossary.page, ["The inverse of ", inverse.lhs.args[0], " is its adjugate over"], inverse.lhs, inverse.rhs)
    if (found := working(step)) is None:
        return
    page, new = glossary.page, [atom for atom in found.atoms if atom not in glossary.letters]
    taken = page.notation.known | step.domain.definitions.reserved | {s.name for s in glossary.letters.values()}
    free = (Symbol(name) for k in count(1) if (name := f"v_{k}") not in taken and f"v{k}" not in taken)
    glossary.letters |= zip(new, free, strict=False)
    letters = series(Condition(glossary.letters[atom], "=", atom) for atom in new)
    form = found.form.xreplace({dummy: glossary.letters[atom] for atom, dummy in found.atoms.items()})
    which = [" of the equation for ", step.lhs] if is_one_of_many else []
    words = ["Indeed, ", ["with ", letters, ", "] if new else [], "both sides", which, " reduce to"]
    _say(page, words, form)
