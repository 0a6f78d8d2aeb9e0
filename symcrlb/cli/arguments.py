"""The words that several commands share."""

import argparse
from collections.abc import Sequence

from symcrlb.errors import InputError


def add_model(parser: argparse.ArgumentParser, words: str = "") -> None:
    """MODEL, then any words if `words` describes them."""
    parser.add_argument("model", metavar="MODEL", help="a model file, or a name from 'symcrlb list'")
    if words:
        parser.add_argument("words", nargs="*", metavar="WORD", help=words)


def add_divergence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--divergence", help="a name from 'symcrlb list', or a formula in p and q; BHHJ by default")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["text", "latex", "json"], default="text")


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
