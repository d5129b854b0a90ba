// Large arrays of plain values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace pyaan {

// Huge pages make random access to a large array and its first touch several times cheaper.
void prefer_huge_pages(void* memory, size_t bytes);

// Zeroed memory, aligned to a cache line. Large blocks get huge pages, and cost nothing until touched.
void* allocate_zeroed(size_t bytes);
// Keeps the contents and zeroes the rest. Large blocks are moved by remapping their pages where that is
// possible.
void* enlarge(void* memory, size_t bytes, size_t new_bytes);
void release(void* memory, size_t bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size) : data_(static_cast<T*>(allocate_zeroed(size * sizeof(T)))), size_(size) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() { release(data_, size_ * sizeof(T)); }

  void grow(int64_t size) {
    data_ = static_cast<T*>(enlarge(data_, size_ * sizeof(T), size * sizeof(T)));
    size_ = size;
  }

  T* data() const { return data_; }
  int64_t size() const { return size_; }
  T& operator[](int64_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace pyaan
