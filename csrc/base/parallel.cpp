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
std::atomic<Clock::rep> time_in_teams{0};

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

void run_team(int threads, const std::function<void(Team&, int)>& body) {
  Team team(std::max(threads, 1));
  const auto start = Clock::now();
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
  time_in_teams += (Clock::now() - start).count();
  if (error) std::rethrow_exception(error);
}

void run_phases(int64_t phases, int parts, const std::function<void(int64_t, int)>& body, int threads) {
  threads = threads > 0 ? std::min(threads, parts) : parts;
  constexpr int kSpinsToHelp = 64, kSpinsToYield = 4000;
  struct alignas(64) Claims : std::atomic<int64_t> {
    Claims() : atomic(0) {}
  };
  std::vector<Claims> claimed(parts);  // For each part, how many phases have been taken up.
  alignas(64) std::atomic<int64_t> finished{0};
  const auto attempt = [&](int64_t phase, int part) {
    int64_t expected = phase;
    if (claimed[part].load(std::memory_order_relaxed) != phase ||
        !claimed[part].compare_exchange_strong(expected, phase + 1))
      return;
    body(phase, part);
    finished.fetch_add(1, std::memory_order_acq_rel);
  };
  run_team(threads, [&](Team& team, int own) {
    for (int64_t phase = 0; phase < phases; phase = finished.load(std::memory_order_acquire) / parts) {
      team.poll();
      for (int part = own; part < parts; part += threads) attempt(phase, part);
      for (int64_t spins = 0; finished.load(std::memory_order_acquire) < (phase + 1) * parts; ++spins) {
        for (int other = 1; spins == kSpinsToHelp && other < parts; ++other)
          attempt(phase, (own + other) % parts);
        if (spins < kSpinsToYield) {
          relax();
        } else {
          team.poll();
          std::this_thread::yield();
        }
      }
    }
  });
}

double seconds_in_teams() { return std::chrono::duration<double>(Clock::duration(time_in_teams)).count(); }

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
