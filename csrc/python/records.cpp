// Lines that stay as they are while their texts are scored. All of it runs without the GIL.
#include <cstring>

#include "python/common.h"
#include "text/json_lines.h"
#include "text/unicode.h"

namespace pyaan {
namespace {

bool is_utf8(std::string_view text) {
  for (const char *at = text.data(), *end = at + text.size(); at < end;) {
    uint64_t words[4];
    if (end - at >= 32 &&
        (std::memcpy(words, at, 32), !((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080))) {
      at += 32;
      continue;
    }
    for (const char* stop = at + std::min<int64_t>(end - at, 32); at < stop;) {
      const char* first = at;
      if (unicode::decode(at, end) == unicode::kReplacement && at == first + 1) return false;
    }
  }
  return true;
}

py::tuple split_lines(const py::bytes& data) {
  const auto bytes = std::string_view(data);
  std::vector<int64_t> bounds{0}, undecodable;
  without_gil([&] {
    for (size_t start = 0, end; start < bytes.size(); start = end) {
      end = std::min(bytes.find('\n', start), bytes.size() - 1) + 1;
      if (!is_utf8(bytes.substr(start, end - start))) undecodable.push_back(int64_t(bounds.size()) - 1);
      bounds.push_back(int64_t(end));
    }
  });
  return py::make_tuple(to_array(std::move(bounds)), undecodable);
}

py::tuple json_texts(const PyTexts& lines, const std::string& name) {
  size_t size = 0;
  for (const std::string_view line : lines.views) size += line.size();
  const py::bytearray unescaped(nullptr, size);
  PyTexts texts{Texts(lines.views.size()), py::make_tuple(lines.owner, unescaped)};
  std::vector<int64_t> others;
  char* out = PyByteArray_AS_STRING(unescaped.ptr());
  without_gil([&] {
    for (size_t i = 0; i < lines.views.size(); ++i) {
      const JsonField field = find_json_field(lines.views[i], name);
      if (field.state != JsonField::kFound || lines.views[i][field.begin] != '"') {
        others.push_back(int64_t(i));
        continue;
      }
      texts.views[i] = lines.views[i].substr(field.begin + 1, field.end - field.begin - 2);
      if (texts.views[i].find('\\') == std::string_view::npos) continue;
      char* start = std::exchange(out, unescape_json(texts.views[i], out));
      texts.views[i] = {start, size_t(out - start)};
    }
  });
  return py::make_tuple(std::move(texts), others);
}

Array<int64_t> json_places(const PyTexts& lines, const std::string& name) {
  Array<int64_t> places({py::ssize_t(lines.views.size()), py::ssize_t(4)});
  int64_t* out = places.mutable_data();
  without_gil([&] {
    for (const std::string_view line : lines.views) {
      const JsonField field = find_json_field(line, name);
      for (const int64_t number : {int64_t(field.state), field.begin, field.end, field.key}) *out++ = number;
    }
  });
  return places;
}

}  // namespace

void bind_records(py::module_& module) {
  module.def("split_lines", &split_lines);
  module.def("json_texts", &json_texts);
  module.def("json_places", &json_places);
}

}  // namespace pyaan
