// Threads that are joined before each call returns, so that fork() is safe and no OpenMP runtime is loaded.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace pyaan {

// `check` throws when the user has asked to stop. poll_interrupt() runs it at most every 50 ms, and only
// on threads that pyaan did not start, so long loops can call it freely.
void set_interrupt_check(void (*check)());
void poll_interrupt();

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// Part `part` of [0, count) cut into `parts` nearly equal ones.
inline Range share(int64_t count, int64_t part, int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

class Team {
 public:
  explicit Team(int size) : size_(size) {}
  int size() const { return size_; }

  // Polls for an interrupt, and unwinds if another member has thrown.
  void poll();

 private:
  friend void run_team(int, const std::function<void(Team&, int)>&);

  const int size_;

  std::atomic<bool> failed_{false};
};

// Runs body(team, rank) on `threads` threads at once, rank 0 on the caller's. Rethrows the first exception.
void run_team(int threads, const std::function<void(Team&, int rank)>& body);

// Runs body(index, worker) for each index in [0, count), with worker < threads. Indices are handed out as
// workers come free, so results must not depend on which worker ran one. Make each about a millisecond.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t index, int worker)>& body);

// The same for [0, count) in runs of `length`: body(range, worker).
template <class Body>
void parallel_ranges(int64_t count, int64_t length, int threads, const Body& body) {
  parallel_for((count + length - 1) / length, threads, [&](int64_t run, int worker) {
    body(Range{run * length, std::min(count, (run + 1) * length)}, worker);
  });
}

// Runs body(phase, part) for every part of one phase after another, with a thread per part: all of a phase
// ends before the next begins. A thread keeps to its own part, whose data stays in its cache, but takes
// over any part whose thread is not running. So unlike a barrier, this does not crawl on a busy machine.
// With fewer `threads` than parts, each has several.
void run_phases(int64_t phases, int parts, const std::function<void(int64_t phase, int part)>& body,
                int threads = 0);

// How long this process has spent in run_team, on which the loops above are built. The rest is serial.
double seconds_in_teams();

// One T for each worker, on cache lines of its own.
template <class T>
class PerThread {
 public:
  template <class... Arguments>
  explicit PerThread(int threads, const Arguments&... arguments) {
    slots_.reserve(threads);
    for (int i = 0; i < threads; ++i) slots_.push_back({T(arguments...)});
  }
  T& operator[](int worker) { return slots_[worker].value; }

 private:
  struct alignas(64) Slot {
    T value;
  };
  std::vector<Slot> slots_;
};

}  // namespace pyaan
