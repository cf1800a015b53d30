// LIKE and regular expressions, on PCRE2.
#define PCRE2_CODE_UNIT_WIDTH 8
#include <absl/strings/ascii.h>
#include <pcre2.h>

#include "functions/compiled.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "functions/split.h"
#include "functions/utf8.h"

namespace tailrace {
namespace {

std::string DescribeError(int code) {
  PCRE2_UCHAR message[200];
  pcre2_get_error_message(code, message, sizeof(message));
  return reinterpret_cast<const char*>(message);
}

// Holds its last match, so one thread uses it.
class Regex {
 public:
  explicit Regex(Text pattern) {
    // Java ends lines at more than \n, and can intersect character classes.
    const std::string text = std::string("(*ANY)").append(pattern);
    const uint32_t classes = pattern.contains("&&") ? PCRE2_ALT_EXTENDED_CLASS : 0;
    int error = 0;
    size_t offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                              PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | classes, &error, &offset,
                              nullptr));
    if (!code_) {
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.PATTERN",
           "The pattern '{}' is invalid: {}.", pattern, DescribeError(error));
    }
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
    match_.reset(pcre2_match_data_create_from_pattern(code_.get(), nullptr));
  }

  bool Find(Text text, size_t from = 0) {
    text_ = text;
    const auto match = [&](uint32_t options) {
      return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                         options, match_.get(), nullptr);
    };
    int result = match(0);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
    if (result < PCRE2_ERROR_NOMATCH) {
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.PATTERN",
           "A regular expression gave up on a value: {}.", DescribeError(result));
    }
    return result >= 0;
  }

  bool FindNext() {
    if (begin() < end()) return Find(text_, end());
    return end() < text_.size() &&
           Find(text_, end() + FirstCharacters(text_.substr(end()), 1).size());
  }

  size_t begin(int group = 0) const { return pcre2_get_ovector_pointer(match_.get())[2 * group]; }
  size_t end(int group = 0) const {
    return pcre2_get_ovector_pointer(match_.get())[(2 * group) + 1];
  }
  int groups() const { return static_cast<int>(pcre2_get_ovector_count(match_.get())) - 1; }

  Text Group(int group) const {
    if (group < 0 || group > groups()) {
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
           "Expects a group index between 0 and {}, but got {}.", groups(), group);
    }
    return begin(group) == PCRE2_UNSET ? "" : text_.substr(begin(group), end(group) - begin(group));
  }

 private:
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{nullptr,
                                                                        pcre2_match_data_free};
  Text text_;
};

// Made from the escape character followed by the pattern.
template <bool kIgnoreCase>
struct LikePattern : Regex {
  explicit LikePattern(Text key) : Regex(Translate(key[0], key.substr(1))) {}

  static std::string Translate(char escape, Text pattern) {
    std::string regex = kIgnoreCase ? "(?si)\\A" : "(?s)\\A";
    for (size_t i = 0; i < pattern.size(); ++i) {
      const bool escaped = pattern[i] == escape;
      if (escaped &&
          (++i == pattern.size() || !std::string{'%', '_', escape}.contains(pattern[i]))) {
        FailAnalysis(i == pattern.size() ? "INVALID_FORMAT.ESC_AT_THE_END"
                                         : "INVALID_FORMAT.ESC_IN_THE_MIDDLE",
                     "In the pattern '{}', the escape character must precede %, _ or itself.",
                     pattern);
      }
      if (!escaped && (pattern[i] == '%' || pattern[i] == '_')) {
        regex += pattern[i] == '%' ? ".*" : ".";
      } else {
        regex.append(absl::ascii_ispunct(pattern[i]) ? "\\" : "").push_back(pattern[i]);
      }
    }
    return regex + "\\z";
  }
};

template <bool kIgnoreCase>
bool Like(Row& row, Text text, Text pattern, Text escape) {
  if (escape.size() != 1)
    FailAnalysis("INVALID_ESCAPE_CHAR", "The escape must be one ASCII character.");
  return Compiled<LikePattern<kIgnoreCase>>(row.text.assign(escape).append(pattern)).Find(text);
}

bool Matches(Row& /*row*/, Text text, Text pattern) { return Compiled<Regex>(pattern).Find(text); }

