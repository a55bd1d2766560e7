"""A module's top-level statements, each with the names that it defines and uses."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from dpshrink.numerics.sources import digest, imports, source

# Decorators and base classes that are known to change nothing but what they define, and to read no annotation.
_HARMLESS = {
    *("cache", "lru_cache", "cached_property", "property", "staticmethod", "classmethod", "contextmanager"),
    *("dataclass", "NamedTuple", "Protocol", "ABC", "abstractmethod"),
    *("njit", "jit", "vectorize", "kernel", "helper", "large_helper", "compiled_methods"),
}
_MUTATORS = {"add", "append", "extend", "insert", "update", "setdefault", "pop", "remove", "clear"}


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.stmt

    @cached_property
    def hash(self) -> str:
        return digest(repr(_canonical(self.node, wording=True)))

    @cached_property
    def hash_without_wording(self) -> str:
        """A hash that ignores the text of the errors that it raises."""
        return digest(repr(_canonical(self.node, wording=False)))

    @cached_property
    def uses(self) -> set[str]:
        """The dotted paths that it mentions, such as `np.random.normal`."""
        return set(_paths(self.node))

    @cached_property
    def defines(self) -> set[str]:
        """The names that it binds, if it is a plain definition."""
        match self.node:
            case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
                return {alias.asname or alias.name.partition(".")[0]}
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                return {name}
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                return {name}
            case ast.Assign(targets=[ast.Tuple(elts=names)]) if all(isinstance(name, ast.Name) for name in names):
                return set(map(ast.unparse, names))
        return set()

    @cached_property
    def is_plain_definition(self) -> bool:
        """Whether it binds names, and hands what it defines to no unknown decorator."""
        decorators = getattr(self.node, "decorator_list", [])
        return bool(self.defines) and _are_harmless(decorators) and all(s.is_plain_definition for s in self._body)

    @cached_property
    def runs(self) -> set[str]:
        """The dotted paths that a plain definition may call as its module loads."""
        node = self.node
        if isinstance(node, ast.ClassDef):
            return self.bases.union(*(part.runs for part in self._body))
        evaluated = node.args if isinstance(node, ast.FunctionDef) else node
        calls = [part for part in _walk(evaluated) if isinstance(part, ast.Call | ast.NamedExpr)]
        return {path for call in calls for path in _paths(call)}

    @cached_property
    def bases(self) -> set[str]:
        """The base classes and metaclass of a class, other than the harmless ones."""
        if not isinstance(self.node, ast.ClassDef):
            return set()
        bases = self.node.bases + [keyword.value for keyword in self.node.keywords]
        return {path for base in bases if not _are_harmless([base]) for path in _paths(base)}

    @cached_property
    def methods(self) -> list["Statement"]:
        """The methods of a class that run only if some code asks for them by name."""
        aliased = {path for part in self._body if not isinstance(part.node, ast.FunctionDef) for path in part.uses}
        return [
            part
            for part in self._body
            if isinstance(part.node, ast.FunctionDef) and part.is_plain_definition
            if not part.node.name.endswith("__") and part.node.name not in aliased
        ]

    @cached_property
    def shell(self) -> "Statement":
        """A class without those methods."""
        node: Any = copy.copy(self.node)
        node.body = [part.node for part in self._body if part not in self.methods]
        return Statement(node)

    @cached_property
    def attributes(self) -> set[str]:
        """The names that it may look up on an object: after a dot, or as a string for `getattr`."""
        names = set()
        for node in _walk(self.node):
            if isinstance(node, ast.Attribute):
                names.add(node.attr)
            elif isinstance(node, ast.MatchClass):
                names.update(node.kwd_attrs)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.update(node.value.split("."))
        return names

    @cached_property
    def lookups(self) -> list[ast.expr]:
        """The names that it gives to `getattr` or its like, other than plain strings."""
        calls = [(_last_name(node.func), node.args) for node in _walk(self.node) if isinstance(node, ast.Call)]
        names = [args[1] for function, args in calls if function == "getattr" and len(args) > 1]
        names += [args[0] for function, args in calls if function in ("attrgetter", "methodcaller") and args]
        return [name for name in names if not isinstance(name, ast.Constant)]

    @cached_property
    def variables(self) -> set[str]:
        """The names that an assignment binds, or the assignments in a class."""
        own = self.defines if isinstance(self.node, ast.Assign | ast.AnnAssign) else set()
        return own.union(*(part.variables for part in self._body))

    @cached_property
    def writes(self) -> set[str]:
        """The last names of the containers that it fills, and the globals that it sets."""
        declared = {name for node in _walk(self.node) if isinstance(node, ast.Global) for name in node.names}
        return declared | {_last_name(node) for node in self._filled}

    @cached_property
    def reads(self) -> set[str]:
        """The names that it mentions, other than to store an item under them."""
        stored = [node.value for node in _walk(self.node) if _is_item_store(node)]
        nodes = (node for node in _walk(self.node) if isinstance(getattr(node, "ctx", None), ast.Load))
        return {_last_name(node) for node in nodes if node not in stored}

    @cached_property
    def reads_errors(self) -> bool:
        """Whether it may act on the text of an error, other than by raising another."""
        caught = {node.name for node in _walk(self.node) if isinstance(node, ast.ExceptHandler)}
        names = {_last_name(node) for node in _walk(self.node, without=ast.Raise)}
        return not names.isdisjoint({*caught, "exc_info", "format_exc", "exception"})

    @property
    def _filled(self) -> Iterator[ast.expr]:
        for node in _walk(self.node):
            if _is_item_store(node) or (isinstance(node, ast.Attribute) and node.attr in _MUTATORS):
                yield node.value

    @cached_property
    def _body(self) -> list["Statement"]:
        body = self.node.body if isinstance(self.node, ast.ClassDef) else []
        return [Statement(part) for part in body if not _is_idle(part)]


@dataclass(frozen=True)
class Outline:
    statements: list[Statement]
    imported: list[tuple[str, str]]  # each name that an import binds, with the dotted path that it means

    @cached_property
    def definitions(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.defines:
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def imported_names(self) -> set[str]:
        return {name for name, _ in self.imported}


@cache
def outline(module: str) -> Outline:
    tree = ast.parse(source(module))
    nodes = [part for node in tree.body if not _is_idle(node) for part in _one_name_each(node)]
    return Outline([Statement(node) for node in nodes], list(imports(tree, module)))


def _is_idle(node: Any) -> bool:
    """Whether a statement does nothing on import: a docstring, a script's main block, or one for type checkers."""
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) in ("__name__ == '__main__'", "TYPE_CHECKING")
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _one_name_each(node: ast.stmt) -> Iterator[ast.stmt]:
    """Split an import of several names, so that adding one does not change the others."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            yield single
    else:
        yield node


@cache
def _fields(node: ast.AST) -> list[tuple[str, Any]]:
    """The parts of a node, without a function's annotations, unless a decorator may read them."""
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.FunctionDef) and _are_harmless(node.decorator_list):
        fields |= {"returns": None, "args": _without_annotations(node.args)}
    return [(name, value) for name, value in fields.items() if value not in (None, [])]


