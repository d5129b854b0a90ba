#include "torch/cpu_support.h"

#include "torch/thread_pool.h"

namespace pyaan::ops {
namespace {

thread_local std::unique_ptr<ThreadPool> thread_pool;

// From now on, this thread's calls of the ops run on so many threads of their own, or with 0 on torch's.
void use_thread_pool(int64_t threads) {
  thread_pool = threads > 0 ? std::make_unique<ThreadPool>(int(threads)) : nullptr;
}

}  // namespace

Workers cpu_workers() {
  if (thread_pool)
    return {thread_pool->size(), [](int parts, const Workers::Body& body) { thread_pool->run(parts, body); }};
  return {int(torch::stable::get_num_threads()), [](int parts, const Workers::Body& body) {
            if (parts == 1) return body(0);
            torch::stable::parallel_for(0, parts, 1, [&](int64_t begin, int64_t end) {
              for (int64_t part = begin; part < end; ++part) body(int(part));
            });
          }};
}

STABLE_TORCH_LIBRARY_FRAGMENT(pyaan, m) { m.def("_use_thread_pool(int threads) -> ()"); }

STABLE_TORCH_LIBRARY_IMPL(pyaan, CompositeExplicitAutograd, m) {
  m.impl("_use_thread_pool", TORCH_BOX(&use_thread_pool));
}

}  // namespace pyaan::ops
