"""The commands that prove, and may write a document."""

import json

import symcrlb
from symcrlb.cli.arguments import Command, split_words
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError, UndecidedError
from symcrlb.printing.text import chain_text, text


def run_report(command: Command) -> Reply:
    """Write a checked derivation as .tex, .pdf, .html or .md, or as a .py certificate that needs only SymPy."""
    command.add_model("a quantity from 'symcrlb list' in place of the usual ones, or name=value to fix a symbol")
    command.add_document(required=True)
    command.add_argument("--figure", action="append", default=[], metavar="FILE", help="a picture to include")
    command.add_quantity_options()
    options = command.read()
    names, values = split_words(options.words)
    given = options.for_quantities() | options.for_document() | {"divergence": options.divergence}
    path = symcrlb.report(
        options.model, options.output, quantities=names or None, at=values, figures=options.figure, **given
    )
    return Reply(message=f"Wrote {path}.")


def run_check(command: Command) -> Reply:
    """Prove a claim about a model, or refute it at an exact point. Exit status: 0 proved, 1 refuted, 3 undecided."""
    command.add_model()
    command.add_argument("claim", metavar="CLAIM", help="such as 'escort_variance >= bound', in quotes")
    command.add_argument("words", nargs="*", metavar="name=value", help="fix a symbol exactly")
    command.add_argument("--assume", action="append", default=[], metavar="CONDITION", help="may be repeated")
    command.add_quantity_options()
    command.add_format(("text", "json"))
    command.add_document()
    options = command.read()
    stray, values = split_words(options.words)
    if stray or not all(name.isidentifier() for name in values):
        raise InputError("Put the claim in quotes, and each assumption after its own --assume.")
    given, document = options.for_quantities() | {"divergence": options.divergence}, options.for_document()
    verdict = symcrlb.check(options.model, options.claim, options.assume, at=values, **given)
    if options.output is not None:
        symcrlb.report(verdict, options.output, **document)
    if options.format == "text":
        return Reply(str(verdict), verdict.status.exit_status)
    described = {
        "status": verdict.status,
        "claim": verdict.claim,
        "reason": verdict.reason,
        "witness": verdict.witness and {name: text(value) for name, value in verdict.witness.items()},
        "conditions": list(map(chain_text, verdict.display().conditions)),
        "integers": [symbol.name for symbol in verdict.integers],
        "agreements": verdict.agreements,
        "notes": verdict.notes,
    }
    return Reply(json.dumps(described, indent=2, ensure_ascii=False), verdict.status.exit_status)


def run_verify(command: Command) -> Reply:
    """Settle the paper's Example 1, or each of its numbered claims. A corrected claim counts as settled."""
    from symcrlb.paper.verify import SUBJECTS, verify

    command.add_argument("subject", metavar="|".join(SUBJECTS))
    command.add_document()
    options = command.read()
    document, verification = options.for_document(), verify(options.subject)
    if options.output is not None:
        symcrlb.report(verification, options.output, **document)
    return Reply(str(verification), 0 if verification.is_settled else UndecidedError.exit_status)
