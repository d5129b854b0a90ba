#include "base/store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr int64_t kSmall = 256 << 10;

[[noreturn]] void fail(const Spill& spill) {
  throw std::system_error(errno, std::generic_category(),
                          "cannot cache the encoded texts in " + spill.folder + " (TMPDIR picks the folder)");
}

}  // namespace

void ByteStore::append(const std::vector<Piece>& pieces, int threads) {
  std::vector<int64_t> positions{size_};
  for (const Piece& piece : pieces) positions.push_back(positions.back() + piece.bytes);
  const int64_t end = positions.back();
  make_room(end);
  parallel_for(int64_t(pieces.size()), end - size_ > kSmall ? threads : 1,
               [&](int64_t i, int) { write(pieces[i], positions[i]); });
  if (on_disk() && end > mapped_bytes_) map_file(2 * end);
  size_ = end;
}

char* ByteStore::zeros(int64_t bytes) {
  if (bytes <= spill_.bytes) return (memory_ = Buffer<char>(size_ = bytes)).data();
  make_room(bytes);
  const std::vector<char> block(kSmall);
  while (size_ < bytes) append({{block.data(), std::min(kSmall, bytes - size_)}}, 1);
  return mapped_;
}

void ByteStore::clear() {
  if (mapped_) munmap(mapped_, mapped_bytes_);
  if (on_disk()) close(file_);
  memory_ = {};
  file_ = -1;
  mapped_ = nullptr;
  mapped_bytes_ = size_ = 0;
}

void ByteStore::make_room(int64_t bytes) {
  if (on_disk() || bytes <= memory_.size()) return;
  if (bytes <= spill_.bytes) return memory_.grow(std::min(2 * bytes, spill_.bytes));
  std::string path = spill_.folder + "/pyaan-XXXXXX";
  file_ = mkostemp(path.data(), O_CLOEXEC);
  if (file_ < 0) fail(spill_);
  unlink(path.c_str());  // The file has no name from here on, so even a kill leaves nothing behind.
  const Buffer<char> old = std::move(memory_);
  write({old.data(), size_}, 0);
}

// Files are written with pwrite, not through the mapping: it is faster, and a full disk is an error
// instead of a signal.
void ByteStore::write(const Piece& piece, int64_t position) {
  const char* from = static_cast<const char*>(piece.data);
  if (!on_disk()) {
    if (piece.bytes) std::memcpy(memory_.data() + position, from, piece.bytes);
    return;
  }
  for (int64_t done = 0; done < piece.bytes;) {
    const ssize_t written = pwrite(file_, from + done, piece.bytes - done, position + done);
    if (written < 0 && errno != EINTR) fail(spill_);
    done += std::max<ssize_t>(written, 0);
  }
}

void ByteStore::map_file(int64_t bytes) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  if (mapped == MAP_FAILED) fail(spill_);
  if (mapped_) munmap(mapped_, mapped_bytes_);
  mapped_ = static_cast<char*>(mapped);
  mapped_bytes_ = bytes;
}

}  // namespace pyaan
