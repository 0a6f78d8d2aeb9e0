"""One-operator slips in a module's source, and the import of a module with one of them in it."""

import ast
import sys
from collections.abc import Iterator
from copy import copy
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
RELATIONS = {">": [">=", "<"], ">=": [">", "<="], "<": ["<=", ">"], "<=": ["<", ">="], "=": [">="], "!=": [">="]}
NUMBERS = {"Zero": "One", "One": "Half", "Half": "One", "NegativeOne": "One"}
AGGREGATES = {"Add": "Mul", "Mul": "Add", "min": "max", "max": "min"}


class Slip(NamedTuple):
    """The node at `position` in the walk of the file's tree gives way to its variant with this number."""

    path: Path
    position: int
    variant: int
    lines: range
    at_import: bool
    description: str

    def __str__(self) -> str:
        return f"{self.path.relative_to(ROOT)}:{self.lines[0]}: {self.description}"


def _changed(node: ast.AST, **fields: Any) -> ast.AST:
    vars(node := copy(node)).update(fields)
    return node


def _variants(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            dropped = [left, right] if isinstance(op, ast.Mult | ast.Add) else [left]
            return [*(_changed(node, op=other()) for other in OPERATORS[type(op)]), *dropped]
        case ast.AugAssign(op=op):
            return [_changed(node, op=other()) for other in OPERATORS.get(type(op), ())]
        case ast.UnaryOp(ast.USub(), operand):
            return [operand]
        case ast.Compare(ops=[op, *rest]):
            return [_changed(node, ops=[other(), *rest]) for other in OPERATORS.get(type(op), ())]
        case ast.Constant(value) if type(value) is int:
            return [_changed(node, value=value + 1), *([_changed(node, value=value - 1)] if value else [])]
        case ast.Constant(str(value)):
            return [_changed(node, value=other) for other in RELATIONS.get(value, ())]
        case ast.Attribute(ast.Name("S"), name) if name in NUMBERS:
            return [_changed(node, attr=NUMBERS[name])]
        case ast.Call(ast.Name(name)) if name in AGGREGATES:
            other = ast.parse(f"__import__('{'sympy' if name.istitle() else 'builtins'}').{AGGREGATES[name]}")
            return [_changed(node, func=other.body[0].value)]  # type: ignore[attr-defined]
    return []


def slips(path: Path) -> Iterator[Slip]:
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    bodies = (line for node in nodes if isinstance(node, ast.FunctionDef) for line in node.body)
    inside = {node for line in bodies for node in ast.walk(line)}
    for position, node in enumerate(nodes):
        for number, variant in enumerate(_variants(node)):
            lines = range(node.lineno, node.end_lineno + 1)  # type: ignore[attr-defined]
            description = f"{ast.unparse(node):.70} -> {ast.unparse(variant):.70}"
            yield Slip(path, position, number, lines, node not in inside, description)


def compiled(slip: Slip) -> CodeType:
    tree = ast.parse(slip.path.read_text(encoding="utf-8"))
    target = list(ast.walk(tree))[slip.position]

    class Planter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return _variants(node)[slip.variant] if node is target else self.generic_visit(node)

    return compile(ast.fix_missing_locations(Planter().visit(tree)), slip.path, "exec")


@cache
def unchanged(path: Path) -> CodeType:
    return compile(path.read_text(encoding="utf-8"), path, "exec")


def reimport(slip: Slip | None) -> None:
    """From now on symcrlb is imported afresh, with the slip in it. Only a process that will be thrown away may ask."""

    class Loader(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            path = Path(self.path).resolve()
            return compiled(slip) if slip and slip.path == path else unchanged(path)

    class Finder:
        def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name.startswith("symcrlb.") else None
            if spec and spec.origin:
                spec.loader = Loader(name, spec.origin)
            return spec

    for name in [name for name in sys.modules if name.partition(".")[0] == "symcrlb"]:
        if not name.startswith(("symcrlb.expr", "symcrlb.kernel", "symcrlb.errors")):
            del sys.modules[name]
    sys.meta_path.insert(0, Finder())
