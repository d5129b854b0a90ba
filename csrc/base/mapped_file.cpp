#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include "base/buffer.h"

namespace pyaan {
namespace {

// The handler may take this lock: a fault comes from the reading thread itself, and none reads while it holds
// the lock. The set is never destroyed, since a file can outlive the program's statics.
std::mutex mapped_files_lock;
auto& mapped_files = *new std::set<const MappedFile*>;
struct sigaction displaced_handler;

}  // namespace

MappedFile::MappedFile(int descriptor, std::string name)
    : name_(std::move(name)), stamp_(stamp_of(descriptor)) {
  void* memory = mmap(nullptr, size(), PROT_READ, MAP_SHARED, descriptor, 0);
  descriptor_ = memory == MAP_FAILED ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (descriptor_ < 0) {
    const std::system_error error(errno, std::generic_category(), "cannot read " + name_);
    if (memory != MAP_FAILED) munmap(memory, size());
    throw error;
  }
  data_ = static_cast<uint8_t*>(memory);
  prefer_huge_pages(data_, size());
  catch_faults();
  const std::lock_guard held(mapped_files_lock);
  mapped_files.insert(this);
}

MappedFile::~MappedFile() {
  const std::lock_guard held(mapped_files_lock);
  mapped_files.erase(this);
  munmap(data_, size());
  close(descriptor_);
}

const MappedFile* MappedFile::holding(const void* address) {
  const std::lock_guard held(mapped_files_lock);
  for (const MappedFile* file : mapped_files) {
    if (uintptr_t(address) - uintptr_t(file->data_) < uintptr_t(file->size())) return file;
  }
  return nullptr;
}

void MappedFile::catch_faults() {
  struct sigaction current{};
  sigaction(SIGBUS, nullptr, &current);
  if (current.sa_sigaction == on_fault) return;
  displaced_handler = current;
  current.sa_sigaction = on_fault;
  current.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &current, nullptr);
}

void MappedFile::on_fault(int signal, siginfo_t* fault, void*) {
  if (const MappedFile* file = fault->si_code == BUS_ADRERR ? holding(fault->si_addr) : nullptr) {
    file->faulted_ = true;
    if (mmap(file->data_, file->size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        MAP_FAILED)
      return;
  }
  // The other handler may pass the signal back, and then it gets its default action.
  const struct sigaction next = std::exchange(displaced_handler, {});
  sigaction(signal, &next, nullptr);
  raise(signal);
}

// A write sets the time before it changes a byte.
MappedFile::Stamp MappedFile::stamp_of(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return {};
#if defined(__APPLE__)
  return {status.st_size, status.st_mtimespec.tv_sec, status.st_mtimespec.tv_nsec};
#else
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
#endif
}

void MappedFile::require_unchanged() const {
  if (faulted_ || stamp_of(descriptor_) != stamp_) {
    throw FileChanged(name_ +
                      " was overwritten or became unreadable while in use: load it again. To replace a model "
                      "that is in use, rename the new file over it");
  }
}

}  // namespace pyaan
