"""Each op in plain PyTorch. These are the specification: tests and benchmarks compare with them.

Shapes: V table rows, T tokens, S sentences, B documents, E embedding width, H filters, K window.
Offsets have one more entry than they have segments, from 0 to the number of items.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pyaan.ops.arguments import BatchNorm, Normalize, Reconstruction

_LOW_32 = 0xFFFFFFFF
_GOLDEN = 0x9E3779B9
_FASTTEXT_MULTIPLIER = 116049371
_INPUT_STREAM, _HIDDEN_STREAM = 0, 1


def sentence_conv(
    table: Tensor,
    tokens: Tensor,
    offsets: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    norm: BatchNorm | None = None,
    reconstruction: Reconstruction | None = None,
    dropout: float = 0.0,
    dropout_per_word: bool = False,
    seed: int | Tensor | None = None,
    sparse: bool = False,
) -> tuple[Tensor, Tensor]:
    """See `pyaan.ops.sentence_conv`."""
    tokens, offsets = tokens.long(), offsets.long()
    position = torch.arange(len(tokens), device=tokens.device)
    sentence = _segment_of(offsets, len(tokens))

    words = functional.embedding(tokens, table, sparse=sparse)
    if dropout_per_word and seed is None:
        seed = torch.randint(2**62, (), device=tokens.device)
    words = _dropout(words, dropout, seed, _INPUT_STREAM, tokens if dropout_per_word else position)

    radius = weight.shape[2] // 2
    # With `radius` zero rows between sentences, every window is a plain shift of the rows.
    slot = position + radius * (sentence + 1)
    spaced = words.new_zeros(len(tokens) + radius * len(offsets), words.shape[1])
    spaced = spaced.index_copy(0, slot, words)
    shifts = range(-radius, radius + 1)
    windows = torch.cat([spaced.index_select(0, slot + shift) for shift in shifts], dim=1)
    conv = functional.linear(windows, weight.transpose(1, 2).flatten(1))

    hidden = (conv + bias if norm is None else _batch_norm(conv, norm, bias)).relu()
    sentences = _first_maximum(hidden, offsets, sentence)

    if reconstruction is None:
        return sentences, hidden.new_zeros(())
    if reconstruction.sample is not None:
        position = reconstruction.sample.long()
        hidden, tokens = hidden.index_select(0, position), tokens[position]
    hidden = _dropout(hidden, dropout, seed, _HIDDEN_STREAM, position)
    decoded = functional.linear(hidden, reconstruction.weight, reconstruction.bias).tanh()
    target = functional.embedding(tokens, reconstruction.target.detach())
    return sentences, functional.mse_loss(decoded, target, reduction="sum") / max(len(tokens), 1)


def relevance_pool(sentences: Tensor, relevance: Tensor, offsets: Tensor, *, eps: float = 1e-8) -> Tensor:
    """See `pyaan.ops.relevance_pool`."""
    document = _segment_of(offsets.long(), len(sentences))
    total = _segment_sum(relevance[:, None] * sentences, document, len(offsets) - 1)
    return total * _inverse(_segment_sum(relevance, document, len(offsets) - 1) + eps)[:, None]


def bigram_bag(
    table: Tensor,
    tokens: Tensor,
    offsets: Tensor,
    *,
    gates: Tensor | None = None,
    buckets: int = 0,
    word_hashes: Tensor | None = None,
    bucket_rows: Tensor | None = None,
    weights: Tensor | None = None,
    normalize: Normalize = "mean",
    sparse: bool = False,
) -> tuple[Tensor, Tensor]:
    """See `pyaan.ops.bigram_bag`."""
    rows, texts = tokens.long(), len(offsets) - 1
    text = _segment_of(offsets.long(), len(rows))
    if buckets:
        hashes = rows if word_hashes is None else word_hashes.int()[rows].long()
        paired = text[:-1] == text[1:]
        mixed = (hashes[:-1] * _FASTTEXT_MULTIPLIER + hashes[1:])[paired]
        # fastText reads the 64 bits as unsigned, which adds 2**64 to a negative number.
        bucket = (mixed % buckets + (mixed < 0) * (2**64 % buckets)) % buckets
        bigrams = len(table) - buckets + bucket if bucket_rows is None else bucket_rows[bucket]
        rows, text = torch.cat([rows, bigrams.long()]), torch.cat([text, text[:-1][paired]])

    present = rows >= 0
    weight = table.new_ones(len(rows)) if weights is None else weights.detach()[rows.clamp(min=0)] * present
    if normalize == "mean":
        weight = weight * _inverse(_segment_sum(weight, text, texts))[text]
    elif normalize == "l2":
        weight = weight * _inverse(_segment_sum(weight.square(), text, texts).sqrt())[text]

    rows, text = rows[present], text[present]
    vectors = functional.embedding(rows, table, sparse=sparse) * weight[present, None]
    plain = _segment_sum(vectors, text, texts)
    if gates is None:
        return plain, table.new_zeros(texts, 0)
    opened = functional.embedding(rows, gates, sparse=sparse).sigmoid()
    repeated = vectors.repeat(1, gates.shape[1] // table.shape[1])
    return plain, _segment_sum(repeated * opened, text, texts)


def reverse_gradient(values: Tensor, strength: float | Tensor = 1.0) -> Tensor:
    """See `pyaan.ops.reverse_gradient`."""
    frozen = values.detach()
    return frozen + (frozen - values) * torch.as_tensor(strength, dtype=values.dtype).detach()


def sparse_adam(
    table: Tensor,
    mean: Tensor,
    variance: Tensor,
    rows: Tensor,
    values: Tensor,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    """The update behind `pyaan.ops.SparseAdam`, in place. `step` counts from 1.

    The `values` of repeated `rows` are summed. A row whose sum is all zeros is left alone.
    """
    rows, group = rows.unique(return_inverse=True)
    gradient = _segment_sum(values, group, len(rows))
    used = gradient.ne(0).any(dim=1)
    rows, gradient = rows[used], gradient[used]
    mean[rows] = beta1 * mean[rows] + (1 - beta1) * gradient
    variance[rows] = beta2 * variance[rows] + (1 - beta2) * gradient.square()
    step_size = lr * (1 - beta2**step) ** 0.5 / (1 - beta1**step)
    table[rows] -= step_size * mean[rows] / (variance[rows].sqrt() + eps)


def _segment_of(offsets: Tensor, items: int) -> Tensor:
    return torch.repeat_interleave(offsets.diff(), output_size=items)


def _segment_sum(values: Tensor, segment: Tensor, segments: int) -> Tensor:
    return values.new_zeros(segments, *values.shape[1:]).index_add(0, segment, values)


def _inverse(values: Tensor) -> Tensor:
    """1 / values, and 0 with no gradient where a value is 0."""
    nonzero = values != 0
    return nonzero / torch.where(nonzero, values, 1)


def _first_maximum(hidden: Tensor, offsets: Tensor, sentence: Tensor) -> Tensor:
    """Each sentence's maximum, with the whole gradient going to the earliest word that has it."""
    count, width = hidden.shape
    if count == 0:
        return hidden.new_zeros(len(offsets) - 1, width) + hidden.sum()
    with torch.no_grad():
        index = sentence[:, None].expand(count, width)
        peak = hidden.new_zeros(len(offsets) - 1, width).scatter_reduce(0, index, hidden, "amax")
        # Counting down from the end makes the earliest position the largest.
        exact = torch.float32 if count <= 2**24 else torch.float64  # floats scatter faster than integers
        countdown = torch.arange(count, 0, -1, device=hidden.device, dtype=exact)[:, None]
        rank = (hidden >= peak.index_select(0, sentence)) * countdown
        best = rank.new_zeros(peak.shape).scatter_reduce(0, index, rank, "amax").long()
    # An empty sentence has no winner, and keeps its peak. So does one whose peak is NaN.
    return torch.where(best > 0, hidden.gather(0, count - best.clamp(min=1)), peak)


