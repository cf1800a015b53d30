#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "types/types.h"

namespace tailrace {

// May be a slice, so readers honour its offset. Where a struct is null its children hold anything.
using ArrayPtr = std::shared_ptr<arrow::Array>;

// Small enough that a few columns stay in the CPU's cache.
inline constexpr int64_t kChunkRows = 8192;

// Some rows, by column. The plan knows the columns' names; there may be none.
struct Chunk {
  std::vector<ArrayPtr> columns;
  int64_t rows = 0;
};

// A row number of -1 gives a null.
ArrayPtr Take(const ArrayPtr& array, std::span<const int32_t> rows);
Chunk Take(const Chunk& chunk, std::span<const int32_t> rows);
// Some of a chunk's columns, in any order.
Chunk SelectColumns(const Chunk& chunk, std::span<const int> positions);
std::vector<TypePtr> TypesOf(const Fields& fields);
Chunk Slice(const Chunk& chunk, int64_t offset, int64_t rows);
// An empty list gives empty columns of the given types.
Chunk Concatenate(std::span<const Chunk> chunks, std::span<const TypePtr> types);
// The rows at which a boolean array is true, and so not null.
std::vector<int32_t> TrueRows(const arrow::Array& condition);

// A constant is an array of one row.
ArrayPtr Repeat(const ArrayPtr& constant, int64_t rows);
ArrayPtr NullArray(const TypePtr& type, int64_t rows);
ArrayPtr BoolConstant(bool value);
ArrayPtr DoubleConstant(double value);
ArrayPtr StringConstant(std::string_view value);
// For any type stored as a whole number: tinyint to bigint, date, timestamps and ANSI intervals.
ArrayPtr IntegerConstant(int64_t value, const TypePtr& type);
int64_t IntegerAt(const arrow::Array& array, int64_t row);
// For string and binary.
std::string_view StringAt(const arrow::Array& array, int64_t row);

// One field of a struct array, null wherever the struct is.
ArrayPtr StructField(const ArrayPtr& array, int index);

// All of them.
Chunk FieldsAsChunk(const ArrayPtr& array);

// Converts data from outside (a client's Arrow stream, a Parquet file) to the layout of `type`,
// which is FromArrowType of the array's type or is SameType as it. No value changes.
ArrayPtr Conform(const ArrayPtr& array, const TypePtr& type);

}  // namespace tailrace
