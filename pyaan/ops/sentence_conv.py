"""The AAN's sentence encoder as one op."""

from typing import Any

import torch
from torch import Tensor

from pyaan.ops.arguments import BatchNorm, Reconstruction
from pyaan.ops.library import as_int64, backward_op, differentiable, narrowed, table_gradient, widened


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
    """Look up, drop out, convolve, normalise, rectify and take each sentence's maximum.

    Windows see zeros beyond their sentence. An empty sentence encodes to zeros and gets no
    gradient. On a tie the earliest word wins.

    Args:
        table: word vectors, [V, E].
        tokens: rows of `table`, [T].
        offsets: where each sentence starts in `tokens`, then T; [S + 1].
        weight: filters as in `nn.Conv1d`, [H, E, K] with K odd.
        bias: added just before the ReLU, [H].
        norm: batch normalisation of the convolution.
        reconstruction: a decoder from each position's hidden vector to its word.
        dropout: the rate for the word vectors and the decoder's input. Pass 0 to evaluate.
        dropout_per_word: give every repeat of a word the same mask. Each distinct word is then
            multiplied by the filters once, as it is without dropout, which is much faster.
        seed: fixes the masks, on every device. By default torch's generator draws it.
        sparse: give `table` a sparse gradient.

    Returns:
        The sentence vectors, [S, H], and the reconstruction loss: the squared error summed over
        columns and averaged over tokens, or 0 if there is nothing to reconstruct.
    """
    scale = None
    if norm is not None and norm.training:
        scale = norm.scale
    elif norm is not None:
        weight, bias = _fold(norm, weight, bias)
    target, decoder, decoder_bias, sample = reconstruction or (None, None, None, None)

    sentences, loss, mean, variance, *_ = _forward_op(
        widened(table),
        as_int64(tokens),
        as_int64(offsets),
        *map(widened, (weight, bias, scale, target, decoder, decoder_bias)),
        None if sample is None else as_int64(sample),
        _seed_tensor(seed, table.device) if dropout else None,
        dropout,
        dropout_per_word,
        0.0 if norm is None else norm.eps,
        sparse,
    )
    if norm is not None and norm.training and (count := tokens.shape[0]) > 1:
        for running, value in (
            (norm.running_mean, mean),
            (norm.running_var, variance * (count / (count - 1))),
        ):
            if running is not None:
                running.lerp_(value.to(running), norm.momentum)
    return narrowed(sentences, weight.dtype), loss


def _fold(norm: BatchNorm, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """With fixed statistics, batch norm is only another set of filters."""
    if norm.running_mean is None or norm.running_var is None:
        raise ValueError("sentence_conv: BatchNorm(training=False) needs the running statistics")
    factor = norm.scale * (norm.running_var + norm.eps).rsqrt()
    return weight * factor[:, None, None], bias - norm.running_mean * factor


def _seed_tensor(seed: int | Tensor | None, device: torch.device) -> Tensor:
    # A tensor, so that a compiled graph does not freeze the seed.
    if seed is None:
        return torch.randint(2**62, (), device=device)
    if isinstance(seed, Tensor):
        return as_int64(seed).to(device)
    return torch.full((), seed, dtype=torch.int64, device=device)


def _forward_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    table, tokens, offsets, weight, _, scale, _, decoder, _, sample, *_ = arguments
    count, sentences, filters = tokens.shape[0], offsets.shape[0] - 1, weight.shape[0]
    decoded = count if sample is None else sample.shape[0]
    return (
        table.new_empty(sentences, filters),
        table.new_empty(()),
        table.new_empty(0 if scale is None else filters),
        table.new_empty(0 if scale is None else filters),
        table.new_empty(sentences, filters, dtype=torch.int32),
        table.new_empty(0 if scale is None and decoder is None else count, filters),
        table.new_empty((0, 0) if decoder is None else (decoded, decoder.shape[0])),
    )


def _backward_shapes(*arguments: Any) -> tuple[Tensor, ...]:
    _, _, table, tokens, _, weight, _, scale, decoder, *_, sparse, want_table, want_weight = arguments
    filters, width, window = weight.shape
    rows = torch.sym_min(tokens.shape[0], table.shape[0]) if sparse else table.shape[0]
    columns = 0 if decoder is None else decoder.shape[0]
    return (
        tokens.new_empty(rows if sparse and want_table else 0),
        table.new_empty(rows if want_table else 0, width),
        table.new_empty(filters if want_weight else 0, width, window),
        table.new_empty(filters),
        table.new_empty(0 if scale is None else filters),
        table.new_empty(columns, filters),
        table.new_empty(columns),
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    table, tokens, offsets, weight, bias, scale, _, decoder, _, sample, seed, *ctx.settings = inputs
    saved = output[2:]
    ctx.save_for_backward(table, tokens, offsets, weight, bias, scale, decoder, sample, seed, *saved)
    ctx.mark_non_differentiable(*saved)
    ctx.set_materialize_grads(False)


def _backward(
    ctx: Any, grad_sentences: Tensor | None, grad_loss: Tensor | None, *_: None
) -> tuple[Tensor | None, ...]:
    table, tokens, offsets, weight, bias, scale, decoder, sample, *saved = ctx.saved_tensors
    if grad_sentences is None:
        grad_sentences = table.new_zeros(offsets.shape[0] - 1, weight.shape[0])
    if grad_loss is None or decoder is None:
        grad_loss = decoder = sample = None
    want_table, want_weight = ctx.needs_input_grad[0], ctx.needs_input_grad[3]
    rows, grad_table, grad_weight, grad_bias, grad_scale, grad_decoder, grad_decoder_bias = _backward_op(
        grad_sentences,
        grad_loss,
        *(table, tokens, offsets, weight, bias, scale, decoder, sample),
        *saved,
        *ctx.settings,
        want_table,
        want_weight,
    )
    return (
        table_gradient(table, rows, grad_table, sparse=ctx.settings[-1]) if want_table else None,
        None,
        None,
        grad_weight if want_weight else None,
        grad_bias,
        None if scale is None else grad_scale,
        None,
        None if decoder is None else grad_decoder,
        None if decoder is None else grad_decoder_bias,
        *[None] * 6,
    )


torch.library.register_fake("pyaan::sentence_conv", _forward_shapes)
torch.library.register_fake("pyaan::sentence_conv_backward", _backward_shapes)
_forward_op = differentiable("sentence_conv", _save, _backward)
_backward_op = backward_op("sentence_conv")
