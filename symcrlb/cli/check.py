"""Prove a claim about a model, or refute it at an exact point. Exits with 0 if proved, 1 if refuted, 3 if undecided."""

import argparse
import json

import symcrlb
from symcrlb.claims.check import check
from symcrlb.claims.verdict import Judgement
from symcrlb.cli.arguments import add_model, split_words
from symcrlb.cli.common import add_options, given_options
from symcrlb.cli.documents import add_document, document_options
from symcrlb.cli.reply import Reply
from symcrlb.errors import InputError
from symcrlb.printing.text import chain_text, text


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("claim", metavar="CLAIM", help="such as 'escort_variance >= bound', in quotes")
    parser.add_argument("words", nargs="*", metavar="name=value", help="fix a symbol exactly")
    parser.add_argument("--assume", action="append", default=[], metavar="CONDITION", help="may be given several times")
    add_options(parser)
    parser.add_argument("--format", choices=["text", "json"], default="text")
    add_document(parser)


def _described(verdict: Judgement) -> dict[str, object]:
    witness = verdict.witness
    return {
        "status": verdict.status,
        "claim": verdict.claim,
        "reason": verdict.reason,
        "witness": witness and {name: text(value) for name, value in witness.items()},
        "conditions": list(map(chain_text, verdict.display().conditions)),
        "integers": [symbol.name for symbol in verdict.integers],
        "agreements": verdict.agreements,
        "notes": verdict.notes,
    }


def run(options: argparse.Namespace) -> Reply:
    stray, values = split_words(options.words)
    if stray or not all(name.isidentifier() for name in values):
        raise InputError("Put the claim in quotes, and each assumption after its own --assume.")
    given, document = given_options(options), document_options(options)
    verdict = check(options.model, options.claim, options.assume, at=values, divergence=options.divergence, **given)
    if options.output is not None:
        symcrlb.report(verdict, options.output, **document)
    written = (
        json.dumps(_described(verdict), indent=2, ensure_ascii=False) if options.format == "json" else str(verdict)
    )
    return Reply(written, verdict.status.exit_status)
