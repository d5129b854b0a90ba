// A file in memory that processes share, and that is safe against being overwritten while they read it.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <tuple>

namespace pyaan {

struct FileChanged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Renaming or removing the file changes nothing here. Writing to it does, and reading past the end of one
// that was cut short would kill the process with SIGBUS. A handler puts zeros in the file's place instead. So
// read first, and then ask whether what was read can be trusted.
class MappedFile {
 public:
  MappedFile(int descriptor, std::string name);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;

  // The one that the address lies in, or null.
  static const MappedFile* holding(const void* address);
  // Installs the handler. Call it before each read, since libraries install their own: torch does in the
  // workers of a DataLoader. Any other SIGBUS is passed on to the handler that this one displaced.
  static void catch_faults();

  const uint8_t* data() const { return data_; }
  int64_t size() const { return std::get<0>(stamp_); }
  // Throws FileChanged.
  void require_unchanged() const;

 private:
  using Stamp = std::tuple<int64_t, int64_t, int64_t>;  // The size and the time of the last write.
  static Stamp stamp_of(int descriptor);
  static void on_fault(int signal, siginfo_t* fault, void*);

  const std::string name_;
  const Stamp stamp_;
  uint8_t* data_;
  int descriptor_;
  mutable std::atomic<bool> faulted_{false};
};

}  // namespace pyaan
