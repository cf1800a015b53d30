// Spark's JSON form of a type.
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "types/ddl.h"
#include "types/size_limits.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

[[noreturn]] void FailJsonType(std::string_view cause) {
  Fail(ErrorKind::kIllegalArgument, "INVALID_JSON_DATA_TYPE",
       "Failed to convert JSON to a data type: {}", cause);
}

Json FieldToJson(const arrow::Field& field) {
  Json metadata = Json::object();
  if (field.metadata() && field.metadata()->Contains(kFieldMetadataKey)) {
    metadata = Json::parse(Unwrap(field.metadata()->Get(kFieldMetadataKey)));
  }
  return {{"name", field.name()},
          {"type", TypeToJson(*field.type())},
          {"nullable", field.nullable()},
          {"metadata", std::move(metadata)}};
}

TypePtr ReadType(const Json& json, int depth) {
  CheckTypeDepth(depth);
  if (json.is_string()) {
    const auto& name = json.get_ref<const std::string&>();
    size_t end = 0;
    TypePtr type = ParseTypeAt(name, end);
    if (end != name.size()) FailJsonType(name);
    return type;
  }
  const auto kind = json.at("type").get<std::string>();
  if (kind == "array") {
    return ArrayType(ReadType(json.at("elementType"), depth + 1), json.value("containsNull", true));
  }
  if (kind == "map") {
    return MapType(ReadType(json.at("keyType"), depth + 1),
                   ReadType(json.at("valueType"), depth + 1),
                   json.value("valueContainsNull", true));
  }
  if (kind == "udt") Refuse("user-defined types");
  if (kind != "struct") FailJsonType(kind);
  Fields fields;
  for (const Json& field : json.at("fields")) {
    std::shared_ptr<arrow::KeyValueMetadata> metadata;
    if (const auto found = field.find("metadata"); found != field.end() && !found->empty()) {
      if (found->contains("__COLLATIONS")) Refuse("collations");
      metadata = arrow::key_value_metadata({std::string(kFieldMetadataKey)}, {ToText(*found)});
    }
    fields.push_back(arrow::field(field.at("name").get<std::string>(),
                                  ReadType(field.at("type"), depth + 1),
                                  field.value("nullable", true), metadata));
  }
  return arrow::struct_(fields);
}

}  // namespace

Json TypeToJson(const arrow::DataType& type) {
  if (type.id() == arrow::Type::LIST) {
    return {{"type", "array"},
            {"elementType", TypeToJson(*type.field(0)->type())},
            {"containsNull", type.field(0)->nullable()}};
  }
  if (type.id() == arrow::Type::MAP) {
    const Fields& entry = type.field(0)->type()->fields();
    return {{"type", "map"},
            {"keyType", TypeToJson(*entry[0]->type())},
            {"valueType", TypeToJson(*entry[1]->type())},
            {"valueContainsNull", entry[1]->nullable()}};
  }
  if (type.id() != arrow::Type::STRUCT || IsVariant(type))
    return KindName(type, TypeSpelling::kJson);
  Json fields = Json::array();
  for (const FieldPtr& field : type.fields()) fields.push_back(FieldToJson(*field));
  return {{"type", "struct"}, {"fields", std::move(fields)}};
}

TypePtr TypeFromJson(const Json& json) {
  try {
    return ReadType(json, 0);
  } catch (const Json::exception& error) {
    FailJsonType(error.what());
  }
}

TypePtr ParseJsonType(std::string_view text) {
  const Json json = Json::parse(WithinJsonLimits(text), nullptr, false);
  if (json.is_discarded()) FailJsonType("the text is not valid JSON.");
  return TypeFromJson(json);
}

}  // namespace tailrace
