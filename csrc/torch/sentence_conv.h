// sentence_conv's checks and outputs, for any device. schemas.cpp describes the tensors.
#pragma once

#include <algorithm>
#include <tuple>

#include "torch/checks.h"

namespace pyaan::ops {

// What the forward and backward passes have in common.
struct ConvInputs {
  Arguments args;
  Tensor table, tokens, offsets, weight, bias;
  OptionalTensor scale, decoder, sample, seed;
  double dropout;
  bool per_word;
  double eps;
  // N and C are 0 without a decoder.
  int64_t V = 0, E = 0, T = 0, S = 0, H = 0, K = 0, N = 0, C = 0;

  void check() {
    args.floats("table", table, {kAnySize, kAnySize});
    V = table.size(0), E = table.size(1);
    args.ids("tokens", tokens);
    T = tokens.numel(), S = args.offsets(offsets);
    args.fits_int32("table rows", V);
    args.fits_int32("tokens", T);
    args.fits_int32("sentences", S);
    args.floats("weight", weight, {kAnySize, E, kAnySize});
    H = weight.size(0), K = weight.size(2);
    args.require(E > 0 && H > 0, "the table needs a column and weight needs a filter");
    args.require(K % 2 == 1, "the window (weight's last size) must be odd, got ", K);
    args.floats("bias", bias, {H});
    args.floats("the batch norm's scale", scale, {H});
    args.require(!scale || eps > 0, "the batch norm's eps must be positive, got ", eps);
    args.floats("the reconstruction's weight", decoder, {kAnySize, H});
    args.ids("the reconstruction's sample", sample);
    args.require(decoder || !sample, "a sample needs a decoder");
    if (decoder) {
      N = sample ? sample->numel() : T, C = decoder->size(0);
      args.require(C > 0, "the reconstruction's weight needs a row");
    }
    args.require(dropout >= 0 && dropout < 1, "dropout must be in [0, 1), got ", dropout);
    args.require(dropout == 0 || seed, "dropout needs a seed");
    args.ids("seed", seed, {});
  }

  bool keeps_conv() const { return scale || decoder; }
};

struct ConvForward : ConvInputs {
  OptionalTensor target, decoder_bias;
  Tensor sentences = args.empty({S, H}), winners = args.empty({S, H}, ScalarType::Int);
  Tensor mean = args.empty({scale ? H : 0}), variance = args.empty({scale ? H : 0});
  Tensor conv = args.empty({keeps_conv() ? T : 0, H});
  Tensor loss = args.empty({}), slope = args.empty({N, C});
};

struct ConvBackward : ConvInputs {
  Tensor grad_sentences;
  OptionalTensor grad_loss;
  Tensor mean, variance, winners, conv, slope;
  bool sparse, want_table, want_weight;
  int64_t rows = !want_table ? 0 : sparse ? std::min(T, V) : V;
  Tensor table_rows = args.empty({sparse ? rows : 0}, ScalarType::Long), grad_table = args.empty({rows, E});
  Tensor grad_weight = args.empty({want_weight ? H : 0, E, K});
  Tensor grad_bias = args.empty({H}), grad_scale = args.empty({scale ? H : 0});
  Tensor grad_decoder = args.empty({C, H}), grad_decoder_bias = args.empty({C});
};

using SevenTensors = std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor>;

template <template <class> class Device>
SevenTensors sentence_conv(Tensor table, Tensor tokens, Tensor offsets, Tensor weight, Tensor bias,
                           OptionalTensor scale, OptionalTensor target, OptionalTensor decoder,
                           OptionalTensor decoder_bias, OptionalTensor sample, OptionalTensor seed,
                           double dropout, bool per_word, double eps, bool /*sparse*/) {
  const Arguments args("sentence_conv", table);
  ConvInputs in{args,    table,  tokens, offsets, weight,   bias, scale,
                decoder, sample, seed,   dropout, per_word, eps};
  in.check();
  args.require(!decoder == !target && !decoder == !decoder_bias,
               "target, decoder and decoder_bias come together");
  args.floats("the reconstruction's target", target, {in.V, in.C});
  args.floats("the reconstruction's bias", decoder_bias, {in.C});

  const ConvForward call{in, target, decoder_bias};
  args.run<Device>(call);
  return {call.sentences, call.loss, call.mean, call.variance, call.winners, call.conv, call.slope};
}

template <template <class> class Device>
SevenTensors sentence_conv_backward(Tensor grad_sentences, OptionalTensor grad_loss, Tensor table,
                                    Tensor tokens, Tensor offsets, Tensor weight, Tensor bias,
                                    OptionalTensor scale, OptionalTensor decoder, OptionalTensor sample,
                                    OptionalTensor seed, Tensor mean, Tensor variance, Tensor winners,
                                    Tensor conv, Tensor slope, double dropout, bool per_word, double eps,
                                    bool sparse, bool want_table, bool want_weight) {
  const Arguments args("sentence_conv_backward", table);
  ConvInputs in{args,    table,  tokens, offsets, weight,   bias, scale,
                decoder, sample, seed,   dropout, per_word, eps};
  in.check();
  args.require(!decoder == !grad_loss, "grad_loss and decoder come together");
  args.floats("grad_sentences", grad_sentences, {in.S, in.H});
  args.floats("grad_loss", grad_loss, {});
  args.floats("mean", mean, {scale ? in.H : 0});
  args.floats("variance", variance, {scale ? in.H : 0});
  args.expect("winners", winners, {in.S, in.H}, ScalarType::Int);
  if (in.keeps_conv()) args.floats("conv", conv, {in.T, in.H});
  if (decoder) args.floats("slope", slope, {in.N, in.C});

  const ConvBackward call{in,   grad_sentences, grad_loss, mean,       variance,   winners,
                          conv, slope,          sparse,    want_table, want_weight};
  args.run<Device>(call);
  return {call.table_rows, call.grad_table,   call.grad_weight,      call.grad_bias,
          call.grad_scale, call.grad_decoder, call.grad_decoder_bias};
}

}  // namespace pyaan::ops
