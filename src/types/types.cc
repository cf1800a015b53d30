#include "types/types.h"

#include <absl/strings/ascii.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

// Arrow sees the plain type, so the units cost nothing wherever they do not matter.
template <typename Base>
struct WithUnits : Base, IntervalUnits {
  template <typename... Args>
  explicit WithUnits(IntervalUnits units, Args... args) : Base(args...), IntervalUnits(units) {}
};

// The same nested type, with `change` applied to the types inside and everything made nullable if
// `all_nullable`.
TypePtr ChangeChildren(const arrow::DataType& type, TypePtr (*change)(const TypePtr&),
                       bool all_nullable) {
  if (IsVariant(type)) return VariantType();
  if (type.id() == arrow::Type::STRUCT) {
    Fields fields;
    for (const FieldPtr& field : type.fields()) {
      fields.push_back(arrow::field(field->name(), change(field->type()),
                                    all_nullable || field->nullable(), field->metadata()));
    }
    return arrow::struct_(fields);
  }
  const arrow::Field& element = *type.field(0);
  if (type.id() != arrow::Type::MAP) {
    return ArrayType(change(element.type()), all_nullable || element.nullable());
  }
  const arrow::Field& value = *element.type()->field(1);
  return MapType(change(element.type()->field(0)->type()), change(value.type()),
                 all_nullable || value.nullable());
}

std::string Name(const arrow::DataType& type, bool sql) {
  const arrow::DataType& parent = type.id() == arrow::Type::MAP ? *type.field(0)->type() : type;
  std::string name = KindName(type, TypeSpelling::kSimple);
  if (sql) absl::AsciiStrToUpper(&name);
  if (!arrow::is_nested(type.id()) || IsVariant(type)) return name;
  name += '<';
  for (int i = 0; i < parent.num_fields(); ++i) {
    const arrow::Field& field = *parent.field(i);
    const bool named = type.id() == arrow::Type::STRUCT;
    if (i > 0) name += sql ? ", " : ",";
    if (named) name += sql ? QuoteIfNeeded(field.name()) + ": " : field.name() + ":";
    name += Name(*field.type(), sql);
    if (named && sql && !field.nullable()) name += " NOT NULL";
  }
  return name + '>';
}

void AppendTree(const std::string& prefix, std::string_view label, const arrow::Field& field,
                std::string_view flag, int depth, std::string& out) {
  if (depth <= 0) return;
  const arrow::DataType& type = *field.type();
  out += fmt::format("{}-- {}: {}", prefix, label, KindName(type, TypeSpelling::kJson));
  out += flag.empty() ? "\n" : fmt::format(" ({} = {})\n", flag, field.nullable());
  const std::string inner = prefix + "    |";
  if (type.id() == arrow::Type::LIST) {
    AppendTree(inner, "element", *type.field(0), "containsNull", depth - 1, out);
  } else if (type.id() == arrow::Type::MAP) {
    const Fields& entry = type.field(0)->type()->fields();
    AppendTree(inner, "key", *entry[0], "", depth - 1, out);
    AppendTree(inner, "value", *entry[1], "valueContainsNull", depth - 1, out);
  } else if (!IsVariant(type)) {
    for (const FieldPtr& child : type.fields()) {
      AppendTree(inner, child->name(), *child, "nullable", depth - 1, out);
    }
  }
}

}  // namespace

const TypePtr& TimestampType() {
  static const TypePtr kType = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  return kType;
}

const TypePtr& TimestampNtzType() {
  static const TypePtr kType = arrow::timestamp(arrow::TimeUnit::MICRO);
  return kType;
}

const TypePtr& VariantType() {
  static const TypePtr kType =
      arrow::struct_({arrow::field("value", arrow::binary(), false),
                      arrow::field("metadata", arrow::binary(), false,
                                   arrow::key_value_metadata({"variant"}, {"true"}))});
  return kType;
}

TypePtr ArrayType(TypePtr element, bool contains_null) {
  return arrow::list(arrow::field("element", std::move(element), contains_null));
}

TypePtr MapType(TypePtr key, TypePtr value, bool contains_null) {
  return std::make_shared<arrow::MapType>(std::move(key),
                                          arrow::field("value", std::move(value), contains_null));
}

