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

Tensor find_segments(cuda::Stream stream, const Tensor& like, const cuda::Ragged& ragged) {
  const Tensor segment_of = scratch(like, {ragged.items}, ScalarType::Long);
  cuda::check_ragged(stream, ragged, output<int64_t>(segment_of));
  return segment_of;
}

RowGroups::RowGroups(cuda::Stream stream, const Tensor& rows, const OptionalTensor& distinct_rows) {
  const std::optional<bool> stable = true;
  const auto [sorted, order] =
      allocating([&] { return call_aten<2>("aten::sort", "stable", rows, stable, int64_t{0}, false); });
  entries_ = order;
  destinations_ = sorted;
  if (!distinct_rows) return;

  const int64_t count = rows.numel();
  const Tensor starts = scratch(rows, {count});
  cuda::mark_run_starts(stream, input<int64_t>(sorted), count, output<int64_t>(starts));
  destinations_ = allocating(
      [&] { return call_aten<1>("aten::cumsum", "", starts, int64_t{0}, std::optional<ScalarType>())[0]; });
  int64_t *places = output<int64_t>(destinations_), *list = output<int64_t>(*distinct_rows);
  cuda::number_runs(stream, input<int64_t>(sorted), count, places, list);
  cuda::repeat_rows(stream, places, count, list, distinct_rows->numel());
}

}  // namespace pyaan::ops::gpu
