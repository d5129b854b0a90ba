// The only places where the GIL is given up or retaken.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <utility>

namespace pyaan {

// Before 3.14, an exiting Python ends a daemon thread that asks for the GIL by unwinding its stack, which
// C++ answers with an abort. Like 3.14, this parks the thread instead, until the process is gone. It must not
// be inlined into a destructor, where unwinding would abort first.
template <class Call>
[[gnu::noinline]] auto parking_at_exit(const Call& call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) pause();
    }
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

class GilReleased {
 public:
  GilReleased() { release(); }
  ~GilReleased() { retake(); }
  GilReleased(const GilReleased&) = delete;

 private:
  friend class GilRetaken;
  static inline thread_local PyThreadState* state_ = nullptr;  // while this thread is without the GIL

  static void release() { state_ = PyEval_SaveThread(); }
  static bool retake() {
    return state_ &&
           parking_at_exit([] { return PyEval_RestoreThread(std::exchange(state_, nullptr)), true; });
  }
};

class GilRetaken {
 public:
  GilRetaken() = default;
  ~GilRetaken() {
    if (was_released_) GilReleased::release();
  }
  GilRetaken(const GilRetaken&) = delete;

 private:
  const bool was_released_ = GilReleased::retake();
};

// Without the GIL, `work` may read an array's shape and data, but not make, copy or drop a Python object.
template <class Work>
auto without_gil(const Work& work) {
  const GilReleased released;
  return work();
}

// Makes a call of Python's C API, which returns whether it succeeded, from the thread that Python called.
// It may run Python code and so lose the GIL, and must therefore own nothing with a destructor.
template <class Call>
void with_gil(const Call& call) {
  const GilRetaken held;
  if (!parking_at_exit(call)) throw pybind11::error_already_set();
}

}  // namespace pyaan
