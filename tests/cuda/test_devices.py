"""Asking for CUDA, and what pyaan says about it."""

import runpy
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

import pyaan
from pyaan import ops
from pyaan.cli import info, main
from pyaan.data import synthetic
from pyaan.ops import self_check
from pyaan.runtime import devices, distributed
from pyaan.scbow import backends
from pyaan.scbow.backends.torch import trainer

nvcc = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "nvcc.py"))
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_100", "sm_120"]
TORCHRUN = {"RANK": "3", "LOCAL_RANK": "1", "WORLD_SIZE": "4", "MASTER_ADDR": "127.0.0.1"}


@pytest.fixture
def machine(monkeypatch):
    def pretend(*, kernels=True, toolkit="13.0", gpus=2, load_problems=("", "")):
        """Returns the list of the GPUs that get selected."""
        selected = []

        @contextmanager
        def select(index):
            selected.append(index)
            if isinstance(load_problems[index], Exception):
                raise load_problems[index]
            yield

        monkeypatch.setattr(torch.cuda, "device", select)
        monkeypatch.setattr(devices, "cuda_build", lambda: "CUDA 13.0 for sm_90" if kernels else None)
        monkeypatch.setattr(torch.version, "cuda", toolkit)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(
            torch.ops.pyaan_cuda, "problem", lambda: load_problems[selected[-1]], raising=False
        )
        return selected

    return pretend


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"kernels": False}, "built without CUDA kernels"),
        ({"toolkit": None}, "has no CUDA support"),
        ({"kernels": False, "toolkit": None}, "without CUDA kernels.*has no CUDA support"),
        ({"gpus": 0}, "finds no GPU"),
        ({"load_problems": ["", "no kernel image"]}, "GPU 1: no kernel image.*TORCH_CUDA_ARCH_LIST"),
        ({"load_problems": ["", "CUDA driver version is insufficient"]}, "update the NVIDIA driver"),
        ({"load_problems": ["", "out of memory"]}, "it is full"),
        ({"load_problems": ["", RuntimeError("CUDA error: out of memory\nmore")]}, "it is full"),
        ({"gpus": 1}, "needs GPU 1, but only 1 can be seen"),
    ],
)
@pytest.mark.parametrize(
    "model",
    [{"preset": "paper"}, {"keywords": {"label": ["a"], "b": ["b"]}, "target": "b"}],
    ids=["scbow", "aan"],
)
def test_training_names_the_missing_part_before_it_reads_the_data(machine, tmp_path, state, message, model):
    machine(**state)
    (unusable := tmp_path / "empty.csv").touch()
    with pytest.raises(pyaan.SettingsError, match=f'device="cuda:1".*{message}'):
        pyaan.train(unusable, device="cuda:1", **model)


@pytest.mark.parametrize(("words", "warned"), [(10, True), (200, False)])
def test_the_posters_model_says_that_short_texts_are_quicker_on_the_cpu(monkeypatch, recwarn, words, warned):
    def no_gpu(*_):
        raise NotImplementedError

    on_gpu = distributed.Ranks(0, 1, torch.device("cuda"))
    monkeypatch.setattr(backends, "native_backend", lambda problem: trainer.TorchAdam(on_gpu, problem))
    monkeypatch.setattr(trainer, "Poster", no_gpu)
    with pytest.raises(NotImplementedError):
        pyaan.train(["good " * words, "bad " * words] * 20, [1, 0] * 20, preset="paper")
    assert any("more quickly on the CPU" in str(warning.message) for warning in recwarn) == warned


@pytest.mark.parametrize("preset", [None, "fasttext"])
def test_scbow_says_that_the_cpu_is_quicker_and_uses_it(preset):
    reviews = synthetic.reviews(200).train
    with pytest.warns(pyaan.PyaanWarning, match='more quickly on the CPU.*device="cuda"'):
        model = pyaan.train(reviews, preset=preset, device="cuda")
    assert model.settings["device"] == "cpu"
    expected = pyaan.train(reviews, preset=preset).predict_proba(reviews["text"])
    assert np.array_equal(model.predict_proba(reviews["text"]), expected)


def test_under_torchrun_each_rank_takes_its_own_gpu(machine, monkeypatch):
    machine()
    assert devices.resolve("cuda") == torch.device("cuda:0")
    for name, value in TORCHRUN.items():
        monkeypatch.setenv(name, value)
    assert devices.resolve("cuda") == torch.device("cuda:1")
    assert devices.resolve("cuda:0") == torch.device("cuda:0")


def test_a_rank_touches_no_gpu_but_its_own(machine, monkeypatch):
    selected = machine(load_problems=["out of memory", ""])
    for name, value in TORCHRUN.items():
        monkeypatch.setenv(name, value)
    assert devices.resolve("cuda") == torch.device("cuda:1")
    assert selected == [1]


def test_gpu_tensors_go_by_nccl_whatever_group_an_earlier_run_left(monkeypatch):
    for name, value in TORCHRUN.items():
        monkeypatch.setenv(name, value)
    destroyed = []
    monkeypatch.setattr(torch.cuda, "device", lambda _: nullcontext())
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "new_group", lambda backend, timeout: backend)
    monkeypatch.setattr(dist, "get_rank", lambda: 3)
    monkeypatch.setattr(dist, "get_world_size", lambda: 4)
    monkeypatch.setattr(dist, "destroy_process_group", destroyed.append)
    with distributed.join(torch.device("cuda:1")) as ranks:
        assert (ranks._group, ranks._host_group) == ("nccl", "gloo")
    assert destroyed == ["nccl", "gloo"]


