"""Fingerprints of source code: a hash of a module and of all the project code that it imports."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

_INSTALLED = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


def digest(text: str) -> str:
    """Return a short hash of `text`."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def home(module: str, name: str) -> str:
    """The module to fingerprint for `from module import name`: one estimator's, and not the whole package's."""
    homes = import_module("dpshrink")._HOMES  # an import statement would tie every fingerprint to every estimator
    return f"dpshrink.{homes[name]}" if module == "dpshrink" and name in homes else module


@cache
def fingerprint(*modules: str) -> str:
    """Hash the contents of `modules` and of what they import, other than third-party packages."""
    own_packages = {"dpshrink", *(name.partition(".")[0] for name in modules)}
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        path = None if name in sources else _locate(name)
        if path and (name.partition(".")[0] in own_packages or not any(map(path.is_relative_to, _INSTALLED))):
            sources[name], imported = _read(name, path)
            # A package's __init__ runs before its modules. Ours only names the estimators.
            pending += [*imported, *{name.rpartition(".")[0]} - {"", "dpshrink"}]
    return digest(repr(sorted(sources.items())))


@cache
def _locate(name: str) -> Path | None:
    """Find a module's file without importing it."""
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names:
        return None
    loaded = getattr(sys.modules.get(top), "__spec__", None)
    spec = loaded or PathFinder.find_spec(top)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _read(name: str, path: Path) -> tuple[str, list[str]]:
    source = path.read_bytes().replace(b"\r\n", b"\n")
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    return hashlib.sha256(source).hexdigest(), list(_imports(ast.parse(source), package))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Yield every name that may be a module imported under `node`, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
        yield from (alias.name.partition(".")[0] for alias in node.names if not alias.asname)
    elif isinstance(node, ast.ImportFrom):
        parent = package.rsplit(".", node.level - 1)[0] if node.level else None
        module = ".".join(filter(None, [parent, node.module]))
        for alias in node.names:
            if _locate(f"{module}.{alias.name}"):
                yield f"{module}.{alias.name}"
            else:
                yield home(module, alias.name)
    else:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child, package)
