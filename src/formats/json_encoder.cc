#include "formats/json_encoder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arrow/array/array_nested.h>

#include "formats/json_text.h"
#include "types/datetime_pattern.h"
#include "types/text.h"

namespace tailrace {

class JsonEncoder::Impl {
 public:
  Impl(const Options& options, const Settings& settings)
      : zone_(options.Get("timeZone").transform(LoadTimeZone).value_or(settings.zone)),
        omit_nulls_(options.GetBool(
            "ignoreNullFields",
            settings.conf.GetBool("spark.sql.jsonGenerator.ignoreNullFields", true))),
        date_(options.Get("dateFormat", "yyyy-MM-dd")),
        timestamp_(options.Get("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSXXXXX")),
        timestamp_ntz_(options.Get("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSS")) {
    for (const std::string_view key : {"pretty", "writeNonAsciiCharacterAsCodePoint"}) {
      if (options.GetBool(key, false)) options.RefuseAny("JSON output", {key});
    }
  }

  void Append(const arrow::Array& array, int64_t row, std::string& out) const {
    using enum arrow::Type::type;
    const arrow::Type::type id = array.type_id();
    if (array.IsNull(row) || id == BOOL || IsNumeric(*array.type())) {
      const size_t start = out.size();
      AppendText(array, row, zone_, TextStyle::kCast, out);
      // NaN and the infinities are no JSON numbers.
      if (out.back() == 'N' || out.back() == 'y') out.insert(start, 1, '"').push_back('"');
    } else if (id == STRING) {
      AppendJsonString(StringAt(array, row), out);
    } else if (IsVariant(*array.type())) {
      AppendText(array, row, zone_, TextStyle::kCast, out);
    } else if (id == STRUCT) {
      AppendStruct(static_cast<const arrow::StructArray&>(array), row, out);
    } else if (id == LIST || id == MAP) {
      AppendList(static_cast<const arrow::ListArray&>(array), row, out);
    } else {
      AppendJsonString(TextOf(array, row), out);
    }
  }

 private:
  std::string TextOf(const arrow::Array& array, int64_t row) const {
    if (array.type_id() == arrow::Type::BINARY) return absl::Base64Escape(StringAt(array, row));
    std::string text;
    if (array.type_id() == arrow::Type::DATE32) {
      const absl::Time day = absl::UnixEpoch() + absl::Hours(24 * IntegerAt(array, row));
      date_.Format(absl::ToUnixMicros(day), absl::UTCTimeZone(), text);
    } else if (IsTimestampLtz(*array.type())) {
      timestamp_.Format(IntegerAt(array, row), zone_, text);
    } else if (array.type_id() == arrow::Type::TIMESTAMP) {
      timestamp_ntz_.Format(IntegerAt(array, row), absl::UTCTimeZone(), text);
    } else {
      AppendText(array, row, zone_, TextStyle::kCast, text);
    }
    return text;
  }

  void AppendStruct(const arrow::StructArray& array, int64_t row, std::string& out) const {
    const size_t start = (out += '{').size();
    for (int i = 0; i < array.num_fields(); ++i) {
      const arrow::Array& field = *array.field(i);
      if (omit_nulls_ && field.IsNull(row)) continue;
      if (out.size() > start) out += ',';
      AppendJsonString(array.type()->field(i)->name(), out);
      Append(field, row, out += ':');
    }
    out += '}';
  }

  void AppendList(const arrow::ListArray& list, int64_t row, std::string& out) const {
    const bool is_map = list.type_id() == arrow::Type::MAP;
    out += is_map ? '{' : '[';
    for (int32_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      if (i > list.value_offset(row)) out += ',';
      if (is_map) {
        const auto& entries = static_cast<const arrow::StructArray&>(*list.values());
        std::string key;
        AppendText(*entries.field(0), i, zone_, TextStyle::kCast, key);
        AppendJsonString(key, out);
        Append(*entries.field(1), i, out += ':');
      } else {
        Append(*list.values(), i, out);
      }
    }
    out += is_map ? '}' : ']';
  }

  absl::TimeZone zone_;
  bool omit_nulls_;
  DatetimePattern date_;
  DatetimePattern timestamp_;
  DatetimePattern timestamp_ntz_;
};

JsonEncoder::JsonEncoder(const Options& options, const Settings& settings)
    : impl_(std::make_shared<Impl>(options, settings)) {}

void JsonEncoder::Append(const arrow::Array& array, int64_t row, std::string& out) const {
  impl_->Append(array, row, out);
}

}  // namespace tailrace
