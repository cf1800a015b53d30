#include "formats/xml_records.h"

#include <cmath>
#include <map>
#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/array/array_nested.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/adapt.h"
#include "formats/bad_rows.h"
#include "types/json_string.h"
#include "types/text.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;
using Node = pugi::xml_node;

constexpr int kMaxInferredDepth = 200;

bool IsElement(Node node) { return node.type() == pugi::node_element; }

std::string OwnText(Node element) {
  std::string text;
  for (const Node child : element) text += child.value();
  absl::StripAsciiWhitespace(&text);
  return text;
}

bool IsBoolean(std::string_view text) {
  return absl::EqualsIgnoreCase(text, "true") || absl::EqualsIgnoreCase(text, "false");
}

class JsonFromXml {
 public:
  explicit JsonFromXml(const XmlOptions& options) : options_(options) {}

  void AddElement(Node element, const arrow::DataType& type) {
    if (type.id() == STRUCT) return AddStruct(element, type);
    if (type.id() == MAP) return AddMap(element, *type.field(0)->type()->field(1)->type());
    if (type.id() != STRING || element.find_child(IsElement).empty())
      return AddText(OwnText(element), type);
    std::string inner;
    for (const Node child : element) inner += XmlText(child);
    AppendJsonString(inner, json);
  }

  std::string json;

 private:
  void AddText(std::string_view text, const arrow::DataType& type) {
    if (text == options_.null_value || (text.empty() && type.id() != STRING)) {
      json += "null";
    } else if (const auto whole = IsIntegral(type) ? ParseLong(text) : std::nullopt) {
      json += std::to_string(*whole);
    } else if (const auto real = arrow::is_floating(type.id()) ? ParseDouble(text) : std::nullopt;
               real && std::isfinite(*real)) {
      json += fmt::format("{}", *real);
    } else if (type.id() == BOOL && IsBoolean(text)) {
      json += absl::AsciiStrToLower(text);
    } else {
      AppendJsonString(text, json);
    }
  }

  void AddKey(std::string_view name) {
    if (json.back() != '{') json += ',';
    AppendJsonString(name, json);
    json += ':';
  }

  void AddStruct(Node element, const arrow::DataType& type) {
    json += '{';
    for (const FieldPtr& field : type.fields()) {
      const std::string& name = field->name();
      const auto attribute = name.starts_with(options_.attribute_prefix)
                                 ? element.attribute(&name[options_.attribute_prefix.size()])
                                 : pugi::xml_attribute();
      if (!attribute.empty() || name == options_.value_tag) {
        const std::string text = attribute.empty() ? OwnText(element) : attribute.value();
        if (attribute.empty() && text.empty()) continue;
        AddKey(name);
        AddText(text, *field->type());
      } else if (const Node child = element.child(name); !child.empty()) {
        AddKey(name);
        if (field->type()->id() == LIST) {
          AddList(child, *field->type()->field(0)->type());
        } else {
          AddElement(child, *field->type());
        }
      }
    }
    json += '}';
  }

  void AddList(Node first, const arrow::DataType& item_type) {
    json += '[';
    for (Node item = first; !item.empty(); item = item.next_sibling(first.name())) {
      if (item != first) json += ',';
      AddElement(item, item_type);
    }
    json += ']';
  }

  void AddMap(Node element, const arrow::DataType& value_type) {
    json += '{';
    for (const pugi::xml_attribute attribute : element.attributes()) {
      AddKey(options_.attribute_prefix + attribute.name());
      AddText(attribute.value(), value_type);
    }
    for (const Node child : element) {
      if (!IsElement(child)) continue;
      AddKey(child.name());
      AddElement(child, value_type);
    }
    json += '}';
  }

  const XmlOptions& options_;
};

class Inference {
 public:
  explicit Inference(const XmlOptions& options) : options_(options) {}

  TypePtr OfElement(Node element, int depth) const {
    if (depth > kMaxInferredDepth)
      FailMisfit(fmt::format("its elements nest more than {} deep", kMaxInferredDepth));
    Members members;
    for (const pugi::xml_attribute attribute : element.attributes())
      members[options_.attribute_prefix + attribute.name()] = OfText(attribute.value());
    for (const Node child : element) {
      if (!IsElement(child)) continue;
      const TypePtr type = OfElement(child, depth + 1);
      TypePtr& known = members[child.name()];
      known = known ? Merge(known, arrow::list(type)) : type;
    }
    const std::string text = OwnText(element);
    if (members.empty() && depth > 0) return OfText(text);
    if (!text.empty()) members[options_.value_tag] = OfText(text);
    return StructOf(members);
  }

