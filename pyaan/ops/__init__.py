"""Ragged PyTorch ops for text. Importing this package imports torch."""

from pyaan.ops import reference as reference
from pyaan.ops.arguments import BatchNorm, Reconstruction
from pyaan.ops.bigram_bag import bigram_bag
from pyaan.ops.modules import BigramBag, RelevancePool, ReverseGradient, SentenceConv
from pyaan.ops.relevance_pool import relevance_pool
from pyaan.ops.reverse_gradient import reverse_gradient
from pyaan.ops.sentence_conv import sentence_conv
from pyaan.ops.sparse_adam import SparseAdam

__all__ = [
    "BatchNorm",
    "BigramBag",
    "Reconstruction",
    "RelevancePool",
    "ReverseGradient",
    "SentenceConv",
    "SparseAdam",
    "bigram_bag",
    "relevance_pool",
    "reverse_gradient",
    "sentence_conv",
]
