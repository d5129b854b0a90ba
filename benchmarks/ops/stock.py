"""The ops as stock PyTorch would have them. Each namespace can stand in for `pyaan.ops`."""

import functools
from types import SimpleNamespace

import torch
from torch.nn import functional

from pyaan import ops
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


def segment_pool(sentences, relevance, offsets, *, eps=1e-8):
    """The pooling in as few calls as torch allows."""
    every = torch.arange(len(sentences), device=sentences.device)
    sums = functional.embedding_bag(
        every, sentences, offsets, mode="sum", per_sample_weights=relevance, include_last_offset=True
    )
    return sums / (torch.segment_reduce(relevance, "sum", offsets=offsets, unsafe=True) + eps)[:, None]


def features(tokens, offsets, table_rows, buckets):
    """Each token's word and bigram: their rows, shares of the mean, and text. Ids are their own hashes.

    A text's last word stands in for its bigram with a share of 0, so that no size depends on the data.
    """
    positions = torch.arange(len(tokens), device=tokens.device)
    texts = torch.searchsorted(offsets, positions, right=True) - 1
    paired = positions + 1 < offsets[texts + 1]
    bigrams = table_rows - buckets + (tokens * 116049371 + tokens.roll(-1)) % buckets
    shares = 1 / (2 * offsets.diff() - 1)[texts]
    pairs = (tokens, bigrams.where(paired, tokens)), (shares, shares * paired), (texts, texts)
    return [torch.stack(pair, dim=1).flatten() for pair in pairs]


def embedding_bag(table, tokens, offsets, *, gates=None, buckets, sparse, find=features):
    """The mean bag from `embedding_bag` and indexing."""
    rows, shares, _ = find(tokens, offsets, len(table), buckets)
    bag = functools.partial(
        functional.embedding_bag, offsets=2 * offsets[:-1], mode="sum", per_sample_weights=shares
    )
    if gates is None:
        return (bag(rows, table, sparse=sparse),)
    vectors, logits = (functional.embedding(rows, matrix, sparse=sparse) for matrix in (table, gates))
    every = torch.arange(len(rows), device=rows.device)
    return bag(every, vectors), bag(every, vectors * logits.sigmoid())


def compiled_bag():
    """The compiler has no sparse gradients, so going backward the look-ups stay outside it."""
    compile_ = functools.partial(torch.compile, fullgraph=True, dynamic=True)

    def sum_by_text(vectors, logits, shares, texts, count):
        terms = vectors * shares[:, None]
        sums = terms.new_zeros(count, terms.shape[1])
        return sums.index_add(0, texts, terms), sums.index_add(0, texts, terms * logits.sigmoid())

    def gated(table, tokens, offsets, gates, buckets, sparse, find=features, add=sum_by_text):
        rows, shares, texts = find(tokens, offsets, len(table), buckets)
        vectors, logits = (functional.embedding(rows, matrix, sparse=sparse) for matrix in (table, gates))
        return add(vectors, logits, shares, texts, len(offsets) - 1)

    whole, find, add = compile_(gated), compile_(features), compile_(sum_by_text)

    def bag(table, tokens, offsets, *, gates=None, buckets, sparse):
        if gates is None:
            return embedding_bag(table, tokens, offsets, buckets=buckets, sparse=sparse, find=find)
        if torch.is_grad_enabled():
            return gated(table, tokens, offsets, gates, buckets, sparse, find, add)
        return whole(table, tokens, offsets, gates, buckets, False)

    return bag


def _ops(conv, pool):
    return SimpleNamespace(**vars(ops) | {"sentence_conv": conv, "relevance_pool": pool})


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


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values, strength):
        ctx.strength = strength
        return values.view_as(values)

    @staticmethod
    def backward(ctx, grad):
        return grad * -ctx.strength, None


RIVALS = {"padded": padded(), "ragged": ragged(), "ragged, compiled": compiled()}
POOLS = {name: rival.relevance_pool for name, rival in RIVALS.items()} | {"embedding_bag": segment_pool}
BAGS = {"embedding_bag": embedding_bag, "compiled": compiled_bag()}
