"""The workflow on real Slurm daemons, which listen on loopback in namespaces of their own."""

import os
import re
import shutil
import socket
import subprocess

import pandas as pd
import psutil
import pytest
from waiting import wait_for

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/test/munge.socket
StateSaveLocation=/run/test/state
SlurmdSpoolDir=/run/test/spool
SlurmctldPidFile=/run/test/slurmctld.pid
SlurmdPidFile=/run/test/slurmd.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ReturnToService=2
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
KillWait=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=debug Nodes={host} Default=YES MaxTime=INFINITE State=UP
"""
START = """
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mount -t tmpfs -o mode=755 tmpfs /run
mount --bind "$1" /etc/slurm
mkdir -p /run/test/state /run/test/spool
mungekey --create --keyfile /run/test/key
munged --force --key-file /run/test/key --socket /run/test/munge.socket --pid-file /run/test/munge.pid \\
    --log-file /run/test/munge.log --seed-file /run/test/munge.seed
slurmctld -D &
slurmd -D &
touch "$1/started"
wait
"""


@pytest.fixture
def cluster(tmp_path):
    """The prefix that runs a command inside a one-node cluster."""
    needed = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
    if missing := [program for program in needed if not shutil.which(program)]:
        pytest.skip(f"Slurm is not installed: no {', '.join(missing)}")
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("starting Slurm in a namespace needs root")
    folder = tmp_path / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(SLURM_CONF.format(host=socket.gethostname().split(".")[0]))
    # Every daemon and job is in the new PID namespace, so all of them end with its first process.
    namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    holder = subprocess.Popen([*namespaces, "sh", "-c", START, "sh", folder])
    try:
        wait_for((folder / "started").exists, 30)
        prefix = ["nsenter", "--target", str(psutil.Process(holder.pid).children()[0].pid), "--net", "--mount", "--pid"]
        wait_for(lambda: b"idle" in subprocess.run([*prefix, "sinfo", "-h"], capture_output=True).stdout, 60)
        yield prefix
    finally:
        holder.kill()
        holder.wait()


def start_on(cluster, project, target, **stand_ins):
    """Start Snakemake with the Slurm profile, and with shell scripts in place of some of Slurm's commands."""
    folder = project.folder / "bin"
    folder.mkdir()
    for name, script in stand_ins.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    project.environment["PATH"] = f"{folder}{os.pathsep}{project.environment['PATH']}"
    project.prefix = [*cluster, "env", "--chdir", str(project.folder)]
    hurry = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=1", "--latency-wait=1"]
    profile = ["--profile", "profiles/slurm", "--default-resources", "slurm_partition=debug"]
    return project.start(target, *hurry, *profile, cores=None)


def test_without_accounting_purged_jobs_end_and_a_cancelled_one_is_retried(
    cluster, tmp_path, make_project, undisturbed
):
    project = make_project(tmp_path / "project").configure(["halve", "npmle"])
    (project.folder / "fault").write_text("hang")
    forgetful = (
        f'listed=$({shutil.which("squeue")} "$@") || exit; echo "$listed" | grep -v -e COMPLETED -e CANCELLED; exit 0'
    )
    project.environment["SQUEUE_PARTITION"] = "another"  # which would hide every job
    snakemake = start_on(cluster, project, "toy", squeue=forgetful, scontrol="echo MinJobAge = 2 sec")
    wait_for((project.folder / "hanging").exists)
    environment = subprocess.check_output(
        [*cluster, "cat", f"/proc/{(project.folder / 'hanging').read_text()}/environ"]
    )
    (project.folder / "fault").unlink()
    subprocess.run([*cluster, "scancel", re.search(rb"SLURM_JOB_ID=(\d+)", environment)[1]], check=True)
    output = project.finish(snakemake)

    pd.testing.assert_frame_equal(project.numbers(), undisturbed, check_exact=True)
    jobs = subprocess.check_output([*cluster, "squeue", "-h", "--states=all", "--sort=i", "--format=%T %m"], text=True)
    assert sorted(jobs.splitlines()) == ["CANCELLED 1500M", *["COMPLETED 1500M"] * 3, "COMPLETED 3000M"], output


def test_with_accounting_sacct_is_asked(cluster, tmp_path, make_project):
    project = make_project(tmp_path / "project").configure(["halve"], grid={"n": 40, "nonzero": 4, "signal": 3})
    accounts = f'case "$*" in *JobIdRaw,State*) {shutil.which("squeue")} -h --states=all --format="%i|%T";; esac'
    project.finish(start_on(cluster, project, "toy", sacct=accounts, squeue="exit 1"))
    assert len(project.numbers()) == 4


def test_the_papers_study_is_a_few_submissions_that_ask_for_little(project):
    output = project.run("table1", "admissibility", "--profile", "profiles/slurm", "--dry-run", cores=None)
    assert re.search(rf"^simulate +{48 + 24}$", output, re.MULTILINE)
    assert set(re.findall(r"runtime=(\d+)", output)) == {"6"}
