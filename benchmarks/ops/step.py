"""The AAN's whole training step, from assembling the batch to the update, on each rival's ops."""

import dataclasses
from contextlib import nullcontext
from functools import partial
from unittest import mock

import numpy as np
import torch

from benchmarks.ops import stock
from benchmarks.ops.workload import Workload, report, run
from pyaan import ops
from pyaan.aan.batches import Batches
from pyaan.aan.network import Network
from pyaan.aan.step import NetworkTrainer
from pyaan.ops.library import threads_to_ops
from pyaan.runtime.distributed import Ranks


def stepper(work, module, **changes):
    data, recipe, _ = work.hotels
    recipe, ranks = dataclasses.replace(recipe, **changes), Ranks(0, 1, work.device)
    network = Network(recipe, data.vectors, len(data.task.keywords), len(data.classes), 0)
    trainer, batches = NetworkTrainer(network, ranks), Batches(data, recipe, ranks)

    def step(sides):
        with mock.patch("pyaan.aan.network.ops", module):
            trainer.step(batches.assemble(sides, seed=2 * trainer.steps_done), 0.5)
        return trainer

    return step


def check_losses(work: Workload) -> None:
    # Padding leaks into batch norm, and stock dropout draws other masks.
    for rival, norm in ((stock.ragged(), True), (stock.padded(longest=None), False)):
        ours, theirs = (stepper(work, module, dropout=0.0, batch_norm=norm) for module in (ops, rival))
        for batch in work.hotels[2][:2]:
            torch.testing.assert_close(
                ours(batch).take_losses(), theirs(batch).take_losses(), rtol=1e-3, atol=1e-5
            )


def training_step(work: Workload) -> None:
    check_losses(work)
    data, recipe, batches = work.hotels
    ours = {"pyaan": stepper(work, ops), "pyaan, exact=False": stepper(work, ops, exact=False)}
    steps = ours | {name: stepper(work, module) for name, module in stock.RIVALS.items()}
    steps["ragged, exact=False"] = stepper(work, stock.ragged(), exact=False)

    def run_all(name):
        with threads_to_ops() if name in ours else nullcontext():
            for batch in batches:
                steps[name](batch)

    calls = {name: partial(run_all, name) for name in steps}
    seconds = {name: time / len(batches) for name, time in work.race(calls).items()}

    lengths = np.diff(data.corpus.word_offsets())
    tokens = sum(lengths[side.documents].sum() for batch in batches for side in batch) / len(batches)
    # Three window positions and the decoder, each a product forward and two backward. The kernels do
    # fewer than these, so the share can pass 100%.
    flops = tokens * 2 * (3 + 1) * 3 * recipe.dim * recipe.hidden
    share = flops / seconds["pyaan"] / work.product_flops
    title = f"{tokens:,.0f} tokens; {share:.0%} of the best square product, {work.product_flops / 1e9:.0f} GFLOP/s"
    report(title, seconds, {name: partial(step, batches[0]) for name, step in steps.items()}, list(ours))


if __name__ == "__main__":
    run(__doc__, training_step)
