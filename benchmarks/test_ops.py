"""Each op beside stock PyTorch, on the 128 documents of one training step.

On a GPU such a batch mostly times the host, so the pooling and the bag also get one far larger than the caches.
"""

import time
from functools import partial

import pytest
import torch

from benchmarks.ops import stock
from benchmarks.ops.workload import Workload, kernel_seconds, peak_bytes, wait_for_gpu
from pyaan import ops
from pyaan.ops import reference

WIDTH, FILTERS, BUCKETS = 100, 150, 1_000_000
passes = pytest.mark.parametrize("passes", ["forward", "both passes"])
sizes = pytest.mark.parametrize("size", ["a step's", "large"])


def clock():
    wait_for_gpu()
    return time.perf_counter()


# A round is many calls, so that a GPU works while the host queues more.
pytestmark = pytest.mark.benchmark(timer=clock, min_time=0.01, max_time=0.2, min_rounds=3)


@pytest.fixture(scope="module")
def work(request):
    return Workload(request.config.option)


@pytest.fixture(autouse=True)
def skip_what_was_not_asked_for(request):
    case, options = request.node.callspec.params, request.config.option
    if "compiled" in case["rival"] and not options.compiled:
        pytest.skip("needs --compiled")
    if case.get("size") == "large" and options.device == "cpu":
        pytest.skip("only for a GPU")


@pytest.fixture
def race(benchmark, record, work):
    def run(title, rival, call):
        call()
        benchmark(call)
        kernels = {"kernels' ms": 1000 * kernel_seconds(call)} if work.device.type == "cuda" else {}
        record(title, rival, **kernels, **{"peak MB": round(peak_bytes(call) / 1e6, 1)})

    return run


def runner(op, parameters, passes):
    """Calls `op`, and returns its outputs and, for both passes, the gradients of their sum."""
    ones, backward = [], passes == "both passes"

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


def assert_same_answers(call, other):
    """Within 0.1% in norm: where two words nearly tie for a maximum, rounding may pick either."""
    for pair in zip(call(), other(), strict=True):
        ours, theirs = (tensor.coalesce().values() if tensor.is_sparse else tensor for tensor in pair)
        assert (theirs - ours).norm() <= 1e-3 * ours.norm()


