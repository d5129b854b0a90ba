"""The source adversary in torch. The headers in csrc/scbow/adversary/ describe it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyaan import _core, ops
from pyaan.runtime.distributed import Ranks
from pyaan.scbow.adversary.cells import NO_CELL, Cells
from pyaan.scbow.backends.torch.batches import DeviceBatch, to_device
from pyaan.scbow.backends.torch.classifier import Classifier, RowGradient, merge_rows


class Lineups:
    """Draws each text's candidate cells, and keeps the adversary's score."""

    def __init__(self, cells: Cells, classifier: Classifier) -> None:
        self._ranks, device = classifier.ranks, classifier.ranks.device
        pool = cells.of_text[cells.of_text != NO_CELL].astype(np.int64)
        sizes = np.bincount(cells.label[pool])
        self._pool = to_device(pool[np.argsort(cells.label[pool], kind="stable")], device)
        self._sizes, self._starts = to_device(sizes, device), to_device(np.cumsum(sizes) - sizes, device)
        self._cell_of_text, self._label_of_cell = (
            to_device(cells.of_text, device),
            to_device(cells.label, device),
        )
        self._random = torch.Generator(device).manual_seed(classifier.problem.recipe.seed + self._ranks.rank)
        self._guesses = len(pool)
        self._loss = classifier.table.new_zeros((), dtype=torch.float64)

    def draw(self, batch: DeviceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Cells [B, LINEUP] with the true one first, their labels, and whether each text has a cell at all."""
        own = self._cell_of_text[batch.texts].long()
        seen, own = own != NO_CELL, own.clamp(min=0)
        labels = self._label_of_cell[own].long()
        draws = torch.randint(2**62, (len(own), _core.LINEUP - 1), generator=self._random, device=own.device)
        rivals = self._pool[self._starts[labels, None] + draws % self._sizes[labels, None]]
        return torch.cat([own[:, None], rivals], dim=1), labels, seen

    def surprises(self, candidates: Tensor, view: Tensor, seen: Tensor) -> Tensor:
        """-log p of each candidate, given their weights [B, LINEUP, width]; zeros for an unseen text."""
        surprises = -(candidates * view[:, None]).sum(2).log_softmax(1) * seen[:, None]
        self._loss += surprises[:, 0].detach().sum()
        return surprises

    def end_epoch(self) -> float:
        self._ranks.add_up([self._loss])
        loss = float(self._loss) / self._guesses
        self._loss.zero_()
        return loss


class RowAdaGrad:
    """A matrix trained by AdaGrad with one sum of squares per row, kept as its last column."""

    def __init__(self, start: Tensor, rate: float, ranks: Ranks) -> None:
        self._state = functional.pad(start.to(ranks.device), (0, 1), value=1e-12)
        self._rate, self._ranks = rate, ranks

    def take(self, rows: Tensor) -> Tensor:
        return functional.embedding(rows, self._state)[..., :-1].contiguous().requires_grad_()

    def step(self, rows: Tensor, gradients: Tensor) -> None:
        with_squares = torch.cat([gradients, gradients.square().mean(1, keepdim=True)], dim=1)
        rows, sums = merge_rows(self._state, RowGradient(rows, with_squares))
        if self._ranks.size > 1:
            rows, sums = merge_rows(self._state, RowGradient(*self._ranks.gather_rows(rows, sums)))
        sums[:, :-1] *= -self._rate * (self._state[rows, -1] + sums[:, -1]).rsqrt()[:, None]
        self._state.index_add_(0, rows, sums)


class GatedAdversary:
    """The default one: it learns from each batch, and returns the table's gradient that confuses it."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, ranks = classifier, classifier.ranks
        cells, recipe = classifier.problem.cells, classifier.problem.recipe
        assert cells and cells.pressure is not None and recipe.adversary
        self.lineups = Lineups(cells, classifier)
        gated = cells.pressure > 0
        count = int(np.count_nonzero(gated))
        # The rows without gates share a spare last slot, and their votes count for nothing.
        self._slots = to_device(np.where(gated, np.cumsum(gated) - 1, count), ranks.device)
        self._pressure = to_device(
            cells.pressure * np.float32(recipe.penalty * recipe.adversary), ranks.device
        )
        self._gates = RowAdaGrad(
            torch.full((count + 1, _core.GATES), recipe.gate_start), recipe.gate_rate, ranks
        )
        random, bound = torch.Generator().manual_seed(recipe.seed), recipe.guess_start
        start = torch.empty(len(cells), _core.GATES).uniform_(-bound, bound, generator=random)
        self._guesser = RowAdaGrad(start, recipe.guess_rate, ranks)

    def __call__(self, batch: DeviceBatch) -> RowGradient:
        cells, labels, seen = self.lineups.draw(batch)
        slots, pressure = (
            self._slots.index_select(0, batch.rows),
            self._pressure.index_select(0, batch.rows)[:, None],
        )
        directions = self._directions(labels).index_select(0, batch.text_of_row)
        vectors = self._classifier.table.detach().index_select(0, batch.rows)
        votes = ((vectors * directions).sum(1, keepdim=True) * (pressure > 0)).requires_grad_()

        # A vote depends on the text's label, so the bag's table has a row for each occurrence.
        gates, candidates = self._gates.take(slots), self._guesser.take(cells)
        occurrences = torch.arange(len(votes), device=votes.device)
        _, view = ops.bigram_bag(votes, occurrences, batch.offsets, gates=gates, normalize="sum")
        surprises = self.lineups.surprises(candidates, view * batch.scale[:, None], seen)

        of_gates, of_candidates = torch.autograd.grad(
            surprises[:, 0].sum(), [gates, candidates], retain_graph=True
        )
        (of_votes,) = torch.autograd.grad(surprises.mean(1) @ self._classifier.weights_of(batch), votes)
        self._gates.step(slots, of_gates)
        self._guesser.step(cells.flatten(), of_candidates.flatten(0, 1))
        return RowGradient(batch.rows, of_votes * pressure * directions)

    def _directions(self, labels: Tensor) -> Tensor:
        """What turns a row into its vote: the label's logit less the mean of the others."""
        output, classes = self._classifier.output, len(self._classifier.problem.labels.classes)
        if output is None:
            own = (labels[:, None] == torch.arange(classes, device=labels.device)).float()
            return own - (1 - own) / (classes - 1)
        own = output.detach()[labels]
        return own - (output.detach().sum(0) - own) / (classes - 1)
