"""The AAN's whole training step, from assembling the batch to both optimisers, on each set of ops."""

import dataclasses
import itertools
from functools import partial

import torch

from benchmarks.ops import stock
from benchmarks.ops.workload import Workload, report, run
from pyaan import ops
from pyaan.aan.network import Network
from pyaan.aan.step import NetworkTrainer
from pyaan.runtime.distributed import Ranks


def stepper(work, module, **changes):
    data, recipe, _ = work.hotels
    recipe = dataclasses.replace(recipe, **changes)
    network = Network(recipe, data.vectors, len(data.task.keywords), len(data.classes), 0, ops=module)
    trainer = NetworkTrainer(data, network, Ranks(0, 1, work.device))
    seeds = itertools.count()

    def step(batch):
        return trainer.step(*batch, 0.5, 2 * next(seeds))

    return step


def check_losses(work: Workload) -> None:
    # Padding leaks into batch norm, and stock dropout draws other masks.
    for modules in ([ops, stock.ragged()], map(stock.without_norm, [ops, stock.padded(longest=None)])):
        ours, theirs = (stepper(work, module, dropout=0.0) for module in modules)
        for batch in work.hotels[2][:2]:
            torch.testing.assert_close(ours(batch), theirs(batch), rtol=1e-3, atol=1e-5)


def training_step(work: Workload) -> None:
    check_losses(work)
    data, recipe, batches = work.hotels
    ours = {"pyaan": stepper(work, ops), "pyaan, exact=False": stepper(work, ops, exact=False)}
    steps = ours | {name: stepper(work, module) for name, module in stock.rivals().items()}
    steps["ragged, exact=False"] = stepper(work, stock.ragged(), exact=False)
    calls = {name: lambda step=step: list(map(step, batches)) for name, step in steps.items()}
    seconds = {name: time / len(batches) for name, time in work.race(calls).items()}

    sides = [side for batch in batches for side in batch]
    tokens = sum(len(data.corpus.batch(s.documents, s.aspects, False, 0, 0)[2]) for s in sides) / len(batches)
    # Three window positions and the decoder, each a product forward and two backward. The kernels do
    # fewer than these, so the share can pass 100%.
    flops = tokens * 2 * (3 + 1) * 3 * recipe.dim * recipe.hidden
    share = flops / seconds["pyaan"] / work.product_flops
    title = f"{tokens:,.0f} tokens; {share:.0%} of the best square product, {work.product_flops / 1e9:.0f} GFLOP/s"
    report(title, seconds, {name: partial(step, batches[0]) for name, step in steps.items()}, list(ours))


if __name__ == "__main__":
    run(__doc__, training_step)
