#include "torch/cpu_support.h"
#include "torch/sentence_conv.h"
#include "torch/sentence_conv_backward.h"
#include "torch/sentence_conv_forward.h"

namespace pyaan::ops {
namespace {

template <class T>
struct ConvOnCpu : CpuOp {
  void run(const ConvForward& call) const {
    const ConvResult<T> result{
        input<T>(call.target),         input<T>(call.decoder_bias), output<T>(call.sentences),
        output<T>(call.loss),          output<T>(call.mean),        output<T>(call.variance),
        output<int32_t>(call.winners), output<T>(call.conv),        output<T>(call.slope)};
    ConvForwardPass<T>(checked_problem(call), result, cpu_workers()).run();
  }

  void run(const ConvBackward& call) const {
    const ConvSaved<T> saved{input<T>(call.grad_sentences), call.grad_loss ? *input<T>(call.grad_loss) : T(0),
                             input<T>(call.mean),           input<T>(call.variance),
                             input<int32_t>(call.winners),  input<T>(call.conv),
                             input<T>(call.slope)};
    const ConvGradients<T> gradients{
        output<int64_t>(call.table_rows),
        {output<T>(call.grad_table), call.grad_table.size(0), call.E, call.sparse},
        output<T>(call.grad_weight),
        output<T>(call.grad_bias),
        output<T>(call.grad_scale),
        output<T>(call.grad_decoder),
        output<T>(call.grad_decoder_bias)};
    ConvBackwardPass<T>(checked_problem(call), saved, gradients, cpu_workers()).run();
  }

  void check_sample(const Tensor& tensor, int64_t positions) const {
    check_ids("sample", tensor, 0, positions);
    const int64_t *sample = input<int64_t>(tensor), count = tensor.numel();
    for (int64_t i = 1; i < count; ++i) {
      if (sample[i] <= sample[i - 1]) {
        fail(op, "the sample must increase, but sample[", i, "] = ", sample[i], " follows ", sample[i - 1]);
      }
    }
  }

  ConvProblem<T> checked_problem(const ConvInputs& in) const {
    check_offsets(in.offsets, in.T, "tokens");
    check_ids("tokens", in.tokens, 0, in.V);
    if (in.sample) check_sample(*in.sample, in.T);
    const int64_t seed = in.seed ? *input<int64_t>(in.seed) : 0;
    return {input<T>(in.table),
            input<T>(in.weight),
            input<T>(in.bias),
            input<T>(in.scale),
            input<T>(in.decoder),
            input<int64_t>(in.tokens),
            input<int64_t>(in.offsets),
            input<int64_t>(in.sample),
            in.V,
            in.E,
            in.T,
            in.S,
            in.H,
            in.K,
            in.N,
            in.C,
            make_dropout(seed, DropoutStream::kInput, in.dropout),
            make_dropout(seed, DropoutStream::kHidden, in.dropout),
            in.per_word,
            in.eps};
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("sentence_conv", TORCH_BOX(&sentence_conv<ConvOnCpu>));
  m.impl("sentence_conv_backward", TORCH_BOX(&sentence_conv_backward<ConvOnCpu>));
}

}  // namespace pyaan::ops
