"""A private copy of the project, in which the tests run Snakemake itself."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[2]
PLUGINS = '''
import ctypes, os, signal, time
from pathlib import Path

def halve(z, seed):
    """Misbehaves on its third dataset, in the way that the file `fault` names."""
    with open("calls", "a") as file:
        print(seed, os.getpid(), file=file)
    seeds = list(dict.fromkeys(line.split()[0] for line in open("calls")))
    fault = Path("fault").read_text() if Path("fault").exists() and seeds.index(str(seed)) == 2 else ""
    if fault == "raise":
        raise ArithmeticError("no luck")
    if fault in ("crash", "hang") and os.fork() == 0:  # a child that holds the worker's pipes
        time.sleep(600)
        os._exit(0)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang":
        Path("hanging.tmp").write_text(str(os.getpid()))
        Path("hanging.tmp").rename("hanging")
        ctypes.PyDLL(None).sleep(600)  # holds the GIL, as compiled code may
    return {"nan": z * float("nan"), "shape": z[1:]}.get(fault, z / 2)
'''


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for part in ("config", "envs", "profiles", "scripts", "workflow"):
            self.copy(part)
        shutil.copy(ROOT / "Snakefile", folder)
        (folder / "mine.py").write_text(PLUGINS)
        self.environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.environment["PYTHONPATH"] = str(ROOT / "src")
        self.prefix = []

    def copy(self, part):
        """A test that edits the package copies "src" too, and pays for compiling it."""
        shutil.copytree(ROOT / part, self.folder / part, ignore=shutil.ignore_patterns("__pycache__"))

    def configure(self, methods, defined=None, **study):
        """Replace the config by one small study, `toy`, which may use the methods `defined`."""
        toy = {"scenario": "dpshrink.study.scenarios:sparse", "grid": {"n": 40, "nonzero": 4, "signal": [3, 6]}}
        config = {
            "methods": {
                "bnp": {"call": "dpshrink:fit_dp", "options": {"sampler": "gibbs", "burn_in": 20, "sweeps": 100}},
                "npmle": {"call": "dpshrink:fit_npmle"},
                "oracle": {"call": "dpshrink:separable_oracle"},
                "halve": {"call": "mine:halve"},
                **(defined or {}),
            },
            "studies": {"toy": toy | {"methods": methods, "replicates": 4} | study},
        }
        (self.folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return self

    def start(self, *arguments, cores=2):
        command = [*self.prefix, "snakemake", *arguments, *(["--cores", str(cores)] if cores else [])]
        options = {"cwd": self.folder, "env": self.environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, text=True, **options)

    def finish(self, process, succeeds=True):
        try:
            output = process.communicate(timeout=300)[0]
        finally:
            process.kill()
        assert (process.returncode == 0) == succeeds, output
        return output

    def run(self, *arguments, cores=2, succeeds=True):
        return self.finish(self.start(*arguments, cores=cores), succeeds)

    def simulated(self, *arguments):
        """Run, and return the (cell, method, span) of every simulation job."""
        output = self.run(*arguments, "--printshellcmds")
        return set(re.findall(r"output: \S+/records/(\S+?)/(\S+?)/\w+/([\d-]+)\.jsonl", output))

    def command(self, *arguments):
        """Run `dpshrink`, and return what it printed."""
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        return subprocess.check_output(["dpshrink", *arguments], text=True, **options)

    def numbers(self, name="toy/replicates.csv"):
        return pd.read_csv(self.folder / "results" / name).drop(columns="cpu_seconds")

    def edit(self, name, old, new):
        """Change a file but not its time stamp."""
        path = self.folder / name
        text, status = path.read_text(), path.stat()
        assert old in text
        path.write_text(text.replace(old, new))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a project")


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The numbers of `halve` and `npmle` from a plain local run."""
    project = Project(tmp_path_factory.mktemp("undisturbed")).configure(["halve", "npmle"])
    project.run("toy")
    return project.numbers()


@pytest.fixture
def make_project():
    return Project
