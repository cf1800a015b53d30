#pragma once

// Variants in Parquet's binary encoding, held as struct<value, metadata>.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/time/time.h>

#include "types/column_builder.h"

namespace tailrace {

// A view of one variant, or of a part of one. The bytes can be a client's, so reads are checked.
class Variant {
 public:
  Variant(const arrow::Array& variants, int64_t row);

  bool is_null() const { return Byte(0) == 0; }
  bool is_object() const { return (Byte(0) & 3) == 2; }
  bool is_array() const { return (Byte(0) & 3) == 3; }

  // For an object or an array. An object's keys are in order.
  int64_t size() const;
  Variant at(int64_t index) const;
  std::string_view key(int64_t index) const;
  std::optional<Variant> Find(std::string_view key) const;

  // For any other value that is not null. A decimal has the precision 38.
  TypePtr ScalarType() const;
  void AppendScalar(ColumnBuilder& out) const;

  void AppendTo(ColumnBuilder& variants) const;
  void AppendJson(absl::TimeZone zone, std::string& out) const;

 private:
  struct Layout {
    int64_t size, id_bytes, offset_bytes, ids, offsets, data;
  };
  Layout layout() const;
  uint8_t Byte(int64_t position) const;
  std::string_view Payload() const;

  std::string_view value_;
  std::string_view metadata_;
  int depth_ = 0;
};

// Encodes the parts of one variant, from the inside out, and then the whole.
class VariantBuilder {
 public:
  using Members = std::vector<std::pair<std::string, std::string>>;

  static std::string Null() { return {'\0'}; }
  static std::string Boolean(bool value) { return {value ? '\4' : '\10'}; }
  static std::string Integer(int64_t value);
  static std::string Double(double value);
  static std::string Decimal(__int128 unscaled, int scale);
  static std::string String(std::string_view text);
  static std::string Array(const Members& elements);
  // Nullopt if a key repeats.
  std::optional<std::string> Object(Members members);
  // Any value. Maps need string keys.
  std::string From(const arrow::Array& array, int64_t row);

  void Finish(std::string_view value, ColumnBuilder& variants);

 private:
  std::string From(const Variant& variant);

  absl::flat_hash_map<std::string, uint32_t> ids_;
  Members keys_;
};

}  // namespace tailrace