TypePtr IntervalType(IntervalUnits units) {
  if (units.first <= IntervalUnit::kMonth) {
    return std::make_shared<WithUnits<arrow::MonthIntervalType>>(units);
  }
  return std::make_shared<WithUnits<arrow::DurationType>>(units, arrow::TimeUnit::MICRO);
}

IntervalUnits UnitsOf(const arrow::DataType& type) {
  if (const auto* units = dynamic_cast<const IntervalUnits*>(&type)) return *units;
  if (type.id() == arrow::Type::DURATION) return {IntervalUnit::kDay, IntervalUnit::kSecond};
  return {IntervalUnit::kYear, IntervalUnit::kMonth};
}

bool IsTimestampLtz(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

bool IsVariant(const arrow::DataType& type) {
  return type.num_fields() == 2 && type.field(1)->metadata() &&
         type.field(1)->metadata()->Contains("variant") &&
         type.field(0)->type()->id() == arrow::Type::BINARY &&
         type.field(1)->type()->id() == arrow::Type::BINARY;
}

void RefuseVariants(const arrow::DataType& type, std::string_view use) {
  if (IsVariant(type)) Refuse(fmt::format("variants in {}", use));
  for (const FieldPtr& field : type.fields()) RefuseVariants(*field->type(), use);
}

bool IsIntegral(const arrow::DataType& type) { return arrow::is_signed_integer(type.id()); }

bool IsNumeric(const arrow::DataType& type) {
  return IsIntegral(type) || arrow::is_floating(type.id()) || arrow::is_decimal(type.id());
}

bool SameType(const arrow::DataType& a, const arrow::DataType& b) {
  if (a.id() != b.id() || a.num_fields() != b.num_fields() || IsVariant(a) != IsVariant(b))
    return false;
  if (!arrow::is_nested(a.id())) return a.Equals(b);
  for (int i = 0; i < a.num_fields(); ++i) {
    if (a.id() == arrow::Type::STRUCT && a.field(i)->name() != b.field(i)->name()) return false;
    if (!SameType(*a.field(i)->type(), *b.field(i)->type())) return false;
  }
  return true;
}

TypePtr AsNullable(const TypePtr& type) {
  return arrow::is_nested(type->id()) ? ChangeChildren(*type, AsNullable, true) : type;
}

TypePtr FromArrowType(const TypePtr& type) {
  using enum arrow::Type::type;
  switch (type->id()) {
    case UINT8:
      return arrow::int16();
    case UINT16:
      return arrow::int32();
    case UINT32:
      return arrow::int64();
    case UINT64:
      return arrow::decimal128(20, 0);
    case HALF_FLOAT:
      return arrow::float32();
    case LARGE_STRING:
    case STRING_VIEW:
      return arrow::utf8();
    case LARGE_BINARY:
    case BINARY_VIEW:
    case FIXED_SIZE_BINARY:
      return arrow::binary();
    case DATE64:
      return arrow::date32();
    case TIMESTAMP:
      return IsTimestampLtz(*type) ? tailrace::TimestampType() : TimestampNtzType();
    case DURATION:
      return IntervalType(UnitsOf(*type));
    case DICTIONARY:
      return FromArrowType(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case LIST:
    case LARGE_LIST:
    case FIXED_SIZE_LIST:
    case MAP:
    case STRUCT:
      return ChangeChildren(*type, FromArrowType, false);
    case NA:
    case BOOL:
    case STRING:
    case BINARY:
    case DATE32:
    case INTERVAL_MONTHS:
    case INTERVAL_MONTH_DAY_NANO:
      return type;
    default:
      break;
  }
  if (const auto* decimal = dynamic_cast<const arrow::DecimalType*>(type.get())) {
    if (decimal->precision() <= 38 && decimal->scale() >= 0) {
      return arrow::decimal128(decimal->precision(), decimal->scale());
    }
  } else if (IsNumeric(*type)) {
    return type;
  }
  Refuse(fmt::format("the Arrow type {}", type->ToString()));
}

std::string SimpleName(const arrow::DataType& type) { return Name(type, false); }
std::string SqlName(const arrow::DataType& type) { return Name(type, true); }

std::string TreeString(const Fields& fields, int max_depth) {
  std::string out = "root\n";
  for (const FieldPtr& field : fields) {
    AppendTree(" |", field->name(), *field, "nullable", max_depth > 0 ? max_depth : INT_MAX, out);
  }
  return out;
}

}  // namespace tailrace
