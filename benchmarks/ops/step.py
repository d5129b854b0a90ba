"""The AAN's whole training step, from assembling the batch to both optimisers, on each set of ops."""

import dataclasses
import itertools

import pytest
import stock
import timing
import torch

from pyaan import ops
from pyaan.aan.network import Network
from pyaan.aan.step import NetworkTrainer
from pyaan.runtime.distributed import Ranks


def stepper(hotels, device, module, **changes):
    data, recipe, _ = hotels
    recipe = dataclasses.replace(recipe, **changes)
    network = Network(recipe, data.vectors, len(data.task.keywords), len(data.classes), 0, ops=module)
    trainer = NetworkTrainer(data, network, Ranks(0, 1, device))
    seeds = itertools.count()

    def step(batch):
        return trainer.step(*batch, 0.5, 2 * next(seeds))

    return step


@pytest.mark.parametrize("padded", [False, True])
def test_the_rivals_compute_the_same_losses(hotels, device, padded):
    # Padding leaks into batch norm, and stock dropout draws other masks.
    modules = map(stock.without_norm, [ops, stock.padded(longest=None)]) if padded else [ops, stock.ragged()]
    ours, theirs = (stepper(hotels, device, module, dropout=0.0) for module in modules)
    for batch in hotels[2][:2]:
        torch.testing.assert_close(ours(batch), theirs(batch), rtol=1e-3, atol=1e-5)


def test_training_step(benchmark, report, hotels, device, product_flops):
    data, recipe, batches = hotels
    steps = {
        "pyaan": stepper(hotels, device, ops),
        "pyaan, exact=False": stepper(hotels, device, ops, exact=False),
        "padded": stepper(hotels, device, stock.padded()),
        "ragged": stepper(hotels, device, stock.ragged()),
        "ragged, compiled": stepper(hotels, device, stock.compiled()),
        "ragged, exact=False": stepper(hotels, device, stock.ragged(), exact=False),
    }
    calls = {name: lambda step=step: list(map(step, batches)) for name, step in steps.items()}
    seconds = {name: time / len(batches) for name, time in timing.race(benchmark, calls).items()}
    megabytes = {
        name: timing.peak_megabytes(lambda step=step: step(batches[0])) for name, step in steps.items()
    }

    sides = [side for batch in batches for side in batch]
    tokens = sum(len(data.corpus.batch(s.documents, s.aspects, False, 0, 0)[2]) for s in sides) / len(batches)
    # Three window positions and the decoder, each a product forward and two backward. The kernels do
    # fewer than these, so the share can pass 100%.
    flops = tokens * 2 * (3 + 1) * 3 * recipe.dim * recipe.hidden
    share = flops / seconds["pyaan"] / product_flops
    title = f"{tokens:,.0f} tokens; {share:.0%} of the best square product, {product_flops / 1e9:.0f} GFLOP/s"
    report(title, seconds, ("pyaan", "pyaan, exact=False"), megabytes)
