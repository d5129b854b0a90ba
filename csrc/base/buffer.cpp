#include "base/buffer.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace pyaan {
namespace {

constexpr size_t kHugePage = 2 << 20;

bool is_mapped([[maybe_unused]] size_t bytes) {
#if defined(__SANITIZE_ADDRESS__)
  return false;  // The sanitizer guards only the heap.
#else
  return bytes >= kHugePage / 4;
#endif
}

size_t whole_pages(size_t bytes) { return (bytes + kHugePage - 1) / kHugePage * kHugePage; }

}  // namespace

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
  const size_t lead = reinterpret_cast<uintptr_t>(memory) % 4096;  // The advice must start on a page.
  if (bytes >= kHugePage) madvise(static_cast<char*>(memory) - lead, lead + bytes, MADV_HUGEPAGE);
#endif
}

void* allocate_zeroed(size_t bytes) {
  if (bytes > SIZE_MAX / 2) throw std::bad_alloc();
  if (!is_mapped(bytes)) {
    void* memory = nullptr;
    if (posix_memalign(&memory, 64, bytes ? bytes : 1) != 0) throw std::bad_alloc();
    return std::memset(memory, 0, bytes);
  }
  // Map a page too many and trim, since only aligned ranges get huge pages.
  const size_t size = whole_pages(bytes);
  void* mapped = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* memory = static_cast<char*>(mapped) + lead;
  if (lead) munmap(mapped, lead);
  munmap(memory + size, kHugePage - lead);
  prefer_huge_pages(memory, size);
  return memory;
}

void* enlarge(void* memory, size_t bytes, size_t new_bytes) {
  void* larger = allocate_zeroed(new_bytes);
#if defined(MREMAP_FIXED)
  if (is_mapped(bytes)) {
    if (mremap(memory, whole_pages(bytes), whole_pages(new_bytes), MREMAP_MAYMOVE | MREMAP_FIXED, larger) ==
        larger)
      return larger;
    throw std::bad_alloc();
  }
#endif
  if (bytes) std::memcpy(larger, memory, bytes);
  release(memory, bytes);
  return larger;
}

void release(void* memory, size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(memory, whole_pages(bytes));
  } else {
    std::free(memory);
  }
}

}  // namespace pyaan
