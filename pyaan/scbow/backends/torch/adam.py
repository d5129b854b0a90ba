"""The poster's trainer (csrc/scbow/adversary/poster.h) in torch."""

from torch import Tensor
from torch.nn import functional

from pyaan import ops
from pyaan.scbow.adversary.cells import CHANCE
from pyaan.scbow.backends.torch.adversary import Lineups
from pyaan.scbow.backends.torch.batches import DeviceBatch
from pyaan.scbow.backends.torch.classifier import Classifier
from pyaan.scbow.fit import Epoch, Report


class TorchAdam:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._recipe = classifier, classifier.problem.recipe
        table, cells = classifier.table, classifier.problem.cells
        self._lineups = Lineups(cells, classifier) if cells else None
        self._gates = table.new_full((len(table) if cells else 0, table.shape[1]), self._recipe.gate_start)
        self._guesser = table.new_zeros(len(cells or ()), table.shape[1])
        self._opponents = [self._gates.requires_grad_(), self._guesser.requires_grad_()]
        self._optimizer = ops.SparseAdam(classifier.parameters, lr=self._recipe.lr)
        self._optimizer.add_param_group({"params": self._opponents, "lr": self._recipe.gate_rate})

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        classifier, lineups = self._classifier, self._lineups if epoch.adversarial else None
        strength = self._recipe.penalty * (self._recipe.adversary or 0.0)
        for _, batch in classifier.shuffled_batches(self._recipe.adam_batch, report):
            self._optimizer.zero_grad()
            hidden, view = classifier.pool(batch, self._gates if lineups else None)
            losses = classifier.losses(classifier.logits(hidden, batch.truth), batch.truth)
            weights = classifier.weights_of(batch)
            if lineups:
                guess_losses, pull = self._guess(lineups, batch, view)
                ((losses + strength * pull * guess_losses) @ weights).backward()
                # One backward pass serves both sides: the adversary's gradients come out times the pull.
                for opponent in self._opponents:
                    assert opponent.grad is not None
                    opponent.grad._values().div_(strength * pull)
            else:
                (losses @ weights).backward()
            classifier.ranks.average_gradients([*classifier.parameters, *self._opponents])
            self._optimizer.step()
        return classifier.end_epoch(), lineups.end_epoch() if lineups else CHANCE

    def held_out(self) -> None:
        return None

    def _guess(self, lineups: Lineups, batch: DeviceBatch, view: Tensor) -> tuple[Tensor, Tensor]:
        """Each text's adversarial loss, and the slope of |L - L_rand| for the whole batch."""
        cells, _, seen = lineups.draw(batch)
        candidates = functional.embedding(cells, self._guesser, sparse=True)
        losses = lineups.surprises(candidates, self._recipe.view_scale * view, seen)[:, 0]
        excess = (losses.detach() - CHANCE * seen).sum()
        self._classifier.ranks.add_up([excess])
        return losses, 1.0 - 2.0 * (excess < 0)
