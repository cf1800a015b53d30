// Avro's binary encoding of single values.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/avro/schema.h"
#include "types/column_builder.h"

namespace tailrace::avro {

struct Input;

// Reads what was written with one schema as another, by Avro's rules of resolution. Thread-safe.
class Decoder {
 public:
  // Fails if no value could be read.
  Decoder(SchemaPtr writer, SchemaPtr reader);

  // Appends one value of the reader's type; or appends nothing, and returns the cause.
  std::optional<std::string> Append(std::string_view bytes, ColumnBuilder& out) const;

 private:
  SchemaPtr writer_;
  SchemaPtr reader_;
  std::function<void(Input&, ColumnBuilder&)> read_;
};

// Appends one row's encoding. Thread-safe.
using Encoder = std::function<void(const arrow::Array&, int64_t row, std::string& out)>;
// Fails if the type does not fit the schema.
Encoder MakeEncoder(const arrow::DataType& type, const SchemaPtr& schema);

// The encoding of a field's default value.
std::string EncodeDefault(const Schema::Member& field);

}  // namespace tailrace::avro
