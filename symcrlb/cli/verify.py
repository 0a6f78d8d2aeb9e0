"""Settle the paper's Example 1, or each of its numbered claims. A corrected claim counts as settled."""

import argparse

import symcrlb
from symcrlb.cli.reply import Reply
from symcrlb.errors import UndecidedError
from symcrlb.paper.verify import SUBJECTS, verify


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="|".join(SUBJECTS))
    parser.add_argument("-o", "--output", metavar="FILE", help="write the proofs as .tex, .pdf, .html, .md or .py")
    parser.add_argument("--detail", choices=("short", "full"), default="short", help="full writes every step")


def run(options: argparse.Namespace) -> Reply:
    verification = verify(options.subject)
    if options.output:
        symcrlb.report(verification, options.output, detail=options.detail)
    return Reply(str(verification), 0 if verification.is_settled else UndecidedError.exit_status)
