"""The ops as stock PyTorch would have them. Each namespace can stand in for `pyaan.ops`."""

import functools
from types import SimpleNamespace

import torch
from torch.nn import functional

from pyaan.ops import reference


def pad(values, offsets):
    """[segments, longest, ...] and its mask."""
    lengths = offsets.diff()
    mask = torch.arange(int(lengths.max()), device=offsets.device) < lengths[:, None]
    return values.new_zeros(*mask.shape, *values.shape[1:]).index_put((mask,), values), mask


def padded_conv(
    table,
    tokens,
    offsets,
    weight,
    bias,
    *,
    norm=None,
    reconstruction=None,
    dropout=0.0,
    sparse=False,
    longest=None,
    **_,
):
    """conv1d over sentences padded to the batch's longest. As usual, batch norm also sees the padding."""
    ids, mask = (padded[:, :longest] for padded in pad(tokens, offsets))
    words = functional.dropout(functional.embedding(ids, table, sparse=sparse), dropout) * mask[:, :, None]
    conv = functional.conv1d(words.transpose(1, 2), weight, None if norm else bias, padding="same")
    if norm:
        running = norm.running_mean, norm.running_var
        conv = functional.batch_norm(conv, *running, norm.scale, bias, norm.training, norm.momentum, norm.eps)
    hidden = conv.relu()
    sentences = (hidden * mask[:, None]).max(dim=2).values
    if reconstruction is None:
        return sentences, sentences.new_zeros(())
    inputs = functional.dropout(hidden.transpose(1, 2), dropout)
    decoded = functional.linear(inputs, reconstruction.weight, reconstruction.bias).tanh()
    errors = (decoded - functional.embedding(ids, reconstruction.target)).square().sum(dim=2)
    return sentences, (errors * mask).sum() / len(tokens)


def padded_pool(sentences, relevance, offsets, *, eps=1e-8):
    weights, _ = pad(relevance, offsets)
    return (weights[:, None] @ pad(sentences, offsets)[0])[:, 0] / (weights.sum(dim=1, keepdim=True) + eps)


def with_torchs_dropout(conv):
    """Given a seed, the reference spells out the kernels' hash, which is slower than torch's own dropout."""
    return lambda *arguments, seed=None, **options: conv(*arguments, **options)


def embedding_bag(table, tokens, offsets, *, gates=None, buckets, sparse):
    """The mean bag from `embedding_bag` and indexing. Ids are their own hashes."""
    tokens_of = offsets.diff()
    bigrams = len(table) - buckets + (tokens[:-1] * 116049371 + tokens[1:]) % buckets
    keep = torch.ones(len(tokens), 2, dtype=torch.bool, device=tokens.device)
    keep[offsets[1:] - 1, 1] = False
    rows = torch.stack([tokens, functional.pad(bigrams, (0, 1))], dim=1)[keep]
    starts = functional.pad((2 * tokens_of - 1).clamp(min=0).cumsum(0), (1, 0))[:-1]
    plain = functional.embedding_bag(rows, table, starts, mode="mean", sparse=sparse)
    if gates is None:
        return plain, plain.new_zeros(len(plain), 0)
    opened = functional.embedding(rows, gates, sparse=sparse).sigmoid()
    gated = functional.embedding(rows, table, sparse=sparse) * opened
    return plain, functional.embedding_bag(
        torch.arange(len(rows), device=rows.device), gated, starts, mode="mean"
    )


def _ops(conv, pool):
    return SimpleNamespace(sentence_conv=conv, relevance_pool=pool)


def padded(longest=64):
    """The AAN's authors drop the words after the 64th, so that one long sentence does not pad all others."""
    return _ops(functools.partial(padded_conv, longest=longest), padded_pool)


def ragged():
    return _ops(with_torchs_dropout(reference.sentence_conv), reference.relevance_pool)


def compiled():
    """The ragged ops under `torch.compile`, with sizes that may change from batch to batch."""
    conv, pool = (
        torch.compile(op, fullgraph=True, dynamic=True)
        for op in (reference.sentence_conv, reference.relevance_pool)
    )
    return _ops(with_torchs_dropout(conv), pool)


def rivals():
    return {"padded": padded(), "ragged": ragged(), "ragged, compiled": compiled()}
