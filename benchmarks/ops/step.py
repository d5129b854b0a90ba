"""The AAN's whole training step, from assembling the batch to the update, on each convolution."""

import dataclasses
import itertools
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch

from benchmarks import harness
from benchmarks.ops import stock
from benchmarks.ops.workload import Workload, report, run
from pyaan import ops
from pyaan.aan import sampling
from pyaan.aan.network import Network
from pyaan.aan.step import NetworkTrainer
from pyaan.aan.train import prepare
from pyaan.data import synthetic
from pyaan.ops.library import threads_to_ops
from pyaan.ops.sentence_conv import sentence_conv_with_pullback
from pyaan.runtime.distributed import Ranks


def on_autograd(module):
    """A rival's convolution, in the form that the network takes."""

    def convolution(table, tokens, offsets, weight, bias, *, norm, reconstruction, **options):
        with torch.inference_mode(False), torch.enable_grad():
            # The step's own tensors are of a kind that autograd cannot save.
            table, tokens, offsets = table.clone().requires_grad_(), tokens.clone(), offsets.clone()
            target, decoder, decoder_bias, sample = reconstruction
            reconstruction = ops.Reconstruction(
                target.clone(), decoder, decoder_bias, sample if sample is None else sample.clone()
            )
            outputs = module.sentence_conv(
                table, tokens, offsets, weight, bias, norm=norm, reconstruction=reconstruction, **options
            )
        inputs = [table, weight, bias, *([norm.scale] if norm else []), decoder, decoder_bias]

        def pullback(*upstream):
            with torch.inference_mode(False):
                return [own.contiguous() for own in torch.autograd.grad(outputs, inputs, upstream)]

        return *(output.detach() for output in outputs), pullback

    return convolution


def stepper(work, module, **changes):
    data, recipe, _ = work.hotels
    recipe = dataclasses.replace(recipe, **changes)
    convolution = sentence_conv_with_pullback if module is ops else on_autograd(module)
    network = Network(recipe, data.vectors, len(data.task.keywords), len(data.classes), 0, convolution)
    trainer = NetworkTrainer(data, network, Ranks(0, 1, work.device))
    seeds = itertools.count()

    def step(batch):
        trainer.step(*batch, 0.5, 2 * next(seeds))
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
    steps = ours | {name: stepper(work, module) for name, module in stock.rivals().items()}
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


def host_share(work: Workload) -> None:
    """With tiny tensors, all that is left of a step is the cost that no device removes."""
    reports, calls = synthetic.reports(100), {}
    task = {"label": "carcinoma", "target": "necrosis", "keywords": reports.keywords}
    for name, preset in {"defaults": {}, "the paper's": {"preset": "paper"}}.items():
        data, recipe, _ = prepare(reports.train, **task, **preset, dim=4, hidden=4)
        network = Network(recipe, data.vectors, len(data.task.keywords), len(data.classes), 0)
        sides = sampling.draw(sampling.labelled_groups(data, None), 2, 2, np.random.default_rng(0))
        calls[name] = partial(NetworkTrainer(data, network, Ranks(0, 1, work.device)).step, *sides, 0.5, 0)
    harness.print_head("a step on tiny tensors", "ms")
    for name, seconds in work.race(calls).items():
        harness.print_row(name, f"{1000 * seconds:.2f}")


if __name__ == "__main__":
    run(__doc__, training_step, host_share)
