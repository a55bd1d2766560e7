"""A plug-in's fingerprint changes with what it can reach, and with nothing else."""

import importlib
import sys

import pytest

from dpshrink.numerics import sources
from dpshrink.study.fingerprints import outline
from dpshrink.study.fingerprints.reach import Reach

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
        for function in [*vars(sources).values(), outline.outline]:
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
    ],
)
def test_an_edit_counts_only_if_it_is_reached(write, function, old, new, reruns):
    files = FILES | {"hidden.py": "def value(): return 19\n"}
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
    assert Reach("user:method").versions == ({"vendored": "1.5"} if is_installed else {})


def test_an_estimator_is_its_module_however_it_is_named():
    assert Reach("dpshrink:fit_npmle").fingerprint == Reach("dpshrink.estimators.npmle").fingerprint
