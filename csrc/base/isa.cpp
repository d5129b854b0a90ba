#include "cpu/isa.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

namespace pyaan {
namespace {

Isa requested_isa() {
  const char* wanted = std::getenv("PYAAN_CPU");
  for (Isa isa : {Isa::baseline, Isa::avx2}) {
    if (wanted && std::strcmp(wanted, isa_name(isa)) == 0) return std::min(isa, best_isa());
  }
  return best_isa();
}

std::atomic<Isa> active{requested_isa()};

}  // namespace

Isa best_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return Isa::baseline;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl");
  return wide ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa active_isa() { return active.load(std::memory_order_relaxed); }

void use_isa(Isa isa) { active = std::min(isa, best_isa()); }

const char* isa_name(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

}  // namespace pyaan
