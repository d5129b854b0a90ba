"""Equation 8 and its gradient. Equation numbers are those of Zhang, Barzilay and Jaakkola (2017).

Most tensors of a step are small, and autograd's bookkeeping would cost more than their arithmetic. So the backward
pass is written out. tests/aan/test_aan_objective.py holds it to autograd's.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from pyaan.aan.batches import Plan, Targets, Words
from pyaan.aan.network import Network
from pyaan.ops.library import native

_aten = torch.ops.aten


class Objective:
    """One step's forward and backward pass."""

    def __init__(
        self,
        network: Network,
        weights: Mapping[str, Tensor],
        plan: Plan,
        targets: Targets,
        noise: torch.Generator,
    ) -> None:
        """`weights` are the network's, by name."""
        self._network, self._recipe, self._weights = network, network.recipe, weights
        self._plan, self._targets, self._noise = plan, targets, noise
        self.terms: dict[str, Tensor] = {}
        #: By parameter. One that the step's terms do not reach has none.
        self.gradients: dict[str, Tensor] = {}
        #: Rows of the tuned vectors and their gradients.
        self.vector_gradient: tuple[Tensor, Tensor] | None = None

    def differentiate(self, parts: Sequence[Words], rho: Tensor) -> None:
        sentences, losses, backward = zip(*map(self._network.convolve, parts), strict=True)
        if "reconstruction" in self._plan.terms:  # a convolution of both sides stands for the mean of each
            self.terms["reconstruction"] = reduce(torch.add, losses * (self._plan.sides // len(parts)))
        of_sentences = self._through_sentences(_joined(sentences), rho)

        shares = of_sentences.split_with_sizes([own.shape[0] for own in sentences])
        found = [back(share) for back, share in zip(backward, shares, strict=True)]
        if self._recipe.fine_tune:
            of_rows = [own.pop("tuned_vectors") for own in found]
            self.vector_gradient = _joined([words.rows for words in parts]), _joined(of_rows)
        for other in found[1:]:
            torch._foreach_add_(list(found[0].values()), list(other.values()))
        self.gradients |= found[0]

    def _through_sentences(self, sentences: Tensor, rho: Tensor) -> Tensor:
        """Like the methods below, it goes forward to the losses and back, and returns its input's gradient."""
        recipe, targets = self._recipe, self._targets
        kept = self._dropout_mask(sentences)
        if kept is not None:
            sentences = sentences * kept

        weights, scored = targets.base, "relevance" in self._plan.terms
        if scored:
            hidden, scores = self._head("scorer", sentences)
            relevance = scores.sigmoid_()
            weights = (relevance * targets.gain).sum(1).add_(targets.base)

        inputs, eps = (sentences, weights, targets.document_offsets), recipe.pooling.eps
        pooled = native.relevance_pool.default(*inputs, eps)  # equation 4
        of_pooled = self._through_documents(pooled, rho)
        gradient, of_weights = native.relevance_pool_backward.default(of_pooled, *inputs, pooled, eps)

        if scored:  # equation 3
            errors = relevance - targets.hits
            weighted = errors * targets.relevance_weights
            self.terms["relevance"] = weighted.view(-1).dot(errors.view(-1))
            of_relevance = (targets.gain * of_weights.unsqueeze(1)).add_(weighted, alpha=2)
            of_scores = _aten.sigmoid_backward.default(of_relevance, relevance)
            of_hidden = self._head_backward("scorer", sentences, hidden, None, of_scores)
            gradient.addmm_(of_hidden, self._weights["scorer.hidden.weight"])
        result: Tensor = gradient if kept is None else gradient.mul_(kept)
        return result

    def _through_documents(self, pooled: Tensor, rho: Tensor) -> Tensor:
        targets, terms = self._targets, self._plan.terms
        deviation, transforms = self._weights["deviation"], "transformation" in terms
        documents = torch.addmm(pooled, pooled, deviation.T) if transforms else pooled

        if "label" in terms or "self_training" in terms:  # equation 6
            losses, gradient = self._classify(
                "label_head", documents, targets.label_terms, targets.label_gradient
            )
            self.terms["label"], self.terms["self_training"] = losses
        else:
            gradient = torch.zeros_like(documents)
        if "adversary" in terms:  # equation 7, whose gradient reaches the encoder reversed
            (self.terms["adversary"],), of_domains = self._classify(
                "domain_head", documents, targets.domain_terms, targets.domain_gradient
            )
            gradient.addcmul_(of_domains, rho, value=-1)

        if not transforms:
            return gradient
        self.terms["transformation"] = deviation.view(-1).dot(deviation.view(-1))  # equation 5
        penalty = 2 * self._recipe.transform_penalty
        self.gradients["deviation"] = torch.addmm(deviation, gradient.T, pooled, beta=penalty)
        return torch.addmm(gradient, gradient, deviation)

    def _classify(
        self, head: str, documents: Tensor, terms: Tensor, of_log_probabilities: Tensor
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        """The losses, and the documents' gradient."""
        kept = self._dropout_mask(documents)
        hidden, logits = self._head(head, documents, kept)
        log_probabilities = logits.log_softmax(1)
        of_logits = torch._log_softmax_backward_data(of_log_probabilities, log_probabilities, 1, logits.dtype)
        of_hidden = self._head_backward(head, documents, hidden, kept, of_logits)
        losses = terms.mv(log_probabilities.view(-1)).unbind()
        return losses, of_hidden.mm(self._weights[f"{head}.hidden.weight"])

    def _head(self, head: str, inputs: Tensor, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The hidden layer and the outputs."""
        weights = self._weights
        hidden = functional.linear(
            inputs, weights[f"{head}.hidden.weight"], weights[f"{head}.hidden.bias"]
        ).relu_()
        if kept is not None:
            hidden.mul_(kept)
        return hidden, functional.linear(
            hidden, weights[f"{head}.output.weight"], weights[f"{head}.output.bias"]
        )

    def _head_backward(
        self, head: str, inputs: Tensor, hidden: Tensor, kept: Tensor | None, of_outputs: Tensor
    ) -> Tensor:
        """Notes the gradients of the head's parameters, and returns that of its first layer's output."""
        of_hidden = _through_relu(of_outputs.mm(self._weights[f"{head}.output.weight"]), hidden)
        if kept is not None:
            of_hidden.mul_(kept)
        for layer, values, gradient in (("output", hidden, of_outputs), ("hidden", inputs, of_hidden)):
            self.gradients[f"{head}.{layer}.weight"] = gradient.t().mm(values)
            self.gradients[f"{head}.{layer}.bias"] = gradient.sum(0)
        return of_hidden

    def _dropout_mask(self, like: Tensor) -> Tensor | None:
        rate = self._recipe.dropout
        if not rate:
            return None
        return torch.empty_like(like).uniform_(generator=self._noise).ge_(rate).div_(1 - rate)


def _through_relu(gradient: Tensor, outputs: Tensor) -> Tensor:
    result: Tensor = _aten.threshold_backward.default(gradient, outputs, 0)
    return result


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(list(tensors))
