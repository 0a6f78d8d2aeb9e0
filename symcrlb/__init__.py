"""symcrlb: closed forms, certified digits and checked proofs for the generalized Cramér–Rao bound."""

from functools import cache
from importlib import import_module
from typing import Any

__version__ = "0.1.0"


@cache
def _public() -> dict[str, str | None]:
    """Each name in __init__.pyi with its module, which for a quantity is left to the registry."""
    import ast
    import pkgutil

    names: dict[str, str | None] = {}
    for line in ast.parse(pkgutil.get_data(__name__, "__init__.pyi")).body:
        if isinstance(line, ast.ImportFrom):
            names |= {alias.name: line.module for alias in line.names if alias.asname}
        elif isinstance(line, ast.AnnAssign) and not line.target.id.startswith("_"):
            names[line.target.id] = None
    return names


def __getattr__(name: str) -> Any:
    """A name is imported on first use, so that the command line starts quickly."""
    if name == "__all__":
        return list(_public())
    if name not in _public():
        raise AttributeError(f"module 'symcrlb' has no attribute {name!r}")
    module = _public()[name]
    names = vars(import_module(module)) if module else import_module("symcrlb.theory.quantities.registry").QUANTITIES
    return globals().setdefault(name, names[name])


def __dir__() -> list[str]:
    return [*_public(), "__version__"]
