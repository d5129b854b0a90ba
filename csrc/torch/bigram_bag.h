// bigram_bag's checks and outputs, for any device. schemas.cpp describes the tensors.
#pragma once

#include <algorithm>
#include <tuple>

#include "cpu/bigram_bag.h"
#include "torch/checks.h"

namespace pyaan::ops {

struct BagInputs {
  Arguments args;
  Tensor table, offsets;
  OptionalTensor gates, weights;
  int64_t V = 0, D = 0, G = 0, B = 0;

  void check() {
    args.floats("table", table, {kAnySize, kAnySize});
    V = table.size(0), D = table.size(1), B = args.offsets(offsets);
    args.require(D > 0, "the table needs a column");
    args.fits_int32("table rows", V);
    args.fits_int32("texts", B);
    args.floats("weights", weights, {V});
    args.floats("gates", gates, {V, kAnySize});
    G = gates ? gates->size(1) : 0;
    args.require(!gates || (G > 0 && G % D == 0), "the gates' width must be a multiple of the ", "table's, ",
                 D, ", got ", G);
  }

  template <class T>
  BagTable<T> bag() const {
    return {input<T>(table), input<T>(gates), input<T>(weights), D, G};
  }
};

struct BagForward : BagInputs {
  Tensor tokens;
  BagTexts texts;
  int64_t words;  // token ids are below this
  Tensor rows;
  Tensor plain = args.empty({B, D}), gated = args.empty({B, G}), scales = args.empty({B});

  template <class T>
  BagResult<T> result() const {
    return {output<T>(plain), output<T>(gated), output<int64_t>(rows), output<T>(scales)};
  }
};

struct BagBackward : BagInputs {
  Tensor grad_plain;
  OptionalTensor grad_gated;
  Tensor rows, scales;
  int64_t per_token;
  bool sparse, want_table, want_gates;
  int64_t F = rows.numel(), count = sparse ? std::min(F, V) : V;
  Tensor grad_rows = args.empty({sparse ? count : 0}, ScalarType::Long);
  Tensor grad_table = args.empty({want_table ? count : 0, D});
  Tensor grad_gates = args.empty({want_gates ? count : 0, G});

  template <class T>
  BagGradient<T> gradient() const {
    return {input<T>(grad_plain), input<T>(grad_gated), input<T>(scales)};
  }
};

template <template <class> class Device>
std::tuple<Tensor, Tensor, Tensor, Tensor> bigram_bag(Tensor table, Tensor tokens, Tensor offsets,
                                                      OptionalTensor gates, OptionalTensor word_hashes,
                                                      OptionalTensor bucket_rows, OptionalTensor weights,
                                                      int64_t buckets, int64_t normalize, bool /*sparse*/) {
  const Arguments args("bigram_bag", table);
  BagInputs in{args, table, offsets, gates, weights};
  in.check();
  args.ids("tokens", tokens);
  const int64_t F = tokens.numel() * (buckets ? 2 : 1);
  args.fits_int32("features", F);
  args.require(buckets >= 0, "buckets must not be negative, got ", buckets);
  args.fits_int32("buckets", buckets);
  args.require(buckets > 0 || !(word_hashes || bucket_rows), "word_hashes and bucket_rows need buckets > 0");
  args.expect("word_hashes", word_hashes, {kAnySize}, ScalarType::Int);
  args.expect("bucket_rows", bucket_rows, {buckets}, ScalarType::Int);
  args.require(bucket_rows || buckets <= in.V, "the table's last ", buckets,
               " rows should hold the buckets, but it has only ", in.V);
  args.require(normalize >= 0 && normalize <= 2, "normalize must be 0, 1 or 2, got ", normalize);

  int64_t words = bucket_rows ? in.V : in.V - buckets;
  if (word_hashes) words = std::min(words, word_hashes->numel());
  const BagTexts texts{input<int64_t>(tokens),
                       input<int64_t>(in.offsets),
                       in.B,
                       input<int32_t>(word_hashes),
                       input<int32_t>(bucket_rows),
                       buckets,
                       in.V,
                       Normalize(normalize)};
  const BagForward call{in, tokens, texts, words, args.empty({F}, ScalarType::Long)};
  args.run<Device>(call);
  return {call.plain, call.gated, call.rows, call.scales};
}

template <template <class> class Device>
std::tuple<Tensor, Tensor, Tensor> bigram_bag_backward(Tensor grad_plain, OptionalTensor grad_gated,
                                                       Tensor table, Tensor rows, Tensor offsets,
                                                       Tensor scales, OptionalTensor gates,
                                                       OptionalTensor weights, bool bigrams, bool sparse,
                                                       bool want_table, bool want_gates) {
  const Arguments args("bigram_bag_backward", table);
  BagInputs in{args, table, offsets, gates, weights};
  in.check();
  args.require(!gates == !grad_gated, "gates and grad_gated come together");
  args.require(gates || !want_gates, "want_gates needs gates");
  args.floats("grad_plain", grad_plain, {in.B, in.D});
  args.floats("grad_gated", grad_gated, {in.B, in.G});
  args.floats("scales", scales, {in.B});
  args.ids("rows", rows);
  args.fits_int32("features", rows.numel());
  args.require(!bigrams || rows.numel() % 2 == 0, "with bigrams, each token has two rows");

  const BagBackward call{in,     grad_plain, grad_gated, rows, scales, bigrams ? 2 : 1,
                         sparse, want_table, want_gates};
  args.run<Device>(call);
  return {call.grad_rows, call.grad_table, call.grad_gates};
}

}  // namespace pyaan::ops
