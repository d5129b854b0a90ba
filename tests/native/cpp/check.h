// The little that the C++ tests need. Include it once per test program: it supplies main().
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>
#include <vector>

namespace check {

inline std::vector<std::pair<const char*, void (*)()>> tests;

[[noreturn]] inline void fail(const char* file, int line, const char* what) {
  std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
  std::exit(1);
}

}  // namespace check

#define TEST(name)                                                                  \
  static void name();                                                               \
  static const bool name##_listed = (check::tests.emplace_back(#name, name), true); \
  static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : check::fail(__FILE__, __LINE__, #__VA_ARGS__))

// Written so that a NaN fails.
#define CHECK_NEAR(a, b, tolerance) CHECK(std::abs(double(a) - double(b)) <= (tolerance))

#define CHECK_THROWS(...)                                        \
  do {                                                           \
    try {                                                        \
      __VA_ARGS__;                                               \
    } catch (const std::exception&) {                            \
      break;                                                     \
    }                                                            \
    check::fail(__FILE__, __LINE__, #__VA_ARGS__ " must throw"); \
  } while (false)

int main() {
  for (const auto& [name, test] : check::tests) {
    std::printf("%s\n", name);
    test();
  }
  return check::tests.empty();
}
