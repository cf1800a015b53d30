#include "types/parse_interval.h"

#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "types/text_scanner.h"
#include "types/type_names.h"

namespace tailrace {

std::expected<int64_t, IntervalProblem> ParseAnsiInterval(std::string_view text,
                                                          IntervalUnits units) {
  // What precedes each unit's field, and how many digits the field may have if it comes first.
  constexpr std::string_view kSeparators = " -  ::";
  constexpr size_t kLeadingDigits[] = {18, 18, 9, 10, 12, 13};
  constexpr auto kBadShape = std::unexpected(IntervalProblem::kShape);

  std::string lower = absl::AsciiStrToLower(TrimControls(text));
  const bool spelled_out = lower.starts_with("interval");
  if (spelled_out) absl::RemoveExtraAsciiWhitespace(&lower);
  std::string_view fields = lower;
  bool negative = false;
  if (spelled_out) {
    const std::string name = SimpleName(*IntervalType(units));
    if (!absl::ConsumePrefix(&fields, "interval ")) return kBadShape;
    negative = !absl::ConsumePrefix(&fields, "+") && absl::ConsumePrefix(&fields, "-");
    if (!absl::ConsumePrefix(&fields, "'") ||
        !absl::ConsumeSuffix(&fields, "'" + name.substr(name.find(' ')))) {
      return kBadShape;
    }
  }

  TextScanner scanner(fields);
  negative ^= scanner.Sign();
  Int128 total = 0;
  bool in_range = true;
  const int first = std::to_underlying(units.first);
  for (int unit = first; unit <= std::to_underlying(units.last); ++unit) {
    int64_t count = 0;
    if (unit > first && !scanner.Accept(kSeparators[unit])) return kBadShape;
    if (!scanner.Number(1, unit == first || unit == 1 ? kLeadingDigits[unit] : 2, count)) {
      return kBadShape;
    }
    const Int128 amount = Int128{count} * kIntervalUnitSizes[unit];
    in_range &= unit == first || amount < kIntervalUnitSizes[unit - 1];
    total += amount;
  }
  if (units.last == IntervalUnit::kSecond && scanner.Accept('.')) {
    if (scanner.done()) return kBadShape;
    total += scanner.FractionMicros(9);
  }
  if (!scanner.done()) return kBadShape;
  const Int128 largest = units.last <= IntervalUnit::kMonth ? INT32_MAX : INT64_MAX;
  if (!in_range || total > largest + (negative ? 1 : 0)) {
    return std::unexpected(IntervalProblem::kRange);
  }
  return static_cast<int64_t>(negative ? -total : total);
}

}  // namespace tailrace
