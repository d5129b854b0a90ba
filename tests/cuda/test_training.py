"""Both models' training loops in torch: on the CPU, on the CUDA kernels, and what a GPU needs of them."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pyaan
from pyaan.aan.step import NetworkTrainer
from pyaan.data import synthetic
from pyaan.scbow.backends.torch.classifier import Classifier

REVIEWS = synthetic.reviews(1500, products=20)
REPORTS = synthetic.reports(600)
# The n-gram term would hide the network, and needs SciPy.
TRANSFER = {"label": "carcinoma", "target": "necrosis", "keywords": REPORTS.keywords, "ngrams": 0}


def topics(seed, labels_per_text=1):
    """Texts in which some words come from one of 12 topics, so few that a good model errs on a fifth."""
    random = np.random.default_rng(seed)
    labels = random.integers(12, size=(2500, labels_per_text))
    own = 30 * labels[:, random.integers(labels_per_text, size=12)] + random.integers(30, size=(2500, 12))
    words = np.where(random.random(own.shape) < 0.35, own, random.integers(360, size=own.shape))
    texts = [" ".join(f"w{word}" for word in text) for text in words]
    return {"text": texts, "label": labels.tolist() if labels_per_text > 1 else labels[:, 0].tolist()}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dim": 8, "class_weight": "balanced"},
        {"loss": "ova", "sample_weight": [1, 1, 9] * 10},
        {"preset": "fasttext", "dim": 8, "lr": 1.0, "word_ngrams": 2, "buckets": 1000},
        {"preset": "fasttext", "dim": 8, "lr": 1.0, "loss": "ova"},
        {"preset": "paper", "adversary": 0, "lr": 0.1},
    ],
    ids=["default", "narrow", "hinge", "fasttext", "logistic", "paper"],
)
def test_on_a_single_batch_the_torch_loop_takes_the_native_loops_steps(in_torch, options):
    texts, labels = topics(0)["text"][:30], np.arange(30) % 20
    native, ours = (train(texts, labels, epochs=3, **options) for train in (pyaan.train, in_torch))
    np.testing.assert_allclose(ours.predict_proba(texts), native.predict_proba(texts), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("labels_per_text", "options"),
    [
        (1, {"epochs": 4}),
        (2, {"epochs": 4}),
    ],
    ids=["default", "multilabel"],
)
def test_the_torch_loop_is_as_accurate_and_as_confident_as_the_native_one(in_torch, labels_per_text, options):
    train, test = topics(0, labels_per_text), topics(1, labels_per_text)
    native, ours = pyaan.train(train, **options), in_torch(train, **options)
    expected = native.evaluate(test).precision_at_k
    assert 0.5 < expected < 0.95
    # The two shuffle differently, and another seed alone moves either by up to a point.
    assert ours.evaluate(test).precision_at_k == pytest.approx(expected, abs=0.015)
    confidences = [model.predict_proba(test["text"]).max(1).mean() for model in (native, ours)]
    assert confidences[1] == pytest.approx(confidences[0], abs=0.03)


@pytest.mark.parametrize(
    "options",
    [{"adversary": 1, "epochs": 4}, {"preset": "paper", "epochs": 10, "lr": 0.01}],
    ids=["default", "paper"],
)
def test_the_torch_adversary_removes_the_leak_as_the_native_one_does(in_torch, options):
    def on_reversed_sources(model):
        return model.evaluate(REVIEWS.reversed).accuracy

    leaky = on_reversed_sources(pyaan.train(REVIEWS.train, **options | {"adversary": 0}))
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
    "scbow": (REVIEWS.train, {"epochs": 1, "dim": 1}),
    "scbow-adversary": (REVIEWS.train, {"source": "product", "adversary": 1, "epochs": 1}),
    "scbow-paper": (REVIEWS.train, {"source": "product", "preset": "paper", "epochs": 2}),
    "aan": (REPORTS.train, TRANSFER | {"epochs": 1, "adversary": 1}),
    "aan-paper": (REPORTS.train, TRANSFER | {"epochs": 1, "preset": "paper", "dim": 16, "hidden": 16}),
}


@pytest.mark.parametrize(("data", "options"), RUNS.values(), ids=RUNS)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_no_step_waits_for_the_device(request, monkeypatch, in_torch, device, data, options):
    if device == "cuda":
        request.getfixturevalue("gpu")
    batches, step, watched = Classifier.shuffled_batches, NetworkTrainer.step, []

    def watched_batches(*arguments):
        epoch = batches(*arguments)
        yield next(epoch)  # The first batch uploads the epoch's order.
        with forbidding_waits(device):
            yield from epoch
        watched.append(True)

    def watched_step(*arguments):
        watched.append(True)
        with forbidding_waits(device):
            return step(*arguments)

    monkeypatch.setattr(Classifier, "shuffled_batches", watched_batches)
    monkeypatch.setattr(NetworkTrainer, "step", watched_step)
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
        (topics(0), topics(1), {}),
        (REVIEWS.train, REVIEWS.reversed, {"source": "product"}),
        (REPORTS.train, REPORTS.test, TRANSFER),
    ],
    ids=["scbow", "scbow-adversary", "aan"],
)
def test_a_model_trained_on_a_gpu_repeats_loads_and_is_as_accurate(gpu, train, tmp_path, data, test, options):
    first, second = (train(data, device="cuda", **options) for _ in range(2))
    first.save(tmp_path / "model.pyaan")
    loaded = pyaan.load(tmp_path / "model.pyaan")
    assert np.array_equal(loaded.predict_proba(test["text"]), second.predict_proba(test["text"]))
    assert loaded.evaluate(test).accuracy > train(data, **options).evaluate(test).accuracy - 0.03