Text Extract(Row& /*row*/, Text text, Text pattern, int32_t group) {
  Regex& regex = Compiled<Regex>(pattern);
  return regex.Find(text) ? regex.Group(group) : "";
}

void ExtractAll(Row& row, Text text, Text pattern, int32_t group) {
  Regex& regex = Compiled<Regex>(pattern);
  for (bool found = regex.Find(text); found; found = regex.FindNext())
    row.out.child(0).AppendString(regex.Group(group));
  row.out.EndList();
}

int32_t Count(Row& /*row*/, Text text, Text pattern) {
  Regex& regex = Compiled<Regex>(pattern);
  int32_t count = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext()) ++count;
  return count;
}

// Spark takes a group's number, and does not use it.
int32_t Position(Row& /*row*/, Text text, Text pattern, int32_t /*group*/) {
  Regex& regex = Compiled<Regex>(pattern);
  if (!regex.Find(text)) return 0;
  return static_cast<int32_t>(1 + CountUtf16Units(text.substr(0, regex.begin())));
}

// Java's syntax: $1 is a group, and a backslash quotes the next character.
void AppendReplacement(const Regex& regex, Text replacement, std::string& out) {
  const auto digit_at = [&](size_t i) {
    return i < replacement.size() && absl::ascii_isdigit(replacement[i]);
  };
  for (size_t i = 0; i < replacement.size(); ++i) {
    if (replacement[i] == '$' && digit_at(i + 1)) {
      int group = replacement[++i] - '0';
      while (digit_at(i + 1) && (group * 10) + (replacement[i + 1] - '0') <= regex.groups())
        group = (group * 10) + (replacement[++i] - '0');
      out += regex.Group(group);
    } else if (replacement[i] == '$' || (replacement[i] == '\\' && ++i == replacement.size())) {
      Fail(ErrorKind::kRuntime, "INVALID_REGEXP_REPLACE",
           "In the replacement '{}', $ needs a group's number and \\ a character.", replacement);
    } else {
      out += replacement[i];
    }
  }
}

Text Replace(Row& row, Text text, Text pattern, Text replacement, int32_t position) {
  if (position < 1) {
    FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                 "The position of `regexp_replace` must be positive.");
  }
  Regex& regex = Compiled<Regex>(pattern);
  // Spark matches as if the text began at the position.
  row.text = FirstCharacters(text, position - 1);
  text.remove_prefix(row.text.size());
  if (position > 1 && text.empty()) return row.text;
  size_t copied = 0;
  for (bool found = regex.Find(text); found; found = regex.FindNext()) {
    AppendReplacement(regex, replacement, row.text += text.substr(copied, regex.begin() - copied));
    CheckResultSize(row.text.size(), kMaxResultBytes);
    copied = regex.end();
  }
  return row.text += text.substr(copied);
}

void Split(Row& row, Text text, Text pattern, int32_t limit) {
  SplitByPattern(text, pattern, limit, [&](Text piece) { row.out.child(0).AppendString(piece); });
  row.out.EndList();
}

}  // namespace

void SplitByPattern(Text text, Text pattern, int32_t limit, const std::function<void(Text)>& take) {
  Regex& regex = Compiled<Regex>(pattern);
  size_t start = 0;
  for (bool found = regex.Find(text); found && limit != 1; found = regex.FindNext()) {
    if (regex.end() == 0 || (pattern.empty() && regex.end() == text.size())) continue;
    take(text.substr(start, regex.begin() - start));
    start = regex.end();
    if (limit > 0) --limit;
  }
  take(text.substr(start));
}

Functions RegexFunctions() {
  return {
      {"ilike", Simple<Like<true>>({StringConstant("\\")})},
      {"like", Simple<Like<false>>({StringConstant("\\")})},
      {"regexp_count", Simple<Count>()},
      {"regexp_extract", Simple<Extract>({IntConstant(1)})},
      {"regexp_extract_all", Simple<ExtractAll>({IntConstant(1)}, ArrayType(arrow::utf8()))},
      {"regexp_instr", Simple<Position>({IntConstant(0)})},
      {"regexp_replace", Simple<Replace>({IntConstant(1)})},
      {"rlike regexp regexp_like", Simple<Matches>()},
      {"split", Simple<Split>({IntConstant(-1)}, ArrayType(arrow::utf8(), false))},
  };
}

}  // namespace tailrace
