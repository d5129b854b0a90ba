"""The ops as `nn.Module`s that own their parameters."""

import torch
from torch import Tensor, nn

from pyaan.ops.arguments import BatchNorm, Normalize, Reconstruction
from pyaan.ops.bigram_bag import bigram_bag
from pyaan.ops.relevance_pool import relevance_pool
from pyaan.ops.reverse_gradient import reverse_gradient
from pyaan.ops.sentence_conv import sentence_conv


class SentenceConv(nn.Module):
    """`sentence_conv` over a copy of the word vectors `vectors`, [V, E].

    With `reconstruction`, the target is the tanh of `vectors` as they were given. The loss is
    computed in training mode only.
    """

    target: Tensor | None

    def __init__(
        self,
        vectors: Tensor,
        filters: int,
        window: int = 3,
        *,
        batch_norm: bool = True,
        reconstruction: bool = False,
        dropout: float = 0.0,
        dropout_per_word: bool = False,
        freeze: bool = False,
        sparse: bool = False,
    ) -> None:
        super().__init__()
        if not (isinstance(vectors, Tensor) and vectors.dim() == 2 and vectors.is_floating_point()):
            raise TypeError(
                "SentenceConv: vectors must be a float tensor [words, width], such as torch.randn(1000, 64), "
                f"got {vectors!r:.60}"
            )
        vectors = vectors.detach()
        width = vectors.shape[1]
        self.table = nn.Parameter(vectors.clone(), requires_grad=not freeze)
        self.weight = nn.Parameter(vectors.new_empty(filters, width, window))
        nn.init.kaiming_uniform_(self.weight, nonlinearity="linear")
        self.dropout, self.dropout_per_word, self.sparse = dropout, dropout_per_word, sparse
        self.bias = nn.Parameter(vectors.new_zeros(filters))
        self.scale = nn.Parameter(vectors.new_ones(filters)) if batch_norm else None
        self.running_mean: Tensor | None
        self.running_var: Tensor | None
        self.register_buffer("running_mean", vectors.new_zeros(filters) if batch_norm else None)
        self.register_buffer("running_var", vectors.new_ones(filters) if batch_norm else None)
        self.register_buffer("target", vectors.tanh() if reconstruction else None)
        self.decoder = nn.Linear(filters, width).to(vectors) if reconstruction else None

    def forward(self, tokens: Tensor, offsets: Tensor, sample: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The sentence vectors and the reconstruction loss, estimated on `sample` if given."""
        norm = reconstruction = None
        if self.scale is not None:
            norm = BatchNorm(self.scale, self.running_mean, self.running_var, self.training)
        if self.training and self.target is not None and self.decoder is not None:
            decoder = self.decoder
            reconstruction = Reconstruction(self.target, decoder.weight, decoder.bias, sample)
        return sentence_conv(
            self.table,
            tokens,
            offsets,
            self.weight,
            self.bias,
            norm=norm,
            reconstruction=reconstruction,
            dropout=self.dropout if self.training else 0.0,
            dropout_per_word=self.dropout_per_word,
            sparse=self.sparse,
        )


class RelevancePool(nn.Module):
    """`relevance_pool`."""

    def __init__(self, eps: float = 1e-8) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, sentences: Tensor, relevance: Tensor, offsets: Tensor) -> Tensor:
        return relevance_pool(sentences, relevance, offsets, eps=self.eps)


class BigramBag(nn.Module):
    """`bigram_bag` over `words` + `buckets` rows of width `dim`. Gates start half open."""

    def __init__(
        self,
        words: int,
        buckets: int,
        dim: int,
        *,
        gated: bool = False,
        normalize: Normalize = "mean",
        sparse: bool = False,
    ) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(words + buckets, dim).uniform_(-1 / dim, 1 / dim))
        self.gates = nn.Parameter(torch.zeros(words + buckets, dim)) if gated else None
        self.buckets, self.sparse = buckets, sparse
        self.normalize: Normalize = normalize

    def forward(self, tokens: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The plain and the gated vectors."""
        return bigram_bag(
            self.table,
            tokens,
            offsets,
            gates=self.gates,
            buckets=self.buckets,
            normalize=self.normalize,
            sparse=self.sparse,
        )


class ReverseGradient(nn.Module):
    """`reverse_gradient`. Follow a schedule with `module.strength.fill_(value)`."""

    strength: Tensor

    def __init__(self, strength: float = 1.0) -> None:
        super().__init__()
        self.register_buffer("strength", torch.tensor(float(strength)))

    def forward(self, values: Tensor) -> Tensor:
        return reverse_gradient(values, self.strength)
