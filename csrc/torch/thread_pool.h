// Threads that stay ready between short calls, and that nobody waits for. OpenMP's barriers wait for every
// thread, which beside other busy processes costs a time slice a call.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "torch/workers.h"

namespace pyaan::ops {

class ThreadPool {
 public:
  // `threads` counts the caller's.
  explicit ThreadPool(int threads) : open_(threads) {
    try {
      for (int part = 1; part < threads; ++part) helpers_.emplace_back([this, part] { help(part); });
    } catch (const std::system_error&) {  // The caller does the parts of threads that the system refuses.
    }
  }

  ~ThreadPool() {
    announce([&] { dismissed_ = true; });
    for (std::thread& helper : helpers_) helper.join();
  }

  int size() const { return int(open_.size()); }

  // A helper keeps to its own part, whose data stays in its cache. The caller takes those not yet begun.
  void run(int parts, const Workers::Body& body) {
    if (parts == 1) return body(0);
    body_ = &body;
    unfinished_ = parts;
    announce([&] { std::fill_n(open_.begin(), parts, true); });
    for (int part = 0; part < parts; ++part) attempt(part);
    // Yielding would give the rest of the time slice to another process.
    await([&] { return unfinished_ == 0; }, kCallerPatience, [] {});
  }

 private:
  static constexpr std::chrono::microseconds kCallerPatience{300}, kHelperPatience{3000};

  struct alignas(64) Flag : std::atomic<bool> {
    Flag() : atomic(false) {}
    using atomic::operator=;
  };

  void help(int part) {
    while (!dismissed_) {
      await([&] { return open_[part] || dismissed_; }, kHelperPatience, std::this_thread::yield);
      if (attempt(part) && unfinished_ == 0) announce([] {});
    }
  }

  bool attempt(int part) {
    if (!open_[part].exchange(false)) return false;
    (*body_)(part);
    --unfinished_;
    return true;
  }

  // Polls at first, since waking a thread takes about as long as a small part.
  template <class Condition>
  void await(Condition holds, std::chrono::microseconds patience, void (*idle)()) {
    for (const auto end = std::chrono::steady_clock::now() + patience; !holds(); idle()) {
      if (std::chrono::steady_clock::now() < end) continue;
      std::unique_lock lock(mutex_);
      changed_.wait(lock, holds);
      return;
    }
  }

  template <class Change>
  void announce(Change change) {
    {
      const std::lock_guard lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  std::vector<Flag> open_;  // For each part, whether it waits for a thread.
  const Workers::Body* body_ = nullptr;
  std::atomic<int> unfinished_{0};
  std::atomic<bool> dismissed_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> helpers_;
};

}  // namespace pyaan::ops