def _without_annotations(arguments: ast.arguments) -> ast.arguments:
    def bare(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(bare, value))
        return ast.arg(value.arg) if isinstance(value, ast.arg) else value

    return ast.arguments(**{name: bare(value) for name, value in ast.iter_fields(arguments)})


@cache
def _children(node: ast.AST) -> list[ast.AST]:
    values = [item for _, value in _fields(node) for item in (value if isinstance(value, list) else [value])]
    return [value for value in values if isinstance(value, ast.AST) and not _is_idle(value)]


@cache
def _walk(node: ast.AST, without: Any = ()) -> list[Any]:
    nodes = [node]
    for parent in nodes:
        nodes += [child for child in _children(parent) if not isinstance(child, without)]
    return nodes


def _canonical(node: Any, wording: bool) -> Any:
    """A tree as plain lists. Unlike `ast.dump`, this agrees between the Pythons of Snakemake and of its jobs."""
    if isinstance(node, list):
        return [_canonical(item, wording) for item in node if not _is_idle(item)]
    if isinstance(node, ast.JoinedStr):  # some versions put empty strings between the fields
        return ["f", *(_canonical(part, wording) for part in node.values if getattr(part, "value", None) != "")]
    if not wording and isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _canonical(node.exc.func, wording), [_canonical(a, wording) for a in _not_text(node.exc)]]
    if isinstance(node, ast.AST):
        fields = [(name, _canonical(value, wording)) for name, value in _fields(node)]
        return [type(node).__name__, *fields]
    return node


def _not_text(call: ast.Call) -> Iterator[ast.AST]:
    for argument in [*call.args, *call.keywords]:
        is_string = isinstance(argument, ast.Constant) and isinstance(argument.value, str)
        if not (is_string or isinstance(argument, ast.JoinedStr)):
            yield argument


def _paths(node: ast.AST) -> Iterator[str]:
    base, names = node, []
    while isinstance(base, ast.Attribute):
        names.append(base.attr)
        base = base.value
    if isinstance(base, ast.Name):
        yield ".".join([base.id, *reversed(names)])
    else:
        for child in _children(node):
            yield from _paths(child)


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _is_item_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)


def _are_harmless(wrappers: list[ast.expr]) -> bool:
    return all(_last_name(node.func if isinstance(node, ast.Call) else node) in _HARMLESS for node in wrappers)