  TypePtr Merge(const TypePtr& a, const TypePtr& b) const {
    if (!a || a->id() == NA) return b;
    if (b->id() == NA || a->Equals(b)) return a;
    const auto either = [&](arrow::Type::type id) { return a->id() == id || b->id() == id; };
    const auto item = [](const TypePtr& t) { return t->id() == LIST ? t->field(0)->type() : t; };
    if (either(LIST)) return arrow::list(Merge(item(a), item(b)));
    if (either(INT64) && either(DOUBLE)) return arrow::float64();
    if (either(DATE32) && either(TIMESTAMP)) return TimestampType();
    if (!either(STRUCT)) return arrow::utf8();
    Members members;
    for (const TypePtr& type : {a, b}) {
      for (const FieldPtr& field :
           type->id() == STRUCT ? type->fields() : Fields{arrow::field(options_.value_tag, type)})
        members[field->name()] = Merge(members[field->name()], field->type());
    }
    return StructOf(members);
  }

 private:
  using Members = std::map<std::string, TypePtr>;

  static TypePtr StructOf(const Members& members) {
    Fields fields;
    for (const auto& [name, type] : members) fields.push_back(arrow::field(name, type));
    return arrow::struct_(fields);
  }

  TypePtr OfText(std::string_view text) const {
    if (text.empty() || text == options_.null_value) return arrow::null();
    if (ParseLong(text)) return arrow::int64();
    if (ParseDouble(text)) return arrow::float64();
    if (IsBoolean(text)) return arrow::boolean();
    if (text.size() == 10 && ParseDate(text)) return arrow::date32();
    return text.size() > 10 && ParseTimestamp(text, options_.settings.zone) ? TimestampType()
                                                                            : arrow::utf8();
  }

  const XmlOptions& options_;
};

}  // namespace

XmlOptions::XmlOptions(const Options& options, const Settings& settings)
    : row_tag(options.Get("rowTag", "ROW")),
      attribute_prefix(options.Get("attributePrefix", "_")),
      value_tag(options.Get("valueTag", "_VALUE")),
      null_value(options.Get("nullValue")),
      corrupt_column(BadRowOptions(options, settings).corrupt_column),
      settings(settings) {
  options.RefuseAny("XML", {"rowValidationXSDPath", "wildcardColName", "ignoreNamespace",
                            "ignoreSurroundingSpaces", "excludeAttribute", "inferSchema",
                            "prefersDecimal", "arrayElementName", "singleVariantColumn"});
  for (const char* key : {"dateFormat", "timestampFormat", "timestampNTZFormat", "timeZone"}) {
    if (const auto value = options.Get(key)) times.Set(key, *value);
  }
}

std::optional<std::string> ParseXml(std::string_view text, pugi::xml_document& document) {
  const pugi::xml_parse_result result =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (result.status == pugi::status_ok) return std::nullopt;
  return fmt::format("it is not XML at byte {} ({})", result.offset, result.description());
}

std::string XmlText(Node element) {
  std::ostringstream text;
  element.print(text, "", pugi::format_raw);
  return std::move(text).str();
}

TypePtr InferXml(Node element, const TypePtr& so_far, const XmlOptions& options) {
  const Inference inference(options);
  return inference.Merge(so_far, inference.OfElement(element, 0));
}

TypePtr FinishXmlType(const TypePtr& type) {
  if (type->id() == NA) return arrow::utf8();
  Fields fields = type->fields();
  for (FieldPtr& field : fields) field = field->WithType(FinishXmlType(field->type()));
  return WithChildren(type, fields);
}

XmlDecoder::XmlDecoder(TypePtr type, const XmlOptions& options)
    : type_(std::move(type)),
      options_(options),
      json_(type_, JsonDecoder::Rules::kFromJson, options.times, options.settings),
      corrupt_records_(arrow::utf8()) {
  RefuseVariants(*type_, "XML");
}

