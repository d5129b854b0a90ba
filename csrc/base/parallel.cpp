#include "base/parallel.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <thread>
#include <vector>

namespace pyaan {
namespace {

using Clock = std::chrono::steady_clock;

struct Abandoned {};  // Unwinds the members of a team in which another one threw.

void (*interrupt_check)() = nullptr;
thread_local bool is_worker = false;
thread_local Clock::time_point last_check;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void poll_interrupt() {
  if (is_worker || !interrupt_check) return;
  if (const auto now = Clock::now(); now - last_check > std::chrono::milliseconds(50)) {
    last_check = now;
    interrupt_check();
  }
}

void Team::poll() {
  if (failed_.load(std::memory_order_relaxed)) throw Abandoned{};
  poll_interrupt();
}

void Team::barrier() {
  if (size_ == 1) return;
  const uint64_t full = (arrivals_.fetch_add(1, std::memory_order_acq_rel) / size_ + 1) * size_;
  // Waits last microseconds, so spin; but on a busy machine the others may need this core.
  for (int spins = 0; arrivals_.load(std::memory_order_acquire) < full; ++spins) {
    if (spins < 400) {
      relax();
    } else {
      poll();
      std::this_thread::yield();
    }
  }
}

void run_team(int threads, const std::function<void(Team&, int)>& body) {
  Team team(std::max(threads, 1));
  std::exception_ptr error;
  const auto guarded = [&](const auto& work) {
    try {
      work();
    } catch (const Abandoned&) {
    } catch (...) {
      if (!team.failed_.exchange(true)) error = std::current_exception();
    }
  };
  std::vector<std::thread> workers;
  guarded([&] {
    for (int rank = 1; rank < team.size(); ++rank) {
      workers.emplace_back([&, rank] {
        is_worker = true;
        guarded([&] { body(team, rank); });
      });
    }
    body(team, 0);
  });
  for (std::thread& worker : workers) worker.join();
  if (error) std::rethrow_exception(error);
}

void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int)>& body) {
  if (count == 1) return body(0, 0);
  std::atomic<int64_t> next{0};
  run_team(int(std::min<int64_t>(threads, count)), [&](Team& team, int worker) {
    for (int64_t index = next++; index < count; index = next++) {
      team.poll();
      body(index, worker);
    }
  });
}

}  // namespace pyaan