def test_the_padding_of_a_sparse_gradient_is_not_sent_to_other_ranks(monkeypatch):
    monkeypatch.setattr(distributed.Ranks, "_gather", lambda self, tensor, group: [tensor, tensor])
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    table = torch.ones(50, 2, requires_grad=True)
    ops.bigram_bag(table, torch.tensor([7, 3] * 10), torch.tensor([0, 20]), sparse=True)[0].sum().backward()
    ranks = distributed.Ranks(0, 2, torch.device("cpu"))
    rows, _ = ranks.gather_rows(table.grad._indices()[0], table.grad._values())
    assert rows.tolist() == [3, 7, 3, 7]


def test_an_allocation_that_fails_inside_an_op_is_named():
    with pytest.raises(pyaan.SettingsError, match="too little memory"), devices.training_on("cpu", 1):
        ops.relevance_pool(torch.empty(0, 2**50), torch.empty(0), torch.tensor([0, 0]))


FAULT = """
import torch
from pyaan import ops
from pyaan.runtime import devices
empty, offsets = torch.empty(0, 2**28, device="cuda"), torch.zeros(2, dtype=torch.int64, device="cuda")
bad = torch.ones(1, 1, device="cuda"), torch.ones(1, device="cuda"), offsets + 5
relevance = bad[1][:0]
with devices.training_on("cuda", 1):
    ops.relevance_pool(*bad)
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        pass
    ops.relevance_pool(empty, relevance, offsets)
"""


def test_a_kernels_fault_is_not_taken_for_too_little_memory(gpu):
    errors = subprocess.run([sys.executable, "-c", FAULT], capture_output=True, text=True).stderr
    assert "offsets must rise" in errors
    assert "CUDA error: device-side assert" in errors
    assert "too little memory" not in errors


def test_a_gpu_that_is_really_full_is_named(gpu):
    empty, offsets = torch.empty(0, 2**40, device="cuda"), torch.tensor([0, 0], device="cuda")
    with pytest.raises(pyaan.SettingsError, match="too little memory"), devices.training_on("cuda", 1):
        ops.relevance_pool(empty, empty.new_empty(0), offsets)


@pytest.mark.parametrize("model", ["aan", "scbow"])
def test_the_callers_default_dtype_and_device_change_nothing(in_torch, model):
    reports = synthetic.reports(200)
    transfer = (
        {"target": "necrosis", "keywords": reports.keywords, "dim": 8, "ngrams": 0}
        if model == "aan"
        else {"preset": "paper"}
    )

    def probabilities():
        trained = in_torch(reports.train, label="carcinoma", epochs=1, **transfer)
        return trained.predict_proba(reports.test["text"])

    expected = probabilities()
    torch.set_default_dtype(torch.float64)
    torch.set_default_device("meta")
    try:
        assert np.array_equal(probabilities(), expected)
        assert (torch.get_default_dtype(), torch.get_default_device().type) == (torch.float64, "meta")
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)


def test_info_checks_the_first_usable_gpu(machine, monkeypatch, capsys):
    machine(load_problems=["out of memory", ""])
    checked = []
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "H100")
    monkeypatch.setattr(info, "check_ops", checked.append)
    assert main(["info"]) == 0
    assert "it is full" in capsys.readouterr().out
    assert checked == ["cuda:1"]


def test_info_checks_the_ops_without_tf32(monkeypatch):
    results, precisions = self_check.results_on("cpu"), set()

    def results_on(_):
        precisions.add(torch.backends.cuda.matmul.fp32_precision)
        return results

    monkeypatch.setattr(self_check, "results_on", results_on)
    torch.set_float32_matmul_precision("high")  # as TORCH_ALLOW_TF32_CUBLAS_OVERRIDE does
    info.check_ops("cuda")
    assert precisions == {"ieee"}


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
        (nvcc["DEFAULT_ARCHITECTURES"], ["sm_75", "sm_80", "sm_90", "compute_90"]),
        ("8.6 12.0+PTX", ["sm_86", "sm_120", "compute_120"]),
        ("Hopper;9.0;9.0a", ["sm_90", "compute_90", "sm_90a"]),
        ("Volta;Ampere+Tegra 5.2 8.0", ["sm_87", "sm_80"]),
        ("native", ["native"]),
    ],
)
def test_the_build_reads_torchs_architecture_lists(architectures, code):
    assert [flag.rpartition("=")[2] for flag in nvcc["gencode_flags"](architectures, CUDA_13)] == code


def test_the_build_names_an_architecture_that_it_cannot_read():
    with pytest.raises(SystemExit, match="'sm_90'"):
        nvcc["gencode_flags"]("8.0;sm_90", CUDA_13)


def test_the_build_goes_on_without_kernels_if_nvcc_knows_none_of_the_architectures():
    with pytest.raises(LookupError, match="none of TORCH_CUDA_ARCH_LIST=Volta"):
        nvcc["gencode_flags"]("Volta", CUDA_13)
