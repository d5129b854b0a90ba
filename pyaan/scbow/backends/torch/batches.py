"""SCBow's encoded corpus on a torch device, and the batches that are cut from it there."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyaan.runtime.distributed import Ranks
from pyaan.scbow.problem import Problem


class DeviceBatch(NamedTuple):
    texts: Tensor  # [B]: places in the corpus
    rows: Tensor  # [F]: the table's rows, text after text
    offsets: Tensor  # [B + 1]
    text_of_row: Tensor  # [F]: places in the batch
    scale: Tensor  # [B]
    truth: Tensor  # [B, classes]: 1 for each of a text's labels


class DeviceCorpus:
    """The host keeps the texts' lengths too, so it knows each batch's size without asking the device."""

    def __init__(self, problem: Problem, ranks: Ranks) -> None:
        examples, labels = problem.examples, problem.labels
        self._ranks, self._classes = ranks, len(labels.classes)
        self._rows = _Ragged(examples.rows, examples.offsets[:: examples.shards], ranks.device)
        self._labels = _Ragged(labels.codes, labels.offsets, ranks.device)
        self._scale = to_device(examples.scale, ranks.device)

    def __len__(self) -> int:
        return len(self._scale)

    def batches(self, order: NDArray[np.int64], size: int) -> Iterator[tuple[int, DeviceBatch]]:
        """How many texts of `order` came before each batch, and this rank's share of it."""
        on_device = to_device(order, self._ranks.device)
        for start in range(0, len(order), size):
            whole = slice(start, start + size)
            yield start, self._take(self._ranks.shard(order[whole]), self._ranks.shard(on_device[whole]))

    def _take(self, on_host: NDArray[np.int64], texts: Tensor) -> DeviceBatch:
        rows, offsets, text_of_row = self._rows.take(on_host, texts)
        labels, _, text_of_label = self._labels.take(on_host, texts)
        truth = self._scale.new_zeros(len(texts), self._classes)
        truth.view(-1).index_fill_(0, text_of_label * self._classes + labels, 1)
        return DeviceBatch(texts, rows, offsets, text_of_row, self._scale[texts], truth)


class _Ragged:
    def __init__(self, values: NDArray[np.int32], offsets: NDArray[np.int64], device: torch.device) -> None:
        self._host_lengths = np.diff(offsets)
        self._values, self._starts = to_device(values, device), to_device(offsets, device)
        self._lengths = to_device(self._host_lengths, device)

    def take(self, on_host: NDArray[np.int64], texts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The texts' values end to end, their offsets, and the text that each value belongs to."""
        total, lengths = int(self._host_lengths[on_host].sum()), self._lengths[texts]
        offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
        owners = torch.repeat_interleave(lengths, output_size=total)
        shifts = (self._starts[texts] - offsets[:-1]).index_select(0, owners)
        positions = shifts + torch.arange(total, device=texts.device)
        return self._values.index_select(0, positions).long(), offsets, owners


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """On the CPU, a contiguous array is shared, not copied."""
    with warnings.catch_warnings():
        # The corpus is read-only, and may be too large to copy.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)
