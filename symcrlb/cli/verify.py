"""Settle the paper's Example 1, or each of its numbered claims. A corrected claim counts as settled."""

import argparse

import symcrlb
from symcrlb.cli.documents import add_document, document_options
from symcrlb.cli.reply import Reply
from symcrlb.errors import UndecidedError
from symcrlb.paper.verify import SUBJECTS, verify


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="|".join(SUBJECTS))
    add_document(parser)


def run(options: argparse.Namespace) -> Reply:
    document = document_options(options)
    verification = verify(options.subject)
    if options.output is not None:
        symcrlb.report(verification, options.output, **document)
    return Reply(str(verification), 0 if verification.is_settled else UndecidedError.exit_status)
