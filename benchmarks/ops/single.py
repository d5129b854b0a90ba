"""Each op beside stock PyTorch, on the 128 documents of one training step."""

import numpy as np
import pytest
import stock
import timing
import torch

from pyaan import ops
from pyaan.aan.network import RaggedBatch
from pyaan.ops import reference

WIDTH, FILTERS, BUCKETS = 100, 150, 1_000_000
passes = pytest.mark.parametrize("backward", [False, True], ids=["forward", "both"])


@pytest.fixture(scope="module")
def batch(hotels, device):
    data, _, batches = hotels
    documents, aspects, _ = map(np.concatenate, zip(*batches[0], strict=True))
    return RaggedBatch._make(
        torch.from_numpy(array).to(device) for array in data.corpus.batch(documents, aspects, False, 0, 0)
    )


@pytest.fixture
def parameter(device):
    def make(*shape):
        random = torch.Generator(device).manual_seed(sum(shape))
        return (0.1 * torch.randn(shape, generator=random, device=device)).requires_grad_()

    return make


def runner(op, parameters, backward):
    """Calls `op`, and returns its outputs and, with `backward`, the gradients of their sum."""
    ones = []

    def run():
        with torch.set_grad_enabled(backward):
            outputs = op()
        outputs = [outputs] if isinstance(outputs, torch.Tensor) else [out for out in outputs if out.numel()]
        if not backward:
            return outputs
        if not ones:
            ones.extend(torch.ones_like(output) for output in outputs)
        return [*outputs, *torch.autograd.grad(outputs, parameters, ones)]

    return run


def check_answers(calls):
    """Within 0.1% in norm: where two words nearly tie for a maximum, rounding may pick either."""
    expected = calls["pyaan"]()
    for name, call in calls.items():
        for theirs, ours in zip(call(), expected, strict=True):
            theirs, ours = (x.coalesce().values() if x.is_sparse else x for x in (theirs, ours))
            assert (theirs - ours).norm() <= 1e-3 * ours.norm(), name


@passes
def test_sentence_conv(benchmark, report, parameter, batch, product_flops, backward):
    table, weight, bias = parameter(len(batch.rows), WIDTH), parameter(FILTERS, WIDTH, 3), parameter(FILTERS)
    scale, decoder = parameter(FILTERS), (parameter(WIDTH, FILTERS), parameter(WIDTH))
    reconstruction = ops.Reconstruction(table.detach().tanh(), *decoder)
    parameters = [table, weight, bias, *decoder]
    rivals = {
        "pyaan": ops,
        "padded": stock.padded(),
        "ragged": stock.ragged(),
        "ragged, compiled": stock.compiled(),
    }

    def call(module, reconstruction=reconstruction, **options):
        arguments = table, batch.tokens, batch.sentence_offsets, weight, bias
        return runner(
            lambda: module.sentence_conv(*arguments, reconstruction=reconstruction, **options),
            parameters,
            backward,
        )

    # Padding leaks into batch norm, and stock dropout draws other masks.
    check_answers({name: call(module) for name, module in (rivals | {"padded": stock.padded(None)}).items()})
    full = {"norm": ops.BatchNorm(scale), "dropout": 0.2}
    check_answers({"pyaan": call(ops, **full, seed=1), "reference": call(reference, **full, seed=1)})

    calls = {name: call(module, **full) for name, module in rivals.items()}
    sampled = reconstruction._replace(sample=torch.arange(0, len(batch.tokens), 8, device=table.device))
    calls["pyaan, per word and sampled"] = call(ops, sampled, **full, dropout_per_word=True)
    seconds = timing.race(benchmark, calls)
    flops = len(batch.tokens) * 2 * (3 + 1) * (3 if backward else 1) * WIDTH * FILTERS
    title = (
        f"{len(batch.tokens):,} tokens, {len(batch.rows):,} words, {len(batch.aspects):,} sentences; "
        f"{flops / seconds['pyaan'] / product_flops:.0%} of the best square product"
    )
    report(title, seconds, megabytes={name: timing.peak_megabytes(call) for name, call in calls.items()})


@passes
def test_relevance_pool(benchmark, report, parameter, batch, memory_speed, backward):
    sentences = parameter(len(batch.aspects), FILTERS)
    relevance = parameter(len(batch.aspects)).detach().sigmoid().requires_grad_()
    rivals = {
        "pyaan": ops,
        "padded": stock.padded(),
        "ragged": stock.ragged(),
        "ragged, compiled": stock.compiled(),
    }
    arguments = sentences, relevance, batch.document_offsets
    calls = {
        name: runner(lambda module=module: module.relevance_pool(*arguments), arguments[:2], backward)
        for name, module in rivals.items()
    }
    check_answers(calls)
    seconds = timing.race(benchmark, calls)
    moved = sentences.nbytes * (3 if backward else 1)
    report(f"{moved / seconds['pyaan'] / memory_speed:.0%} of the memory's speed", seconds)


@passes
@pytest.mark.parametrize(("width", "gated"), [(16, True), (100, True), (100, False)])
def test_bigram_bag(benchmark, report, parameter, hotels, batch, memory_speed, width, gated, backward):
    rows = len(hotels[0].vectors) + BUCKETS
    table = parameter(rows, width)
    gates = (10 * table.detach()).flip(1).requires_grad_() if gated else None
    arguments = table, batch.rows[batch.tokens], batch.sentence_offsets[batch.document_offsets]
    options = {"gates": gates, "buckets": BUCKETS, "sparse": True}
    parameters = [table, gates] if gated else [table]
    calls = {
        name: runner(lambda op=op: op(*arguments, **options), parameters, backward)
        for name, op in {"pyaan": ops.bigram_bag, "embedding_bag": stock.embedding_bag}.items()
    }
    check_answers(calls)
    seconds = timing.race(benchmark, calls)
    # Each feature's rows are read, and as many rows of gradient are written.
    moved = 2 * len(batch.tokens) * len(parameters) * 4 * width * (2 if backward else 1)
    title = (
        f"{moved / seconds['pyaan'] / memory_speed:.0%} of the memory's speed, {memory_speed / 1e9:.0f} GB/s"
    )
    report(title, seconds, megabytes={name: timing.peak_megabytes(call) for name, call in calls.items()})


def test_reverse_gradient(benchmark, report, parameter):
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, values):
            return values.view_as(values)

        @staticmethod
        def backward(ctx, grad):
            return grad * -0.5

    values = parameter(128, FILTERS)
    rivals = {
        "pyaan": lambda: ops.reverse_gradient(values, 0.5),
        "autograd.Function": lambda: Reverse.apply(values),
    }
    calls = {name: runner(op, [values], backward=True) for name, op in rivals.items()}
    check_answers(calls)
    report("forward and backward", timing.race(benchmark, calls))


def test_sparse_adam(benchmark, report, parameter, hotels, batch):
    """The gradient is `nn.Embedding`'s, with a row per token."""
    tokens, shape = batch.rows[batch.tokens], (len(hotels[0].vectors), WIDTH)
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
    report(f"{len(batch.rows):,} distinct rows", timing.race(benchmark, calls))
