"""Data-parallel training under ``torchrun``, on ``torch.distributed``.

Every rank encodes the whole corpus and draws the same batches, trains on its own share of each
batch and applies the average gradient, so all ranks hold the same model after every step. What
cannot be shared out is left to the first.
Importing this module does not import torch.
"""

from __future__ import annotations

import atexit
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from pyaan.errors import DataError, PyaanError

if TYPE_CHECKING:
    import numpy as np
    import torch

_Result = TypeVar("_Result")
_Items = TypeVar("_Items", "np.ndarray[Any, Any]", "torch.Tensor")

# A process that dies closes its sockets and is noticed at once. This bounds the wait for a
# machine that vanishes, and must outlast the difference in the ranks' reading times.
_PATIENCE = timedelta(minutes=10)


def launched() -> bool:
    """Whether this process is one of several that torchrun started to train one model."""
    if os.environ.get("PYAAN_DISTRIBUTED") == "0":
        return False
    described = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))
    return described and int(os.environ["WORLD_SIZE"]) > 1


def is_main() -> bool:
    """Whether this is the process that reports progress and saves: rank 0, or the only one."""
    return not launched() or int(os.environ["RANK"]) == 0


@contextmanager
def join(device: torch.device | None = None) -> Iterator[Ranks]:
    """Meet the other ranks, through the script's own process group if it has started one.

    A lone process that names no device does without torch.
    """
    if not launched():
        yield Ranks(0, 1, device)
        return

    import torch
    import torch.distributed as dist

    on_gpu = device is not None and device.type == "cuda"
    # A negative index leaves the current device alone.
    with torch.cuda.device(device if on_gpu else -1):
        if not dist.is_initialized():
            with _naming_failures("could not reach"):
                dist.init_process_group("gloo", timeout=_PATIENCE)
            # The group outlives this call: a second one would meet the first one's stale keys.
            atexit.register(_leave)
        # The default group may be of either kind, so each run makes its own. Sizes and fingerprints live on
        # the host, and gloo exchanges them without stalling a GPU.
        with _naming_failures("could not reach"):
            host_group = dist.new_group(backend="gloo", timeout=_PATIENCE)
            group = dist.new_group(backend="nccl", timeout=_PATIENCE) if on_gpu else host_group
        try:
            yield Ranks(dist.get_rank(), dist.get_world_size(), device, group, host_group)
        finally:
            for own in dict.fromkeys([group, host_group]):
                dist.destroy_process_group(own)


