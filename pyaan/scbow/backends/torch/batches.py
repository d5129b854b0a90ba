"""SCBow's encoded corpus on a torch device, and the batches that are cut from it there.

A round of K batches is cut at once, each of B texts and padded to T tokens, so that rounds can replay a CUDA graph.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from pyaan import _core
from pyaan.runtime.graphs import capacity
from pyaan.scbow.adversary.source_groups import CHANCE, NO_GROUP, SourceGroups
from pyaan.scbow.problem import Problem

UNSEEN = -1  # as a text's source, if it does not face the adversary


class Batch(NamedTuple):
    tokens: Tensor  # [T]
    offsets: Tensor  # [B + 1]
    truth: Tensor  # [B, classes]
    weights: Tensor  # [B]
    candidates: Tensor | None = None  # [B, CANDIDATES]: groups
    source: Tensor | None = None  # [B]: the true group's place among them
    chance: Tensor | None = None  # the sum of L_rand over the texts that face the adversary


class Room(NamedTuple):
    """What each batch of a round is padded to."""

    tokens: int
    labels: int


class DeviceCorpus:
    """The host keeps the texts' lengths too, so it knows a round's size without asking the device."""

    def __init__(self, problem: Problem, noise: torch.Generator) -> None:
        examples, labels, words, device = problem.examples, problem.labels, problem.words, noise.device
        self._classes, self._softmax = len(labels.classes), problem.recipe.loss == "softmax"
        # The bag hashes bigrams itself. Other n-grams come to it as ready rows.
        self._row_of_word = to_device(words.rows, device).long() if words else None
        tokens = (
            (words.ids, words.offsets) if words else (examples.rows, examples.offsets[:: examples.shards])
        )
        self._tokens, self._labels = _Ragged(*tokens, device), _Ragged(labels.codes, labels.offsets, device)
        weights = problem.text_weights
        self._weights = to_device(np.ones(len(examples), np.float32) if weights is None else weights, device)
        self._sampler = _NegativeSampler(problem.groups, noise) if problem.groups else None

    def room_for(self, texts: NDArray[np.int64]) -> Room:
        return Room(self._tokens.room_for(texts), self._labels.room_for(texts))

    def batches(self, texts: Tensor, room: Room, adversarial: bool) -> list[Batch]:
        """`texts` is [K, B]."""
        tokens, offsets, _ = self._tokens.take(texts, room.tokens)
        if self._row_of_word is not None:
            tokens = self._row_of_word[tokens]
        fields = [tokens, offsets, self._truth(texts, room.labels), self._weights[texts]]
        if adversarial and self._sampler:
            fields += self._sampler.draw(texts)
        return [Batch(*own) for own in zip(*fields, strict=True)]

    def _truth(self, texts: Tensor, room: int) -> Tensor:
        labels, _, owners = self._labels.take(texts, room)
        truth = self._weights.new_zeros(
            len(texts), texts.shape[1] + 1, self._classes
        )  # one more, for the padding
        truth.flatten(1).scatter_(1, owners * self._classes + labels, 1.0)
        truth = truth[:, :-1]
        return truth / truth.sum(2, keepdim=True) if self._softmax else truth


class _Ragged:
    def __init__(self, values: NDArray[np.int32], offsets: NDArray[np.int64], device: torch.device) -> None:
        self._host_lengths = np.diff(offsets)
        self._values, self._starts = to_device(values, device), to_device(offsets, device)
        self._lengths = to_device(self._host_lengths, device)

    def room_for(self, texts: NDArray[np.int64]) -> int:
        return capacity(int(self._host_lengths[texts].sum(1).max()))

    def take(self, texts: Tensor, room: int) -> tuple[Tensor, Tensor, Tensor]:
        """For each batch: its texts' values end to end, their offsets, and the text of each value, or B."""
        ends = self._lengths[texts].cumsum(1)
        offsets = functional.pad(ends, (1, 0))
        positions = torch.arange(room, device=texts.device).repeat(len(texts), 1)
        owners = torch.searchsorted(ends, positions, right=True)
        shifts = functional.pad(self._starts[texts], (0, 1)) - offsets
        positions = (positions + shifts.gather(1, owners)).clamp(max=len(self._values) - 1)
        return self._values[positions].long(), offsets, owners


class _NegativeSampler:
    """See csrc/scbow/adversary/sampled_softmax.h."""

    def __init__(self, groups: SourceGroups, noise: torch.Generator) -> None:
        self._noise, device = noise, noise.device
        pool = groups.of_text[groups.of_text != NO_GROUP].astype(np.int64)
        sizes = np.bincount(groups.label[pool])
        self._pool = to_device(pool[np.argsort(groups.label[pool], kind="stable")], device)
        self._sizes = to_device(sizes[groups.label], device)
        self._starts = to_device((np.cumsum(sizes) - sizes)[groups.label], device)
        self._group_of_text = to_device(groups.of_text, device).long()

    def draw(self, texts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A batch's last three fields. The true group is the first candidate."""
        groups = self._group_of_text[texts]
        own = groups.clamp(min=0)[:, :, None]
        draws = torch.randint(
            2**62, (*texts.shape, _core.CANDIDATES - 1), generator=self._noise, device=own.device
        )
        rivals = self._pool[self._starts[own] + draws % self._sizes[own]]
        seen = groups != NO_GROUP
        return torch.cat([own, rivals], dim=2), ~seen * UNSEEN, seen.sum(1) * CHANCE


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """On the CPU, a contiguous array is shared, not copied."""
    with warnings.catch_warnings():
        # The corpus is read-only, and may be too large to copy.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)
