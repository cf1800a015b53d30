#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

// A path as get_json_object reads it: $.name, $['name'], $[0] and $[*]. It holds a buffer, so one
// thread uses it.
class JsonPath {
 public:
  struct Step {
    enum class Kind : uint8_t { kField, kIndex, kEveryElement };
    Kind kind;
    // As a JSON string, with its quotes.
    std::string field;
    int64_t index = 0;
  };

  explicit JsonPath(std::string_view path);

  // Fills `out`, which is empty, with a string's text or any other value's JSON. False if the path
  // or the JSON is malformed, or nothing matches.
  bool Extract(std::string_view json, std::string& out);

 private:
  std::optional<std::vector<Step>> steps_;
  std::string normalized_;
};

}  // namespace tailrace
