"""The commands, and the arguments that several of them share."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from symcrlb.errors import InputError

# For each command, the module that holds its function run_NAME, and its purpose.
COMMANDS = {
    "derive": ("quantities", "closed forms of a model's quantities"),
    "eval": ("quantities", "their values at a point, to any number of digits"),
    "report": ("proofs", "a checked derivation as .tex, .pdf, .html, .md or a .py certificate"),
    "check": ("proofs", "prove or refute a claim about a model"),
    "verify": ("proofs", "settle the paper's Example 1, or all of the paper"),
    "fit": ("estimates", "the BHHJ estimate from data"),
    "contaminate": ("estimates", "the estimator's limit and bias under outliers"),
    "sample": ("simulations", "random data from a model, with or without outliers"),
    "simulate": ("simulations", "the estimator's bias, mean squared error and coverage, by Monte Carlo"),
    "plot": ("quantities", "draw quantities against a parameter, alpha or n"),
    "list": ("quantities", "the catalogue of models, the quantities and the divergences"),
}


def split_words(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The plain words, and those of the form name=value."""
    plain: list[str] = []
    values: dict[str, str] = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        if not equals:
            plain.append(word)
        elif not name or not value:
            raise InputError(f"'{word}' is incomplete. Write name=value, with no space round the sign.")
        elif values.setdefault(name, value) != value:
            raise InputError(f"{name} is given two different values. Keep one.")
    return plain, values


def _point(written: str) -> dict[str, str]:
    """a=1/2,b=b+h. A comma between a function's arguments has no name and equals sign after it."""
    stray, formulas = split_words(re.split(r",(?=\s*\w+\s*=)", written))
    if stray:
        raise InputError("A point is NAME=FORMULA for one or more parameters, such as a=1/2,b=b+h.")
    return formulas


class Options(argparse.Namespace):
    """A command's words, once they are read."""

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def for_quantities(self) -> dict[str, Any]:
        given = self._given("of", "estimator", "connection", "outliers", "order", "points", "prior", "to", "constants")
        if "points" in given:
            given["points"] = list(map(_point, given["points"]))
        if "to" in given:
            given["to"] = _point(given["to"])
        if "estimator" in given:
            stray, given["estimator"] = split_words(given["estimator"])
            if stray:
                raise InputError(f"--estimator takes NAME=FORMULA, such as theta={stray[0]}.")
        return given

    def for_document(self) -> dict[str, Any]:
        """As `report` takes them."""
        given = self._given("detail", "fragment", "text_width", "template")
        if given and self.output is None:
            raise InputError(f"--{next(iter(given)).replace('_', '-')} is for a document. Name one with -o FILE.")
        return given


class Command(argparse.ArgumentParser):
    """The function that runs a command adds its arguments to this, and then reads them."""

    def __init__(self, name: str, description: str, words: Sequence[str]) -> None:
        super().__init__(prog=f"symcrlb {name}", description=description, allow_abbrev=False)
        self._words = words

    def read(self) -> Options:
        return self.parse_intermixed_args(self._words, Options())

    def add_model(self, words: str = "") -> None:
        """MODEL, then any words if `words` describes them."""
        self.add_argument("model", metavar="MODEL", help="a model file, or a name from 'symcrlb list'")
        if words:
            self.add_argument("words", nargs="*", metavar="WORD", help=words)

    def add_format(self, choices: Sequence[str] = ("text", "latex", "json")) -> None:
        self.add_argument("--format", choices=choices, default="text")

    def add_quantity_options(self) -> None:
        add = self.add_argument
        add("--of", action="append", metavar="FORMULA", help="bound a function of the parameters")
        add("--estimator", action="append", metavar="NAME=FORMULA", help="instead of the model's own")
        add("--connection", help="whose curvature is meant; the Levi-Civita connection's by default")
        add("--outliers", help="the outliers' distribution, for contamination_bias")
        add("--order", metavar="R", help="of the derivatives in bhattacharyya_bound; 2 by default")
        add("--point", action="append", dest="points", metavar="NAME=FORMULA,...", help="for barankin_bound")
        add("--to", metavar="NAME=FORMULA,...", help="for shifted_bound; by default the point nearest the escort")
        add("--prior", metavar="DENSITY", help="for bayesian_bound; it may end in a range, as in ' on (0, 1)'")
        add(
            "--constant",
            action="append",
            dest="constants",
            metavar="NAME",
            help="a new symbol, for --of, points or a prior",
        )
        add("--divergence", help="a name from 'symcrlb list', or a formula in p and q; BHHJ by default")

    def add_document(self, required: bool = False) -> None:
        add = self.add_argument
        add("-o", "--output", required=required, metavar="FILE", help="write the proof: .tex, .pdf, .html, .md or .py")
        add("--detail", choices=("short", "full"), help="full prints every step that was checked")
        add("--fragment", action="store_true", default=None, help="a LaTeX section to \\input, with no preamble")
        add("--text-width", type=float, metavar="EMS", help="of a fragment; by default 25, a journal's column")
        add("--template", metavar="FILE", help="a jinja2 template of your own")
