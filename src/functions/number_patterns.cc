// Decimals to and from text, by patterns such as '$9,999.99S'.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "functions/registry.h"
#include "functions/rows.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

class NumberPattern {
 public:
  explicit NumberPattern(Binder& binder) {
    const std::string pattern = absl::StrReplaceAll(
        absl::AsciiStrToUpper(binder.ConstantString(1)),
        {{"MI", "-"}, {"PR", "<"}, {"D", "."}, {"G", ","}, {"L", "$"}, {"-", "?"}, {"<", "?"}});
    TextScanner in(pattern);
    before_ = in.TakeWhile([](char c) { return c == 'S' || c == '-'; });
    dollar_ = in.Accept('$');
    whole_ = in.TakeWhile([](char c) { return c == '0' || c == '9' || c == ','; });
    point_ = in.Accept('.');
    shape.scale =
        static_cast<int>(in.TakeWhile([](char c) { return c == '0' || c == '9'; }).size());
    after_ = in.TakeWhile([](char c) { return c == 'S' || c == '-' || c == '<'; });
    shape.precision =
        static_cast<int>(whole_.size() - std::ranges::count(whole_, ',')) + shape.scale;
    if (!in.done() || shape.precision == 0 || before_.size() + after_.size() > 1 ||
        whole_.starts_with(',') || whole_.ends_with(',') || whole_.contains(",,")) {
      FailAnalysis("INVALID_FORMAT.UNEXPECTED_TOKEN",
                   "The number pattern '{}' is not of the form [S|MI][$]9,999[.99][S|MI|PR].",
                   binder.ConstantString(1));
    }
  }

  std::optional<Int128> Parse(Text text, std::string& digits) const {
    TextScanner in(absl::StripAsciiWhitespace(text));
    const bool bracket = after_ == "<" && in.Accept('<');
    bool negative = bracket || Sign(in, before_);
    if (dollar_ && !in.Accept('$')) return {};
    if (!ParseWhole(in.TakeWhile([](char c) { return absl::ascii_isdigit(c) || c == ','; }),
                    digits))
      return {};
    const Text fraction = point_ && in.Accept('.') ? in.Digits() : "";
    negative |= Sign(in, after_);
    if ((bracket && !in.Accept('>')) || !in.done() || fraction.size() > shape.scale ||
        (digits.empty() && fraction.empty()))
      return {};
    return ParseDecimal(digits.insert(0, negative ? "-0" : "0").append(".").append(fraction),
                        shape.precision, shape.scale);
  }

  void Format(Int128 value, int scale, std::string& out) const {
    std::string plain;
    AppendDecimal(value < 0 ? -value : value, scale, plain);
    auto [whole, fraction] = std::pair<std::string, std::string>(absl::StrSplit(plain, '.'));
    if (whole == "0" && point_) whole.clear();
    fraction.resize(fraction.find_last_not_of('0') + 1);
    if (whole.size() > shape.whole_digits() || fraction.size() > shape.scale) {
      whole.assign(shape.whole_digits(), '#');
      fraction.assign(shape.scale, '#');
    }
    whole.insert(0, shape.whole_digits() - whole.size(), ' ');
    fraction.resize(shape.scale, '0');
    std::string digits;
    size_t next = 0;
    for (const Text group : absl::StrSplit(whole_, ',')) {
      if (next > 0) digits += absl::ascii_isdigit(digits.back()) ? ',' : ' ';
      for (const char c : whole.substr(std::exchange(next, next + group.size()), group.size())) {
        digits += c == ' ' && group[0] == '0' ? '0' : c;
      }
    }
    if (point_ && digits.ends_with(' ')) digits.back() = '0';
    if (point_) digits.append(fraction.empty() ? " " : ".").append(fraction);
    const auto sign = [&](Text kind, Text bracket) -> Text {
      if (kind.empty()) return "";
      if (value < 0) return kind == "<" ? bracket : "-";
      return kind == "S" ? "+" : (kind == "<" ? "" : " ");
    };
    const Text opening = sign(after_ == "<" ? after_ : before_, "<");
    // A sign stands next to the first digit, unless a dollar is between them.
    out = dollar_ ? std::string(opening) + "$" + digits
                  : digits.insert(digits.find_first_not_of(' '), opening);
    out += after_ == "<" && value >= 0 ? "  " : sign(after_, ">");
  }

  DecimalShape shape{};

 private:
  static bool Sign(TextScanner& in, Text kind) {
    return kind == "S" ? in.Sign() : kind == "-" && in.Accept('-');
  }

  // Groups match from the right. One that starts with 0 in the pattern must be full.
  bool ParseWhole(Text text, std::string& digits) const {
    const std::vector<Text> given = absl::StrSplit(text, ',');
    const std::vector<Text> groups = absl::StrSplit(whole_, ',');
    if (given.size() > groups.size()) return false;
    const size_t missing = groups.size() - given.size();
    for (size_t i = 0; i < groups.size(); ++i) {
      const Text group = i < missing ? "" : given[i - missing];
      if (groups[i].starts_with('0') ? group.size() != groups[i].size()
                                     : group.size() > groups[i].size())
        return false;
      digits += group;
    }
    return true;
  }

  std::string before_;
  std::string whole_;
  std::string after_;
  bool dollar_;
  bool point_;
};

Kernel ToNumber(Binder& binder) {
  binder.ExpectArguments(2, 2);
  binder.Coerce(0, arrow::utf8());
  const NumberPattern pattern(binder);
  return Rows(binder, DecimalType(pattern.shape), [pattern](Row& row, Text text, Text shown) {
    std::string digits;
    const std::optional<Int128> value = pattern.Parse(text, digits);
    if (value || row.mode == ErrorMode::kTry) return value;
    Fail(ErrorKind::kIllegalArgument, "INVALID_FORMAT.MISMATCH_INPUT",
         "'{:.200}' does not match the number pattern '{}'.", text, shown);
  });
}

Kernel ToChar(Binder& binder) {
  binder.ExpectArguments(2, 2);
  if (binder.id(0) != arrow::Type::DECIMAL128) binder.Coerce(0, DecimalFor(*binder.type(0)));
  return Rows(binder, arrow::utf8(),
              [pattern = NumberPattern(binder), scale = ShapeOf(*binder.type(0)).scale](
                  Row& row, Int128 value, Text) -> Text {
                pattern.Format(value, scale, row.text);
                return row.text;
              });
}

}  // namespace

Functions NumberPatternFunctions() {
  return {
      {"to_char to_varchar", ToChar},
      {"to_number", ToNumber},
      {"try_to_number", Try(ToNumber)},
  };
}

}  // namespace tailrace
