#include "delta/actions.h"

#include <algorithm>
#include <span>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/uuid.h"
#include "formats/file_format.h"
#include "formats/path_text.h"
#include "types/text.h"

namespace tailrace::delta {
namespace {

int64_t NowMillis() { return SystemClock().Now() / kMicrosPerMilli; }

// Returns whether the type needs the timestampNtz feature.
bool CheckStorable(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  if (field.name().find_first_of(" ,;{}()\n\t=") != std::string::npos) {
    FailAnalysis("DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
                 "A Delta column's name cannot have any of ' ,;{{}}()\\n\\t='. Give `{}` an alias.",
                 field.name());
  }
  if (type.id() == arrow::Type::NA || type.id() == arrow::Type::DURATION ||
      type.id() == arrow::Type::INTERVAL_MONTHS ||
      type.id() == arrow::Type::INTERVAL_MONTH_DAY_NANO) {
    FailColumnType("Delta", field);
  }
  bool needs_ntz = type.id() == arrow::Type::TIMESTAMP && !IsTimestampLtz(type);
  for (const FieldPtr& child : type.fields()) needs_ntz = CheckStorable(*child) || needs_ntz;
  return needs_ntz;
}

// A bound as JSON text, or nothing: a wrong one would make other readers lose rows.
std::string BoundText(const ArrayPtr& bound, bool is_max) {
  if (!bound) return "";
  std::string text;
  AppendText(*bound, 0, absl::UTCTimeZone(), TextStyle::kCast, text);
  if (IsNumeric(*bound->type())) return text.ends_with("Infinity") || text == "NaN" ? "" : text;
  if (bound->type_id() == arrow::Type::STRING) {
    size_t end = 0;
    for (int characters = 0; end < text.size(); ++end) {
      if ((text[end] & 0xc0) != 0x80 && ++characters > 32) break;
    }
    constexpr std::string_view kLastCharacter = "\xf4\x8f\xbf\xbf";
    const bool raise = is_max && end < text.size();
    if (raise && std::string_view(text).substr(end) >= kLastCharacter) return "";
    text = text.substr(0, end).append(raise ? kLastCharacter : "");
    return ValidText(text) == text ? ToText(text) : "";
  }
  const bool four_digit_year =
      text.size() >= 10 && text[4] == '-' && text[0] != '-' && !text.starts_with("0000");
  if (bound->type_id() == arrow::Type::DATE32 && four_digit_year) return ToText(text);
  if (bound->type_id() != arrow::Type::TIMESTAMP || !four_digit_year || text.starts_with("9999"))
    return "";
  const int64_t millis =
      FloorDivide(IntegerAt(*bound, 0) + (is_max ? kMicrosPerMilli - 1 : 0), kMicrosPerMilli);
  return ToText(
      absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3S", absl::FromUnixMillis(millis), absl::UTCTimeZone()) +
      (IsTimestampLtz(*bound->type()) ? "Z" : ""));
}

// An object nested like the schema. It is built as text, so that decimals keep every digit.
std::string Nested(std::span<const ColumnBounds> columns, size_t depth,
                   const std::function<std::string(const ColumnBounds&)>& value_of) {
  std::string members;
  while (!columns.empty()) {
    const std::string& name = columns[0].path[depth];
    const auto count = static_cast<size_t>(
        std::ranges::find_if(columns,
                             [&](const auto& other) { return other.path[depth] != name; }) -
        columns.begin());
    const std::string value = columns[0].path.size() == depth + 1
                                  ? value_of(columns[0])
                                  : Nested(columns.first(count), depth + 1, value_of);
    if (!value.empty() && value != "{}") {
      members += fmt::format("{}{}:{}", members.empty() ? "" : ",", ToText(name), value);
    }
    columns = columns.subspan(count);
  }
  return "{" + members + "}";
}

std::string Statistics(int64_t rows, std::span<const ColumnBounds> bounds) {
  constexpr size_t kIndexedColumns = 32;
  bounds = bounds.first(std::min(bounds.size(), kIndexedColumns));
  return fmt::format(
      R"({{"numRecords":{},"minValues":{},"maxValues":{},"nullCount":{}}})", rows,
      Nested(bounds, 0, [](const auto& column) { return BoundText(column.min, false); }),
      Nested(bounds, 0, [](const auto& column) { return BoundText(column.max, true); }),
      Nested(bounds, 0, [](const auto& column) { return std::to_string(column.nulls); }));
}

std::string Action(const char* kind, Json body) {
  Json action;
  action[kind] = std::move(body);
  return ToText(action);
}

}  // namespace

std::string CommitInfo(std::string_view operation,
                       const std::map<std::string, std::string>& parameters) {
  return Action("commitInfo", {{"timestamp", NowMillis()},
                               {"operation", operation},
                               {"operationParameters", parameters},
                               {"engineInfo", "Tailrace"}});
}

std::string Transaction(const std::string& application, int64_t version) {
  return Action("txn",
                {{"appId", application}, {"version", version}, {"lastUpdated", NowMillis()}});
}

std::vector<std::string> SchemaChange(const Snapshot& table, const Fields& fields,
                                      const std::vector<std::string>& partition_by) {
  const TypePtr schema = arrow::struct_(fields);
  if (table.exists() && partition_by == table.partition_by &&
      schema->Equals(arrow::struct_(table.fields))) {
    return {};
  }
  const bool needs_ntz = CheckStorable(arrow::Field("table", schema));
  std::vector<std::string> actions;
  if (!table.exists()) {
    // The lowest versions that will do, since many readers know no others.
    actions.emplace_back(
        needs_ntz
            ? R"({"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["timestampNtz"],)"
              R"("writerFeatures":["timestampNtz","appendOnly","invariants"]}})"
            : R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})");
  } else if (needs_ntz && !table.protocol.contains("timestampNtz")) {
    Refuse("adding a TIMESTAMP_NTZ column to a Delta table that lacks that feature");
  }
  Json metadata = table.exists()
                      ? Json::parse(table.metadata)["metaData"]
                      : Json{{"id", NewUuid()},
                             {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                             {"configuration", Json::object()},
                             {"createdTime", NowMillis()}};
  metadata["schemaString"] = ToText(TypeToJson(*schema));
  metadata["partitionColumns"] = partition_by;
  actions.push_back(Action("metaData", std::move(metadata)));
  return actions;
}

std::string Add(std::string_view relative_path,
                const std::map<std::string, std::optional<std::string>>& partition_values,
                int64_t size, int64_t rows, const std::vector<ColumnBounds>& bounds) {
  Json values = Json::object();
  for (const auto& [column, value] : partition_values)
    values[column] = value ? Json(*value) : Json();
  return Action("add", {{"path", UriEncode(relative_path)},
                        {"partitionValues", std::move(values)},
                        {"size", size},
                        {"modificationTime", NowMillis()},
                        {"dataChange", true},
                        {"stats", Statistics(rows, bounds)}});
}

std::string Remove(const std::string& encoded_path) {
  return Action("remove",
                {{"path", encoded_path}, {"deletionTimestamp", NowMillis()}, {"dataChange", true}});
}

}  // namespace tailrace::delta
