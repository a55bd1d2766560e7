"""Fingerprints of source code: a hash of a module and of all the project code that it imports."""

import ast
import hashlib
import itertools
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, distributions
from importlib.util import decode_source, find_spec
from pathlib import Path

PACKAGE = __name__.partition(".")[0]


def digest(text: str) -> str:
    """Return a short hash of `text`."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def fingerprint(*modules: str) -> str:
    """Hash the contents of `modules` and of what they import, other than installed packages."""
    own_packages = {PACKAGE, *(name.partition(".")[0] for name in modules)}
    sources: dict[str, str] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        top, parent = name.partition(".")[0], name.rpartition(".")[0]
        if name in sources or (top not in own_packages and installer(top)):
            continue
        sources[name], imported = _read(name)
        pending += imported
        if parent not in ("", PACKAGE):  # an __init__ runs before its modules, but ours only lists names
            pending.append(parent)
    return digest(repr(sorted(item for item in sources.items() if item[1])))


@cache
def source(module: str) -> str:
    """The text of a module, or nothing if it has no Python file."""
    path = location(module)
    return decode_source(path.read_bytes()) if path else ""


def submodules(package: str) -> list[str]:
    spec = _find(package)
    places = list(spec.submodule_search_locations or []) if spec else []
    return [f"{package}.{module.name}" for module in pkgutil.iter_modules(places)]


def location(module: str) -> Path | None:
    spec = _find(module)
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def installer(package: str) -> Distribution | None:
    """The distribution that installed a top-level package. A checkout has none, even if installed as editable."""
    spec = _find(package)
    if spec is None:
        return None
    places = spec.submodule_search_locations or [spec.origin or ""]
    folders = [str(Path(place).parent) for place in places]
    # Most are named as their package, which spares reading the others.
    for found in itertools.chain(distributions(name=package, path=folders), distributions(path=folders)):
        files = "\n" + (found.read_text("RECORD") or "")
        if f"\n{package}/" in files or f"\n{package}." in files:
            return found
        # Older installers list only the packages. A checkout's own egg-info also lists its sources.
        is_installed = found.read_text("installed-files.txt") or not found.read_text("SOURCES.txt")
        if files == "\n" and is_installed and package in (found.read_text("top_level.txt") or "").split():
            return found
    return None


def imports(node: ast.AST, module: str) -> Iterator[tuple[str, str]]:
    """Yield each name that an import under `node` binds, inside functions too, with the dotted path that it means."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.asname or alias.name, alias.name
            if "." in alias.name and not alias.asname:
                top = alias.name.partition(".")[0]
                yield top, top
    elif isinstance(node, ast.ImportFrom):
        spec = _find(module)
        package = module if spec and spec.submodule_search_locations is not None else module.rpartition(".")[0]
        base = package.rsplit(".", node.level - 1)[0] if node.level else None
        for alias in node.names:
            yield alias.asname or alias.name, ".".join(filter(None, [base, node.module, alias.name]))
    else:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from imports(child, module)


@cache
def split_path(dotted: str) -> tuple[str, list[str]]:
    """Split a dotted path into its module and the names within that."""
    module, *names = dotted.split(".")
    while names and _find(f"{module}.{names[0]}"):
        module = f"{module}.{names.pop(0)}"
    return module, names


@cache
def _read(module: str) -> tuple[str, list[str]]:
    text = source(module)
    return text, [split_path(path)[0] for _, path in imports(ast.parse(text), module)]


@cache
def _find(module: str) -> ModuleSpec | None:
    """Find a module outside the standard library without importing it."""
    parent, _, name = module.rpartition(".")
    if not parent:
        if name in sys.stdlib_module_names or name in ("", "__main__"):
            return None
        return getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    around = _find(parent)
    if around is None or around.submodule_search_locations is None:
        return None
    # By its last name alone, since a folder with no __init__ is otherwise found only once its parent is imported.
    spec = PathFinder.find_spec(name, list(around.submodule_search_locations))
    if spec and spec.origin is None:  # such a folder's own list of places would be recomputed from sys.path
        spec.submodule_search_locations = [str(Path(place, name)) for place in around.submodule_search_locations]
    return spec
