#include "formats/json_schema.h"

#include <algorithm>
#include <map>

#include <arrow/type.h>
#include <simdjson.h>

namespace tailrace {
namespace {

// What has been seen at one place in the records.
struct Shape {
  // Numbers widen in this order. Any other mixture is a string.
  enum class Kind : uint8_t { kNull, kLong, kHuge, kDouble, kBool, kString, kArray, kStruct };

  void Meet(Kind other) {
    const bool numbers = std::max(kind, other) <= Kind::kDouble;
    kind = numbers || kind == Kind::kNull || kind == other ? std::max(kind, other) : Kind::kString;
  }

  Shape& Child(std::string_view name) {
    const auto found = children.find(name);
    return found != children.end() ? found->second : children[std::string(name)];
  }

  void Add(simdjson::dom::element value) {
    using enum simdjson::dom::element_type;
    switch (value.type()) {
      case NULL_VALUE:
        return;
      case INT64:
        return Meet(Kind::kLong);
      case UINT64:
        return Meet(Kind::kHuge);
      case DOUBLE:
        return Meet(Kind::kDouble);
      case BOOL:
        return Meet(Kind::kBool);
      case ARRAY:
        Meet(Kind::kArray);
        for (const auto element : simdjson::dom::array(value)) Child("").Add(element);
        return;
      case OBJECT:
        Meet(Kind::kStruct);
        for (const auto [key, child] : simdjson::dom::object(value)) Child(key).Add(child);
        return;
      default:
        return Meet(Kind::kString);
    }
  }

  Kind kind = Kind::kNull;
  std::map<std::string, Shape, std::less<>> children;  // An array's element has no name.
};

}  // namespace

struct JsonSchemaInference::State {
  // Null for a field that is left out.
  TypePtr TypeOf(const Shape& shape) const {
    using enum Shape::Kind;
    if (shape.kind == kStruct) {
      const Fields fields = FieldsOf(shape);
      return fields.empty() ? nullptr : arrow::struct_(fields);
    }
    if (shape.kind == kArray) {
      const TypePtr element = TypeOf(shape.children.empty() ? Shape() : shape.children.at(""));
      return element ? ArrayType(element) : nullptr;
    }
    if (shape.kind == kNull && drop_nulls) return nullptr;
    if (only_strings) return arrow::utf8();
    if (shape.kind == kLong) return arrow::int64();
    if (shape.kind == kHuge) return arrow::decimal128(20, 0);
    if (shape.kind == kDouble) return arrow::float64();
    return shape.kind == kBool ? arrow::boolean() : arrow::utf8();
  }

  Fields FieldsOf(const Shape& shape) const {
    Fields fields;
    for (const auto& [name, child] : shape.children) {
      if (const TypePtr type = TypeOf(child)) fields.push_back(arrow::field(name, type));
    }
    return fields;
  }

  bool AddRow(simdjson::dom::element row) {
    if (row.is_object()) root.Add(row);
    return row.is_object();
  }

  bool only_strings;
  bool drop_nulls;
  simdjson::dom::parser parser;
  Shape root;
};

JsonSchemaInference::JsonSchemaInference(const Options& options)
    : state_(std::make_unique<State>(options.GetBool("primitivesAsString", false),
                                     options.GetBool("dropFieldIfAllNull", false))) {
  for (const char* key : {"prefersDecimal", "inferTimestamp"}) {
    if (options.GetBool(key, false)) options.RefuseAny("JSON schema inference", {key});
  }
}

JsonSchemaInference::~JsonSchemaInference() = default;

bool JsonSchemaInference::Add(std::string_view record) {
  simdjson::dom::element value;
  const auto error = state_->parser.parse(record.data(), record.size(), false).get(value);
  if (error) return error == simdjson::EMPTY;
  if (!value.is_array()) return state_->AddRow(value);
  bool valid = true;
  for (const auto row : simdjson::dom::array(value)) valid &= state_->AddRow(row);
  return valid;
}

TypePtr JsonSchemaInference::TypeOf(const std::string& json) const {
  simdjson::dom::element value;
  Shape shape;
  if (!state_->parser.parse(json).get(value)) shape.Add(value);
  const TypePtr type = state_->TypeOf(shape);
  return type ? type : (value.is_array() ? ArrayType(arrow::struct_({})) : arrow::struct_({}));
}

Fields JsonSchemaInference::fields() const { return state_->FieldsOf(state_->root); }

}  // namespace tailrace
