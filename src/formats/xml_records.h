// XML elements as rows, for files and for functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <pugixml.hpp>

#include "formats/json_decoder.h"
#include "formats/json_encoder.h"
#include "types/column_builder.h"

namespace tailrace {

struct XmlOptions {
  XmlOptions(const Options& options, const Settings& settings);

  std::string row_tag;
  std::string attribute_prefix;
  std::string value_tag;
  std::optional<std::string> null_value;
  std::string corrupt_column;
  Options times;  // How dates and timestamps are spelled.
  Settings settings;
};

// Returns the cause if the text is not XML. Entities that the text defines are not expanded.
std::optional<std::string> ParseXml(std::string_view text, pugi::xml_document& document);

// The type that holds this element, and all that `so_far`, which may be null, holds.
TypePtr InferXml(pugi::xml_node element, const TypePtr& so_far, const XmlOptions& options);
// Makes strings of the parts of an inferred type that had no value.
TypePtr FinishXmlType(const TypePtr& type);

// Parses elements into structs. Values go by way of JSON, whose decoder knows the types.
class XmlDecoder {
 public:
  XmlDecoder(TypePtr type, const XmlOptions& options);

  // Returns the cause if a value is not of its type. The row then holds the others, or is left out.
  std::optional<std::string> Append(pugi::xml_node element, bool keep_malformed = true);
  void AppendMalformed(std::string_view record);
  void AppendNull();
  int64_t rows() const { return json_.rows(); }
  ArrayPtr Finish();

 private:
  const TypePtr type_;
  const XmlOptions& options_;
  JsonDecoder json_;
  ColumnBuilder corrupt_records_;
};

void CheckXmlName(std::string_view name);

// An element as text on one line.
std::string XmlText(pugi::xml_node element);

// Thread-safe.
class XmlEncoder {
 public:
  explicit XmlEncoder(XmlOptions options);

  // A struct as an element named by the row tag, indented `depth` times, with no final line feed.
  void Append(const arrow::Array& records, int64_t row, unsigned depth, std::string& out) const;

 private:
  void Add(pugi::xml_node parent, const std::string& name, const arrow::Array& array,
           int64_t row) const;
  std::string Text(const arrow::Array& array, int64_t row) const;

  XmlOptions options_;
  JsonEncoder times_;
};

}  // namespace tailrace
