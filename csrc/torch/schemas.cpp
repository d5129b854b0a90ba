// The schemas that every device implements. pyaan/ops adds autograd and shape inference, and
// pyaan/ops/reference.py specifies the arithmetic.
//
// Tensors arrive contiguous. Ids and offsets are int64, except the two int32 look-up tables of the
// bag. No output's shape depends on data, and an output that is not wanted has no elements.
//
// A sparse gradient is a pair (rows [n], values [n, width]) that adds values[i] to rows[i]. An op lists
// the rows in use in ascending order, and then, with zeros, over and over until there are n. So an
// optimiser that takes no notice of zeros wakes no other row, and no row has a long run to sum.
#include <torch/csrc/stable/library.h>

STABLE_TORCH_LIBRARY(pyaan, m) {
  // table [V, E], tokens [T], offsets [S + 1], weight [H, E, K], bias [H].
  // scale [H] turns on batch norm, with this batch's statistics.
  // target [V, C], decoder [C, H] and decoder_bias [C] turn on reconstruction, over the N increasing
  // positions in sample, or all T. seed is an int64 scalar, needed if dropout > 0.
  //
  // sentences [S, H]; loss [], 0 without reconstruction;
  // mean and variance (biased) [H], zeros if T = 0, [0] without batch norm;
  // winners [S, H] int32: the position in tokens of each maximum, or -1 if it is not positive;
  // conv [T, H]: the bare convolution, [0, H] with neither batch norm nor reconstruction;
  // slope [N, C]: the derivative of the summed squared error by the decoder's output before tanh,
  // [0, 0] without reconstruction.
  m.def(
      "sentence_conv(Tensor table, Tensor tokens, Tensor offsets, Tensor weight, Tensor bias, "
      "Tensor? scale, Tensor? target, Tensor? decoder, Tensor? decoder_bias, Tensor? sample, "
      "Tensor? seed, float dropout, bool per_word, float eps, bool sparse) -> (Tensor sentences, "
      "Tensor loss, Tensor mean, Tensor variance, Tensor winners, Tensor conv, Tensor slope)");

  // grad_loss and decoder come together; without them the reconstruction adds no gradient.
  // grad_table is [V, E], or with sparse [min(T, V), E] at table_rows. `sparse` above only tells
  // autograd which to ask for.
  m.def(
      "sentence_conv_backward(Tensor grad_sentences, Tensor? grad_loss, Tensor table, "
      "Tensor tokens, Tensor offsets, Tensor weight, Tensor bias, Tensor? scale, Tensor? decoder, "
      "Tensor? sample, Tensor? seed, Tensor mean, Tensor variance, Tensor winners, Tensor conv, "
      "Tensor slope, float dropout, bool per_word, float eps, bool sparse, bool want_table, "
      "bool want_weight) -> (Tensor table_rows, Tensor grad_table, Tensor grad_weight, "
      "Tensor grad_bias, Tensor grad_scale, Tensor grad_decoder, Tensor grad_decoder_bias)");

  // sentences [S, H], relevance [S], offsets [B + 1] -> pooled [B, H].
  m.def("relevance_pool(Tensor sentences, Tensor relevance, Tensor offsets, float eps) -> Tensor");
  m.def(
      "relevance_pool_backward(Tensor grad_pooled, Tensor sentences, Tensor relevance, "
      "Tensor offsets, Tensor pooled, float eps) -> (Tensor grad_sentences, Tensor grad_relevance)");

  // table [V, D], tokens [T], offsets [B + 1], gates [V, G] with G a multiple of D, word_hashes
  // int32 by token id, bucket_rows int32 [buckets], weights [V]; normalize: 0 sum, 1 mean, 2 l2.
  //
  // plain [B, D]; gated [B, G], with G = 0 without gates;
  // rows [F]: each feature's row, or -1. With buckets, F = 2T, and token t's word is at 2t and the
  // bigram that it starts at 2t + 1; without, F = T;
  // scales [B]: what each text's weighted sum was multiplied by.
  m.def(
      "bigram_bag(Tensor table, Tensor tokens, Tensor offsets, Tensor? gates, Tensor? word_hashes, "
      "Tensor? bucket_rows, Tensor? weights, int buckets, int normalize, bool sparse) -> "
      "(Tensor plain, Tensor gated, Tensor rows, Tensor scales)");

  // gates and grad_gated come together. The gradients are [V, D] and
  // [V, G], or with sparse [min(F, V), D] and [min(F, V), G], both at grad_rows.
  m.def(
      "bigram_bag_backward(Tensor grad_plain, Tensor? grad_gated, Tensor table, Tensor rows, "
      "Tensor offsets, Tensor scales, Tensor? gates, Tensor? weights, bool bigrams, bool sparse, "
      "bool want_table, bool want_gates) -> (Tensor grad_rows, Tensor grad_table, "
      "Tensor grad_gates)");

  // -strength * factor * grad. The factor is a scalar, for a strength that must stay on the device.
  m.def("reverse_gradient_backward(Tensor grad, float strength, Tensor? factor) -> Tensor");

  // table, mean and variance [V, D]; (rows, values) is a sparse gradient, or without rows a dense one.
  // `merged` promises that a row repeats only with zeros. step counts from 1.
  m.def(
      "sparse_adam(Tensor(a!) table, Tensor(b!) mean, Tensor(c!) variance, Tensor? rows, Tensor values, "
      "bool merged, int step, float lr, float beta1, float beta2, float eps) -> ()");
}
