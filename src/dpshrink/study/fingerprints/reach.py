"""The code that some functions can reach, found without running it. When in doubt, more is counted.

Users' modules may do anything, so their classes count whole, and so does whatever calls something as they load.
This package is read more finely. A method counts if reached code names it, and a call at the top of a module counts
if it fills a registry that reached code reads.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from dpshrink.numerics.sources import PACKAGE, digest, installer, split_path, submodules
from dpshrink.study.fingerprints.outline import Statement, outline

# Code that mentions one of these may look anything up by name.
_DYNAMIC = {"globals", "vars", "eval", "exec", "__import__", "import_module", "modules", "__globals__", "__dict__"}
_VARIABLES = (ast.Name, ast.Attribute, ast.Subscript)
# These packages only list their modules, so running them does not reach those.
_CONTENTS_PAGES = ("", PACKAGE, f"{PACKAGE}.cli")


class Reach:
    """All that some `module:function`s, or whole modules, can reach: statements of the project, and packages.

    They are read together, since one may call the methods of an object that another made.
    """

    def __init__(self, *calls: str) -> None:
        self.packages: set[str] = set()  # the installed ones
        self.statements: dict[str, set[Statement]] = {}
        self._own_packages = {PACKAGE, *(call.partition(":")[0].partition(".")[0] for call in calls)}
        self._followed: set[tuple[str, str]] = set()
        self._whole: set[str] = set()
        self._methods: list[tuple[str, Statement]] = []  # of the classes reached, and not yet named
        self._attributes: set[str] = set()
        self._names_any_method = False
        for call in calls:
            module, _, name = call.partition(":")
            self._enter(module, [name] if name else [])
        while found := self._named_methods() or list(self._registrations()):
            for module, statement in found:
                self._take(module, statement)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the statements in their order, without comments, docstrings, layout or unread error messages."""
        wording = any(statement.reads_errors for statement in self._all())
        hashes = [
            (module, [part.hash if wording else part.hash_without_wording for part in _in_order(reached)])
            for module, reached in sorted(self.statements.items())
            if reached
        ]
        return digest(repr(hashes))

    def _all(self) -> list[Statement]:
        return [statement for reached in self.statements.values() for statement in reached]

    def _enter(self, module: str, names: list[str]) -> None:
        """Reach `names` in a module from outside it. No names means all of it."""
        if self._is_installed(module):
            self.packages.add(module.partition(".")[0])
            return
        self._run(module)
        if names and (names[0] in outline(module).definitions or names[0] in outline(module).imported_names):
            self._follow(module, ".".join(names))
        else:
            self._take_whole(module)

    def _run(self, module: str) -> None:
        """Reach what importing a module does, apart from defining names."""
        if module in self.statements or module in _CONTENTS_PAGES or self._is_installed(module):
            return
        self.statements[module] = set()
        self._run(module.rpartition(".")[0])
        for statement in outline(module).statements:
            if not statement.is_plain_definition or (statement.runs and not _is_ours(module)):
                self._take(module, statement)
        for name, path in outline(module).imported:
            if name == "*":
                self._enter(split_path(path)[0], [])
            else:
                self._run(split_path(path)[0])

    def _follow(self, module: str, path: str) -> None:
        """Reach a dotted path as the module itself would look it up."""
        if (module, path) in self._followed:
            return
        self._followed.add((module, path))
        statements, places = _meanings(module, path)
        for statement in statements:
            self._take(module, statement)
        for home, names in places:
            self._enter(home, names)

    def _take(self, module: str, statement: Statement) -> None:
        methods = statement.methods if _has_only_our_callers(module, statement) else []
        statement = statement.shell if methods else statement
        if statement in self.statements.setdefault(module, set()):
            return
        self.statements[module].add(statement)
        self._methods += [(module, method) for method in methods]
        self._attributes |= statement.attributes
        # In our code, a variable that holds a method's name got it from a plain string.
        self._names_any_method |= any(not (_is_ours(module) and isinstance(n, _VARIABLES)) for n in statement.lookups)
        for path in statement.uses:
            self._follow(module, path)
        if _is_dynamic(statement):
            self._names_any_method |= not _is_ours(module)
            self._take_whole(module)

    def _take_whole(self, module: str) -> None:
        if module in self._whole:
            return
        self._whole.add(module)
        for statement in outline(module).statements:
            self._take(module, statement)
        for _, path in outline(module).imported:
            self._enter(*split_path(path))
        for name in _quoted_names(module):
            self._enter(split_path(name)[0], [])

    def _named_methods(self) -> list[tuple[str, Statement]]:
        return [
            (module, method)
            for module, method in self._methods
            if method not in self.statements[module] and (self._names_any_method or method.defines & self._attributes)
        ]

    def _registrations(self) -> Iterator[tuple[str, Statement]]:
        """The definitions that reached code may find without naming them: in a registry, or among subclasses."""
        statements = self._all()
        read = {name for statement in statements for name in statement.reads}
        registries = read & {name for statement in statements for name in statement.variables}
        for module, reached in self.statements.items():
            for statement in outline(module).statements:
                if not statement.runs or statement in reached or (statement.bases and statement.shell in reached):
                    continue
                is_subclass = statement.bases and "__subclasses__" in read
                if is_subclass or any(_filled_by(module, path) & registries for path in statement.runs):
                    yield module, statement

    def _is_installed(self, module: str) -> bool:
        top = module.partition(".")[0]
        return top not in self._own_packages and installer(top) is not None


