"""A module's top-level statements, each with the names that it defines and uses."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from dpshrink.numerics.sources import digest, imports, source

# Decorators and base classes that are known to change nothing but what they define.
_HARMLESS = {
    *("cache", "lru_cache", "cached_property", "property", "staticmethod", "classmethod", "dataclass", "NamedTuple"),
    *("njit", "jit", "vectorize", "kernel", "helper"),
}


@dataclass(frozen=True)
class Statement:
    node: ast.stmt

    @cached_property
    def hash(self) -> str:
        return digest(repr(_canonical(self.node)))

    @cached_property
    def uses(self) -> set[str]:
        """The dotted paths that it mentions, such as `np.random.normal`."""
        return set(_paths(self.node))

    @cached_property
    def defines(self) -> str | None:
        """The name that it binds, if it is a plain definition of one."""
        match self.node:
            case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
                return alias.asname or alias.name.partition(".")[0]
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                return name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                return name
        return None

    @cached_property
    def has_effects(self) -> bool:
        """Whether running it may do more than bind that name."""
        node = self.node
        if isinstance(node, ast.FunctionDef):
            return _calls(node.args) or not _are_harmless(node.decorator_list)
        if isinstance(node, ast.ClassDef):
            parts = [Statement(part) for part in node.body if not _is_idle(part)]
            wrappers = node.decorator_list + node.bases + [keyword.value for keyword in node.keywords]
            return any(part.has_effects for part in parts) or not _are_harmless(wrappers)
        return self.defines is None or _calls(node)


@dataclass(frozen=True)
class Outline:
    statements: list[Statement]
    imported: list[tuple[str, str]]  # each name that an import binds, with the dotted path that it means


@cache
def outline(module: str) -> Outline:
    tree = ast.parse(source(module))
    nodes = [part for node in tree.body if not _is_idle(node) for part in _one_name_each(node)]
    return Outline([Statement(node) for node in nodes], list(imports(tree, module)))


def _is_idle(node: Any) -> bool:
    """Whether a statement does nothing on import: a docstring, or a script's main block."""
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _one_name_each(node: ast.stmt) -> Iterator[ast.stmt]:
    """Split an import of several names, so that adding one does not change the others."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            yield single
    else:
        yield node


def _canonical(node: Any) -> Any:
    """A tree as plain lists. Unlike `ast.dump`, this agrees between the Pythons of Snakemake and of its jobs."""
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_idle(item)]
    if isinstance(node, ast.JoinedStr):  # some versions put empty strings between the fields
        return ["f", *(_canonical(part) for part in node.values if getattr(part, "value", None) != "")]
    if isinstance(node, ast.AST):
        fields = [(name, _canonical(value)) for name, value in ast.iter_fields(node) if value not in (None, [])]
        return [type(node).__name__, *fields]
    return node


def _paths(node: ast.AST) -> Iterator[str]:
    base = node
    while isinstance(base, ast.Attribute):
        base = base.value
    if isinstance(base, ast.Name):
        yield ast.unparse(node)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths(child)


def _calls(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node))


def _are_harmless(wrappers: list[ast.expr]) -> bool:
    names = (ast.unparse(node.func if isinstance(node, ast.Call) else node) for node in wrappers)
    return all(name.rpartition(".")[2] in _HARMLESS for name in names)
