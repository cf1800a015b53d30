#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "types/decimal.h"

namespace tailrace::avro {

struct Schema;
using SchemaPtr = std::shared_ptr<const Schema>;

struct Schema {
  // The primitives come first.
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kRecord,
    kEnum,
    kArray,
    kMap,
    kFixed,
    kUnion
  };

  struct Member {
    SchemaPtr schema;
    std::string name;
    std::vector<std::string> aliases;
    std::optional<std::string> default_json;
  };

  Kind kind;
  std::string name;  // Of a record, enum or fixed, without its namespace.
  // A record's fields, a union's branches, or the one schema that an array or map holds.
  std::vector<Member> members;
  std::vector<std::string> symbols;
  std::optional<std::string> default_symbol;
  int64_t size = 0;         // Of a fixed.
  int64_t micros_each = 1;  // In a unit of a timestamp.

  TypePtr type;  // Spark's.
  bool nullable = false;
  // For a union that Spark holds as a struct with a field for each branch but null.
  bool is_choice = false;
  int64_t nodes = 1;
  int depth = 0;

  std::string KindName() const;
};

// Fails on a schema that is invalid, recursive, or has over 100,000 parts when written out.
SchemaPtr ParseSchema(std::string_view json);
// The schema that Spark gives a type.
std::string SchemaFor(const TypePtr& type, bool nullable);

[[noreturn]] void FailSchema(std::string_view cause);

}  // namespace tailrace::avro
