// JSON as text: the dialect that Spark's reader accepts, and string escapes.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/options.h"
#include "types/json_string.h"

namespace tailrace {

// Spark's limit.
inline constexpr int kMaxJsonDepth = 1000;

struct JsonDialect {
  explicit JsonDialect(const Options& options);

  bool single_quotes, comments, bare_names, leading_zeros, control_chars, any_escape, non_numeric;
};

enum class JsonNumber : uint8_t { kInvalid, kInteger, kFraction, kNonNumeric };
// kNonNumeric is NaN or an infinity.
JsonNumber ClassifyJsonNumber(std::string_view token);

// Appends the first value of `text` as compact, standard JSON, or returns false if it is malformed.
// Equal strings come out with the same escapes.
// With `respell_numbers`, fractions are spelled as Java's doubles are.
bool NormalizeJson(std::string_view text, const JsonDialect& dialect, bool respell_numbers,
                   std::string& out);

// Visits each member of a normalized object, or each element of an array with an empty key.
using JsonMemberVisitor = std::function<void(std::string_view key, std::string_view value)>;
void ForEachJsonMember(std::string_view json, const JsonMemberVisitor& visit);

// Appends normalized JSON with the characters above U+FFFF as escaped surrogate pairs, as Spark
// writes a value that it copies.
void AppendWithSurrogates(std::string_view json, std::string& out);
// Undoes the escapes of a string, without its quotes, from normalized JSON.
void AppendUnescaped(std::string_view text, std::string& out);

}  // namespace tailrace
