"""SCBow's text encoder as one op: a bag of words and hashed bigrams, plain and gated."""

from typing import Any, get_args

import torch
from torch import Tensor

from pyaan.ops.arguments import Normalize
from pyaan.ops.library import as_int64, backward_op, differentiable, narrowed, table_gradient, widened

_NORMALIZERS: tuple[str, ...] = get_args(Normalize)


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
    """Pool each text's words and hashed bigrams, with and without gates, in one pass.

    An empty text, or one whose divisor is 0, gives zeros.

    Args:
        table: one vector per feature, [V, D].
        tokens: rows of `table`, [T].
        offsets: where each text starts in `tokens`, then T; [B + 1].
        gates: logits, [V, k * D]. A feature's gated vector is its row, repeated k times, times
            the sigmoid of its gates.
        buckets: how many buckets adjacent tokens are hashed into, as fastText does; 0 for no
            bigrams. The buckets are the last rows of `table`, unless `bucket_rows` is given.
        word_hashes: int32, the hash of each token id. By default an id is its own hash.
        bucket_rows: int32 [buckets], each bucket's row, or -1 for none. A bigram with no row is
            a zero vector, of weight 1, or of weight 0 if `weights` is given.
        weights: one per row, [V]. They get no gradient.
        normalize: divide the weighted sum by nothing, the weights' sum or their L2 norm.
        sparse: give `table` and `gates` sparse gradients.

    Returns:
        The plain vectors, [B, D], and the gated ones, [B, k * D] (k = 0 without gates).
    """
    if normalize not in _NORMALIZERS:
        raise ValueError(f"bigram_bag: normalize must be one of {_NORMALIZERS}, got {normalize!r}")
    plain, gated, _, _ = _forward_op(
        widened(table),
        as_int64(tokens),
        as_int64(offsets),
        widened(gates),
        word_hashes,
        bucket_rows,
        widened(weights),
        buckets,
        _NORMALIZERS.index(normalize),
        sparse,
    )
    return narrowed(plain, table.dtype), narrowed(gated, table.dtype)


def _forward_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    table, tokens, offsets, gates, *_, buckets, _, _ = arguments
    texts = offsets.shape[0] - 1
    return (
        table.new_empty(texts, table.shape[1]),
        table.new_empty(texts, 0 if gates is None else gates.shape[1]),
        tokens.new_empty(tokens.shape[0] * (2 if buckets else 1)),
        table.new_empty(texts),
    )


def _backward_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    _, _, table, rows, _, _, gates, *_, sparse, want_table, want_gates = arguments
    count = torch.sym_min(rows.shape[0], table.shape[0]) if sparse else table.shape[0]
    return (
        rows.new_empty(count if sparse else 0),
        table.new_empty(count if want_table else 0, table.shape[1]),
        table.new_empty(count if want_gates else 0, 0 if gates is None else gates.shape[1]),
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    table, _, offsets, gates, _, _, weights, buckets, _, ctx.sparse = inputs
    _, _, rows, scales = output
    ctx.bigrams = buckets > 0
    ctx.save_for_backward(table, rows, offsets, scales, gates, weights)
    ctx.mark_non_differentiable(rows, scales)
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any, grad_plain: Tensor | None, grad_gated: Tensor | None, *_: None
) -> tuple[Tensor | None, ...]:
    table, rows, offsets, scales, gates, weights = ctx.saved_tensors
    if grad_plain is None:
        grad_plain = table.new_zeros(scales.shape[0], table.shape[1])
    if grad_gated is None or gates is None:
        grad_gated = gates = None
    want_table = ctx.needs_input_grad[0]
    want_gates = gates is not None and ctx.needs_input_grad[3]
    grad_rows, grad_table, grad_gates = _backward_op(
        grad_plain,
        grad_gated,
        table,
        rows,
        offsets,
        scales,
        gates,
        weights,
        ctx.bigrams,
        ctx.sparse,
        want_table,
        want_gates,
    )
    return (
        table_gradient(table, grad_rows, grad_table, ctx.sparse) if want_table else None,
        None,
        None,
        table_gradient(gates, grad_rows, grad_gates, ctx.sparse) if want_gates else None,
        *[None] * 6,
    )


torch.library.register_fake("pyaan::bigram_bag", _forward_shapes)
torch.library.register_fake("pyaan::bigram_bag_backward", _backward_shapes)
_forward_op = differentiable("bigram_bag", _save, _backward)
_backward_op = backward_op("bigram_bag")
