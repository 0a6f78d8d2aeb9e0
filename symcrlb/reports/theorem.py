"""The results of a report as a theorem, with their conditions and the checker's verdict."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sympy import Expr, Symbol

from symcrlb.expr.conditions import Condition
from symcrlb.kernel.definitions import Quantity
from symcrlb.printing.designs import Rows, on_one_line
from symcrlb.printing.display import Equation, piece_equations
from symcrlb.printing.general import named
from symcrlb.printing.statements import Sentence, series
from symcrlb.reports.glossary import MAX_LISTED, Glossary, listing
from symcrlb.theory.results.derivation import Derivation
from symcrlb.theory.results.verdicts import Status, check_steps, on_trust

_WITH_TARGETS = (
    "jacobian",
    "bhattacharyya_bound",
    "barankin_bound",
    "sharp_bound",
    "best_estimator",
    "bayesian_bound",
    "shifted_bound",
)


def symbol_and_title(result: Derivation) -> tuple[str, str]:
    quantity = result.steps[-1].lhs
    if isinstance(quantity, Quantity) and quantity.name == "transformed":
        symbol, words = named(quantity.args[2]) or (result.name, result.name)
        return f"{symbol}_f", f"{words} for the functions to be estimated"
    known = named(quantity) if isinstance(quantity, Quantity) else None
    return known or (result.name, f"the {result.name.replace('_', ' ')}")


def terms(results: Iterable[Derivation]) -> Sentence:
    return series([Symbol(symbol), f" for {words}"] for symbol, words in map(symbol_and_title, results))


def to_be_estimated(quantities: Iterable[Expr]) -> Sentence:
    aimed = (q for quantity in quantities for q in quantity.atoms(Quantity) if q.name in _WITH_TARGETS)
    lists = dict.fromkeys(tuple(quantity.args[-1].meaning) for quantity in aimed)
    return [["To be estimated: ", series(functions[:MAX_LISTED]), ". "] for functions in lists]


def _by_rows(listed: Sequence[Equation], rows: Rows) -> list[tuple[Sentence, Sequence[Equation]]]:
    """What belongs to one row of a design comes first, unless it uses what belongs to them all."""
    own, whole, pieces = list[Equation](), list[Equation](), {piece.name for piece in rows.pieces}
    for equation in listed:
        names = {symbol.name for symbol in equation.value.free_symbols}
        in_row = rows.varies(equation.value) or any(e.name in names - pieces for e in own)
        if in_row and any(e.name in names for e in whole):
            return [(["where"], listed)]
        (own if in_row else whole).append(equation)
    if own[1:] and whole:
        return [(["where, in row ", rows.row, ","], own), (["and, over the design,"], whole)]
    return [(["where"], listed)] if listed else []


def _piece_for(result: Derivation) -> Symbol | None:
    """The name that its proof has for the result before that is written out."""
    last = result.steps[-1]
    return next((p.rhs for p in last.premises if p.lhs == last.lhs and p.rhs in last.domain.definitions), None)


def state_theorem(
    glossary: Glossary,
    results: Sequence[Derivation],
    standing: Sequence[Condition],
    ties: Sequence[Condition],
    users: Collection[str],
) -> dict[Expr, Expr]:
    """`standing` conditions have been stated with the model, and the `ties` give some symbols formulas.

    A piece that is a whole result goes by the result's symbol, unless it is one of the `users`. Those are returned.
    """
    page, definitions = glossary.page, results[-1].domain.definitions
    names = {result: Symbol(symbol_and_title(result)[0]) for result in results}
    glossary.meanings(result.steps[-1].lhs for result in results)
    own = {r: [c for c in (*ties, *r.conditions) if c not in standing] for r in results}
    statuses = {result: check_steps(result.steps).status for result in results}
    is_proved = all(status is Status.PROVED for status in statuses.values())
    page.lead, status = ("Theorem", Status.PROVED) if is_proved else ("Claim", Status.UNDECIDED)
    # A result that others use under a name has its formula here, and the name is defined by the result.
    known = {value: name for name, value in definitions.items() if name.name not in users}
    short = {r: replace(r, value=known[r.value]) if r.value in known and len(r.axes) < 3 else r for r in results}
    formulas = [*(r.value for r in short.values()), *(c.difference for conditions in own.values() for c in conditions)]
    symbols, pieces = glossary.undefined(formulas, definitions), definitions.used_by(*formulas)
    rows = Rows(pieces, results[-1].row, indexed=False)
    shown = {result: replace(each, value=rows(each.value)) for result, each in short.items()}
    given = {symbol.name for symbol in pieces if symbol not in symbols}
    listed = [e for e in piece_equations(rows.pieces) if e.name not in given]
    main, namesakes = list[Equation](), dict[Expr, Expr]()
    for result in results:
        value, stated, name = shown[result].value, shown[result].equations(), names[result].name
        if value in pieces and value.name not in users and (meant := [e for e in listed if e.name == value.name]):
            stated, listed = meant, [e for e in listed if e not in meant]
            page.notation.write_as(value.name, name)
            namesakes[value] = result.steps[-1].lhs
        elif (piece := _piece_for(result)) and piece not in pieces and piece.name not in users:
            page.notation.write_as(piece.name, name)
            symbols.append(piece)
        main += [e._replace(name=name, value=on_one_line(e.value)) for e in stated]
    glossary.take_as_defined(definitions, symbols)
    main, listed = glossary.repeats.named(main, listed, rows)
    own = {result: [c.map(glossary.repeats) for c in conditions] for result, conditions in own.items()}
    shared = [c for c in own[results[0]] if all(c in conditions for conditions in own.values())]
    page.say("Write ", terms(results), [". For ", listing(shared), ","] if shared else ". Then", status=status.value)
    glossary.show(main)
    for words, equations in _by_rows(listed, rows):
        page.say(words)
        glossary.show(equations)
    provisos = {result: tuple(c for c in own[result] if c not in shared) for result in results}
    needs = [
        [listing(needed), " for ", series(names[result] for result in results if provisos[result] == needed)]
        for needed in filter(None, dict.fromkeys(provisos.values()))
    ]
    remarks: Sentence = ["We assume ", [span for need in needs for span in ("; ", need)][1:], ". "] if needs else []
    for result in (result for result in results if statuses[result] is not Status.PROVED):
        remarks += ["The proof for ", names[result], f" rests on a step that is {statuses[result]}. "]
    remarks += to_be_estimated(result.steps[-1].lhs for result in results)
    remarks += filter(None, [on_trust(step for result in results for step in result.steps)])
    if remarks:
        page.say(remarks)
    return namesakes
