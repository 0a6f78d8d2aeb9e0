"""The working of a step: the form that both sides of an identity reach, a sum's terms, an integral's substitution."""

from itertools import count
from typing import NamedTuple

from sympy import Add, Dummy, Expr, Mul, Symbol, collect, factor_terms

from symcrlb.expr.conditions import Condition
from symcrlb.expr.names import size, substitute
from symcrlb.expr.nodes import IntegralOver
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
from symcrlb.printing.lines import Line
from symcrlb.printing.statements import series
from symcrlb.reports.glossary import Glossary
from symcrlb.symbolic.simplify.factor import tidy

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


def uncollected(step: Step) -> Expr | None:
    """A sum over a few outcomes before its terms are collected, as the checker had them."""
    if not (isinstance(step, Outcomes) and step.way == Way() and step.lhs.variable.size is None):
        return None
    space, summand = step.lhs.variable, step.lhs.summand
    listing = step.way.listing(space)
    if listing.axes or len(listing.cases) > MAX_TERMS:
        return None
    tables = {p.lhs: p.rhs.args[1:] for p in step.premises if isinstance(p.rhs, Table)}

    def term(k: int) -> Expr:
        case = listing.cases[k]
        return pointwise(summand, space, lambda u: tables[u][k] if u in tables else at_case(u, space, case))

    terms = [u for u in map(term, range(len(listing.cases))) if u != 0]
    written = Add(*terms, evaluate=False)
    is_plain = len(terms) == len(Add.make_args(step.rhs)) and len(set(terms)) == len(terms)
    return None if is_plain or len(terms) < 2 or size(written) > MAX_FORM or is_general(written) else written


def new_variable(step: Step) -> Symbol:
    return Symbol(step.domain.definitions.unused("u", "v"))


def after_substitution(step: Step) -> Expr | None:
    """The integral in its new variable, as the checker had it, if one substitution covers the range."""
    if not (isinstance(step, ClosedForm) and isinstance(step.lhs, IntegralOver) and len(step.evidence.pieces) == 1):
        return None
    evidence, (piece,), u = step.evidence, step.evidence.pieces, new_variable(step)
    if piece.outcome == U or evidence.inner or evidence.terms or evidence.centre is not None:
        return None
    is_short = 0 < len(piece.terms) <= MAX_ATOMS and size(piece.summand) <= MAX_FORM
    return IntegralOver(factor_terms(substitute(piece.summand, {U: u})), u, piece.low, piece.high) if is_short else None


def show_working(glossary: Glossary, step: Step, is_one_of_many: bool) -> None:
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
    if brief := page.in_words(form):
        page.go_on(words, " ", brief, ".")
    else:
        page.go_on(words)
        page.show([Line(boxes.EMPTY, page.notation(form))])
