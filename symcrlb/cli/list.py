"""Show the catalogue of models, the quantities and the named divergences."""

import argparse
import textwrap
from collections.abc import Mapping

from symcrlb.cli.reply import Reply
from symcrlb.models.files import catalogue
from symcrlb.printing.text import WIDTH
from symcrlb.theory.divergences.catalogue import DESCRIPTIONS
from symcrlb.theory.quantities.registry import QUANTITIES


def configure(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def _section(heading: str, entries: Mapping[str, str]) -> str:
    margin = max(map(len, entries)) + 4
    rows = (
        textwrap.fill(about, WIDTH, initial_indent=f"  {name}".ljust(margin), subsequent_indent=" " * margin)
        for name, about in entries.items()
    )
    return "\n".join([heading, *rows])


def run(options: argparse.Namespace) -> Reply:
    quantities = {name: (q.__doc__ or "").split("\n")[0].replace("`", "") for name, q in QUANTITIES.items()}
    sections = {"Models": catalogue(), "Quantities": quantities, "Divergences": DESCRIPTIONS}
    return Reply("\n\n".join(_section(heading, entries) for heading, entries in sections.items()))
