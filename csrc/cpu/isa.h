// Picks, at run time, which build of the kernels to call.
#pragma once

namespace pyaan {

enum class Isa { baseline, avx2, avx512 };

// The best that this CPU runs, unless the variable PYAAN_CPU or use_isa() names a lesser one.
Isa active_isa();
Isa best_isa();
void use_isa(Isa isa);
const char* isa_name(Isa isa);

// A table of kernels in both precisions. float64 is there for gradient checks and is not tuned.
template <template <class> class Kernels>
struct ByType {
  Kernels<float> f32;
  Kernels<double> f64;

  template <class T>
  const Kernels<T>& of() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return f32;
    } else {
      return f64;
    }
  }
};

}  // namespace pyaan

#define PYAAN_DECLARE_TABLE(isa, Type, name) \
  namespace isa {                            \
  extern const Type name;                    \
  }

// Declares the table `name` of each instruction set and a function `name()` that returns the active one.
// A kernel file ends with `const Type name = {...};` inside `namespace pyaan::PYAAN_ISA`.
#if defined(PYAAN_ISA)
#define PYAAN_DECLARE_KERNELS(Type, name) PYAAN_DECLARE_TABLE(PYAAN_ISA, Type, name)
#elif defined(__x86_64__)
#define PYAAN_DECLARE_KERNELS(Type, name)                                                      \
  PYAAN_DECLARE_TABLE(baseline, Type, name)                                                    \
  PYAAN_DECLARE_TABLE(avx2, Type, name)                                                        \
  PYAAN_DECLARE_TABLE(avx512, Type, name)                                                      \
  inline const Type& name() {                                                                  \
    const Isa isa = active_isa();                                                              \
    return isa == Isa::avx512 ? avx512::name : isa == Isa::avx2 ? avx2::name : baseline::name; \
  }
#else
#define PYAAN_DECLARE_KERNELS(Type, name)   \
  PYAAN_DECLARE_TABLE(baseline, Type, name) \
  inline const Type& name() { return baseline::name; }
#endif
