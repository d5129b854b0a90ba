"""The model of Bouvier et al., made of `pyaan.ops`. csrc/scbow/adversary/poster.h is its native twin.

The embeddings v and the softmax layer minimise L_SCb + lambda * |L - L_rand|. The gates and the discriminator,
which names a text's source from the gated embeddings, minimise L.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaan import ops
from pyaan.runtime.devices import to_device
from pyaan.scbow.adversary.constants import POSTER_GATE_START, POSTER_VIEW_SCALE
from pyaan.scbow.backends.torch.batches import Batch
from pyaan.scbow.problem import Problem


class Poster(nn.Module):
    def __init__(self, problem: Problem, device: torch.device) -> None:
        super().__init__()
        recipe, weights, words = problem.recipe, problem.weights, problem.words
        assert weights.output is not None
        self._recipe, self._rows = recipe, weights.rows
        # A word that is too rare for a row still forms bigrams. So here it has one, which weighs nothing.
        rows = words.table_rows if words else weights.rows
        self.table = nn.Parameter(
            functional.pad(to_device(weights.vectors, device), (0, 0, 0, rows - self._rows))
        )
        self.output = nn.Parameter(to_device(weights.output, device).clone())
        groups = len(problem.groups or ())
        self.gates = nn.Parameter(
            self.table.new_full((rows if groups else 0, weights.width), POSTER_GATE_START)
        )
        self.discriminator = nn.Parameter(self.table.new_zeros(groups, weights.width))

        self._buckets = recipe.buckets if words else 0
        self._hashes = self._bucket_rows = self._counted = None
        if words:
            hashes = np.zeros(rows, np.int32)
            hashes[words.rows] = words.hashes
            self._hashes = to_device(hashes, device)
            self._bucket_rows = to_device(weights.row_of_key[: self._buckets], device)
            self._counted = (torch.arange(rows, device=device) < self._rows).float()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Each text's L_SCb and, if the batch faces the adversary, L for those that do."""
        plain, gated = ops.bigram_bag(
            self.table,
            batch.tokens,
            batch.offsets,
            gates=None if batch.candidates is None else self.gates,
            buckets=self._buckets,
            word_hashes=self._hashes,
            bucket_rows=self._bucket_rows,
            weights=self._counted,
            sparse=True,
        )
        logits = functional.linear(plain, self.output)
        if self._recipe.loss == "softmax":
            losses = functional.cross_entropy(logits, batch.truth, reduction="none")
        else:
            losses = functional.binary_cross_entropy_with_logits(logits, batch.truth, reduction="none").sum(1)
        if batch.candidates is None or batch.facing is None:
            return losses, None
        candidates = functional.embedding(batch.candidates, self.discriminator, sparse=True)
        view = POSTER_VIEW_SCALE * gated.index_select(0, batch.facing)
        return losses, -candidates.bmm(view.unsqueeze(2)).squeeze(2).log_softmax(1)[:, 0]

    def matrices(self) -> list[Tensor]:
        """As `Weights.matrices` has them."""
        return [self.table.detach()[: self._rows], self.output.detach()]
