"""A formula in pieces, as its reader would write it."""

from sympy import Add, Expr, S

from symcrlb.expr.choice import GAP, RELATION_OF, Choice
from symcrlb.expr.conditions import Condition


def known_as(choice: Choice) -> tuple[str, tuple[Expr, ...]] | None:
    """The name and the arguments of a sign, a least or a greatest value."""
    test, below, at, above = choice.args
    if (below, at, above) == (-1, 0, 1):
        return "sign", (test,)
    if at in (below, above) and test in (below - above, above - below):
        return ("min", (below, above)) if test == below - above else ("max", (above, below))
    return None


def pieces_of(formula: Expr) -> list[tuple[Expr, Condition | None]]:
    """Each branch with its comparison, of which the first that holds counts. None always holds."""
    if not isinstance(formula, Choice) or known_as(formula):
        return [(formula, None)]
    left = Add(*(term for term in Add.make_args(formula.test) if not term.could_extract_minus_sign())) or S.Zero
    cases = sorted(formula.cases().items(), key=lambda case: isinstance(case[0], Choice) or case[1] == {-1, 1})
    pieces = [(u, Condition(left, RELATION_OF[signs], left - formula.test)) for u, signs in cases if u != GAP]
    return list(pieces) if GAP in formula.args else [*pieces[:-1], *pieces_of(pieces[-1][0])]
