"""One step of equation 8. Nothing here waits for the device."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pyaan.aan.corpus import TrainingData
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.network import EncodedBatch, Network, RaggedBatch
from pyaan.aan.recipe import DOUBTFUL_NEGATIVE
from pyaan.aan.sampling import Selection
from pyaan.ops import SparseAdam
from pyaan.runtime.distributed import Ranks

_NO_KEYWORD = 2  # csrc/aan/keywords.h's Mention


class NetworkTrainer:
    def __init__(self, data: TrainingData, network: Network, ranks: Ranks) -> None:
        self.network, self.steps_done = network.to(ranks.device), 0
        self._data, self._recipe, self._ranks = data, network.recipe, ranks
        self._noise = torch.Generator(ranks.device)
        recipe = network.recipe
        ranks.broadcast([network.initial_vectors, network.reconstruction_target, *network.parameters()])

        adversary = list(network.domain_head.parameters())
        rest = [p for name, p in network.named_parameters() if not name.startswith(("domain_head", "tuned_"))]
        self._optimizers: list[torch.optim.Optimizer] = [
            getattr(torch.optim, recipe.optimiser)(
                [{"params": rest, "anneals": True}, {"params": adversary, "anneals": False}],
                lr=recipe.lr,
                weight_decay=recipe.weight_decay,
                fused=True,
            )
        ]
        if network.tuned_vectors is not None:
            self._optimizers.append(
                SparseAdam([{"params": [network.tuned_vectors], "anneals": True}], recipe.lr)
            )

        self._live = network.state_dict()
        #: The weights to predict with: a running average, if the recipe keeps one.
        self.weights = {name: t.clone() for name, t in self._live.items()} if recipe.averaging else self._live

        task = data.task
        in_loss = (
            task.keywords if recipe.relevance_loss == "all sentences" else (*task.labelled, *task.targets)
        )
        scored = [name in in_loss for name in task.keywords]
        self._scored_aspects = torch.tensor(scored, dtype=torch.float32, device=ranks.device)

    def step(
        self, labelled: Selection, target: Selection | None, progress: float, seed: int
    ) -> dict[str, Tensor]:
        """Updates the network and returns the terms of the loss. `progress` runs from 0 to 1."""
        seed += 2 * self._ranks.rank
        self._noise.manual_seed(seed)
        rho, annealed = self._recipe.schedule(progress)
        weight_of = self._recipe.loss_weights

        terms = self._losses([labelled] if target is None else [labelled, target], rho, seed)
        if terms:  # the paper's steps without labels have none, once every other part is switched off
            torch.stack([weight_of[name] * term for name, term in terms.items()]).sum().backward()
        self._ranks.average_gradients(self.network.parameters())
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = annealed if group["anneals"] else self._recipe.lr
            optimizer.step()
            optimizer.zero_grad()

        self.steps_done += 1
        if self._recipe.averaging:
            share = max(1 - self._recipe.averaging, 1 / self.steps_done)
            torch._foreach_lerp_(list(self.weights.values()), list(self._live.values()), share)
        return {name: term.detach() for name, term in terms.items()}

    def agree_on_statistics(self) -> None:
        """Each rank's batch norm has seen only its own share of the texts."""
        for state in (self._live, self.weights):
            self._ranks.average([state["running_mean"], state["running_var"]])

    def state(self) -> dict[str, Any]:
        optimizers = [optimizer.state_dict() for optimizer in self._optimizers]
        return {
            "live": self._live,
            "weights": self.weights,
            "optimizers": optimizers,
            "steps": self.steps_done,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["live"])
        for name, tensor in self.weights.items():
            tensor.copy_(state["weights"][name])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.steps_done = state["steps"]

    def _losses(self, sides: list[Selection], rho: float, seed: int) -> dict[str, Tensor]:
        network, recipe = self.network, self._recipe
        terms: dict[str, Tensor] = {}

        def add(name: str, term: Tensor) -> None:
            terms[name] = terms[name] + term if name in terms else term

        def classify(head: torch.nn.Module, documents: Tensor, labels: Tensor) -> Tensor:
            logits = head(documents, recipe.dropout, self._noise)
            return functional.cross_entropy(logits, labels, reduction="sum") / max(len(labels), 1)

        for side, selection in enumerate(sides):
            batch, labels = self._assemble(selection, recipe.word_dropout[side], seed + side)
            encoded = network.encode(batch, self._noise, seed + side)
            if recipe.reconstruction:
                add("reconstruction", encoded.reconstruction_loss)
            if self._data.task.keywords:
                add("relevance", self._relevance_loss(batch, encoded))
            if selection.labels[0] != UNKNOWN and (side == 0 or recipe.self_training):  # equation 6
                add(
                    "self_training" if side else "label",
                    classify(network.label_head, encoded.documents, labels),
                )
            if recipe.adversary and len(sides) == 2:  # equation 7
                reversed_documents = network.ops.reverse_gradient(encoded.documents, rho)
                add(
                    "adversary",
                    classify(network.domain_head, reversed_documents, torch.full_like(labels, side)),
                )
        if recipe.transforms:  # equation 5
            add("transformation", network.deviation.square().sum())
        return terms

    def _relevance_loss(self, batch: RaggedBatch, encoded: EncodedBatch) -> Tensor:
        """Equation 3: a sentence with any keyword is relevant to the aspects whose keywords it has."""
        errors = (encoded.relevance - batch.hits).square() @ self._scored_aspects
        has_keyword = ((batch.mentions != _NO_KEYWORD) & (batch.aspects >= 0)).float()
        if self._recipe.relevance_loss == "keywords only":
            return errors @ has_keyword / max(len(encoded.documents), 1)
        weights = has_keyword + DOUBTFUL_NEGATIVE * (batch.mentions == _NO_KEYWORD)
        return errors @ weights / (weights.sum() + 1)

    def _assemble(self, selection: Selection, word_dropout: float, seed: int) -> tuple[RaggedBatch, Tensor]:
        documents, aspects = self._ranks.shard(selection.documents), self._ranks.shard(selection.aspects)
        arrays = self._data.corpus.batch(
            documents, aspects, self._recipe.pooling.mark_keywords, word_dropout, seed
        )
        labels = self._ranks.shard(selection.labels).copy()
        return RaggedBatch(*map(self._to_device, arrays)), self._to_device(labels)

    def _to_device(self, array: Any) -> Tensor:
        tensor, device = torch.from_numpy(array), self._ranks.device
        return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)
