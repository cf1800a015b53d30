#include "formats/json_path.h"

#include <span>

#include <absl/strings/ascii.h>

#include "formats/json_text.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

using Step = JsonPath::Step;
using enum Step::Kind;

const JsonDialect& Dialect() {
  static const JsonDialect kDialect = [] {
    JsonDialect dialect{Options()};
    dialect.control_chars = true;
    dialect.non_numeric = false;
    return dialect;
  }();
  return kDialect;
}

std::optional<std::vector<Step>> ParseSteps(std::string_view path) {
  TextScanner in(path);
  if (!in.Accept('$')) return std::nullopt;
  std::vector<Step> steps;
  while (!absl::StripLeadingAsciiWhitespace(in.rest()).empty()) {
    const bool dotted = in.Accept('.');
    if (!dotted && !in.Accept('[')) return std::nullopt;
    if (dotted || in.Accept('\'')) {
      in.TakeWhile(absl::ascii_isspace);
      const std::string_view ends = dotted ? ".[" : "'?";
      const std::string_view name = in.TakeWhile([&](char c) { return !ends.contains(c); });
      // Spark accepts a wildcard for a name, and it never matches.
      if (name.empty() || name == "*" || (!dotted && !in.Accept('\''))) return std::nullopt;
      AppendJsonString(name, steps.emplace_back(kField).field);
    } else if (in.Accept('*')) {
      steps.emplace_back(kEveryElement);
    } else {
      in.TakeWhile(absl::ascii_isspace);
      const auto index = ParseLong(in.Digits());
      if (!index) return std::nullopt;
      steps.push_back({.kind = kIndex, .index = *index});
    }
    if (!dotted && !in.Accept(']')) return std::nullopt;
  }
  return steps;
}

// Takes a value or a name, and the comma or colon after it, from the front of normalized JSON.
std::string_view TakeItem(std::string_view& rest) {
  size_t end = 0;
  for (int depth = 0; end < rest.size(); ++end) {
    const char c = rest[end];
    if (depth == 0 && (c == ',' || c == ':')) break;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (c != '"') continue;
    while (rest[++end] != '"') end += rest[end] == '\\' ? 1 : 0;
  }
  const std::string_view item = rest.substr(0, end);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return item;
}

std::string_view Inside(std::string_view value) { return value.substr(1, value.size() - 2); }

enum class Style : uint8_t {
  kBare,     // A string loses its quotes.
  kQuoted,   // Inside a wildcard.
  kFlatten,  // Inside two wildcards in a row, where arrays give their elements.
};

struct Output {
  // Starts a value.
  std::string& Next() { return text.empty() ? text : text += ','; }

  std::string& text;
  // Spark stops escaping surrogates inside a wildcard that may drop its brackets.
  bool escapes_surrogates = true;
};

bool Walk(std::string_view value, std::span<const Step> steps, Style style, Output& out);

int64_t WalkElements(std::string_view array, std::span<const Step> steps, Style style,
                     Output& out) {
  int64_t matches = 0;
  for (std::string_view rest = Inside(array); !rest.empty();) {
    matches += Walk(TakeItem(rest), steps, style, out) ? 1 : 0;
  }
  return matches;
}

bool WalkWildcard(std::string_view array, std::span<const Step> later, Style style, Output& out) {
  const bool twice = !later.empty() && later[0].kind == kEveryElement;
  // The outermost wildcard puts no brackets around a lone match.
  const bool always_brackets = twice || style == Style::kQuoted;
  std::string found;
  Output inner = {found, out.escapes_surrogates && always_brackets};
  const int64_t matches =
      WalkElements(array, later.subspan(twice ? 1 : 0),
                   twice || style == Style::kFlatten ? Style::kFlatten : Style::kQuoted, inner);
  if (always_brackets || matches > 1) {
    out.Next().append("[").append(found).append("]");
  } else if (matches == 1) {
    out.Next() += found;
  }
  return matches > 0;
}

bool Walk(std::string_view value, std::span<const Step> steps, Style style, Output& out) {
  if (steps.empty()) {
    if (value[0] == '[' && style == Style::kFlatten) return WalkElements(value, {}, style, out) > 0;
    if (value[0] == '"' && style == Style::kBare) {
      AppendUnescaped(Inside(value), out.text);
      return true;
    }
    std::string respelled;
    NormalizeJson(value, Dialect(), true, respelled);
    if (out.escapes_surrogates) {
      AppendWithSurrogates(respelled, out.Next());
    } else {
      out.Next() += respelled;
    }
    return true;
  }
  const Step& step = steps[0];
  const std::span<const Step> later = steps.subspan(1);
  if (value[0] != (step.kind == kField ? '{' : '[')) return false;
  if (step.kind == kEveryElement) return WalkWildcard(value, later, style, out);
  std::string_view rest = Inside(value);
  if (step.kind == kIndex) {
    for (int64_t i = 0; i < step.index && !rest.empty(); ++i) TakeItem(rest);
    if (!later.empty() && later[0].kind == kEveryElement) style = Style::kQuoted;
    return !rest.empty() && Walk(TakeItem(rest), later, style, out);
  }
  while (!rest.empty()) {
    const bool named = TakeItem(rest) == step.field;
    const std::string_view member = TakeItem(rest);
    if (named && member != "null" && Walk(member, later, style, out)) return true;
  }
  return false;
}

}  // namespace

JsonPath::JsonPath(std::string_view path) : steps_(ParseSteps(path)) {}

bool JsonPath::Extract(std::string_view json, std::string& out) {
  normalized_.clear();
  Output output = {out};
  return steps_ && NormalizeJson(json, Dialect(), false, normalized_) &&
         Walk(normalized_, *steps_, Style::kBare, output);
}

}  // namespace tailrace
