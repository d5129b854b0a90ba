// sentence_conv on CUDA: fused kernels on both sides of torch's matrix products.
#include "cuda/sentence_conv.h"
#include "torch/cuda_support.h"
#include "torch/sentence_conv.h"

namespace pyaan::ops::gpu {
namespace {

// product = left @ right. The stable ABI wraps only the form without an output, which autocast would narrow.
void multiply(const Tensor& left, const Tensor& right, const Tensor& product) {
  using torch::stable::detail::from;
  StableIValue stack[] = {from(left), from(right), from(product)};
  TORCH_ERROR_CODE_CHECK(torch_call_dispatcher("aten::mm", "out", stack, TORCH_ABI_VERSION));
  torch::stable::detail::to<Tensor>(stack[0]);  // to release it
}

Tensor transposed(const Tensor& matrix) { return torch::stable::transpose(matrix, 0, 1); }

Tensor filter_rows(const Tensor& weight) { return torch::stable::flatten(weight, 1); }

// The backward pass repeats the cheap stages instead of keeping their large results.
template <class T>
struct Stages {
  Stages(const cuda::Stream& stream, const ConvInputs& in)
      : in(in),
        located(stream, input<int64_t>(in.tokens), {input<int64_t>(in.offsets), in.S, in.T}, in.V,
                input<int64_t>(in.sample), in.N) {}

  cuda::ConvHidden<T> hidden(const T* conv, const Tensor& mean, const Tensor& variance) const {
    return {conv,
            in.H,
            tokens,
            input<T>(in.bias),
            input<T>(in.scale),
            input<T>(mean),
            input<T>(variance),
            T(in.eps),
            dropout(DropoutStream::kHidden)};
  }

  cuda::SeededDropout dropout(DropoutStream which) const {
    return {input<int64_t>(in.seed), which, in.dropout};
  }

  Tensor matrix(int64_t rows, int64_t columns) const {
    return allocate(in.table, Shape{rows, columns}, in.table.scalar_type());
  }

  const ConvInputs& in;
  cuda::LocatedTokens located;
  const cuda::Tokens& tokens = located.tokens;
  cuda::ConvWords<T> words{input<T>(in.table), in.E, in.K, tokens, dropout(DropoutStream::kInput),
                           in.per_word};
  cuda::Reconstruction<T> reconstruction{in.C, tokens};
};

template <class T>
struct ConvOnGpu : GpuOp {
  void run(const ConvForward& call) const {
    const Stages<T> stages(stream, call);
    const Tensor windows = stages.matrix(call.T, call.E * call.K);
    const Tensor conv = call.keeps_conv() ? call.conv : stages.matrix(call.T, call.H);
    stages.words.unfold(stream, output<T>(windows));
    multiply(windows, transposed(filter_rows(call.weight)), conv);

    const auto hidden = stages.hidden(input<T>(conv), call.mean, call.variance);
    if (call.scale) hidden.measure(stream, output<T>(call.mean), output<T>(call.variance));
    hidden.take_maxima(stream, output<T>(call.sentences), output<int32_t>(call.winners));
    if (call.decoder) {
      const Tensor sample = stages.matrix(call.N, call.H);
      hidden.take_sample(stream, output<T>(sample));
      multiply(sample, transposed(*call.decoder), call.slope);
    }
    stages.reconstruction.compare(stream, input<T>(call.target), input<T>(call.decoder_bias),
                                  output<T>(call.slope), output<T>(call.loss));
  }

  void run(const ConvBackward& call) const {
    const Stages<T> stages(stream, call);
    const auto hidden = stages.hidden(input<T>(call.conv), call.mean, call.variance);
    const Tensor grad_conv = stages.matrix(call.T, call.H);
    hidden.backward(stream,
                    {input<T>(call.grad_sentences), input<int32_t>(call.winners),
                     input<T>(through_decoder(stages, hidden, call))},
                    output<T>(grad_conv), output<T>(call.grad_bias), output<T>(call.grad_scale));
    const Tensor windows = stages.matrix(call.T, call.E * call.K);  // and then their gradient
    if (call.want_weight) {
      stages.words.unfold(stream, output<T>(windows));
      multiply(transposed(grad_conv), windows, filter_rows(call.grad_weight));
    }
    if (!call.want_table) return;
    multiply(grad_conv, filter_rows(call.weight), windows);
    const cuda::GroupedRows grouped(stream, stages.located.uses, call.T, call.V);
    stages.words.table_gradient(stream, input<T>(windows), grouped.groups,
                                {output<int64_t>(call.table_rows), call.rows},
                                table_gradient<T>(call.grad_table, call.sparse));
  }

  // Fills the decoder's gradients and returns its input's, if there is a decoder.
  OptionalTensor through_decoder(const Stages<T>& stages, const cuda::ConvHidden<T>& hidden,
                                 const ConvBackward& call) const {
    if (!call.decoder) return std::nullopt;
    const Tensor grad_product = stages.matrix(call.N, call.C), sample = stages.matrix(call.N, call.H);
    stages.reconstruction.backward(stream, input<T>(call.slope), input<T>(call.grad_loss),
                                   output<T>(grad_product), output<T>(call.grad_decoder_bias));
    hidden.take_sample(stream, output<T>(sample));
    multiply(transposed(grad_product), sample, call.grad_decoder);
    multiply(grad_product, *call.decoder, sample);
    return sample;
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("sentence_conv", TORCH_BOX(&sentence_conv<ConvOnGpu>));
  m.impl("sentence_conv_backward", TORCH_BOX(&sentence_conv_backward<ConvOnGpu>));
}

}  // namespace pyaan::ops::gpu