def _batch_norm(conv: Tensor, norm: BatchNorm, bias: Tensor) -> Tensor:
    if norm.training and len(conv) < 2:
        # A lone token is its own mean, and says nothing about the variance.
        return 0 * conv * norm.scale + bias
    return functional.batch_norm(
        conv,
        norm.running_mean,
        norm.running_var,
        norm.scale,
        bias,
        norm.training,
        norm.momentum,
        norm.eps,
    )


def _dropout(values: Tensor, rate: float, seed: int | Tensor | None, stream: int, rows: Tensor) -> Tensor:
    """Inverted dropout. Given a seed, the mask is the hash in csrc/cpu/dropout.h."""
    if rate == 0 or seed is None:
        return functional.dropout(values, rate)
    seed = torch.as_tensor(seed, device=values.device).long()
    key = _mix(_mix(seed + (stream + 1) * _GOLDEN) ^ (seed >> 32))
    channels = torch.arange(values.shape[1], device=values.device)
    bits = _mix(_mix(key ^ _mix(rows))[:, None] + channels * _GOLDEN)
    return values * (bits >= int(rate * 2**32)) / (1 - rate)


def _mix(bits: Tensor) -> Tensor:
    bits = bits & _LOW_32
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & _LOW_32
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & _LOW_32
    return bits ^ (bits >> 15)
