#include "formats/avro/schema.h"

#include <algorithm>
#include <array>
#include <map>

#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "types/size_limits.h"
#include "types/type_names.h"

namespace tailrace::avro {
namespace {

using Kind = Schema::Kind;

constexpr std::array<std::string_view, 14> kKindNames = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "array", "map",   "fixed",  "union"};
constexpr int64_t kMaxNodes = 100'000;

std::optional<Kind> KindNamed(std::string_view name) {
  const auto found = std::ranges::find(kKindNames, name == "error" ? "record" : name);
  return found >= kKindNames.end() - 1
             ? std::nullopt
             : std::optional(static_cast<Kind>(found - kKindNames.begin()));
}

void TypeUnion(Schema& schema) {
  std::vector<const Schema*> branches;
  for (const Schema::Member& member : schema.members) {
    if (member.schema->kind == Kind::kUnion) FailSchema("a union holds a union");
    if (member.schema->kind != Kind::kNull) branches.push_back(member.schema.get());
  }
  schema.nullable = branches.size() < schema.members.size();
  const auto are = [&](Kind a, Kind b) {
    return branches.size() == 2 &&
           std::minmax(branches[0]->kind, branches[1]->kind) == std::minmax(a, b);
  };
  if (branches.size() <= 1) {
    schema.type = branches.empty() ? arrow::null() : branches[0]->type;
  } else if (are(Kind::kInt, Kind::kLong) || are(Kind::kFloat, Kind::kDouble)) {
    schema.type = are(Kind::kInt, Kind::kLong) ? arrow::int64() : arrow::float64();
  } else {
    Fields fields;
    for (const Schema* branch : branches)
      fields.push_back(arrow::field(fmt::format("member{}", fields.size()), branch->type));
    schema.type = arrow::struct_(fields);
    schema.is_choice = true;
  }
}

void TypeLogical(const Json& json, Schema& schema) {
  const std::string logical = json.is_object() ? json.value("logicalType", "") : "";
  if (schema.kind == Kind::kInt && logical == "date") schema.type = arrow::date32();
  if (schema.kind == Kind::kLong &&
      (logical.ends_with("timestamp-millis") || logical.ends_with("timestamp-micros"))) {
    schema.type = logical.starts_with("local-") ? TimestampNtzType() : TimestampType();
    schema.micros_each = logical.ends_with("millis") ? 1000 : 1;
  }
  if ((schema.kind == Kind::kBytes || schema.kind == Kind::kFixed) && logical == "decimal") {
    schema.type = DecimalType({json.at("precision"), json.value("scale", 0)});
  }
}

class Parser {
 public:
  SchemaPtr Parse(const Json& json, const std::string& space) {
    if (json.is_object() && !json.at("type").is_string()) return Parse(json["type"], space);
    Schema schema{Kind::kUnion};
    if (json.is_array()) {
      for (const Json& branch : json) schema.members.push_back({Parse(branch, space)});
      TypeUnion(schema);
      return Finish(std::move(schema));
    }
    const std::string word = json.is_object() ? json["type"] : json;
    const std::optional<Kind> kind = KindNamed(word);
    if (!kind || (json.is_string() && kind > Kind::kString)) return Lookup(word, space);
    schema.kind = *kind;
    std::string full_name;
    if (kind == Kind::kRecord || kind == Kind::kEnum || kind == Kind::kFixed) {
      const Json own_space = json.value("namespace", Json());
      full_name =
          Qualify(json.at("name"), own_space.is_string() ? own_space.get<std::string>() : space);
      schema.name = full_name.substr(full_name.rfind('.') + 1);
      if (!named_.emplace(full_name, nullptr).second)
        FailSchema(fmt::format("{} is defined twice", schema.name));
    }
    Fill(json, full_name.empty() ? space : full_name.substr(0, full_name.rfind('.')), schema);
    TypeLogical(json, schema);
    SchemaPtr finished = Finish(std::move(schema));
    if (!full_name.empty()) named_[full_name] = finished;
    return finished;
  }

 private:
  static std::string Qualify(const std::string& name, const std::string& space) {
    return name.contains('.') ? name : space + "." + name;
  }

  static SchemaPtr Finish(Schema schema) {
    for (const Schema::Member& member : schema.members) {
      schema.nodes += member.schema->nodes;
      schema.depth = std::max(schema.depth, member.schema->depth + 1);
    }
    CheckTypeDepth(schema.depth);
    if (schema.nodes > kMaxNodes) FailSchema(fmt::format("it has over {} parts", kMaxNodes));
    return std::make_shared<const Schema>(std::move(schema));
  }

  SchemaPtr Lookup(const std::string& name, const std::string& space) const {
    auto found = named_.find(Qualify(name, space));
    if (found == named_.end()) found = named_.find(Qualify(name, ""));
    if (found == named_.end()) FailSchema(fmt::format("the type {} is not defined", name));
    if (!found->second) Refuse(fmt::format("recursive Avro schemas, such as that of {}", name));
    return found->second;
  }

