// An append-only array that moves from memory to a memory-mapped temporary file when it grows large.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/buffer.h"

namespace pyaan {

struct Spill {
  int64_t bytes = 256 << 20;  // The most that one store keeps in memory.
  std::string folder = "/tmp";
};

class ByteStore {
 public:
  struct Piece {
    const void* data;
    int64_t bytes;
  };

  explicit ByteStore(Spill spill) : spill_(std::move(spill)) {}
  ByteStore(const ByteStore&) = delete;
  ~ByteStore() { clear(); }

  // Appends the pieces in order, copying in parallel. data() may move. A full disk throws std::system_error.
  void append(const std::vector<Piece>& pieces, int threads);
  // Fills an empty store with zeros, which the caller may change.
  char* zeros(int64_t bytes);
  void clear();

  const char* data() const { return on_disk() ? mapped_ : memory_.data(); }
  int64_t size() const { return size_; }
  bool on_disk() const { return file_ >= 0; }

 private:
  void make_room(int64_t bytes);
  void write(const Piece& piece, int64_t position);
  void map_file(int64_t bytes);

  Spill spill_;
  Buffer<char> memory_;
  int file_ = -1;
  char* mapped_ = nullptr;
  int64_t mapped_bytes_ = 0, size_ = 0;
};

template <class T>
class Store {
 public:
  explicit Store(Spill spill = {}) : bytes_(std::move(spill)) {}

  void append(const T* values, int64_t count) { bytes_.append({{values, count * int64_t(sizeof(T))}}, 1); }
  // Each piece has data() and size().
  template <class Pieces>
  void append_all(const Pieces& pieces, int threads) {
    std::vector<ByteStore::Piece> raw;
    for (const auto& piece : pieces) raw.push_back({piece.data(), int64_t(piece.size() * sizeof(T))});
    bytes_.append(raw, threads);
  }
  T* zeros(int64_t count) { return reinterpret_cast<T*>(bytes_.zeros(count * int64_t(sizeof(T)))); }
  void clear() { bytes_.clear(); }

  const T* data() const { return reinterpret_cast<const T*>(bytes_.data()); }
  int64_t size() const { return bytes_.size() / int64_t(sizeof(T)); }
  const T& operator[](int64_t index) const { return data()[index]; }
  bool on_disk() const { return bytes_.on_disk(); }

 private:
  ByteStore bytes_;
};

}  // namespace pyaan
