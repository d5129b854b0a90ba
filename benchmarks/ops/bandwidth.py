"""The two ops that memory bounds, on batches far larger than the caches, against a plain copy.

A training batch is too small to show this on a GPU, where its time goes to launching kernels.
"""

from functools import partial

import torch

from benchmarks.ops import stock
from benchmarks.ops.single import FILTERS, PASSES, WIDTH, race_to_move, runner
from benchmarks.ops.workload import Workload, run
from pyaan import ops


def random_offsets(segments: int, typical_length: int, device: torch.device) -> torch.Tensor:
    """Of log-normal lengths. A CPU's caches are smaller, so it gets fewer segments."""
    torch.manual_seed(0)
    lengths = torch.empty(segments if device.type == "cuda" else segments // 8).log_normal_(0, 0.7)
    return torch.nn.functional.pad((typical_length * lengths).ceil().long().cumsum(0), (1, 0)).to(device)


def relevance_pool(work: Workload) -> None:
    offsets = random_offsets(131_072, 9, work.device)
    shapes = [(int(offsets[-1]), FILTERS), (int(offsets[-1]),)]
    inputs = [torch.rand(shape, device=work.device, requires_grad=True) for shape in shapes]
    rivals = {
        "pyaan": ops.relevance_pool,
        "ragged, compiled": stock.compiled().relevance_pool,
        "embedding_bag": stock.segment_pool,
    }
    for title, backward in PASSES.items():
        calls = {name: runner(partial(op, *inputs, offsets), inputs, backward) for name, op in rivals.items()}
        # Forward reads the sentences. Backward reads them again and writes their gradient.
        race_to_move(work, f"`relevance_pool`, {title}", calls, inputs[0].nbytes * (3 if backward else 1))


def bigram_bag(work: Workload) -> None:
    offsets = random_offsets(4096, 150, work.device)
    count, bags = int(offsets[-1]), stock.bags()
    # With as many rows as features, drawn evenly, few are still in a cache when they are read again.
    table, gates = (torch.randn(2 * count, WIDTH, device=work.device, requires_grad=True) for _ in range(2))
    arguments = table, torch.randint(count, (count,), device=work.device), offsets
    for title, backward in PASSES.items():
        calls = {
            name: runner(
                partial(op, *arguments, gates=gates, buckets=count, sparse=True), [table, gates], backward
            )
            for name, op in bags.items()
        }
        # Forward reads a vector and its gates per feature. Backward reads both again and writes their gradients.
        race_to_move(work, f"`bigram_bag`, {title}", calls, 2 * table.nbytes * (3 if backward else 1))


if __name__ == "__main__":
    run(__doc__, relevance_pool, bigram_bag, data=None, rounds=3)
