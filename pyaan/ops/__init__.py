"""Ragged PyTorch ops for text. Importing this package imports torch."""

from torch.optim import SparseAdam

from pyaan.ops.arguments import BatchNorm, Reconstruction
from pyaan.ops.reference import bigram_bag, relevance_pool, reverse_gradient, sentence_conv

__all__ = [
    "BatchNorm",
    "Reconstruction",
    "SparseAdam",
    "bigram_bag",
    "relevance_pool",
    "reverse_gradient",
    "sentence_conv",
]
