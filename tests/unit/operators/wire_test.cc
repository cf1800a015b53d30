#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <gtest/gtest.h>

#include "formats/arrow_wire.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

struct Tree {
  std::variant<int, std::string, Options> label;
  std::optional<bool> flag;
  std::vector<std::shared_ptr<const Tree>> children;
};

TEST(Wire, WhatIsSharedStaysShared) {
  auto tree = std::make_shared<const Tree>(Options{{"Key", "value"}}, false);
  for (int depth = 0; depth < 60; ++depth)
    tree = std::make_shared<const Tree>(depth, std::nullopt, std::vector{tree, tree});
  auto copy = FromWire<std::shared_ptr<const Tree>>(ToWire(tree));
  for (int depth = 59; depth >= 0; --depth, copy = copy->children[0]) {
    ASSERT_EQ(std::get<int>(copy->label), depth);
    ASSERT_EQ(copy->flag, std::nullopt);
    ASSERT_EQ(copy->children[0], copy->children[1]);
  }
  EXPECT_EQ(std::get<Options>(copy->label).Get("key"), "value");
  EXPECT_EQ(copy->flag, false);
}

TEST(Wire, ColumnsKeepAllThatTheirTypesSay) {
  for (const char* text :
       {"interval minute", "array<interval year>", "map<string, interval hour to second>",
        "struct<a: variant, b: decimal(9, 3) not null, c: struct<d: interval day>>", "void",
        "timestamp_ntz", "timestamp"}) {
    const TypePtr type = ParseSchemaOrType(text);
    const Chunk chunk = FromWire<Chunk>(ToWire(Slice({{NullArray(type, 9)}, 9}, 3, 4)));
    EXPECT_EQ(SqlName(*chunk.columns[0]->type()), SqlName(*type));
    EXPECT_EQ(chunk.columns[0]->null_count(), 4) << text;
  }
  EXPECT_EQ(FromWire<Chunk>(ToWire(Chunk{.rows = 7})).rows, 7);
}

}  // namespace
}  // namespace tailrace
