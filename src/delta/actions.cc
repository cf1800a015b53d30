#include "delta/actions.h"

#include <algorithm>
#include <span>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "formats/path_text.h"
#include "types/text.h"

namespace tailrace::delta {
namespace {

int64_t NowMillis() { return SystemClock().Now() / kMicrosPerMilli; }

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

std::string CommitInfo(const Operation& operation, bool is_blind_append, int64_t read_version,
                       std::optional<int64_t> own_millis) {
  Json body = {{"timestamp", own_millis.value_or(NowMillis())},
               {"operation", operation.name},
               {"operationParameters", operation.parameters},
               {"isBlindAppend", is_blind_append},
               {"engineInfo", "Tailrace"}};
  if (own_millis) body["inCommitTimestamp"] = *own_millis;
  if (read_version >= 0) body["readVersion"] = read_version;
  for (const auto& [name, count] : operation.metrics)
    body["operationMetrics"][name] = std::to_string(count);
  return Action("commitInfo", std::move(body));
}

std::string ApplicationVersion(const std::string& application, int64_t version) {
  return Action("txn",
                {{"appId", application}, {"version", version}, {"lastUpdated", NowMillis()}});
}

std::string Add(std::string_view relative_path,
                const std::map<std::string, std::optional<std::string>>& partition_values,
                int64_t size, int64_t rows, const std::vector<ColumnBounds>& bounds,
                bool data_change) {
  Json values = Json::object();
  for (const auto& [column, value] : partition_values)
    values[column] = value ? Json(*value) : Json();
  return Action("add", {{"path", UriEncode(relative_path)},
                        {"partitionValues", std::move(values)},
                        {"size", size},
                        {"modificationTime", NowMillis()},
                        {"dataChange", data_change},
                        {"stats", Statistics(rows, bounds)}});
}

std::string Remove(const File& file, bool data_change) {
  const Json add = Json::parse(file.action)["add"];
  Json body = {{"path", file.path},
               {"deletionTimestamp", NowMillis()},
               {"dataChange", data_change},
               {"extendedFileMetadata", true}};
  for (const char* key :
       {"partitionValues", "size", "deletionVector", "baseRowId", "defaultRowCommitVersion"}) {
    if (add.contains(key)) body[key] = add[key];
  }
  return Action("remove", std::move(body));
}

std::string AssignRowIds(const Snapshot& table, std::span<std::string> adds) {
  constexpr const char* kDomain = "delta.rowTracking";
  constexpr const char* kHighest = "rowIdHighWaterMark";
  int64_t highest = -1;
  if (const auto domain = table.domains.find(kDomain); domain != table.domains.end()) {
    highest = Json::parse(Json::parse(domain->second.action)["domainMetadata"]["configuration"]
                              .get<std::string>())
                  .at(kHighest);
  }
  for (std::string& add : adds) {
    Json body = Json::parse(add)["add"];
    body.update({{"baseRowId", highest + 1}, {"defaultRowCommitVersion", table.version + 1}});
    highest += Json::parse(body["stats"].get<std::string>())["numRecords"].get<int64_t>();
    add = Action("add", std::move(body));
  }
  return Action(
      "domainMetadata",
      {{"domain", kDomain}, {"configuration", ToText({{kHighest, highest}})}, {"removed", false}});
}

}  // namespace tailrace::delta
