// The parts of reading fastText's files that take time or need the system.
#include <cstring>

#include "base/mapped_file.h"
#include "base/parallel.h"
#include "python/scbow.h"

namespace pyaan {
namespace {

Array<uint8_t> map_file(int descriptor, const py::bytes& name) {
  auto* file = new MappedFile(descriptor, name);
  const py::capsule owner(file, [](void* pointer) { delete static_cast<MappedFile*>(pointer); });
  return view_of(file->data(), file->size(), owner);
}

void require_unchanged(const py::array& array) {
  if (const MappedFile* file = MappedFile::holding(array.data())) {
    MappedFile::catch_faults();
    file->require_unchanged();
  }
}

// An entry is a name, a zero byte, a count, and 1 for a label or 0 for a word. This gives the names end to
// end, their offsets, and the counts. It stops at the first entry that is cut short, corrupt or repeated.
py::tuple read_dictionary(const Array<uint8_t>& data, int64_t words, int64_t labels) {
  constexpr size_t kTail = 10;
  std::string_view rest(reinterpret_cast<const char*>(data.data()), data.size());
  Vocabulary seen;
  std::vector<uint8_t> names;
  std::vector<int64_t> offsets{0}, counts;
  for (int64_t entry = 0; entry < words + labels; ++entry) {
    const size_t size = std::min(rest.find('\0'), rest.size());
    if (!size || size + kTail > rest.size() || rest[size + kTail - 1] != (entry >= words)) break;
    if (seen.add(rest.substr(0, size)) != entry) break;
    names.insert(names.end(), rest.begin(), rest.begin() + size);
    offsets.push_back(int64_t(names.size()));
    std::memcpy(&counts.emplace_back(), &rest[size + 1], sizeof(int64_t));
    rest.remove_prefix(size + kTail);
  }
  return py::make_tuple(to_array(std::move(names)), to_array(std::move(offsets)),
                        to_array(std::move(counts)));
}

Array<float> row_magnitudes(const Array<float>& matrix, int threads) {
  require(matrix.ndim() == 2 && matrix.shape(1) > 0, "row_magnitudes: expected a matrix");
  const int64_t rows = matrix.shape(0), width = matrix.shape(1);
  Array<float> largest(rows);
  const auto measure = [&, in = matrix.data(), out = largest.mutable_data()](Range run, int) {
    row_kernels().f32.magnitudes(in + run.begin * width, width, run.size(), out + run.begin);
  };
  without_gil([&] { parallel_ranges(rows, 1 + (1 << 21) / width, threads, measure); });
  return largest;
}

}  // namespace

void bind_fasttext_file(py::module_& module) {
  module.def("map_file", &map_file);
  module.def("is_mapped",
             [](const py::array& array) { return MappedFile::holding(array.data()) != nullptr; });
  module.def("require_unchanged", &require_unchanged);
  module.def("read_dictionary", &read_dictionary);
  module.def("row_magnitudes", &row_magnitudes);
}

}  // namespace pyaan
