"""A plug-in's fingerprint changes with what it can reach, and with nothing else."""

import ast
import importlib
import sys

import pytest

from dpshrink.numerics import sources
from dpshrink.study import ROOT
from dpshrink.study.fingerprints import outline, reach
from dpshrink.study.fingerprints.describe import calls_of, describe_code
from dpshrink.study.fingerprints.reach import Reach
from dpshrink.study.planning.config import parse_config, read_configs
from dpshrink.study.planning.plan import make_plan
from dpshrink.study.replicate import run_replicate

PLUGINS = '''
"""The module's docstring."""
import functools
import lab.tools
import patcher
from lab.deep.inner import nested
from helpers import used, unused

LEVEL = 1
SPARE = 2
TABLE = {}
TABLE["key"] = 3

def register(function):
    TABLE[function.__name__] = function

@register
def registered():
    return 4

class Rule:
    def apply(self):
        return 5

def method(z):
    """The method's docstring."""
    from late import lazily
    return LEVEL + used() + lab.tools.near() + Rule().apply() + lazily() + nested() + TABLE["key"]  # a comment

@functools.cache
def other(z):
    return SPARE + unused() + 6

def by_name(z):
    return globals()["other"](z)

def by_module(z):
    return getattr(lab.tools, "far")()

def by_import(z):
    return __import__("hidden").value()

def by_prefix(z):
    return __import__(f"lab.deep.{z}")

if __name__ == "__main__":
    print(7)
'''
FILES = {
    "plugins.py": PLUGINS,
    "helpers.py": "def used(): return 10\ndef unused(): return 11\n",
    "late.py": "def lazily(): return 12\n",
    "patcher.py": "import math\nmath.tau = 13\n",
    "lab/__init__.py": "print(14)\n",
    "lab/tools.py": "from .base import root\ndef near(): return root() + 15\ndef far(): return 16\n",
    "lab/base.py": "def root(): return 17\n",
    "lab/deep/inner.py": "def nested(): return 18\n",
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write files on the import path, and forget all that was read before."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        for function in [*vars(sources).values(), *vars(reach).values(), outline.outline]:
            if hasattr(function, "cache_clear"):
                function.cache_clear()

    yield write
    write({})


@pytest.mark.parametrize(
    ("function", "old", "new", "reruns"),
    [
        *[("method", f" {number}", " 99", True) for number in (3, 4, 5, 10, 12, 13, 15, 17, 18)],
        *[("method", f" {number}", " 99", False) for number in (2, 6, 11, 16)],
        ("method", "LEVEL = 1", "LEVEL = True", True),
        ("method", "print(14)", "print(99)", True),
        ("method", "print(7)", "print(99)", False),
        ("method", "docstring", "words", False),
        ("method", "  # a comment", "\n\n", False),
        ("method", "used, unused", "unused, used, more", False),
        ("method", "import used", "import unused as used", True),
        ("by_name", " 11", " 99", True),
        ("by_module", " 16", " 99", True),
        ("by_import", " 19", " 99", True),
        ("by_prefix", " 20", " 99", True),
    ],
)
def test_an_edit_counts_only_if_it_is_reached(write, function, old, new, reruns):
    files = FILES | {"hidden.py": "def value(): return 19\n", "lab/deep/unnamed.py": "VALUE = 20\n"}
    assert any(old in text for text in files.values())
    write(files)
    before = Reach(f"plugins:{function}").fingerprint
    write({name: text.replace(old, new) for name, text in files.items()})
    assert (Reach(f"plugins:{function}").fingerprint != before) == reruns
    assert "plugins" not in sys.modules


@pytest.mark.parametrize(
    ("metadata", "is_installed"),
    [
        ({"Other_Name-1.5.dist-info/RECORD": "vendored/__init__.py,,\n"}, True),
        ({"vendored.egg-info/top_level.txt": "vendored\n"}, True),
        ({"vendored-1.5.dist-info/RECORD": "__editable__.vendored.pth,,\n"}, False),
        ({"vendored.egg-info/top_level.txt": "vendored\n", "vendored.egg-info/SOURCES.txt": "setup.py\n"}, False),
    ],
)
def test_metadata_tells_a_package_from_project_code_in_any_folder(write, metadata, is_installed):
    folder = next(iter(metadata)).partition("/")[0]
    write(metadata | {f"{folder}/METADATA": "Name: x\nVersion: 1.5\n"})
    write({"user.py": "import vendored\ndef method(): return vendored.VALUE\n"})
    seen = []
    for value in (1, 2):
        write({"vendored/__init__.py": f"VALUE = {value}\n"})
        seen.append((Reach("user:method").fingerprint, sources.fingerprint("user")))
    assert [before == after for before, after in zip(*seen, strict=True)] == [is_installed] * 2
    assert describe_code("user:method")["packages"] == ({"vendored": "1.5"} if is_installed else {})


LIBRARY = """
from ours.base import BY_NAME, Base

UNUSED = abs(-20)
LOW, HIGH = 21, 22

def register(value):
    BY_NAME["extra"] = value

REGISTERED = register(23)

class Made(Base):
    def __len__(self):
        return 24
    def called(self):
        raise ValueError("a message")
    def quoted(self):
        return 25
    def for_the_metric(self):
        return 26
    def saved(self, path: int):
        return 27

class Stranger(Base):
    def called(self):
        return 28

class Listener(dict):
    def called_by_its_base(self):
        return 29

def method(z: float):
    return [getattr(Made(), name) for name in ["quoted"]], Made().called(), Listener(), LOW

def metric(fit):
    return fit.for_the_metric()

def by_name(z):
    return BY_NAME[z].called()

def built_name(z):
    return getattr(Made(), f"s{z}")

def catching(z):
    try:
        Made().called()
    except ValueError as error:
        return "message" in str(error)
"""
BASE = "BY_NAME = {}\nclass Base:\n    def __init_subclass__(cls):\n        BY_NAME[cls.__name__] = cls\n"


@pytest.mark.parametrize(
    ("functions", "old", "reruns"),
    [
        *[("method", old, True) for old in ("21", "24", "25", "29", "ValueError(")],
        *[("method", old, False) for old in ("20", "23", "26", "27", "28", "a message", "float")],
        ("method metric", "26", True),
        ("by_name", "23", True),
        ("by_name", "28", True),
        ("built_name", "27", True),
        ("catching", "a message", True),
    ],
)
def test_our_own_package_is_read_by_method_and_constant(write, monkeypatch, functions, old, reruns):
    monkeypatch.setattr(reach, "PACKAGE", "ours")
    seen = []
    for text in (LIBRARY, LIBRARY.replace(old, "9" + old if old.isdigit() else "x" + old)):
        write({"ours/library.py": text, "ours/base.py": BASE})
        seen.append(Reach(*(f"ours.library:{name}" for name in functions.split())).fingerprint)
    assert (seen[0] != seen[1]) == reruns


QUICK = parse_config(read_configs([ROOT / "config/config.yaml", ROOT / "config/quick.yaml"]))


def test_table_1_reaches_no_other_studys_prior_and_no_saving():
    for task in make_plan(QUICK, "table1", "host").tasks:
        statements = Reach(*calls_of(task.spec)).statements
        assert not statements.get("dpshrink.posterior.saving")
        assert {name for part in statements["dpshrink.study.scenarios"] for name in part.defines} == {"np", "sparse"}


@pytest.mark.parametrize("study", ["table1", "calibration", "estimated_se", "counts", "dependence"])
def test_every_function_that_a_replicate_runs_is_in_its_fingerprint(study):
    for task in {task.method: task for task in make_plan(QUICK, study, "host").tasks}.values():
        if "script" in task.spec["method"]["options"]:
            continue
        run_replicate(task.spec, 0)  # imports and compiles
        ran = set()
        sys.setprofile(lambda frame, *_, ran=ran: ran.add((frame.f_globals.get("__name__", ""), frame.f_code)))
        try:
            run_replicate(task.spec, 0)
        finally:
            sys.setprofile(None)
        statements = Reach(*calls_of(task.spec)).statements
        ours = [(module, code) for module, code in ran if module.startswith("dpshrink.") and code.co_filename[0] != "<"]
        assert len(ours) > 5
        for module, code in ours:
            assert code.co_firstlineno in lines_of(statements.get(module, [])), f"{module}:{code.co_qualname}"


def lines_of(statements):
    return {getattr(node, "lineno", 0) for statement in statements for node in ast.walk(statement.node)}
