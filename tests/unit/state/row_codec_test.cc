#include "types/row_codec.h"

#include <cmath>
#include <random>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/type.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "types/compare.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

// JSON for a random value, from few enough choices that equal values and prefixes are common.
std::string RandomJson(const arrow::DataType& type, std::mt19937& random) {
  const auto pick = [&](std::vector<const char*> choices) {
    return choices[random() % choices.size()];
  };
  if (random() % 6 == 0) return "null";
  std::string items;
  const size_t count = type.id() == arrow::Type::STRUCT ? type.num_fields() : random() % 3;
  for (size_t i = 0; type.num_fields() > 0 && i < count; ++i) {
    items += (i == 0 ? "" : ",") + RandomJson(*type.field(i % type.num_fields())->type(), random);
  }
  switch (type.id()) {
    case arrow::Type::LIST:
    case arrow::Type::STRUCT:
      return "[" + items + "]";
    case arrow::Type::BOOL:
      return pick({"true", "false"});
    case arrow::Type::STRING:
      return pick({R"("")", R"("a")", R"("ab")", R"("é")", R"("a\u0000")", R"("a\u0001b")",
                   R"("a\u0002")"});
    case arrow::Type::DECIMAL128:
      return pick({R"("0.00")", R"("-1.50")", R"("12345678901234567890.12")"});
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
      return pick({"0.0", "-0.0", "NaN", "Inf", "-Inf", "1.5", "-1e30"});
    default:
      return pick({"0", "1", "-1", "127", "-128"});
  }
}

class RowCodec : public testing::TestWithParam<const char*> {};

TEST_P(RowCodec, RoundTripsAndKeepsSparksOrder) {
  const TypePtr type = ParseSchemaOrType(GetParam());
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    std::string json = "[null";
    for (int i = 0; i < 2 + round; ++i) json += "," + RandomJson(*type, random);
    const ArrayPtr column = Unwrap(arrow::json::ArrayFromJSONString(type, json + "]"))->Slice(2);
    const std::vector columns{column, column};

    const ByteRows rows = EncodeRows(columns, column->length(), false);
    std::vector<const char*> cursors;
    for (int64_t row = 0; row < rows.size(); ++row) {
      cursors.push_back(rows[row].data());
      EXPECT_EQ(SkipEncoded(*type, cursors.back()), cursors.back() + rows[row].size() / 2);
    }
    for (const ArrayPtr& decoded : DecodeRows(std::vector{type, type}, cursors).columns) {
      Check(decoded->ValidateFull());
      EXPECT_TRUE(decoded->Equals(
          column, arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)));
    }

    const ByteRows keys = EncodeRows(columns, column->length(), true);
    for (int64_t b = 1; b < keys.size(); ++b) {
      const int64_t a = b - 1;
      const int order = column->IsValid(a) && column->IsValid(b)
                            ? ComparatorFor(*type)(*column, a, *column, b)
                            : int{column->IsValid(a)} - int{column->IsValid(b)};
      EXPECT_TRUE((keys[a] <=> keys[b]) == (order <=> 0)) << column->Slice(a, 2)->ToString();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Types, RowCodec,
                         testing::Values("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT",
                                         "DOUBLE", "DECIMAL(30,2)", "STRING", "DATE", "TIMESTAMP",
                                         "ARRAY<STRING>", "STRUCT<a: INT, b: ARRAY<DOUBLE>>",
                                         "ARRAY<STRUCT<a: STRING, b: ARRAY<BOOLEAN>>>"));

}  // namespace
}  // namespace tailrace
