// Lets the tests run every build of the kernels that this CPU can in one process.
#include "cpu/isa.h"
#include "torch/checks.h"

namespace pyaan::ops {
namespace {

// Takes an Isa's number, and returns that of the one that was active.
int64_t use_instruction_set(int64_t isa) {
  if (isa < 0 || isa > int64_t(best_isa())) fail("_use_instruction_set", "this CPU cannot run number ", isa);
  const Isa previous = active_isa();
  use_isa(Isa(isa));
  return int64_t(previous);
}

}  // namespace

STABLE_TORCH_LIBRARY_FRAGMENT(pyaan, m) { m.def("_use_instruction_set(int isa) -> int"); }

STABLE_TORCH_LIBRARY_IMPL(pyaan, CompositeExplicitAutograd, m) {
  m.impl("_use_instruction_set", TORCH_BOX(&use_instruction_set));
}

}  // namespace pyaan::ops
