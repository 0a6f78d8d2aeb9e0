"""Every error that symcrlb raises on purpose. A message names the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from keyword import iskeyword

# What functions are called in books and in other languages, where the spelling would not suggest ours.
_ELSEWHERE = {
    r"I_?\d?|i[v01]": "besseli",
    r"K_?\d?|k[vn01]": "besselk",
    "gammainc|igamma|pgamma": "lowergamma",
    "gammaincc": "uppergamma",
    "lgamma|gammaln": "loggamma",
    "choose|comb|C": "binomial",
    "pnorm|normcdf": "Phi",
    "B": "beta",
}


class SymcrlbError(Exception):
    """The base of all of symcrlb's errors."""

    exit_status = 2


class InputError(SymcrlbError):
    """A value, an option or a file that cannot be used."""


class FormulaError(InputError):
    """Text that is not a formula in the declared names."""


class ModelError(InputError):
    """A description that is not a statistical model."""


class DomainError(InputError):
    """A point at which a condition of the result fails."""


class LimitError(InputError):
    """Input past a stated limit."""


class SingularError(SymcrlbError):
    """The metric has no inverse, so the quantity does not exist."""


class DivergentError(SymcrlbError):
    """A sum or an integral is infinite, so the quantity does not exist."""


class FitError(SymcrlbError):
    """The data have no estimate, or the search did not reach it."""


class UndecidedError(SymcrlbError):
    """The answer could not be certified, so none is given."""

    exit_status = 3


class InternalError(SymcrlbError):
    """symcrlb contradicted itself."""

    exit_status = 4


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    names = list(known)
    near = [name for name in names if name.lower() == word.lower()] or get_close_matches(word, names, n=1)
    if near and iskeyword(near[0]) and word == f"{near[0]}_":
        return f"Did you mean '{near[0]}'? In Python, write **{{'{near[0]}': value}}."
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Known here: {', '.join(names[:40]) or 'none'}{', ...' if len(names) > 40 else ''}."


def undeclared(name: str, names: Iterable[str], calls: Iterable[str], functions: list[str], called: bool) -> str:
    """The message about an unknown name in a formula, where `calls` and the built-in `functions` are known too."""
    declared = sorted(names, key=len, reverse=True)
    parts = re.findall("|".join(map(re.escape, declared)), name) if declared else []
    if "".join(parts) == name:
        hint = f"Did you mean the product '{' '.join(parts)}'?"
    elif name in functions and not called:
        hint = f"Declare it, or write the function as {name}(...)."
    elif called and not get_close_matches(name, declared, n=1, cutoff=0.8):
        meant = next((meant for pattern, meant in _ELSEWHERE.items() if re.fullmatch(pattern, name)), name)
        return f"'{name}' is an unknown function. {suggestion(meant, [*calls, *functions])}"
    else:
        hint = suggestion(name, [*names, *calls])
    return f"'{name}' is not declared. {hint}"
