#include "types/type_names.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"

namespace tailrace {
namespace {

struct NamedType {
  TypePtr type;
  std::string_view simple;
  std::string_view json = simple;
  std::string_view alias = simple;
};

const std::vector<NamedType>& NamedTypes() {
  static const std::vector<NamedType> kTypes = {
      {arrow::null(), "void"},
      {arrow::boolean(), "boolean"},
      {arrow::int8(), "tinyint", "byte"},
      {arrow::int16(), "smallint", "short"},
      {arrow::int32(), "int", "integer"},
      {arrow::int64(), "bigint", "long"},
      {arrow::float32(), "float", "float", "real"},
      {arrow::float64(), "double"},
      {arrow::utf8(), "string"},
      {arrow::binary(), "binary"},
      {VariantType(), "variant"},
      {arrow::date32(), "date"},
      {TimestampType(), "timestamp", "timestamp", "timestamp_ltz"},
      {TimestampNtzType(), "timestamp_ntz"},
      {arrow::month_day_nano_interval(), "interval"},
  };
  return kTypes;
}

}  // namespace

void CheckTypeDepth(int depth) {
  if (depth > kMaxTypeDepth) {
    Refuse(fmt::format("types nested more than {} levels deep", kMaxTypeDepth));
  }
}

std::string KindName(const arrow::DataType& type, TypeSpelling spelling) {
  switch (type.id()) {
    case arrow::Type::LIST:
      return "array";
    case arrow::Type::MAP:
    case arrow::Type::STRUCT:
      return IsVariant(type) ? "variant" : type.name();
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case arrow::Type::DURATION:
    case arrow::Type::INTERVAL_MONTHS: {
      const auto [first, last] = UnitsOf(type);
      std::string name = fmt::format("interval {}", kIntervalUnitNames[std::to_underlying(first)]);
      if (last != first) name.append(" to ").append(kIntervalUnitNames[std::to_underlying(last)]);
      return name;
    }
    default:
      for (const NamedType& named : NamedTypes()) {
        if (!named.type->Equals(type)) continue;
        return std::string(spelling == TypeSpelling::kJson ? named.json : named.simple);
      }
      return type.ToString();
  }
}

TypePtr TypeNamed(std::string_view word) {
  for (const NamedType& named : NamedTypes()) {
    if (word == named.simple || word == named.json || word == named.alias) return named.type;
  }
  return nullptr;
}

std::string QuoteIfNeeded(std::string_view name) {
  const bool plain =
      !name.empty() && !absl::ascii_isdigit(name[0]) &&
      std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  if (plain) return std::string(name);
  return fmt::format("`{}`", absl::StrReplaceAll(name, {{"`", "``"}}));
}

}  // namespace tailrace