  void Fill(const Json& json, const std::string& space, Schema& schema) {
    const TypePtr plain[] = {arrow::null(),    arrow::boolean(), arrow::int32(),  arrow::int64(),
                             arrow::float32(), arrow::float64(), arrow::binary(), arrow::utf8()};
    switch (schema.kind) {
      case Kind::kRecord: {
        Fields fields;
        for (const Json& field : json.at("fields")) {
          Schema::Member member{Parse(field.at("type"), space), field.at("name"),
                                field.value("aliases", std::vector<std::string>())};
          if (field.contains("default")) member.default_json = ToText(field["default"]);
          fields.push_back(arrow::field(member.name, member.schema->type, member.schema->nullable));
          schema.members.push_back(std::move(member));
        }
        schema.type = arrow::struct_(fields);
        return;
      }
      case Kind::kEnum:
        json.at("symbols").get_to(schema.symbols);
        if (json.contains("default")) schema.default_symbol = json["default"];
        schema.type = arrow::utf8();
        return;
      case Kind::kArray:
      case Kind::kMap: {
        const SchemaPtr held =
            Parse(json.at(schema.kind == Kind::kArray ? "items" : "values"), space);
        schema.members = {{held}};
        schema.type = schema.kind == Kind::kArray
                          ? ArrayType(held->type, held->nullable)
                          : MapType(arrow::utf8(), held->type, held->nullable);
        return;
      }
      case Kind::kFixed:
        schema.size = json.at("size");
        if (schema.size < 0) FailSchema("a fixed has a negative size");
        schema.type = arrow::binary();
        return;
      default:
        schema.type = plain[static_cast<int>(schema.kind)];
        schema.nullable = schema.kind == Kind::kNull;
    }
  }

  std::map<std::string, SchemaPtr> named_;
};

Json JsonFor(const arrow::Field& field, const std::string& space) {
  const arrow::DataType& type = *field.type();
  const std::string inner = space.empty() ? field.name() : space + "." + field.name();
  const auto logical = [](const char* base, const char* name) {
    return Json{{"type", base}, {"logicalType", name}};
  };
  Json json;
  switch (type.id()) {
    case arrow::Type::NA:
      return "null";
    case arrow::Type::BOOL:
      json = "boolean";
      break;
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
    case arrow::Type::INTERVAL_MONTHS:
      json = "int";
      break;
    case arrow::Type::INT64:
    case arrow::Type::DURATION:
      json = "long";
      break;
    case arrow::Type::FLOAT:
      json = "float";
      break;
    case arrow::Type::DOUBLE:
      json = "double";
      break;
    case arrow::Type::STRING:
      json = "string";
      break;
    case arrow::Type::BINARY:
      json = "bytes";
      break;
    case arrow::Type::DATE32:
      json = logical("int", "date");
      break;
    case arrow::Type::TIMESTAMP:
      json = logical("long", IsTimestampLtz(type) ? "timestamp-micros" : "local-timestamp-micros");
      break;
    case arrow::Type::DECIMAL128:
      json = logical("fixed", "decimal");
      json.update({{"name", inner + ".fixed"},
                   {"size", arrow::DecimalType::DecimalSize(ShapeOf(type).precision)},
                   {"precision", ShapeOf(type).precision},
                   {"scale", ShapeOf(type).scale}});
      break;
    case arrow::Type::LIST:
      json = {{"type", "array"}, {"items", JsonFor(*type.field(0)->WithName(field.name()), space)}};
      break;
    case arrow::Type::MAP:
      json = {{"type", "map"},
              {"values", JsonFor(*type.field(0)->type()->field(1)->WithName(field.name()), space)}};
      break;
    case arrow::Type::STRUCT:
      json = {{"type", "record"}, {"name", inner}, {"fields", Json::array()}};
      for (const FieldPtr& child : type.fields())
        json["fields"].push_back({{"name", child->name()}, {"type", JsonFor(*child, inner)}});
      break;
    default:
      FailSchema(fmt::format("Avro has no type for {}", SqlName(type)));
  }
  return field.nullable() ? Json::array({json, "null"}) : json;
}

}  // namespace

std::string Schema::KindName() const { return std::string(kKindNames[static_cast<int>(kind)]); }

SchemaPtr ParseSchema(std::string_view json) {
  try {
    return Parser().Parse(Json::parse(WithinJsonLimits(json)), "");
  } catch (const Json::exception& error) {
    FailSchema(error.what());
  }
}

std::string SchemaFor(const TypePtr& type, bool nullable) {
  return ToText(JsonFor(arrow::Field("topLevelRecord", type, nullable), ""));
}

void FailSchema(std::string_view cause) {
  FailAnalysis("AVRO_INCOMPATIBLE_SCHEMA", "Cannot use this Avro schema: {}.", cause);
}

}  // namespace tailrace::avro
