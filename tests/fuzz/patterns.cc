// A datetime pattern on the first line, and then a text to parse, with it and without.
#include "fuzz/targets.h"
#include "types/calendar.h"
#include "types/datetime_pattern.h"
#include "types/text.h"

namespace tailrace::fuzz {
namespace {

void Run(std::string_view text) {
  static const absl::TimeZone kZone = RequireTimeZone("America/St_Johns");
  const std::string_view letters = TakeLine(text);
  ParseDate(text);
  ParseTimestampNtz(text);
  ParseCalendarInterval(text);
  const int64_t plain = ParseTimestamp(text, kZone).value_or(-1);

  const DatetimePattern pattern(letters);
  std::vector<std::string> texts{std::string(text)};
  for (const int64_t micros : {plain, INT64_MIN, INT64_MAX})
    pattern.Format(micros, kZone, texts.emplace_back());
  if (text.empty()) return;  // Some patterns can only format.
  for (const std::string& each : texts) pattern.Parse(each, kZone);
}

}  // namespace

Target PatternTarget() {
  return {Run,
          {"yyyy-MM-dd'T'HH:mm:ss[.SSSSSS][XXX]\n2024-02-29T13:05:09.123456+05:30",
           "d MMMM yy h:mm a VV\n9 March 24 1:05 PM Asia/Tokyo",
           "G yyyyDDD kk z\nAD 2024366 24 UTC", "EEE, QQQ ''LLL'' F K O x Z",
           "H:m\n1 day 2.5 seconds", "y/M/d\n+294247-01-10 04:00:54.775807Z",
           "yyyyMMddHHmmssSSS ZZZZ\n19691231235958500 GMT-08:00"}};
}

}  // namespace tailrace::fuzz
