"""What the AAN's step asks of the host: its launches and copies, and whether a graph could replay it."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from pyaan.aan.step import NetworkTrainer
from pyaan.data import synthetic
from pyaan.runtime import feed

REPORTS = synthetic.reports(600)
TASK = {
    "label": "carcinoma",
    "target": "necrosis",
    "keywords": REPORTS.keywords,
    "ngrams": 0,
    "dim": 8,
    "hidden": 8,
}
RECIPES = {"default": {"epochs": 4}, "paper": {"preset": "paper", "epochs": 3}}


class Trace(TorchDispatchMode):
    """Notes each op that does work, with its arguments' values or shapes."""

    def __init__(self, into_cuda_kernels=False):
        super().__init__()
        self.calls, self._into_cuda_kernels = [], into_cuda_kernels

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "pyaan" and self._into_cuda_kernels:
            with self:  # the bindings call torch too
                return op.redispatch(torch.DispatchKeySet(torch.DispatchKey.CUDA), *args, **kwargs or {})
        if not op.is_view and "empty" not in op.__name__:
            self.calls.append((op, tree_map_only(torch.Tensor, lambda tensor: tensor.shape, (args, kwargs))))
        return op(*args, **kwargs or {})


@pytest.mark.parametrize(("recipe", "most"), [("default", 100), ("paper", 170)])
def test_a_step_makes_few_launches(host, train, monkeypatch, recipe, most):
    step, counts = NetworkTrainer.step, []

    def counted(*arguments):
        before = host.library.pyaan_launches()
        with Trace(into_cuda_kernels=True) as trace:
            step(*arguments)
        counts.append(len(trace.calls) + host.library.pyaan_launches() - before)

    monkeypatch.setattr(NetworkTrainer, "step", counted)
    few = {name: column[:48] for name, column in REPORTS.train.items()}
    train(few, **TASK, **RECIPES[recipe] | {"epochs": 1}, batch_size=16)
    print(f"{recipe}: at most {max(counts)} launches")
    assert most / 2 < max(counts) <= most


@pytest.mark.parametrize("options", RECIPES.values(), ids=RECIPES)
def test_a_step_makes_one_copy_to_the_device(train, monkeypatch, options):
    compute, buffers = NetworkTrainer._compute, Counter()

    def watched(trainer, plan, inputs):
        buffers[len({tensor.untyped_storage().data_ptr() for own in inputs for tensor in own.values()})] += 1
        compute(trainer, plan, inputs)

    monkeypatch.setattr(NetworkTrainer, "_compute", watched)
    train(REPORTS.train, **TASK, **options)
    assert list(buffers) == [1]


@pytest.mark.parametrize("options", RECIPES.values(), ids=RECIPES)
def test_steps_fall_into_few_shapes_that_each_repeat_the_same_calls(train, monkeypatch, options):
    """So a graph can replay them: no rate, seed or size is frozen into it that would have changed."""
    compute, traces = NetworkTrainer._compute, defaultdict(list)

    def traced(trainer, plan, inputs):
        with Trace() as trace:
            compute(trainer, plan, inputs)
        traces[plan, tuple(tensor.shape for own in inputs for tensor in own.values())].append(trace.calls)

    monkeypatch.setattr(feed, "wants_graphs", lambda ranks: True)
    monkeypatch.setattr(NetworkTrainer, "_compute", traced)
    train(REPORTS.train, **TASK, **options)
    assert 3 * len(traces) < sum(map(len, traces.values()))
    for first, *later in traces.values():
        assert all(calls == first for calls in later)


@pytest.mark.parametrize("options", RECIPES.values(), ids=RECIPES)
def test_replayed_steps_give_the_model_of_launched_ones(gpu, train, monkeypatch, options):
    def probabilities():
        return train(REPORTS.train, device="cuda", **TASK, **options).predict_proba(REPORTS.test["text"])

    monkeypatch.setenv("PYAAN_CUDA_GRAPHS", "1")
    replayed, start = probabilities(), feed.Feed.__init__
    monkeypatch.setattr(feed.Feed, "__init__", lambda self, noise, graphs: start(self, noise, False))
    np.testing.assert_allclose(replayed, probabilities(), atol=2e-3)
