"""Print the closed forms of a model's quantities, in symbolic alpha and n unless name=value fixes them."""

import argparse
import json
from collections.abc import Sequence

from symcrlb.cli.arguments import split_words
from symcrlb.cli.common import add_quantities, derive_all, described
from symcrlb.cli.reply import Reply
from symcrlb.models.files import load
from symcrlb.printing.latex import display_latex
from symcrlb.printing.text import display_text
from symcrlb.theory.geometry.quantities import dually_flat
from symcrlb.theory.results.derivation import Derivation, display


def configure(parser: argparse.ArgumentParser) -> None:
    add_quantities(parser, "a quantity from 'symcrlb list', or name=value to fix a symbol exactly")


def _written(results: Sequence[Derivation], form: str) -> str:
    if form == "json":
        return json.dumps({result.name: described(result) for result in results}, indent=2, ensure_ascii=False)
    return (display_latex if form == "latex" else display_text)(display(results))


def run(options: argparse.Namespace) -> Reply:
    names, values = split_words(options.words)
    if names == [dually_flat.__name__]:
        verdict = dually_flat(options.model, at=values, divergence=options.divergence)
        return Reply(str(verdict), verdict.status.exit_status)
    results, failure = derive_all(load(options.model), names, values, options)
    return failure._replace(output=_written(results, options.format))
