// sentence_conv on CUDA: fused kernels on both sides of torch's matrix products.
#include "cuda/sentence_conv.h"
#include "torch/cuda_support.h"
#include "torch/sentence_conv.h"

namespace pyaan::ops::gpu {
namespace {

// The steps that the two passes share. The backward pass repeats the cheap ones instead of keeping
// their large results.
template <class T>
struct Stages {
  Stages(cuda::Stream stream, const ConvInputs& in)
      : stream(stream),
        in(in),
        sentence_of(find_segments(stream, in.table,
                                  {input<int64_t>(in.tokens), input<int64_t>(in.offsets), in.T, in.S, 0, in.V,
                                   input<int64_t>(in.sample), in.N})),
        partials(scratch(in.table, {cuda::column_tiles(std::max(in.T, in.N)), 2, std::max(in.H, in.C)},
                         ScalarType::Double)) {}

  cuda::ConvWords<T> words() const {
    const cuda::SeededDropout dropout(input<int64_t>(in.seed), DropoutStream::kInput, in.dropout);
    return {
        input<T>(in.table), input<int64_t>(in.tokens), input<int64_t>(sentence_of), in.T, in.E, in.K, dropout,
        in.per_word};
  }

  cuda::ConvHidden<T> hidden(const Tensor& conv, const Tensor& mean, const Tensor& variance) const {
    const cuda::SeededDropout dropout(input<int64_t>(in.seed), DropoutStream::kHidden, in.dropout);
    return {input<T>(conv),
            in.T,
            in.H,
            input<T>(in.bias),
            input<T>(in.scale),
            input<T>(mean),
            input<T>(variance),
            T(in.eps),
            input<int64_t>(in.sample),
            in.N,
            dropout};
  }

  // [T, K * E]
  Tensor windows() const {
    const Tensor windows = scratch(in.table, {in.T, in.K * in.E});
    words().gather_windows(stream, output<T>(windows));
    return windows;
  }

  // [H, K * E], to match the windows.
  Tensor filters() const {
    const Tensor by_tap = torch::stable::transpose(in.weight, 1, 2);
    return allocating([&] { return torch::stable::reshape(by_tap, {in.H, in.K * in.E}); });
  }

  // [N, H]
  Tensor decoder_input(const cuda::ConvHidden<T>& hidden) const {
    const Tensor dropped = scratch(in.table, {in.N, in.H});
    hidden.take_sample(stream, output<T>(dropped));
    return dropped;
  }

  cuda::Stream stream;
  const ConvInputs& in;
  Tensor sentence_of, partials;
};

// Fills the decoder's gradients and returns its input's, [N, H].
template <class T>
Tensor decoder_backward(const Stages<T>& stages, const cuda::ConvHidden<T>& hidden,
                        const ConvBackward& call) {
  const Tensor grad_product = scratch(call.table, {call.N, call.C});
  cuda::Reconstruction<T>{call.N, call.C}.backward(
      stages.stream, input<T>(call.slope), input<T>(call.grad_loss), output<double>(stages.partials),
      output<T>(grad_product), output<T>(call.grad_decoder_bias));
  const Tensor buffer = stages.decoder_input(hidden);
  multiply(transposed(grad_product), buffer, call.grad_decoder);
  multiply(grad_product, *call.decoder, buffer);
  return buffer;
}

template <class T>
struct ConvOnGpu : GpuOp {
  void run(const ConvForward& call) const {
    const Stages<T> stages(stream, call);
    double* partials = output<double>(stages.partials);
    const Tensor conv = call.keeps_conv() ? call.conv : scratch(call.table, {call.T, call.H});
    multiply(stages.windows(), transposed(stages.filters()), conv);

    const auto hidden = stages.hidden(conv, call.mean, call.variance);
    if (call.scale) hidden.measure(stream, partials, output<T>(call.mean), output<T>(call.variance));
    hidden.take_maxima(stream, input<int64_t>(call.offsets), call.S, output<T>(call.sentences),
                       output<int32_t>(call.winners));

    const Tensor column_losses = scratch(call.table, {call.C});
    if (call.decoder) {
      multiply(stages.decoder_input(hidden), transposed(*call.decoder), call.slope);
      cuda::Reconstruction<T>{call.N, call.C}.compare(
          stream, input<T>(call.target), input<int64_t>(call.tokens), input<int64_t>(call.sample),
          input<T>(call.decoder_bias), partials, output<T>(call.slope), output<T>(column_losses));
    }
    Tensor loss = call.loss;
    torch::stable::sum_out(loss, column_losses);
  }

  void run(const ConvBackward& call) const {
    const Stages<T> stages(stream, call);
    const auto hidden = stages.hidden(call.conv, call.mean, call.variance);
    const Tensor grad_conv = scratch(call.table, {call.T, call.H});
    {
      const OptionalTensor grad_sampled =
          call.decoder ? OptionalTensor(decoder_backward(stages, hidden, call)) : std::nullopt;
      const cuda::HiddenUpstream<T> upstream{input<T>(call.grad_sentences), input<int32_t>(call.winners),
                                             input<int64_t>(stages.sentence_of), input<T>(grad_sampled)};
      hidden.backward(stream, upstream, output<double>(stages.partials), output<T>(grad_conv),
                      output<T>(call.grad_bias), output<T>(call.grad_scale));
    }

    if (call.want_weight) {
      const Tensor grad_filters = scratch(call.table, {call.H, call.K * call.E});
      multiply(transposed(grad_conv), stages.windows(), grad_filters);
      Tensor by_tap = torch::stable::transpose(call.grad_weight, 1, 2);
      torch::stable::copy_(by_tap, torch::stable::view(grad_filters, {call.H, call.K, call.E}));
    }
    if (call.want_table) {
      const Tensor grad_windows = scratch(call.table, {call.T, call.K * call.E});
      multiply(grad_conv, stages.filters(), grad_windows);
      RowGroups groups(stream, call.tokens, call.sparse ? OptionalTensor(call.table_rows) : std::nullopt);
      stages.words().table_gradient(stream, input<T>(grad_windows), groups.into<T>(call.grad_table));
    }
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("sentence_conv", TORCH_BOX(&sentence_conv<ConvOnGpu>));
  m.impl("sentence_conv_backward", TORCH_BOX(&sentence_conv_backward<ConvOnGpu>));
}

}  // namespace pyaan::ops::gpu
