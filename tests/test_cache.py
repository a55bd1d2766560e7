"""Machine code is cached only where it cannot be stale."""

import os
import subprocess
import sys

KERNELS = """
from dpshrink.numerics.jit import kernel
from callee import value

@kernel
def answer():
    return value()
"""
CALLEE = "from dpshrink.numerics.jit import helper\n\n@helper\ndef value():\n    return {}\n"


def run(folder, value, **environment):
    if not (folder / "kernels.py").exists():
        (folder / "kernels.py").write_text(KERNELS)
    (folder / "callee.py").write_text(CALLEE.format(value))
    code = "from kernels import answer; print(answer(), len(answer.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | environment
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, env=environment, text=True).split()


def test_an_edited_callee_or_another_cpu_gets_its_own_cache(tmp_path):
    assert run(tmp_path, 1) == ["1", "0"]
    assert run(tmp_path, 1) == ["1", "1"]
    assert run(tmp_path, 2) == ["2", "0"]
    assert run(tmp_path, 2, NUMBA_CPU_NAME="generic") == ["2", "0"]
    assert len(list((tmp_path / "cache").iterdir())) == 3


def test_without_a_place_to_write_nothing_is_written(tmp_path):
    assert run(tmp_path, 1, NUMBA_CACHE_DIR=str(tmp_path / "kernels.py" / "not a folder")) == ["1", "0"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["callee.py", "kernels.py"]


def test_a_fingerprint_covers_the_package_around_a_module(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/method.py").write_text("import numpy\n")
    code, seen = "from dpshrink.numerics.sources import fingerprint; print(fingerprint('lab.method'))", []
    for level in (1, 2, 1):
        (tmp_path / "lab/__init__.py").write_text(f"LEVEL = {level}\n")
        seen.append(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))
    assert seen[0] == seen[2] != seen[1]