@dataclass(frozen=True)
class Ranks:
    """The processes that train one model. With a single one, every exchange is a no-op."""

    rank: int
    size: int
    _device: torch.device | None
    _group: torch.distributed.ProcessGroup | None = None
    _host_group: torch.distributed.ProcessGroup | None = None

    @property
    def device(self) -> torch.device:
        assert self._device is not None
        return self._device

    def shard(self, items: _Items) -> _Items:
        """This rank's share of a batch that every rank holds. It can be empty."""
        return items[self.rank :: self.size]

    def agree(self, **facts: object) -> None:
        """Raise on every rank unless all hold the same arrays, bytes, JSON values or tuples of them."""
        if self.size == 1:
            return
        import torch

        digests = [list(_fingerprint(fact)) for fact in facts.values()]
        first, *others = self._gather(torch.tensor(digests, dtype=torch.uint8), self._host_group)
        for rank, theirs in enumerate(others, start=1):
            same = (theirs == first).all(dim=1).tolist()
            differing = [name for name, equal in zip(facts, same, strict=True) if not equal]
            if differing:
                raise DataError(
                    f"rank {rank} and rank 0 disagree on the {', '.join(differing)}: give every "
                    "rank the same whole data and settings (each takes its own share), or set "
                    "PYAAN_DISTRIBUTED=0 to train a separate model in each process"
                )

    def from_first(self, compute: Callable[[], _Result]) -> _Result:
        """What `compute` returns on rank 0, which alone calls it. Its error is raised on every rank too."""
        if self.size == 1:
            return compute()
        if self.rank:
            while (outcome := self._from_rank_0(None)) is None:
                pass
        else:
            with self._heartbeat():
                try:
                    outcome = compute(), None
                except PyaanError as error:
                    outcome = None, error
            self._from_rank_0(outcome)
        result: _Result = outcome[0]
        if outcome[1]:
            raise outcome[1]
        return result

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        """Keeps the waiting ranks from taking a long computation for a lost machine."""
        done = threading.Event()

        def beat() -> None:
            with suppress(PyaanError):  # The next exchange reports a lost rank.
                while not done.wait(_PATIENCE.total_seconds() / 10):
                    self._from_rank_0(None)

        (thread := threading.Thread(target=beat)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _from_rank_0(self, value: Any) -> Any:
        import torch.distributed as dist

        values = [value]
        with _naming_failures():
            dist.broadcast_object_list(values, src=0, group=self._host_group)
        return values[0]

    def broadcast(self, tensors: Iterable[torch.Tensor]) -> None:
        """Overwrite the tensors with rank 0's."""
        if self.size == 1:
            return
        import torch.distributed as dist

        for tensor in tensors:
            packed = tensor.detach().contiguous()
            with _naming_failures():
                dist.broadcast(packed, src=0, group=self._group_for(packed))
            tensor.detach().copy_(packed)

    def add_up(self, tensors: Iterable[torch.Tensor]) -> None:
        """Replace each dense tensor by its sum over the ranks, in one exchange."""
        self._reduce(tensors, divisor=1)

    def average(self, tensors: Iterable[torch.Tensor]) -> None:
        """Replace each dense tensor by its mean over the ranks, in one exchange."""
        self._reduce(tensors, divisor=self.size)

    def gather_rows(self, rows: torch.Tensor, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Every rank's part of a sparse gradient, end to end."""
        if self.size == 1:
            return rows, values
        import torch

        # Up to two thirds of an op's gradient is padding. Finding it makes the host wait for a GPU, as the
        # ranks wait for each other just below.
        used = values.flatten(1).any(dim=1).nonzero()[:, 0]
        rows, values = rows.index_select(0, used), values.index_select(0, used)
        counts = torch.cat(self._gather(torch.tensor([len(rows)]), self._host_group)).tolist()

        def from_all(own: torch.Tensor) -> torch.Tensor:
            padded = torch.cat([own, own.new_zeros(max(counts) - len(own), *own.shape[1:])])
            parts = self._gather(padded, self._group_for(padded))
            return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])

        return from_all(rows), from_all(values)

    def average_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        """Average the gradients. All ranks must have one for the same parameters."""
        if self.size == 1:
            return
        import torch

        gradients = [(p, p.grad) for p in parameters if p.grad is not None]
        self.average(gradient for _, gradient in gradients if not gradient.is_sparse)
        for parameter, gradient in gradients:
            if gradient.is_sparse:
                rows, values = self.gather_rows(gradient._indices()[0], gradient._values())
                parameter.grad = torch.sparse_coo_tensor(
                    rows[None], values / self.size, gradient.shape, check_invariants=False
                )

    def _reduce(self, tensors: Iterable[torch.Tensor], divisor: int) -> None:
        if self.size == 1 or not (targets := [tensor.detach() for tensor in tensors]):
            return
        import torch
        import torch.distributed as dist

        packed = torch.cat([tensor.reshape(-1) for tensor in targets])
        with _naming_failures():
            dist.all_reduce(packed, group=self._group_for(packed))
        parts = (packed / divisor).split([tensor.numel() for tensor in targets])
        for tensor, part in zip(targets, parts, strict=True):
            tensor.copy_(part.view_as(tensor))

    def _group_for(self, tensor: torch.Tensor) -> torch.distributed.ProcessGroup | None:
        return self._group if tensor.is_cuda else self._host_group

    def _gather(
        self, tensor: torch.Tensor, group: torch.distributed.ProcessGroup | None
    ) -> list[torch.Tensor]:
        import torch
        import torch.distributed as dist

        parts = [torch.empty_like(tensor) for _ in range(self.size)]
        with _naming_failures():
            dist.all_gather(parts, tensor, group=group)
        return parts


@contextmanager
def _naming_failures(what: str = "lost contact with") -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise PyaanError(
            f"rank {os.environ['RANK']} of {os.environ['WORLD_SIZE']} {what} another rank, so "
            f"training stopped and no model was made; see the other ranks' output ({cause})"
        ) from error


def _leave() -> None:
    import torch.distributed as dist

    if dist.is_initialized():
        dist.destroy_process_group()


def _fingerprint(fact: object) -> bytes:
    import numpy as np

    if isinstance(fact, tuple):
        fact = b"".join(map(_fingerprint, fact))
    if isinstance(fact, np.ndarray):
        fact = fact.tolist() if fact.dtype == object else np.ascontiguousarray(fact).data
    if not isinstance(fact, bytes | memoryview):
        fact = json.dumps(fact, sort_keys=True, default=str).encode()
    return hashlib.sha256(fact).digest()
