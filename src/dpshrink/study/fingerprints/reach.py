"""The code that a function can reach, found without running it. When in doubt, more is counted."""

import ast
from functools import cache, cached_property
from importlib import import_module

from dpshrink.numerics.sources import PACKAGE, digest, installer, split_path
from dpshrink.study.fingerprints.outline import Statement, outline

# Code that mentions one of these may look anything up by name.
_DYNAMIC = {"globals", "vars", "eval", "exec", "__import__", "import_module", "modules", "__globals__", "__dict__"}
# The rest of our package dispatches through methods and overloads, so there a module counts whole.
_PLAIN_FUNCTIONS = (f"{PACKAGE}.study", f"{PACKAGE}.figures")
# These packages only list their modules, so running them does not reach those.
_CONTENTS_PAGES = ("", PACKAGE, f"{PACKAGE}.cli")


class Reach:
    """All that `module:function`, or a whole module, can reach: statements of the project, and installed packages."""

    def __init__(self, call: str) -> None:
        module, _, name = call.partition(":")
        self._packages: set[str] = set()
        self._own_packages = {PACKAGE, module.partition(".")[0]}
        self._statements: dict[str, set[Statement]] = {}
        self._followed: set[tuple[str, str]] = set()
        self._whole: set[str] = set()
        self._enter(module, [name] if name else [])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the statements in their order, without comments, docstrings or layout."""
        hashes = [
            (module, [statement.hash for statement in outline(module).statements if statement in reached])
            for module, reached in sorted(self._statements.items())
            if reached
        ]
        return digest(repr(hashes))

    @cached_property
    def versions(self) -> dict[str, str]:
        return {package: _version(package) for package in sorted(self._packages)}

    def _enter(self, module: str, names: list[str]) -> None:
        """Reach `names` in a module from outside it. No names means all of it."""
        homes = import_module(PACKAGE)._HOMES
        if module == PACKAGE and names and names[0] in homes:
            module = f"{PACKAGE}.{homes[names[0]]}"
        if self._is_installed(module):
            self._packages.add(module.partition(".")[0])
            return
        self._run(module)
        is_defined = names and any(statement.defines == names[0] for statement in outline(module).statements)
        if is_defined and not _is_library(module):
            self._follow(module, ".".join(names))
        else:
            self._take_whole(module)

    def _run(self, module: str) -> None:
        """Reach what importing a module does, apart from defining names."""
        if module in self._statements or module in _CONTENTS_PAGES or self._is_installed(module):
            return
        self._statements[module] = set()
        self._run(module.rpartition(".")[0])
        if _is_library(module):
            self._take_whole(module)
            return
        for statement in outline(module).statements:
            if statement.has_effects:
                self._take(module, statement)
        for name, path in outline(module).imported:
            if name == "*":
                self._enter(split_path(path)[0], [])
            elif path.partition(".")[0] != PACKAGE:  # importing ours changes nothing outside it
                self._run(split_path(path)[0])

    def _follow(self, module: str, path: str) -> None:
        """Reach a dotted path as the module itself would look it up."""
        if (module, path) in self._followed:
            return
        self._followed.add((module, path))
        first, dot, rest = path.partition(".")
        for statement in outline(module).statements:
            if statement.defines == first:
                self._take(module, statement)
        for name, meaning in outline(module).imported:
            if name == first:
                self._enter(*split_path(meaning + dot + rest))
            elif name.startswith(f"{path}."):  # a package that is passed around takes its modules along
                self._enter(*split_path(meaning))

    def _take(self, module: str, statement: Statement) -> None:
        self._statements[module].add(statement)
        for path in statement.uses:
            self._follow(module, path)
            if not _DYNAMIC.isdisjoint(path.split(".")):
                self._take_whole(module)

    def _take_whole(self, module: str) -> None:
        if module in self._whole:
            return
        self._whole.add(module)
        self._statements.setdefault(module, set()).update(outline(module).statements)
        for _, path in outline(module).imported:
            self._enter(*split_path(path))
        if module.partition(".")[0] != PACKAGE:
            for name in _quoted_names(module):
                self._enter(split_path(name)[0], [])

    def _is_installed(self, module: str) -> bool:
        top = module.partition(".")[0]
        return top not in self._own_packages and installer(top) is not None


@cache
def reach(call: str) -> Reach:
    return Reach(call)


@cache
def _version(package: str) -> str:
    found = installer(package)
    return found.version if found else ""


def _is_library(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE and not module.startswith(_PLAIN_FUNCTIONS)


def _quoted_names(module: str) -> set[str]:
    """The strings that could name a module, in a module that imports by name."""
    statements = outline(module).statements
    if not any(path.endswith(("import_module", "__import__")) for statement in statements for path in statement.uses):
        return set()
    nodes = (node for statement in statements for node in ast.walk(statement.node))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return {text for text in texts if all(map(str.isidentifier, text.split(".")))}
