"""The two ops that memory bounds, on batches far larger than the caches, against a plain copy.

A training batch is too small to show this on a GPU, where its time goes to launching kernels.
"""

import pytest
import stock
import timing
import torch
from test_single_ops import FILTERS, WIDTH, check_answers, passes, runner

from pyaan import ops
from pyaan.ops import reference


@pytest.fixture
def ragged(device):
    """Random offsets of log-normal lengths. A CPU's caches are smaller, so it gets fewer segments."""

    def offsets(segments, typical_length):
        torch.manual_seed(0)
        lengths = torch.empty(segments if device.type == "cuda" else segments // 8).log_normal_(0, 0.7)
        return torch.nn.functional.pad((typical_length * lengths).ceil().long().cumsum(0), (1, 0)).to(device)

    return offsets


def race_to_move(megabytes, calls, benchmark, report, memory_speed):
    check_answers(calls)
    seconds = timing.race(benchmark, calls, rounds=3)
    share = 1e6 * megabytes / seconds["pyaan"] / memory_speed
    report(f"{megabytes:,.0f} MB at {share:.0%} of a copy's {memory_speed / 1e9:,.0f} GB/s", seconds)


@passes
def test_relevance_pool(benchmark, report, memory_speed, device, ragged, backward):
    offsets = ragged(131_072, 9)
    count = int(offsets[-1])
    inputs = [torch.rand(shape, device=device, requires_grad=True) for shape in [(count, FILTERS), (count,)]]
    calls = {
        name: runner(lambda op=op: op(*inputs, offsets), inputs, backward)
        for name, op in {"pyaan": ops.relevance_pool, "ragged": reference.relevance_pool}.items()
    }
    # Forward reads the sentences. Backward reads them again and writes their gradient.
    race_to_move(inputs[0].nbytes / 1e6 * (3 if backward else 1), calls, benchmark, report, memory_speed)


@passes
def test_bigram_bag(benchmark, report, memory_speed, device, ragged, backward):
    offsets = ragged(4096, 150)
    count = int(offsets[-1])
    # With as many rows as features, drawn evenly, few are still in a cache when they are read again.
    tables = [torch.randn(2 * count, WIDTH, device=device, requires_grad=True) for _ in range(2)]
    tokens, options = torch.randint(count, (count,), device=device), {"buckets": count, "sparse": True}
    calls = {
        name: runner(
            lambda op=op: op(tables[0], tokens, offsets, gates=tables[1], **options), tables, backward
        )
        for name, op in {"pyaan": ops.bigram_bag, "embedding_bag": stock.embedding_bag}.items()
    }
    # Forward reads a vector and its gates per feature. Backward reads both again and writes their gradients.
    moved = 2 * tables[0].nbytes * (3 if backward else 1)
    race_to_move(moved / 1e6, calls, benchmark, report, memory_speed)
