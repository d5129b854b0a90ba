"""Threads that outlive the program, forked children, and the limits on a process."""

import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import pyaan
from pyaan.aan import train
from pyaan.runtime import machine

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run(script):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, env=env
    )


@pytest.mark.parametrize(
    "work",
    [
        "model.predict('good')",
        "model.predict_proba(texts * 500)",
        "model.explain(texts[0])",
        "pyaan.train(texts, labels, epochs=20_000, progress=False)",
    ],
)
def test_a_program_ends_cleanly_while_daemon_threads_work(work):
    done = run(f"""
import threading, time, pyaan
texts, labels = ["très good " * 20, "bad"] * 20, ["p", "n"] * 20
model = pyaan.train(texts, labels)
def serve():
    while True:
        {work}
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
time.sleep(0.3)
raise SystemExit(7)
""")
    assert (done.returncode, done.stderr) == (7, "")


@linux_only
@pytest.mark.skipif(machine.usable_cpus() < 2, reason="needs two CPUs")
@pytest.mark.parametrize("before_the_fork", ["import pyaan", ""])
def test_the_aan_trains_in_a_child_whose_parent_has_used_torchs_threads(before_the_fork):
    done = run(f"""
import multiprocessing, torch
{before_the_fork}
def train():
    import pyaan
    from pyaan.data import synthetic
    data = synthetic.reports(100)
    pyaan.train(data.train, label="carcinoma", target="necrosis", keywords=data.keywords, epochs=1, threads=2)
torch.set_num_threads(2)
torch.ones(1 << 22).exp()
child = multiprocessing.get_context("fork").Process(target=train, daemon=True)
child.start()
child.join(100)
print(child.exitcode)
""")
    assert done.stdout == "0\n"
    assert "torch gets one thread" in done.stderr


def test_numpys_blas_has_one_thread_while_the_aan_trains(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, prepare = [], train.prepare
    monkeypatch.setattr(train, "prepare", lambda *a, **k: seen.append(counts()) or prepare(*a, **k))
    with threadpool_limits(2, "blas"):
        pyaan.train(["good", "bad"] * 9, [1, 0] * 9, unlabeled=["good", "bad"], epochs=1, threads=2)
        assert (seen, counts()) == ([{1}], {2})


@linux_only
def test_a_table_that_exceeds_ulimit_v_is_refused_with_the_remedy():
    done = run("""
import resource, pyaan
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (400 << 20),) * 2)
data = ["good", "bad"] * 20, ["p", "n"] * 20
print(pyaan.train(*data, threads=1).predict("good"))
pyaan.train(*data, threads=1, buckets=2**27)
""")
    assert done.stdout == "p\n"
    assert "SettingsError" in done.stderr and "lower buckets" in done.stderr


@linux_only
def test_a_command_that_cannot_load_torch_under_ulimit_v_says_so():
    done = run("""
import resource, pyaan.cli
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (100 << 20),) * 2)
raise SystemExit(pyaan.cli.main(["info"]))
""")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "'ulimit -v' allows" in done.stderr


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/memory.max": 1 << 28, "slurm/cpu.max": "50000 100000"}),
        ("0::/job", {"job/memory.max": "max", "job/memory.high": 1 << 28, "job/cpu.max": "50000 100000"}),
        (
            "4:memory:/slurm/job/step\n2:cpu,cpuacct:/slurm",
            {
                "memory/memory.limit_in_bytes": 1 << 62,
                "memory/slurm/job/memory.limit_in_bytes": 1 << 28,
                "cpu/slurm/cpu.cfs_quota_us": 50000,
                "cpu/slurm/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_a_limit_on_any_enclosing_control_group_counts(tmp_path, monkeypatch, groups, files):
    for name, content in {"cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "PROCESS", tmp_path)
    assert (machine._memory_quota.__wrapped__(), machine._cpu_quota.__wrapped__()) == (1 << 28, 0.5)
