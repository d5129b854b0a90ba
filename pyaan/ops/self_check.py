"""Runs each op forward and backward on one random batch, so that a GPU can be compared with the CPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyaan import ops

# Single precision summed in another order, relative to a result's largest entry.
TOLERANCE = 1e-4

_WORDS, _WIDTH, _FILTERS, _BUCKETS = 300, 20, 30, 200
_LENGTHS = (0, 1, 7, 31, 32, 33, 500, 0, 12)


def results_on(device: torch.device | str) -> dict[str, list[Tensor]]:
    """Each op's outputs and gradients, brought to the CPU. The inputs are the same on every device."""
    runs: dict[str, Callable[[_Batch], Sequence[Tensor]]] = {
        "sentence_conv": _convolve,
        "relevance_pool": _pool,
        "bigram_bag": _bag,
        "reverse_gradient": _reverse,
        "SparseAdam": _update,
    }
    return {name: [result.detach().cpu() for result in run(_Batch(device))] for name, run in runs.items()}


def largest_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """NaN if a result holds one, so `error <= TOLERANCE` fails then."""
    pairs = zip(found, expected, strict=True)
    return float(torch.stack([(one - other).abs().max() / other.abs().max() for one, other in pairs]).max())


class _Batch:
    def __init__(self, device: torch.device | str) -> None:
        self._device, self._random = device, torch.Generator().manual_seed(0)
        self.offsets = torch.tensor((0, *_LENGTHS)).cumsum(0).to(device)
        self.tokens = torch.randint(_WORDS, (sum(_LENGTHS),), generator=self._random).to(device)

    def floats(self, *shape: int, scale: float = 1.0) -> Tensor:
        return (scale * torch.randn(shape, generator=self._random)).to(self._device).requires_grad_()

    def with_gradients(self, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
        gradients = torch.autograd.grad(outputs, inputs, [self.floats(*output.shape) for output in outputs])
        return [*outputs, *(gradient.to_dense() for gradient in gradients)]


def _convolve(batch: _Batch) -> list[Tensor]:
    table, weight = batch.floats(_WORDS, _WIDTH), batch.floats(_FILTERS, _WIDTH, 3)
    bias, scale = batch.floats(_FILTERS), batch.floats(_FILTERS)
    decoder = batch.floats(_WIDTH, _FILTERS, scale=0.1), batch.floats(_WIDTH)
    outputs = ops.sentence_conv(
        table,
        batch.tokens,
        batch.offsets,
        weight,
        bias,
        norm=ops.BatchNorm(scale),
        reconstruction=ops.Reconstruction(table.detach().tanh(), *decoder),
        dropout=0.2,
        seed=0,
        sparse=True,
    )
    return batch.with_gradients(outputs, [table, weight, bias, scale, *decoder])


def _pool(batch: _Batch) -> list[Tensor]:
    sentences, scores = batch.floats(len(batch.tokens), _FILTERS), batch.floats(len(batch.tokens))
    pooled = ops.relevance_pool(sentences, scores.sigmoid(), batch.offsets)
    return batch.with_gradients([pooled], [sentences, scores])


def _bag(batch: _Batch) -> list[Tensor]:
    table, gates = batch.floats(_WORDS + _BUCKETS, _WIDTH), batch.floats(_WORDS + _BUCKETS, 2 * _WIDTH)
    outputs = ops.bigram_bag(table, batch.tokens, batch.offsets, gates=gates, buckets=_BUCKETS, sparse=True)
    return batch.with_gradients(outputs, [table, gates])


def _reverse(batch: _Batch) -> list[Tensor]:
    values = batch.floats(_WORDS, _WIDTH)
    return batch.with_gradients([ops.reverse_gradient(values, 0.5)], [values])


def _update(batch: _Batch) -> list[Tensor]:
    table = batch.floats(_WORDS, _WIDTH)
    optimizer = ops.SparseAdam([table], lr=0.1)
    for _ in range(2):
        values = batch.floats(len(batch.tokens), _WIDTH).detach()
        table.grad = torch.sparse_coo_tensor(batch.tokens[None], values, table.shape, check_invariants=False)
        optimizer.step()
    return [table]
