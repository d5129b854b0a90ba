#include "torch/cuda_support.h"

#include <array>

namespace pyaan::ops::gpu {
namespace {

// Calls an ATen op that has no wrapper in the stable ABI, and returns its first `Count` tensors.
template <size_t Count, class... Arguments>
std::array<Tensor, Count> call_aten(const char* op, const char* overload, const Arguments&... arguments) {
  std::array<StableIValue, sizeof...(Arguments)> stack{torch::stable::detail::from(arguments)...};
  TORCH_ERROR_CODE_CHECK(torch_call_dispatcher(op, overload, stack.data(), TORCH_ABI_VERSION));
  std::array<Tensor, Count> results;
  for (size_t i = 0; i < Count; ++i) results[i] = torch::stable::detail::to<Tensor>(stack[i]);
  return results;
}

}  // namespace

void multiply(const Tensor& left, const Tensor& right, const Tensor& product) {
  call_aten<1>("aten::mm", "out", left, right, product);
}

Tensor find_segments(cuda::Stream stream, const Tensor& offsets, int64_t items) {
  const Tensor segment_of = scratch(offsets, {items});
  cuda::find_segments(stream, input<int64_t>(offsets), offsets.numel() - 1, items,
                      output<int64_t>(segment_of));
  return segment_of;
}

RowGroups::RowGroups(cuda::Stream stream, const Tensor& rows, const OptionalTensor& distinct_rows) {
  const std::optional<bool> stable = true;
  const auto [sorted, order] = call_aten<2>("aten::sort", "stable", rows, stable, int64_t{0}, false);
  entries_ = order;
  destinations_ = sorted;
  if (!distinct_rows) return;

  const int64_t count = rows.numel();
  const Tensor starts = scratch(rows, {count});
  cuda::mark_run_starts(stream, input<int64_t>(sorted), count, output<int64_t>(starts));
  destinations_ = call_aten<1>("aten::cumsum", "", starts, int64_t{0}, std::optional<ScalarType>())[0];
  cuda::number_runs(stream, input<int64_t>(sorted), count, output<int64_t>(destinations_),
                    output<int64_t>(zeroed(*distinct_rows)));
}

}  // namespace pyaan::ops::gpu
