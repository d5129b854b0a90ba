"""Both models' training loops in torch: on the CPU, on the CUDA kernels, and what a GPU needs of them."""

import socket
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pyaan
from pyaan.aan.checkpoint import Checkpoint
from pyaan.aan.step import NetworkTrainer
from pyaan.data import synthetic
from pyaan.runtime import distributed
from pyaan.scbow.backends.torch.trainer import TorchAdam

REVIEWS = synthetic.reviews(1500, products=20)
REPORTS = synthetic.reports(600)
# The n-gram term would hide the network.
TRANSFER = {"label": "carcinoma", "target": "necrosis", "keywords": REPORTS.keywords, "ngrams": 0}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_count": 2},
        {"loss": "ova", "sample_weight": [1, 0, 9] * 10},
        {"word_ngrams": 3, "dim": 5},
        {"char_ngrams": (2, 3), "tokenizer": "whitespace"},
    ],
    ids=["plain", "rare words", "logistic", "trigrams", "characters"],
)
@pytest.mark.parametrize("labels", [np.arange(30) % 20, [[i % 4, 4 + i % 3][: 1 + i % 2] for i in range(30)]])
def test_on_a_single_batch_the_poster_takes_the_native_steps_in_torch(in_torch, labels, options):
    texts, options = REVIEWS.train["text"][:30], options | {"preset": "paper", "epochs": 3, "lr": 0.1}
    native, ours = (train(texts, labels, **options) for train in (pyaan.train, in_torch))
    np.testing.assert_allclose(ours.predict_proba(texts), native.predict_proba(texts), rtol=1e-3, atol=1e-6)
    assert ours.history_[-1] == pytest.approx(native.history_[-1], rel=1e-4)


def test_the_torch_adversary_removes_the_leak_as_the_native_one_does(in_torch):
    def on_reversed_sources(model):
        return model.evaluate(REVIEWS.reversed).accuracy

    options = {"preset": "paper", "epochs": 10, "lr": 0.01}
    leaky = on_reversed_sources(pyaan.train(REVIEWS.train, **options, adversary=0))
    native = on_reversed_sources(pyaan.train(REVIEWS.train, source="product", **options))
    ours = on_reversed_sources(in_torch(REVIEWS.train, source="product", **options))
    assert native > leaky + 0.05
    assert ours - leaky == pytest.approx(native - leaky, rel=0.25)


class NoWaiting(TorchDispatchMode):
    """Refuses what would make the host wait for a GPU, and tensors that were made with no device."""

    WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "_unique2", "_coalesce", "equal", "bincount")

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name, kwargs = op.__name__.partition(".")[0], kwargs or {}
        assert name not in self.WAITS, f"{op} reads the device"
        assert name != "repeat_interleave" or kwargs.get("output_size") is not None, f"{op} reads the device"
        if name in ("index", "index_put", "index_put_"):
            assert all(index is None or index.dtype != torch.bool for index in args[1]), (
                "a mask reads the device"
            )
        assert kwargs.get("device") != torch.device("meta"), f"{op} was given no device"
        return op(*args, **kwargs)


@contextmanager
def forbidding_waits(device):
    if device == "cpu":
        with torch.device("meta"), NoWaiting():
            yield
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


RUNS = {
    "scbow-paper": (REVIEWS.train, {"source": "product", "preset": "paper", "epochs": 2}),
    "aan": (REPORTS.train, TRANSFER | {"epochs": 1, "adversary": 1}),
    "aan-paper": (REPORTS.train, TRANSFER | {"epochs": 1, "preset": "paper", "dim": 16, "hidden": 16}),
}


@pytest.mark.parametrize(("data", "options"), RUNS.values(), ids=RUNS)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_no_step_waits_for_the_device(request, monkeypatch, in_torch, device, data, options):
    if device == "cuda":
        request.getfixturevalue("gpu")
    step = (NetworkTrainer, "step") if "keywords" in options else (TorchAdam, "_step")
    run, watched = getattr(*step), []

    def watched_run(*arguments):
        watched.append(True)
        with forbidding_waits(device):
            return run(*arguments)

    monkeypatch.setattr(*step, watched_run)
    in_torch(data, device=device, **options)
    assert watched


@pytest.mark.parametrize(("data", "options"), RUNS.values(), ids=RUNS)
def test_a_few_steps_on_the_host_runner_give_the_cpus_model(host, in_torch, data, options):
    few = {name: column[:100] for name, column in data.items()}
    options = options | ({"dim": 8, "hidden": 8, "batch_size": 32} if "keywords" in options else {})

    def probabilities(_):
        return torch.from_numpy(in_torch(few, **options).predict_proba(few["text"]))

    # Adam divides by a gradient's size, which magnifies the rounding of one that is nearly zero.
    torch.testing.assert_close(host.run(probabilities), probabilities("cpu"), rtol=0, atol=2e-3)


@pytest.mark.parametrize(
    ("data", "test", "options"),
    [
        (REVIEWS.train, REVIEWS.reversed, {"source": "product", "preset": "paper", "lr": 0.01}),
        (REPORTS.train, REPORTS.test, TRANSFER),
    ],
    ids=["scbow", "aan"],
)
def test_a_model_trained_on_a_gpu_repeats_loads_and_is_as_accurate(gpu, tmp_path, data, test, options):
    first, second = (pyaan.train(data, device="cuda", **options) for _ in range(2))
    first.save(tmp_path / "model.pyaan")
    loaded = pyaan.load(tmp_path / "model.pyaan")
    assert np.array_equal(loaded.predict_proba(test["text"]), second.predict_proba(test["text"]))
    assert loaded.evaluate(test).accuracy > pyaan.train(data, **options).evaluate(test).accuracy - 0.03


def test_a_run_on_a_gpu_resumes_to_the_same_model(gpu, monkeypatch, tmp_path):
    def train(**more):
        return pyaan.train(REPORTS.train, device="cuda", **RUNS["aan-paper"][1] | {"epochs": 4}, **more)

    def save_and_stop(checkpoint, state):
        save(checkpoint, state)
        raise InterruptedError

    save = Checkpoint.save
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Checkpoint, "save", save_and_stop)
        train(checkpoint=tmp_path / "run")
    resumed, whole = train(checkpoint=tmp_path / "run"), train()
    assert np.array_equal(*(model.predict_proba(REPORTS.test["text"]) for model in (resumed, whole)))


@pytest.mark.parametrize(("data", "options"), RUNS.values(), ids=RUNS)
def test_a_rank_exchanges_its_gradients_over_nccl(gpu, monkeypatch, data, options):
    """One GPU makes a group of one. It is told of a second rank, so that it leaves out no exchange."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    interfaces = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    for name, value in (address | interfaces | {"RANK": "0", "WORLD_SIZE": "1"}).items():
        monkeypatch.setenv(name, value)
    alone = pyaan.train(data, device="cuda", **options).predict_proba(data["text"])

    class Twice(distributed.Ranks):
        def __init__(self, rank, size, *others):
            super().__init__(rank, 2, *others)

        def shard(self, items):
            return items

        def average(self, tensors):
            self.add_up(tensors)

        def _gather(self, tensor, group):
            return Twice.__base__(0, 1, None)._gather(tensor, group) * 2

    monkeypatch.setattr(distributed, "launched", lambda: True)
    monkeypatch.setattr(distributed, "Ranks", Twice)
    np.testing.assert_allclose(
        pyaan.train(data, device="cuda", **options).predict_proba(data["text"]), alone, atol=2e-3
    )