def random_offsets(segments, typical_length, device):
    """Of log-normal lengths."""
    lengths = torch.empty(segments).log_normal_(0, 0.7, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.pad((typical_length * lengths).ceil().long().cumsum(0), (1, 0)).to(device)


@pytest.mark.parametrize("rival", ["pyaan", "pyaan, per word and sampled", *stock.RIVALS])
@passes
def test_sentence_conv(work, race, rival, passes):
    batch, parameter = work.batch, work.parameter
    table, weight, bias = parameter(len(batch.rows), WIDTH), parameter(FILTERS, WIDTH, 3), parameter(FILTERS)
    decoder = parameter(WIDTH, FILTERS), parameter(WIDTH)
    whole = ops.Reconstruction(table.detach().tanh(), *decoder)
    options = {"norm": ops.BatchNorm(parameter(FILTERS)), "dropout": 0.2, "reconstruction": whole}
    if rival == "pyaan, per word and sampled":
        sample = torch.arange(0, len(batch.tokens), 8, device=table.device)
        options |= {"dropout_per_word": True, "reconstruction": whole._replace(sample=sample)}

    def call(module, **options):
        conv = partial(
            module.sentence_conv, table, batch.tokens, batch.sentence_offsets, weight, bias, **options
        )
        return runner(conv, [table, weight, bias, *decoder], passes)

    module = stock.RIVALS.get(rival, ops)
    if module is ops:
        assert_same_answers(call(ops, **options, seed=1), call(reference, **options, seed=1))
    else:  # Stock dropout draws other masks, and padding leaks into batch norm.
        checked = stock.padded(longest=None) if rival == "padded" else module
        assert_same_answers(call(ops, reconstruction=whole), call(checked, reconstruction=whole))
    race(f"`sentence_conv` on {len(batch.tokens):,} tokens, {passes}", rival, call(module, **options))


@pytest.mark.parametrize("rival", ["pyaan", *stock.POOLS])
@passes
@sizes
def test_relevance_pool(work, race, rival, passes, size):
    offsets = random_offsets(131_072, 9, work.device) if size == "large" else work.batch.document_offsets
    count = int(offsets[-1])
    inputs = work.parameter(count, FILTERS), work.parameter(count).detach().sigmoid().requires_grad_()
    call = runner(partial(stock.POOLS.get(rival, ops.relevance_pool), *inputs, offsets), inputs, passes)
    assert_same_answers(call, runner(partial(reference.relevance_pool, *inputs, offsets), inputs, passes))
    race(f"`relevance_pool` on {count:,} sentences, {passes}", rival, call)


@pytest.mark.parametrize("rival", ["pyaan", *stock.BAGS])
@passes
@pytest.mark.parametrize(
    ("size", "width", "gates"),
    [
        ("a step's", 16, "gates"),
        ("a step's", 100, "gates"),
        ("a step's", 100, "no gates"),
        ("large", 100, "gates"),
    ],
)
def test_bigram_bag(work, race, rival, passes, size, width, gates):
    batch, words = work.batch, len(work.hotels[0].vectors)
    tokens, offsets = batch.rows[batch.tokens], batch.sentence_offsets[batch.document_offsets]
    if (
        size == "large"
    ):  # Drawn evenly from many words, few rows are still in a cache when they are read again.
        offsets, words = random_offsets(4096, 150, work.device), BUCKETS
        tokens = torch.randint(words, (int(offsets[-1]),), generator=torch.Generator().manual_seed(0)).to(
            work.device
        )
    table = work.parameter(words + BUCKETS, width)
    logits = (10 * table.detach()).flip(1).requires_grad_() if gates == "gates" else None

    def call(op):
        bag = partial(op, table, tokens, offsets, gates=logits, buckets=BUCKETS, sparse=True)
        return runner(bag, [table] if logits is None else [table, logits], passes)

    timed = call(stock.BAGS.get(rival, ops.bigram_bag))
    assert_same_answers(timed, call(reference.bigram_bag))
    race(f"`bigram_bag` on {len(tokens):,} tokens, {width} wide, {gates}, {passes}", rival, timed)


@pytest.mark.parametrize("rival", ["pyaan", "autograd.Function"])
def test_reverse_gradient(work, race, rival):
    values = work.parameter(128, FILTERS)
    op = ops.reverse_gradient if rival == "pyaan" else stock.Reversal.apply
    call, expected = (
        runner(partial(own, values, 0.5), [values], "both passes") for own in (op, reference.reverse_gradient)
    )
    assert_same_answers(call, expected)
    race("`reverse_gradient`, both passes", rival, call)


@pytest.mark.parametrize("rival", ["pyaan", "torch.optim.SparseAdam"])
def test_sparse_adam(work, race, rival):
    """The gradient is `nn.Embedding`'s, with a row per token."""
    tokens, shape = work.batch.rows[work.batch.tokens], (len(work.hotels[0].vectors), WIDTH)
    values = work.parameter(len(tokens), WIDTH).detach()
    tables, steps = [work.parameter(*shape) for _ in range(2)], {}
    kinds = {"pyaan": ops.SparseAdam, "torch.optim.SparseAdam": torch.optim.SparseAdam}
    for table, (name, kind) in zip(tables, kinds.items(), strict=True):
        table.grad = torch.sparse_coo_tensor(tokens[None], values, shape, check_invariants=True)
        steps[name] = kind([table]).step
        steps[name]()
    torch.testing.assert_close(*tables, rtol=0, atol=1e-4)  # a tenth of one step
    race(f"`SparseAdam`, {len(work.batch.rows):,} distinct rows", rival, steps[rival])
