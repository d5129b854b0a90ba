// Executes a kernel launch on the host: one block at a time, one fiber per thread.
//
// The schedule is the most uneven one that CUDA allows. Each thread runs until it must wait, and
// each warp runs to the next block barrier before another starts. Tests repeat every launch with
// blocks, warps and lanes in reverse, so whatever depends on their order changes the result.

#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <string>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {
constexpr size_t kSharedLimit = 48 << 10;  // without an opt-in, on every architecture
}

namespace pyaan::cuda {
alignas(16) unsigned char shared_bytes[kSharedLimit];
}

namespace host_runner {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr size_t kStackBytes = 128 << 10;

enum class State { kRunnable, kAtShuffle, kAtBarrier, kFinished };

struct Context {
  void* registers[5];
  const void* stack = nullptr;
  size_t stack_bytes = 0;
};

struct Thread {
  Context context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  bool started = false;
  State state = State::kRunnable;
  int line = 0;
  uint64_t offered = 0;
};

Context scheduler;
std::deque<Thread> threads;
std::array<uint64_t, kWarpSize> exchanged;
const std::function<void()>* current_kernel;
std::string failure;
bool reversed = false;

void thread_main();

// swapcontext makes a system call per switch, so it only starts a fiber and the compiler's own
// jumps do the rest. Instrumented, a jump would erase the red zones of the stack that it leaves.
[[gnu::noinline, gnu::no_sanitize_address]] void jump(Context& to, bool started) {
  if (started) __builtin_longjmp(to.registers, 1);
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = const_cast<void*>(to.stack);
  start.uc_stack.ss_size = to.stack_bytes;
  makecontext(&start, thread_main, 0);
  setcontext(&start);
}

void announce_arrival([[maybe_unused]] void* fake_stack, [[maybe_unused]] Context& previous) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &previous.stack, &previous.stack_bytes);
#endif
}

[[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Context& to, Context& from, bool started = true) {
  void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
#endif
  if (__builtin_setjmp(from.registers) == 0) jump(to, started);
  announce_arrival(fake_stack, to);
}

void wait(State state, int line) {
  Thread& self = threads[threadIdx.x];
  self.state = state;
  self.line = line;
  switch_to(scheduler, self.context);
}

void thread_main() {
  announce_arrival(nullptr, scheduler);
  for (;;) {
    (*current_kernel)();
    wait(State::kFinished, 0);
  }
}

void resume(unsigned index) {
  Thread& thread = threads[index];
  threadIdx = dim3(index, 0, 0);
  thread.context.stack = thread.stack.get();
  thread.context.stack_bytes = kStackBytes;
  const bool started = thread.started;
  thread.started = true;
  switch_to(thread.context, scheduler, started);
}

unsigned in_order(unsigned step, unsigned count) { return reversed ? count - 1 - step : step; }

// Stricter than the hardware, which lets finished threads miss a barrier.
bool converged(unsigned first, unsigned count) {
  const Thread& leader = threads[first];
  for (unsigned index = first; index < first + count; ++index) {
    if (threads[index].state == leader.state && threads[index].line == leader.line) continue;
    failure = "threads " + std::to_string(first) + " and " + std::to_string(index) +
              " diverged at a barrier or a shuffle";
    return false;
  }
  return true;
}

bool run_warp_to_barrier(unsigned first) {
  for (;;) {
    for (unsigned step = 0; step < kWarpSize; ++step) {
      resume(first + in_order(step, kWarpSize));
      if (!failure.empty()) return false;
    }
    if (!converged(first, kWarpSize)) return false;
    if (threads[first].state != State::kAtShuffle) return true;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      exchanged[lane] = threads[first + lane].offered;
    }
  }
}

bool run_block(size_t shared_size) {
  // All ones is a NaN or -1, so reading shared memory before it is written spoils the result.
  std::memset(pyaan::cuda::shared_bytes, 0xff, shared_size);
  const unsigned warps = blockDim.x / kWarpSize;
  do {
    for (unsigned step = 0; step < warps; ++step) {
      if (!run_warp_to_barrier(in_order(step, warps) * kWarpSize)) return false;
    }
    if (!converged(0, blockDim.x)) return false;
  } while (threads[0].state != State::kFinished);
  return true;
}

bool is_supported(const cudaLaunchConfig_t& config) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  const bool whole_warps = block.x % kWarpSize == 0 && block.y == 1 && block.z == 1;
  return whole_warps && block.x > 0 && block.x <= 1024 && grid.x > 0 && grid.x <= INT32_MAX && grid.y == 1 &&
         grid.z == 1 && config.dynamicSmemBytes <= kSharedLimit;
}

}  // namespace

cudaError_t run(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  failure.clear();
  if (!is_supported(config)) return cudaErrorInvalidConfiguration;
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  current_kernel = &kernel;
  threads.resize(std::max<size_t>(threads.size(), blockDim.x));

  const size_t shared_size = config.dynamicSmemBytes;
  ASAN_POISON_MEMORY_REGION(pyaan::cuda::shared_bytes, kSharedLimit);
  ASAN_UNPOISON_MEMORY_REGION(pyaan::cuda::shared_bytes, shared_size);
  for (unsigned step = 0; step < gridDim.x; ++step) {
    blockIdx = dim3(in_order(step, gridDim.x), 0, 0);
    if (run_block(shared_size)) continue;
    for (Thread& thread : threads) ASAN_UNPOISON_MEMORY_REGION(thread.stack.get(), kStackBytes);
    threads.clear();  // some stopped halfway through the kernel
    return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}

const uint64_t* exchange(unsigned mask, uint64_t word, int line) {
  if (mask != 0xffffffff) fail("only whole warps can shuffle on the host");
  threads[threadIdx.x].offered = word;
  wait(State::kAtShuffle, line);
  return exchanged.data();
}

void block_barrier(int line) { wait(State::kAtBarrier, line); }

void fail(const char* message) {
  failure = message;
  wait(State::kFinished, 0);
  __builtin_unreachable();
}

}  // namespace host_runner

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorLaunchFailure ? host_runner::failure.c_str() : "invalid configuration";
}

extern "C" [[gnu::visibility("default")]] void pyaan_reverse_thread_order(bool reversed) {
  host_runner::reversed = reversed;
}