@cache
def reach(*calls: str) -> Reach:
    return Reach(*calls)


@cache
def _meanings(module: str, path: str) -> tuple[list[Statement], list[tuple[str, list[str]]]]:
    """What a dotted path may mean in a module: its own definitions, and names in the modules that it imports."""
    first, dot, rest = path.partition(".")
    places = []
    for name, meaning in outline(module).imported:
        if name == first:
            places.append(split_path(meaning + dot + rest))
        elif name.startswith(f"{path}."):  # a package that is passed around takes its modules along
            places.append(split_path(meaning))
    return outline(module).definitions.get(first, []), places


@cache
def _is_dynamic(statement: Statement) -> bool:
    return any(not _DYNAMIC.isdisjoint(path.split(".")) for path in statement.uses)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


def _in_order(statements: Iterable[Statement]) -> list[Statement]:
    """As in the file, but with imports sorted: one statement holds several."""
    return sorted(statements, key=lambda s: (s.node.lineno, s.node.col_offset, sorted(s.defines)))


def _definitions(module: str, path: str) -> list[tuple[str, Statement]]:
    """The definitions in this package that a dotted path starts from, through any imports."""
    if not _is_ours(module):
        return []
    first, dot, rest = path.partition(".")
    found = [(module, statement) for statement in outline(module).definitions.get(first, [])]
    found = [pair for pair in found if not isinstance(pair[1].node, ast.Import | ast.ImportFrom)]
    for home, names in [split_path(path + dot + rest) for name, path in outline(module).imported if name == first]:
        found += _definitions(home, ".".join(names)) if home != module else []
    return found


@cache
def _has_only_our_callers(module: str, statement: Statement) -> bool:
    """Whether a class and all its bases are ours. Another package's base may call any method."""
    bases = [_definitions(module, base) for base in statement.bases]
    return _is_ours(module) and all(found and _has_only_our_callers(*found[0]) for found in bases)


@cache
def _filled_by(module: str, path: str) -> set[str]:
    """The containers that our function or class of this name may fill, itself or through those that it names."""
    pending = _definitions(module, path)
    for home, statement in pending:
        pending += [found for use in statement.uses for found in _definitions(home, use) if found not in pending]
    shared = {name for _, statement in pending for name in statement.variables}
    return shared & {name for _, statement in pending for name in statement.writes}


@cache
def _quoted_names(module: str) -> set[str]:
    """The modules that strings could name, or complete as "package." does, in a module that imports by name."""
    statements = outline(module).statements
    if not any(path.endswith(("import_module", "__import__")) for statement in statements for path in statement.uses):
        return set()
    nodes = (node for statement in statements for node in ast.walk(statement.node))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    names = {text for text in texts if all(map(str.isidentifier, text.split(".")))}
    packages = {text[:-1] for text in texts if re.fullmatch(r"(\w+\.)+", text)} - set(_CONTENTS_PAGES)
    names |= {name for package in packages for name in submodules(package)}
    return set(filter(_is_ours, names)) if _is_ours(module) else names
