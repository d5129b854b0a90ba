"""Asking for CUDA, and what pyaan says about it."""

import runpy
from pathlib import Path

import pytest
import torch

import pyaan
from pyaan.cli import info, main
from pyaan.ops import self_check
from pyaan.runtime import devices

nvcc = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "nvcc.py"))


@pytest.fixture
def machine(monkeypatch):
    def pretend(*, kernels=True, toolkit="13.0", gpus=2, load_problem=""):
        monkeypatch.setattr(devices, "cuda_build", lambda: "CUDA 13.0 for sm_90" if kernels else None)
        monkeypatch.setattr(torch.version, "cuda", toolkit)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.ops.pyaan_cuda, "problem", lambda: load_problem, raising=False)

    return pretend


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"kernels": False}, "built without CUDA kernels"),
        ({"toolkit": None}, "has no CUDA support"),
        ({"kernels": False, "toolkit": None}, "without CUDA kernels.*has no CUDA support"),
        ({"gpus": 0}, "finds no GPU"),
        ({"load_problem": "no kernel image"}, "no kernel image"),
        ({"gpus": 1}, "needs GPU 1, but only 1 can be seen"),
    ],
)
@pytest.mark.parametrize(
    "model", [{}, {"keywords": {"label": ["a"], "b": ["b"]}, "target": "b"}], ids=["scbow", "aan"]
)
def test_training_names_the_missing_part_before_it_reads_the_data(machine, state, message, model):
    machine(**state)
    with pytest.raises(pyaan.SettingsError, match=f'device="cuda:1".*{message}'):
        pyaan.train("no such file.csv", device="cuda:1", **model)


def test_under_torchrun_each_rank_takes_its_own_gpu(machine, monkeypatch):
    machine()
    assert devices.resolve("cuda") == torch.device("cuda:0")
    for name, value in {
        "RANK": "3",
        "LOCAL_RANK": "1",
        "WORLD_SIZE": "4",
        "MASTER_ADDR": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    assert devices.resolve("cuda") == torch.device("cuda:1")
    assert devices.resolve("cuda:0") == torch.device("cuda:0")


def test_info_says_what_was_built_and_why_there_is_no_gpu(machine, capsys):
    machine(gpus=0)
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    for fact in (pyaan.__version__, pyaan._core.active_isa(), "CUDA 13.0 for sm_90", "finds no GPU"):
        assert fact in printed


def test_the_check_that_info_runs_passes_on_the_cuda_kernels(cuda):
    expected = self_check.results_on("cpu")
    for op, found in cuda.run(self_check.results_on).items():
        assert self_check.largest_error(found, expected[op]) <= self_check.TOLERANCE, op


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_info_fails_when_an_op_disagrees(monkeypatch, factor):
    results = {"cpu": self_check.results_on("cpu"), "cuda": self_check.results_on("cpu")}
    results["cuda"]["bigram_bag"][-1] *= factor
    monkeypatch.setattr(self_check, "results_on", results.get)
    with pytest.raises(pyaan.PyaanError, match="disagree on bigram_bag:"):
        info.check_ops("cuda")


@pytest.mark.parametrize(
    ("architectures", "code"),
    [
        (nvcc["DEFAULT_ARCHITECTURES"], ["sm_80", "sm_90", "compute_90"]),
        ("8.6 12.0+PTX", ["sm_86", "sm_120", "compute_120"]),
        ("Hopper;9.0;9.0a", ["sm_90", "compute_90", "sm_90a"]),
    ],
)
def test_the_build_reads_torchs_architecture_lists(architectures, code):
    assert [flag.rpartition("=")[2] for flag in nvcc["gencode_flags"](architectures)] == code


def test_the_build_names_an_architecture_that_it_cannot_read():
    with pytest.raises(SystemExit, match="'sm_90'"):
        nvcc["gencode_flags"]("8.0;sm_90")
