// bigram_bag's checks and outputs, for any device. schemas.cpp describes the tensors.
#pragma once

#include <algorithm>
#include <tuple>

#include "cpu/normalize.h"
#include "torch/checks.h"

namespace pyaan::ops {

struct BagInputs {
  Tensor table, offsets;
  OptionalTensor gates, weights;
  int64_t V = 0, D = 0, G = 0, B = 0;

  void check(const Arguments& args) {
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
};

struct BagForward : BagInputs {
  Tensor tokens;
  OptionalTensor word_hashes, bucket_rows;
  int64_t buckets;
  Normalize normalize;
  int64_t T;
  int64_t words;  // token ids are below this
  Tensor plain, gated, rows, scales;
};

struct BagBackward : BagInputs {
  Tensor grad_plain;
  OptionalTensor grad_gated;
  Tensor rows, scales;
  bool sparse, want_table, want_gates;
  int64_t F;
  Tensor grad_rows, grad_table, grad_gates;
};

template <void (*Run)(const BagForward&)>
std::tuple<Tensor, Tensor, Tensor, Tensor> bigram_bag(Tensor table, Tensor tokens, Tensor offsets,
                                                      OptionalTensor gates, OptionalTensor word_hashes,
                                                      OptionalTensor bucket_rows, OptionalTensor weights,
                                                      int64_t buckets, int64_t normalize, bool /*sparse*/) {
  const Arguments args("bigram_bag", table);
  BagInputs in{table, offsets, gates, weights};
  in.check(args);
  args.ids("tokens", tokens);
  const int64_t T = tokens.numel(), F = buckets ? 2 * T : T;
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
  const BagForward call{in,
                        tokens,
                        word_hashes,
                        bucket_rows,
                        buckets,
                        static_cast<Normalize>(normalize),
                        T,
                        words,
                        args.empty({in.B, in.D}),
                        args.empty({in.B, in.G}),
                        args.empty({F}, ScalarType::Long),
                        args.empty({in.B})};
  Run(call);
  return {call.plain, call.gated, call.rows, call.scales};
}

template <void (*Run)(const BagBackward&)>
std::tuple<Tensor, Tensor, Tensor> bigram_bag_backward(Tensor grad_plain, OptionalTensor grad_gated,
                                                       Tensor table, Tensor rows, Tensor offsets,
                                                       Tensor scales, OptionalTensor gates,
                                                       OptionalTensor weights, bool sparse, bool want_table,
                                                       bool want_gates) {
  const Arguments args("bigram_bag_backward", table);
  BagInputs in{table, offsets, gates, weights};
  in.check(args);
  args.require(!gates == !grad_gated, "gates and grad_gated come together");
  args.require(gates || !want_gates, "want_gates needs gates");
  args.floats("grad_plain", grad_plain, {in.B, in.D});
  args.floats("grad_gated", grad_gated, {in.B, in.G});
  args.floats("scales", scales, {in.B});
  args.ids("rows", rows);
  const int64_t F = rows.numel(), count = sparse ? std::min(F, in.V) : in.V;
  args.fits_int32("features", F);

  const BagBackward call{in,
                         grad_plain,
                         grad_gated,
                         rows,
                         scales,
                         sparse,
                         want_table,
                         want_gates,
                         F,
                         args.empty({sparse ? count : 0}, ScalarType::Long),
                         args.empty({want_table ? count : 0, in.D}),
                         args.empty({want_gates ? count : 0, in.G})};
  Run(call);
  return {call.grad_rows, call.grad_table, call.grad_gates};
}

}  // namespace pyaan::ops
