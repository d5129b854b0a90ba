#include "cuda/sentence_conv.h"
#include "torch/cuda_support.h"
#include "torch/sentence_conv.h"

namespace pyaan::ops::gpu {
namespace {

// The backward pass repeats the cheap stages instead of keeping their large results.
template <class T>
struct Stages {
  Stages(const cuda::Stream& stream, const ConvInputs& in)
      : in(in),
        located(stream, input<int64_t>(in.tokens), {input<int64_t>(in.offsets), in.S, in.T, in.padded}, in.V,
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

  const ConvInputs& in;
  cuda::LocatedTokens located;
  const cuda::Tokens& tokens = located.tokens;
  cuda::ConvWords<T> words{input<T>(in.table), in.E, tokens, dropout(DropoutStream::kInput), in.per_word};
  cuda::Convolution<T> filters{input<T>(in.weight), in.H, in.E, in.K, tokens.all, tokens.neighbours};
  cuda::Convolution<T> decoder{input<T>(in.decoder), in.C, in.H, 1, tokens.sampled, nullptr};
  cuda::Reconstruction<T> reconstruction{in.C, tokens};
};

template <class T>
struct ConvOnGpu : GpuOp {
  void run(const ConvForward& call) const {
    const Stages<T> stages(stream, call);
    const cuda::Scratch<T> unkept = call.keeps_conv() ? nullptr : stream.scratch<T>(call.T * call.H);
    T* conv = call.keeps_conv() ? output<T>(call.conv) : unkept.get();
    stages.filters.forward(stream, stages.words.look_up(stream).get(), conv);

    const auto hidden = stages.hidden(conv, call.mean, call.variance);
    if (call.scale) hidden.measure(stream, output<T>(call.mean), output<T>(call.variance));
    hidden.take_maxima(stream, output<T>(call.sentences), output<int32_t>(call.winners));
    if (call.decoder) stages.decoder.forward(stream, hidden.take_sample(stream).get(), output<T>(call.slope));
    stages.reconstruction.compare(stream, input<T>(call.target), input<T>(call.decoder_bias),
                                  output<T>(call.slope), output<T>(call.loss));
  }

  void run(const ConvBackward& call) const {
    const Stages<T> stages(stream, call);
    const auto hidden = stages.hidden(input<T>(call.conv), call.mean, call.variance);
    const cuda::Scratch<T> grad_conv =
        hidden.backward(stream,
                        {input<T>(call.grad_sentences), input<int32_t>(call.winners),
                         through_decoder(stages, hidden, call).get()},
                        output<T>(call.grad_bias), output<T>(call.grad_scale));
    if (call.want_weight) {
      stages.filters.weight_gradient(stream, stages.words.look_up(stream).get(), grad_conv.get(),
                                     output<T>(call.grad_weight));
    }
    if (!call.want_table) return;
    const cuda::Scratch<T> grad_words = stream.scratch<T>(call.T * call.E);
    stages.filters.input_gradient(stream, grad_conv.get(), grad_words.get());
    const cuda::GroupedRows grouped(stream, stages.located.uses, call.T, call.V);
    stages.words.table_gradient(stream, grad_words.get(), grouped.groups,
                                {output<int64_t>(call.table_rows), call.rows},
                                table_gradient<T>(call.grad_table, call.sparse));
  }

  // Fills the decoder's gradients and returns its input's, or null if there is no decoder.
  cuda::Scratch<T> through_decoder(const Stages<T>& stages, const cuda::ConvHidden<T>& hidden,
                                   const ConvBackward& call) const {
    if (!call.decoder) return nullptr;
    const cuda::Scratch<T> grad_product = stages.reconstruction.backward(
        stream, input<T>(call.slope), input<T>(call.grad_loss), output<T>(call.grad_decoder_bias));
    const cuda::Scratch<T> buffer = hidden.take_sample(stream);
    stages.decoder.weight_gradient(stream, buffer.get(), grad_product.get(), output<T>(call.grad_decoder));
    stages.decoder.input_gradient(stream, grad_product.get(), buffer.get());
    return buffer;
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("sentence_conv", TORCH_BOX(&sentence_conv<ConvOnGpu>));
  m.impl("sentence_conv_backward", TORCH_BOX(&sentence_conv_backward<ConvOnGpu>));
}

}  // namespace pyaan::ops::gpu
