"""Machine code is cached only where it cannot be stale."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dpshrink.numerics import jit

KERNELS = """
from dpshrink.numerics.jit import kernel
from callee import value

@kernel
def answer(units):
    return value() + units.more()
"""
FAMILY = """
from typing import NamedTuple
from dpshrink.numerics.jit import compiled_methods

@compiled_methods
class Units(NamedTuple):
    z: int

    def more(self):
        return {}
"""
MAIN = """
from dpshrink.numerics.jit import on_compiling
from family import Units
from kernels import answer

compiled = []
with on_compiling(lambda: compiled.append(1)):
    print(answer(Units(0)), "compiled" if compiled else "cached")
"""
CALLEE = "from dpshrink.numerics.jit import helper\n\n@helper\ndef value():\n    return {}\n"


def run(folder, value, by_family=0, prefix=(), **environment):
    if not (folder / "kernels.py").exists():
        (folder / "kernels.py").write_text(KERNELS)
        (folder / "main.py").write_text(MAIN)
    (folder / "family.py").write_text(FAMILY.format(by_family))
    (folder / "callee.py").write_text(CALLEE.format(value))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | environment
    return subprocess.check_output(
        [*prefix, sys.executable, "-B", "main.py"], cwd=folder, env=environment, text=True
    ).split()


def test_an_edited_callee_or_another_cpu_gets_its_own_cache(tmp_path):
    assert run(tmp_path, 1) == ["1", "compiled"]
    assert run(tmp_path, 1) == ["1", "cached"]
    assert run(tmp_path, 2) == ["2", "compiled"]
    assert run(tmp_path, 2, NUMBA_CPU_NAME="generic") == ["2", "compiled"]
    assert len(list((tmp_path / "cache").iterdir())) == 3


def test_an_edit_to_a_family_that_the_kernel_does_not_import_is_noticed(tmp_path):
    assert run(tmp_path, 1, by_family=10) == ["11", "compiled"]
    assert run(tmp_path, 1, by_family=20) == ["21", "compiled"]
    assert run(tmp_path, 1, by_family=10) == ["11", "cached"]


def test_a_full_cache_disk_only_costs_a_compilation(tmp_path):
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("mounting a small disk needs root")
    (tmp_path / "cache").mkdir()
    script = 'mount -t tmpfs -o size=4k tmpfs cache; "$@"; "$@"'
    assert run(tmp_path, 1, prefix=["unshare", "-m", "sh", "-c", script, "sh"]) == ["1", "compiled"] * 2


def test_without_a_place_to_write_nothing_is_written(tmp_path):
    assert run(tmp_path, 1, NUMBA_CACHE_DIR=str(tmp_path / "kernels.py" / "not a folder")) == ["1", "compiled"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["callee.py", "family.py", "kernels.py", "main.py"]


def test_a_fingerprint_covers_the_package_around_a_module(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/method.py").write_text("import numpy\n")
    code, seen = "from dpshrink.numerics.sources import fingerprint; print(fingerprint('lab.method'))", []
    for level in (1, 2, 1):
        (tmp_path / "lab/__init__.py").write_text(f"LEVEL = {level}\n")
        seen.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    assert seen[0] == seen[2] != seen[1]


def test_threads_that_first_compile_at_once_take_turns(monkeypatch, tmp_path):
    """They parse sources to name the cache, and Python 3.11.2's parser fails if two do so together."""
    inside, most = [], []

    def slow_folder(*modules):
        inside.append(1)
        time.sleep(0.05)
        most.append(len(inside))
        inside.pop()
        return tmp_path

    monkeypatch.setattr(jit, "_cache_folder", slow_folder)

    @jit.kernel
    def one():
        return 1

    @jit.kernel
    def two():
        return 2

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda call: call(), [one, two])) == [1, 2]
    assert most == [1, 1]