std::optional<std::string> XmlDecoder::Append(Node element, bool keep_malformed) {
  JsonFromXml converted(options_);
  converted.AddElement(element, *type_);
  const size_t size = converted.json.size();
  converted.json.append(JsonDecoder::kPadding, ' ');
  auto cause = json_.Append(std::string_view(converted.json).substr(0, size), keep_malformed);
  if (!cause) corrupt_records_.AppendNull();
  if (cause && keep_malformed) corrupt_records_.AppendString(XmlText(element));
  return cause;
}

void XmlDecoder::AppendMalformed(std::string_view record) {
  json_.AppendCopy("{}");
  corrupt_records_.AppendString(record);
}

void XmlDecoder::AppendNull() {
  json_.AppendNull();
  corrupt_records_.AppendNull();
}

ArrayPtr XmlDecoder::Finish() {
  const auto records = json_.Finish()->data()->Copy();
  const ArrayPtr corrupt = corrupt_records_.Finish();
  const int column = FindField(type_->fields(), options_.corrupt_column);
  if (column >= 0 && type_->field(column)->type()->id() == STRING)
    records->child_data[column] = corrupt->data();
  return std::make_shared<arrow::StructArray>(records);
}

XmlEncoder::XmlEncoder(XmlOptions options)
    : options_(std::move(options)), times_(options_.times, options_.settings) {}

std::string XmlEncoder::Text(const arrow::Array& array, int64_t row) const {
  if (array.IsNull(row)) return options_.null_value.value_or("");
  std::string text;
  if (array.type_id() == DATE32 || array.type_id() == TIMESTAMP || array.type_id() == BINARY) {
    times_.Append(array, row, text);
    return text.substr(1, text.size() - 2);
  }
  AppendText(array, row, options_.settings.zone, TextStyle::kCast, text);
  if (text.contains('\0'))
    Fail(ErrorKind::kRuntime, "INVALID_XML_VALUE", "XML cannot hold the character U+0000.");
  return text;
}

void XmlEncoder::Add(Node parent, const std::string& name, const arrow::Array& array,
                     int64_t row) const {
  if (array.IsNull(row) && !options_.null_value) return;
  const bool is_text = array.IsNull(row) || array.num_fields() == 0;
  if (is_text && name == options_.value_tag) {
    parent.append_child(pugi::node_pcdata).set_value(Text(array, row));
    return;
  }
  const bool is_attribute = is_text && name.starts_with(options_.attribute_prefix);
  const std::string tag = name.substr(is_attribute ? options_.attribute_prefix.size() : 0);
  CheckXmlName(tag);
  if (is_attribute) {
    parent.append_attribute(tag).set_value(Text(array, row));
  } else if (is_text) {
    parent.append_child(tag).text().set(Text(array, row));
  } else if (array.type_id() == STRUCT) {
    const Node element = parent.append_child(tag);
    const auto& record = static_cast<const arrow::StructArray&>(array);
    for (int i = 0; i < record.num_fields(); ++i)
      Add(element, array.type()->field(i)->name(), *record.field(i), row);
  } else {
    const auto& list = static_cast<const arrow::ListArray&>(array);
    const bool is_map = array.type_id() == MAP;
    const bool nested = list.value_type()->id() == LIST;
    const Node element = is_map ? parent.append_child(tag) : parent;
    for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      if (is_map) {
        const auto& map = static_cast<const arrow::MapArray&>(array);
        Add(element, Text(*map.keys(), i), *map.items(), i);
      } else {
        Add(nested ? parent.append_child(tag) : parent, nested ? "item" : name, *list.values(), i);
      }
    }
  }
}

void XmlEncoder::Append(const arrow::Array& records, int64_t row, unsigned depth,
                        std::string& out) const {
  pugi::xml_document document;
  Add(document, options_.row_tag, records, row);
  std::ostringstream text;
  document.first_child().print(text, "    ", pugi::format_indent, pugi::encoding_utf8, depth);
  out += absl::StripTrailingAsciiWhitespace(text.view());
}

void CheckXmlName(std::string_view name) {
  const auto starts = [](unsigned char c) {
    return absl::ascii_isalpha(c) || c == '_' || c == ':' || c >= 0x80;
  };
  const auto follows = [&](unsigned char c) {
    return starts(c) || absl::ascii_isdigit(c) || c == '-' || c == '.';
  };
  if (name.empty() || !starts(name[0]) || !std::ranges::all_of(name, follows))
    Fail(ErrorKind::kRuntime, "INVALID_XML_NAME", "`{}` cannot be a name in XML.", Excerpt(name));
}

}  // namespace tailrace
