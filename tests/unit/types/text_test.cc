#include "types/text.h"

#include <bit>
#include <chrono>
#include <cmath>
#include <random>

#include <arrow/array/array_base.h>
#include <gtest/gtest.h>

#include "types/calendar.h"
#include "types/chunk.h"
#include "types/decimal.h"
#include "types/parse_interval.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

constexpr int kTrials = 2000;

std::string TextOf(const ArrayPtr& value, absl::TimeZone zone = absl::UTCTimeZone()) {
  std::string text;
  AppendText(*value, 0, zone, TextStyle::kCast, text);
  return text;
}

// Of any magnitude, where a uniform draw would nearly always be huge.
int64_t AnyLong(std::mt19937_64& random) {
  const auto bits = static_cast<int64_t>(random());
  return bits >> (random() % 64);
}

TEST(Text, FloatingPointNumbersRoundTrip) {
  std::mt19937_64 random(1);
  for (int i = 0; i < kTrials; ++i) {
    const double wide =
        i % 2 == 0 ? std::bit_cast<double>(random()) : static_cast<double>(AnyLong(random)) / 1e4;
    const auto narrow = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isnan(wide) || std::isnan(narrow)) continue;
    EXPECT_EQ(ParseDouble(TextOf(DoubleConstant(wide))), wide);
    std::string text;
    AppendFloat(narrow, text);
    EXPECT_EQ(ParseFloat(text), narrow) << text;
  }
}

TEST(Text, DoublesAreSpelledAsInJava) {
  for (const char* text : {"0.001", "9.9E-4", "9999999.0", "1.0E7", "-0.0", "NaN", "-Infinity"}) {
    EXPECT_EQ(TextOf(DoubleConstant(ParseDouble(text).value())), text);
  }
  EXPECT_EQ(ParseDouble("0x1.8p1"), 3);
  for (const char* text : {"", ".", "1e", "1,5", "--1", "0x1F"}) {
    EXPECT_EQ(ParseDouble(text), std::nullopt) << text;
  }
}

TEST(Text, DatesRoundTripAndAgreeWithChrono) {
  std::mt19937_64 random(2);
  for (int i = 0; i < kTrials; ++i) {
    const auto days = static_cast<int32_t>(AnyLong(random));
    EXPECT_EQ(ParseDate(TextOf(IntegerConstant(days, arrow::date32()))), days);
    const int near = days % 10'000'000;
    const std::chrono::year_month_day expected{std::chrono::sys_days(std::chrono::days(near))};
    const CivilDate date = ToCivil(near);
    EXPECT_EQ(std::chrono::year(date.year) / date.month / date.day, expected);
  }
  EXPECT_EQ(ParseDate("2023-02-29"), std::nullopt);
}

TEST(Text, TimestampsRoundTrip) {
  std::mt19937_64 random(3);
  const absl::TimeZone zone = FindTimeZone("America/New_York").value();
  for (int i = 0; i < kTrials; ++i) {
    const int64_t micros = AnyLong(random) / 2;
    EXPECT_EQ(ParseTimestampNtz(TextOf(IntegerConstant(micros, TimestampNtzType()))), micros);
    const ArrayPtr instant = IntegerConstant(micros, TimestampType());
    EXPECT_EQ(ParseTimestamp(TextOf(instant) + "Z", zone), micros);
    // An hour that the clocks repeat reads back as its first occurrence, with the same text.
    const std::string local = TextOf(instant, zone);
    const int64_t read = ParseTimestamp(local, zone).value();
    EXPECT_LE(read, micros);
    EXPECT_EQ(TextOf(IntegerConstant(read, TimestampType()), zone), local);
  }
}

TEST(Text, DecimalsRoundTripAndRoundHalfUp) {
  std::mt19937_64 random(4);
  for (int i = 0; i < kTrials; ++i) {
    const int precision = 1 + (i % kMaxDecimalPrecision);
    const auto scale = static_cast<int>(random() % (precision + 1));
    const Int128 high = AnyLong(random);
    const Int128 value = ((high << 64) | random()) % kPowersOfTen[precision];
    std::string text;
    AppendDecimal(value, scale, text);
    EXPECT_TRUE(ParseDecimal(text, precision, scale) == value) << text;
    const Int128 away = value + (value < 0 ? -1 : 1);
    const auto rounded = ParseDecimal(text + (scale == 0 ? ".5" : "5"), precision, scale);
    EXPECT_TRUE(FitsPrecision(away, precision) ? rounded == away : !rounded) << text;
  }
}

TEST(Text, IntervalsRoundTrip) {
  std::mt19937_64 random(5);
  for (int i = 0; i < kTrials; ++i) {
    const auto last = static_cast<int>(random() % 6);
    const int largest = last < 2 ? 0 : 2;
    const IntervalUnits units = {
        static_cast<IntervalUnit>(largest + (random() % (last - largest + 1))),
        static_cast<IntervalUnit>(last)};
    int64_t value = AnyLong(random) >> (last < 2 ? 32 : 0);
    if (units.last != IntervalUnit::kSecond) value -= value % kIntervalUnitSizes[last];
    const std::string text = TextOf(IntegerConstant(value, IntervalType(units)));
    EXPECT_EQ(ParseAnsiInterval(text, units), value) << text;
  }
  constexpr IntervalUnits kDayToHour = {IntervalUnit::kDay, IntervalUnit::kHour};
  EXPECT_EQ(ParseAnsiInterval("-1 02", kDayToHour), -26 * kMicrosPerHour);
  EXPECT_EQ(ParseAnsiInterval("1 24", kDayToHour), std::unexpected(IntervalProblem::kRange));
  EXPECT_EQ(ParseAnsiInterval("1 02:03", kDayToHour), std::unexpected(IntervalProblem::kShape));
}

}  // namespace
}  // namespace tailrace
