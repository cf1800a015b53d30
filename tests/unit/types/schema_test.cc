#include <random>

#include <arrow/type.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "types/ddl.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

TypePtr RandomType(std::mt19937& random, int depth) {
  const TypePtr leaves[] = {arrow::boolean(),
                            arrow::int8(),
                            arrow::int16(),
                            arrow::int32(),
                            arrow::int64(),
                            arrow::float32(),
                            arrow::float64(),
                            arrow::utf8(),
                            arrow::binary(),
                            arrow::date32(),
                            TimestampType(),
                            TimestampNtzType(),
                            arrow::decimal128(38, static_cast<int>(random() % 39)),
                            IntervalType({IntervalUnit::kHour, IntervalUnit::kMinute}),
                            IntervalType({IntervalUnit::kYear, IntervalUnit::kYear})};
  const auto leaf = [&] { return leaves[random() % std::size(leaves)]; };
  const auto kind = depth == 0 ? 0 : random() % 4;
  if (kind == 0) return leaf();
  const bool nullable = random() % 2 == 0;
  if (kind == 1) return ArrayType(RandomType(random, depth - 1), nullable);
  if (kind == 2) return MapType(leaf(), RandomType(random, depth - 1), nullable);
  Fields fields;
  for (const char* name : {"id", "Two words", "a`b.c", "é:<,>"}) {
    if (random() % 2 == 0)
      fields.push_back(arrow::field(name, RandomType(random, depth - 1), nullable));
  }
  return arrow::struct_(fields);
}

std::string Nest(std::string_view before, std::string core, std::string_view after, int depth) {
  std::string text;
  for (int i = 0; i < depth; ++i) text += before;
  for (int i = 0; i < depth; ++i) core += after;
  return text + core;
}

TEST(Schema, JsonKeepsEverything) {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const TypePtr type = RandomType(random, 4);
    const std::string json = TypeToJson(*type).dump();
    const TypePtr read = ParseJsonType(json);
    EXPECT_TRUE(read->Equals(*type)) << json;
    EXPECT_EQ(SimpleName(*read), SimpleName(*type));
  }
}

TEST(Schema, DdlKeepsNamesAndTypes) {
  std::mt19937 random(2);
  for (int i = 0; i < 300; ++i) {
    const TypePtr type = RandomType(random, 4);
    EXPECT_EQ(SimpleName(*ParseSchemaOrType(SqlName(*type))), SimpleName(*type));
  }
}

TEST(Schema, MalformedTextIsRefused) {
  for (const char* text : {"", "a", "a INT,", "ARRAY<INT", "MAP<INT>", "a DECIMAL(39,0)", "`a INT",
                           R"({"type":"array"})", R"({"type":"struct","fields":[1]})"}) {
    EXPECT_THROW(ParseSchemaOrType(text), Error) << text;
  }
}

TEST(Schema, DepthIsLimited) {
  const auto ddl = [](int depth) { return Nest("array<", "int", ">", depth); };
  const auto json = [](int depth) {
    return Nest(R"({"type":"array","containsNull":true,"elementType":)", R"("integer")", "}",
                depth);
  };
  EXPECT_EQ(SimpleName(*ParseSchemaOrType(ddl(kMaxTypeDepth))), ddl(kMaxTypeDepth));
  EXPECT_EQ(SimpleName(*ParseSchemaOrType(json(kMaxTypeDepth))), ddl(kMaxTypeDepth));
  for (const int depth : {kMaxTypeDepth + 1, 100'000}) {
    EXPECT_THROW(ParseSchemaOrType(ddl(depth)), Error);
    EXPECT_THROW(ParseSchemaOrType(json(depth)), Error);
  }
}

}  // namespace
}  // namespace tailrace
