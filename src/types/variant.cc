#include "types/variant.h"

#include <algorithm>
#include <bit>

#include <absl/strings/escaping.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "types/datetime_pattern.h"
#include "types/decimal.h"
#include "types/json_string.h"
#include "types/text.h"

namespace tailrace {
namespace {

constexpr int kMaxDepth = 1000;

// The upper six bits of a primitive's first byte.
enum Primitive : uint8_t {
  kTrue = 1,
  kFalse,
  kInt8,
  kInt64 = 6,
  kDouble,
  kDecimal4,
  kDecimal16 = 10,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kFloat,
  kBinary,
  kString,
};

[[noreturn]] void FailMalformed() {
  Fail(ErrorKind::kRuntime, "MALFORMED_VARIANT",
       "A variant is damaged, nested too deeply, or of a kind that Spark's types cannot hold.");
}

std::string_view Part(std::string_view bytes, int64_t begin, int64_t size) {
  if (size < 0 || begin + size > std::ssize(bytes)) FailMalformed();
  return bytes.substr(begin, size);
}

int64_t Unsigned(std::string_view bytes, int64_t begin, int64_t size) {
  int64_t value = 0;
  Part(bytes, begin, size).copy(reinterpret_cast<char*>(&value), size);
  return value;
}

Int128 Signed(std::string_view bytes) {
  Int128 value = static_cast<int8_t>(bytes.back()) < 0 ? -1 : 0;
  bytes.copy(reinterpret_cast<char*>(&value), bytes.size());
  return value;
}

std::string Tagged(int primitive, std::string_view payload) {
  return std::string(1, static_cast<char>(primitive << 2)).append(payload);
}

std::string Sized(Primitive primitive, std::string_view bytes) {
  return Tagged(primitive, BytesOf(static_cast<uint32_t>(bytes.size()))).append(bytes);
}

int WidthFor(size_t largest) {
  return std::max(1, (static_cast<int>(std::bit_width(largest)) + 7) / 8);
}

size_t TotalSize(const VariantBuilder::Members& members) {
  size_t total = 0;
  for (const auto& member : members) total += member.second.size();
  return total;
}

void AppendOffsetsAndData(const VariantBuilder::Members& members, int width, std::string& out) {
  size_t offset = 0;
  out.append(width, '\0');
  for (const auto& member : members)
    out += BytesOf(offset += member.second.size()).substr(0, width);
  for (const auto& member : members) out += member.second;
}

// A decimal's digits and scale. Spark reads it without trailing zeros.
std::pair<Int128, int> Stripped(std::string_view payload) {
  Int128 digits = Signed(payload.substr(1));
  int scale = static_cast<uint8_t>(payload[0]);
  if (!FitsPrecision(digits, kMaxDecimalPrecision) || scale > kMaxDecimalPrecision) FailMalformed();
  for (; scale > 0 && digits % 10 == 0; --scale) digits /= 10;
  return {digits, scale};
}

}  // namespace

Variant::Variant(const arrow::Array& variants, int64_t row) {
  const auto& parts = static_cast<const arrow::StructArray&>(variants);
  value_ = StringAt(*parts.field(0), row);
  metadata_ = StringAt(*parts.field(1), row);
}

uint8_t Variant::Byte(int64_t position) const { return Part(value_, position, 1)[0]; }

Variant::Layout Variant::layout() const {
  const int header = Byte(0) >> 2;
  const int size_bytes = (header & (is_object() ? 16 : 4)) != 0 ? 4 : 1;
  Layout parts{Unsigned(value_, 1, size_bytes), is_object() ? ((header >> 2) & 3) + 1 : 0,
               (header & 3) + 1, 1 + size_bytes};
  parts.offsets = parts.ids + (parts.size * parts.id_bytes);
  parts.data = parts.offsets + ((parts.size + 1) * parts.offset_bytes);
  if (parts.data > std::ssize(value_)) FailMalformed();
  return parts;
}

int64_t Variant::size() const { return layout().size; }

Variant Variant::at(int64_t index) const {
  const Layout parts = layout();
  const int64_t begin = parts.data + Unsigned(value_, parts.offsets + (index * parts.offset_bytes),
                                              parts.offset_bytes);
  Variant inner = *this;
  inner.value_ = Part(value_, begin, std::ssize(value_) - begin);
  if (++inner.depth_ > kMaxDepth) FailMalformed();
  return inner;
}

std::string_view Variant::key(int64_t index) const {
  const Layout parts = layout();
  const int64_t id = Unsigned(value_, parts.ids + (index * parts.id_bytes), parts.id_bytes);
  const int64_t width = (Unsigned(metadata_, 0, 1) >> 6) + 1;
  const auto number = [&](int64_t at) { return Unsigned(metadata_, 1 + (at * width), width); };
  return Part(metadata_, 1 + ((number(0) + 2) * width) + number(id + 1),
              number(id + 2) - number(id + 1));
}

std::optional<Variant> Variant::Find(std::string_view wanted) const {
  for (int64_t i = 0, count = size(); i < count; ++i) {
    if (key(i) == wanted) return at(i);
  }
  return std::nullopt;
}

std::string_view Variant::Payload() const {
  constexpr std::array kSizes = {0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4};
  const int tag = Byte(0) >> 2;
  if ((Byte(0) & 3) == 1) return Part(value_, 1, tag);
  if (tag > kString) FailMalformed();
  return tag < kBinary ? Part(value_, 1, kSizes[tag]) : Part(value_, 5, Unsigned(value_, 1, 4));
}

TypePtr Variant::ScalarType() const {
  const int tag = Byte(0) >> 2;
  if ((Byte(0) & 3) == 1 || tag == kString) return arrow::utf8();
  if (tag <= kFalse) return arrow::boolean();
  if (tag <= kInt64) return arrow::int64();
  if (tag == kDouble) return arrow::float64();
  if (tag <= kDecimal16) return DecimalType({kMaxDecimalPrecision, Stripped(Payload()).second});
  if (tag == kDate) return arrow::date32();
  if (tag <= kTimestampNtz) return tag == kTimestamp ? TimestampType() : TimestampNtzType();
  return tag == kFloat ? arrow::float32() : arrow::binary();
}

void Variant::AppendScalar(ColumnBuilder& out) const {
  const std::string_view payload = Payload();
  switch (out.type()->id()) {
    case arrow::Type::BOOL:
      return out.Append(Byte(0) >> 2 == kTrue);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return out.AppendString(payload);
    case arrow::Type::DECIMAL128:
      return out.Append(Stripped(payload).first);
    default:
      return out.AppendInteger(static_cast<int64_t>(Signed(payload)));
  }
}

void Variant::AppendTo(ColumnBuilder& variants) const {
  int64_t bytes = 0;
  if (is_object() || is_array()) {
    const Layout parts = layout();
    bytes = parts.data + Unsigned(value_, parts.data - parts.offset_bytes, parts.offset_bytes);
  } else {
    bytes = Payload().end() - value_.begin();
  }
  variants.child(0).AppendString(Part(value_, 0, bytes));
  variants.child(1).AppendString(metadata_);
  variants.EndStruct();
}

void Variant::AppendJson(absl::TimeZone zone, std::string& out) const {
  if (is_null()) return void(out += "null");
  if (is_object() || is_array()) {
    out += is_object() ? '{' : '[';
    for (int64_t i = 0, count = size(); i < count; ++i) {
      if (i > 0) out += ',';
      if (is_object()) {
        AppendJsonString(key(i), out);
        out += ':';
      }
      at(i).AppendJson(zone, out);
    }
    out += is_object() ? '}' : ']';
    return;
  }
  const TypePtr type = ScalarType();
  if (type->id() == arrow::Type::STRING) return AppendJsonString(Payload(), out);
  if (type->id() == arrow::Type::BINARY)
    return AppendJsonString(absl::Base64Escape(Payload()), out);
  if (type->id() == arrow::Type::INT64)
    return AppendInteger(static_cast<int64_t>(Signed(Payload())), out);
  ColumnBuilder builder(type);
  AppendScalar(builder);
  const ArrayPtr scalar = builder.Finish();
  std::string text;
  AppendText(*scalar, 0, zone, TextStyle::kCast, text);
  if (IsTimestampLtz(*type)) {
    static const DatetimePattern kOffset("xxx");
    kOffset.Format(IntegerAt(*scalar, 0), zone, text);
  }
  const bool bare = type->id() == arrow::Type::BOOL || (IsNumeric(*type) && text.back() <= '9');
  bare ? void(out += text) : AppendJsonString(text, out);
}

std::string VariantBuilder::Integer(int64_t value) {
  int step = 0;
  while (Signed(BytesOf(value).substr(0, 1 << step)) != value) ++step;
  return Tagged(kInt8 + step, BytesOf(value).substr(0, 1 << step));
}

std::string VariantBuilder::Double(double value) { return Tagged(kDouble, BytesOf(value)); }

std::string VariantBuilder::Decimal(Int128 unscaled, int scale) {
  const auto exceeds = [&](int digits) {
    return scale > digits || !FitsPrecision(unscaled, digits);
  };
  const int step = exceeds(18) ? 2 : (exceeds(9) ? 1 : 0);
  return Tagged(kDecimal4 + step, BytesOf(static_cast<uint8_t>(scale)))
      .append(BytesOf(unscaled).substr(0, 4 << step));
}

std::string VariantBuilder::String(std::string_view text) {
  if (text.size() > 63) return Sized(kString, text);
  return std::string(1, static_cast<char>((text.size() << 2) | 1)).append(text);
}

std::string VariantBuilder::Array(const Members& elements) {
  const int width = WidthFor(TotalSize(elements));
  const bool large = elements.size() > 255;
  std::string out(1, static_cast<char>((large ? 16 : 0) | ((width - 1) << 2) | 3));
  out += BytesOf(elements.size()).substr(0, large ? 4 : 1);
  AppendOffsetsAndData(elements, width, out);
  return out;
}

std::optional<std::string> VariantBuilder::Object(Members members) {
  std::ranges::sort(members, {}, &Members::value_type::first);
  if (std::ranges::adjacent_find(members, {}, &Members::value_type::first) != members.end()) {
    return std::nullopt;
  }
  std::vector<uint32_t> ids;
  for (const auto& member : members) {
    const auto [entry, added] = ids_.try_emplace(member.first, keys_.size());
    if (added) keys_.emplace_back("", member.first);
    ids.push_back(entry->second);
  }
  const int width = WidthFor(TotalSize(members));
  const int id_width = WidthFor(keys_.size());
  const bool large = members.size() > 255;
  std::string out(
      1, static_cast<char>((large ? 64 : 0) | ((id_width - 1) << 4) | ((width - 1) << 2) | 2));
  out += BytesOf(members.size()).substr(0, large ? 4 : 1);
  for (const uint32_t id : ids) out += BytesOf(id).substr(0, id_width);
  AppendOffsetsAndData(members, width, out);
  return out;
}

std::string VariantBuilder::From(const Variant& variant) {
  if (variant.is_null()) return Null();
  if (!variant.is_object() && !variant.is_array()) {
    ColumnBuilder scalar(variant.ScalarType());
    variant.AppendScalar(scalar);
    return From(*scalar.Finish(), 0);
  }
  Members members;
  for (int64_t i = 0; i < variant.size(); ++i) {
    members.emplace_back(variant.is_object() ? variant.key(i) : "", From(variant.at(i)));
  }
  const auto encoded = variant.is_object() ? Object(std::move(members)) : Array(members);
  if (!encoded) FailMalformed();
  return *encoded;
}

std::string VariantBuilder::From(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return Null();
  const arrow::DataType& type = *array.type();
  if (IsVariant(type)) return From(Variant(array, row));
  if (IsIntegral(type)) return Integer(IntegerAt(array, row));
  Members members;
  switch (type.id()) {
    case arrow::Type::BOOL:
      return Boolean(static_cast<const arrow::BooleanArray&>(array).Value(row));
    case arrow::Type::FLOAT:
      return Tagged(kFloat, BytesOf(array.data()->GetValues<float>(1)[row]));
    case arrow::Type::DOUBLE:
      return Double(array.data()->GetValues<double>(1)[row]);
    case arrow::Type::DECIMAL128:
      return Decimal(DecimalAt(array, row), ShapeOf(type).scale);
    case arrow::Type::STRING:
      return String(StringAt(array, row));
    case arrow::Type::BINARY:
      return Sized(kBinary, StringAt(array, row));
    case arrow::Type::DATE32:
      return Tagged(kDate, BytesOf(static_cast<int32_t>(IntegerAt(array, row))));
    case arrow::Type::TIMESTAMP:
      return Tagged(IsTimestampLtz(type) ? kTimestamp : kTimestampNtz,
                    BytesOf(IntegerAt(array, row)));
    case arrow::Type::STRUCT:
      for (int i = 0; i < type.num_fields(); ++i) {
        members.emplace_back(type.field(i)->name(),
                             From(*static_cast<const arrow::StructArray&>(array).field(i), row));
      }
      break;
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      const ArrayPtr items = static_cast<const arrow::ListArray&>(array).value_slice(row);
      const bool is_map = type.id() == arrow::Type::MAP;
      const Chunk columns = is_map ? FieldsAsChunk(items) : Chunk{{items}};
      for (int64_t i = 0; i < items->length(); ++i) {
        members.emplace_back(is_map ? StringAt(*columns.columns[0], i) : "",
                             From(*columns.columns.back(), i));
      }
      if (!is_map) return Array(members);
      break;
    }
    default:
      Refuse(fmt::format("\"{}\" in a variant", SqlName(type)));
  }
  const auto object = Object(std::move(members));
  if (!object) Fail(ErrorKind::kRuntime, "VARIANT_DUPLICATE_KEY", "A variant's keys must differ.");
  return *object;
}

void VariantBuilder::Finish(std::string_view value, ColumnBuilder& variants) {
  const int width = WidthFor(std::max(TotalSize(keys_), keys_.size()));
  std::string metadata(1, static_cast<char>(((width - 1) << 6) | 1));
  metadata += BytesOf(keys_.size()).substr(0, width);
  AppendOffsetsAndData(keys_, width, metadata);
  variants.child(0).AppendString(value);
  variants.child(1).AppendString(metadata);
  variants.EndStruct();
}

}  // namespace tailrace
