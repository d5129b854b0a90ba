"""Each op beside stock PyTorch, on the 128 documents of one training step."""

import itertools
from functools import partial

import torch

from benchmarks.ops import stock
from benchmarks.ops.workload import Workload, report, run
from pyaan import ops
from pyaan.ops import reference

WIDTH, FILTERS, BUCKETS = 100, 150, 1_000_000
PASSES = {"forward": False, "both passes": True}  # whether it goes backward


def runner(op, parameters, backward):
    """Calls `op`, and returns its outputs and, with `backward`, the gradients of their sum."""
    ones = []

    def call():
        with torch.set_grad_enabled(backward):
            outputs = op()
        outputs = [outputs] if isinstance(outputs, torch.Tensor) else [out for out in outputs if out.numel()]
        if not backward:
            return outputs
        if not ones:
            ones.extend(torch.ones_like(output) for output in outputs)
        return [*outputs, *torch.autograd.grad(outputs, parameters, ones)]

    return call


def check_answers(calls):
    """Within 0.1% in norm: where two words nearly tie for a maximum, rounding may pick either."""
    expected = calls["pyaan"]()
    for name, call in calls.items():
        for theirs, ours in zip(call(), expected, strict=True):
            theirs, ours = (x.coalesce().values() if x.is_sparse else x for x in (theirs, ours))
            assert (theirs - ours).norm() <= 1e-3 * ours.norm(), name


def race_to_move(work, title, calls, moved_bytes):
    """Checks and races an op that memory bounds."""
    check_answers(calls)
    seconds = work.race(calls)
    share = moved_bytes / seconds["pyaan"] / work.memory_speed
    limit = f"{moved_bytes / 1e6:,.0f} MB at {share:.0%} of a copy's {work.memory_speed / 1e9:,.0f} GB/s"
    report(f"{title}: {limit}", seconds, calls)


def sentence_conv(work: Workload) -> None:
    batch, parameter = work.batch, work.parameter
    table, weight, bias = parameter(len(batch.rows), WIDTH), parameter(FILTERS, WIDTH, 3), parameter(FILTERS)
    scale, decoder = parameter(FILTERS), (parameter(WIDTH, FILTERS), parameter(WIDTH))
    whole = ops.Reconstruction(table.detach().tanh(), *decoder)
    sampled = whole._replace(sample=torch.arange(0, len(batch.tokens), 8, device=table.device))
    rivals, full = {"pyaan": ops} | stock.rivals(), {"norm": ops.BatchNorm(scale), "dropout": 0.2}
    print(f"\n{len(batch.tokens):,} tokens, {len(batch.rows):,} words, {len(batch.aspects):,} sentences")

    for title, backward in PASSES.items():

        def call(module, reconstruction=whole, backward=backward, **options):
            arguments = table, batch.tokens, batch.sentence_offsets, weight, bias
            return runner(
                lambda: module.sentence_conv(*arguments, reconstruction=reconstruction, **options),
                [table, weight, bias, *decoder],
                backward,
            )

        # Padding leaks into batch norm, and stock dropout draws other masks.
        uncut = rivals | {"padded": stock.padded(longest=None)}
        check_answers({name: call(module) for name, module in uncut.items()})
        check_answers({"pyaan": call(ops, **full, seed=1), "reference": call(reference, **full, seed=1)})

        calls = {name: call(module, **full) for name, module in rivals.items()}
        calls["pyaan, per word and sampled"] = call(ops, sampled, **full, dropout_per_word=True)
        seconds = work.race(calls)
        flops = len(batch.tokens) * 2 * (3 + 1) * (3 if backward else 1) * WIDTH * FILTERS
        share = flops / seconds["pyaan"] / work.product_flops
        report(f"`sentence_conv`, {title}: {share:.0%} of the best square product", seconds, calls)


def relevance_pool(work: Workload) -> None:
    sentences = work.parameter(len(work.batch.aspects), FILTERS)
    relevance = work.parameter(len(sentences)).detach().sigmoid().requires_grad_()
    arguments = sentences, relevance, work.batch.document_offsets
    pools = {name: module.relevance_pool for name, module in ({"pyaan": ops} | stock.rivals()).items()}
    pools["embedding_bag"] = stock.segment_pool
    for title, backward in PASSES.items():
        calls = {name: runner(partial(op, *arguments), arguments[:2], backward) for name, op in pools.items()}
        race_to_move(work, f"`relevance_pool`, {title}", calls, sentences.nbytes * (3 if backward else 1))


def bigram_bag(work: Workload) -> None:
    batch, bags, shapes = work.batch, stock.bags(), [(16, True), (100, True), (100, False)]
    for (width, gated), (title, backward) in itertools.product(shapes, PASSES.items()):
        table = work.parameter(len(work.hotels[0].vectors) + BUCKETS, width)
        gates = (10 * table.detach()).flip(1).requires_grad_() if gated else None
        arguments = table, batch.rows[batch.tokens], batch.sentence_offsets[batch.document_offsets]
        options = {"gates": gates, "buckets": BUCKETS, "sparse": True}
        parameters = [table, gates] if gated else [table]
        calls = {
            name: runner(partial(op, *arguments, **options), parameters, backward)
            for name, op in bags.items()
        }
        # Each feature's rows are read, and as many rows of gradient are written.
        moved = 2 * len(batch.tokens) * len(parameters) * 4 * width * (2 if backward else 1)
        shape = f"{width} wide, {'with' if gated else 'no'} gates"
        race_to_move(work, f"`bigram_bag`, {shape}, {title}", calls, moved)


def reverse_gradient(work: Workload) -> None:
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, values):
            return values.view_as(values)

        @staticmethod
        def backward(ctx, grad):
            return grad * -0.5

    values = work.parameter(128, FILTERS)
    rivals = {
        "pyaan": lambda: ops.reverse_gradient(values, 0.5),
        "autograd.Function": lambda: Reverse.apply(values),
    }
    calls = {name: runner(op, [values], backward=True) for name, op in rivals.items()}
    check_answers(calls)
    report("`reverse_gradient`, both passes", work.race(calls))


def sparse_adam(work: Workload) -> None:
    """The gradient is `nn.Embedding`'s, with a row per token."""
    batch, parameter = work.batch, work.parameter
    tokens, shape = batch.rows[batch.tokens], (len(work.hotels[0].vectors), WIDTH)
    grad = torch.sparse_coo_tensor(
        tokens[None], parameter(len(tokens), WIDTH).detach(), shape, check_invariants=True
    )

    tables, calls = [], {}
    for name, optimizer_type in {
        "pyaan": ops.SparseAdam,
        "torch.optim.SparseAdam": torch.optim.SparseAdam,
    }.items():
        tables.append(parameter(*shape))
        tables[-1].grad = grad
        calls[name] = optimizer_type(tables[-1:]).step
        calls[name]()
    torch.testing.assert_close(*tables, rtol=0, atol=1e-4)  # a tenth of one step
    report(f"`SparseAdam`, {len(batch.rows):,} distinct rows", work.race(calls))


if __name__ == "__main__":
    run(__doc__, sentence_conv, relevance_pool, bigram_bag, reverse_gradient, sparse_adam)
