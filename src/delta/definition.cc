#include "delta/definition.h"

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/uuid.h"
#include "formats/adapt.h"
#include "formats/file_format.h"
#include "types/ddl.h"
#include "types/size_limits.h"
#include "types/text.h"

namespace tailrace::delta {
namespace {

// Those that are implemented, change nothing for us, or are refused only when in use.
constexpr std::string_view kKnownFeatures[] = {
    "allowColumnDefaults", "appendOnly",          "changeDataFeed",    "checkConstraints",
    "clustering",          "columnMapping",       "deletionVectors",   "domainMetadata",
    "generatedColumns",    "identityColumns",     "inCommitTimestamp", "invariants",
    "rowTracking",         "timestampNtz",        "typeWidening",      "typeWidening-preview",
    "v2Checkpoint",        "vacuumProtocolCheck", "variantType",       "variantType-preview"};

// The `delta.` properties that need no feature.
constexpr std::string_view kPlainProperties[] = {"delta.appendOnly",
                                                 "delta.autoOptimize.autoCompact",
                                                 "delta.autoOptimize.optimizeWrite",
                                                 "delta.checkpointInterval",
                                                 "delta.dataSkippingNumIndexedCols",
                                                 "delta.dataSkippingStatsColumns",
                                                 "delta.deletedFileRetentionDuration",
                                                 "delta.enableExpiredLogCleanup",
                                                 "delta.isolationLevel",
                                                 "delta.logRetentionDuration",
                                                 "delta.targetFileSize",
                                                 "delta.tuneFileSizesForRewrites"};

[[noreturn]] void RefuseFeature(std::string_view name) {
  Refuse(fmt::format("the Delta table feature `{}`", name));
}

void RequireKnown(const char* kind, int version, int highest,
                  const std::vector<std::string>& features) {
  if (version > highest) Refuse(fmt::format("Delta tables with {} {}", kind, version));
  for (const std::string& feature : features) {
    if (!std::ranges::contains(kKnownFeatures, feature)) RefuseFeature(feature);
  }
}

std::vector<std::string> Strings(const Json& object, const char* key) {
  const Json list = object.value(key, Json());
  return list.is_null() ? std::vector<std::string>() : list.get<std::vector<std::string>>();
}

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

// The lowest versions that will do, since many readers know no others.
std::string ProtocolFor(const DefinitionPtr& table, bool needs_ntz) {
  if (table && (!needs_ntz || table->HasFeature("timestampNtz"))) return table->protocol;
  if (table) Refuse("adding a TIMESTAMP_NTZ column to a Delta table that lacks that feature");
  return needs_ntz
             ? R"({"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["timestampNtz"],)"
               R"("writerFeatures":["timestampNtz","appendOnly","invariants"]}})"
             : R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})";
}

// Delta reads its own properties in exactly their spelling.
void SetProperty(const std::string& key, const std::string& value, Json& configuration) {
  const auto* known = std::ranges::find_if(
      kPlainProperties, [&](auto name) { return absl::EqualsIgnoreCase(name, key); });
  const bool is_off =
      absl::EqualsIgnoreCase(value, "false") || absl::EqualsIgnoreCase(value, "none");
  if (known == std::end(kPlainProperties) && absl::StartsWithIgnoreCase(key, "delta.") &&
      !(is_off && !configuration.contains(key))) {
    Refuse(fmt::format("setting the table property `{}`", key));
  }
  configuration[known == std::end(kPlainProperties) ? key : std::string(*known)] = value;
}

}  // namespace

Definition::Definition(std::string protocol_action, std::string metadata_action)
    : protocol(std::move(protocol_action)), metadata(std::move(metadata_action)) {
  try {
    const Json versions = Json::parse(WithinJsonLimits(protocol)).at("protocol");
    reader_version = versions.at("minReaderVersion");
    writer_version = versions.at("minWriterVersion");
    reader_features = Strings(versions, "readerFeatures");
    writer_features = Strings(versions, "writerFeatures");
    const Json body = Json::parse(WithinJsonLimits(metadata)).at("metaData");
    id = body.at("id");
    partition_by = Strings(body, "partitionColumns");
    for (const Json values = body.value("configuration", Json());
         const auto& [key, value] : values.items()) {
      if (value.is_string()) properties.Set(key, value);
    }
    mapping_ = absl::AsciiStrToLower(properties.Get("delta.columnMapping.mode", "none"));
    RequireKnown("minReaderVersion", reader_version, 3, reader_features);
    fields = ParseJsonType(body.at("schemaString").get<std::string>())->fields();
  } catch (const Json::exception& error) {
    Fail(ErrorKind::kExecution, "DELTA_LOG_DAMAGED",
         "The table's protocol or metadata is missing or malformed: {}", error.what());
  }
}

void Definition::RequireWritable(Change change) const {
  RequireKnown("minWriterVersion", writer_version, 7, writer_features);
  if (change == Change::kClean) return;
  for (const auto& [marker, feature] : {std::pair{"delta.constraints.", "checkConstraints"},
                                        {"delta.generationExpression", "generatedColumns"},
                                        {"delta.identity.", "identityColumns"},
                                        {"delta.invariants", "invariants"},
                                        {"CURRENT_DEFAULT", "allowColumnDefaults"}}) {
    if (change != Change::kRearrange && metadata.contains(marker)) RefuseFeature(feature);
  }
  if ((change == Change::kReplaceAll || change == Change::kRewriteRows) &&
      properties.GetBool("delta.appendOnly", false)) {
    FailAnalysis("DELTA_CANNOT_MODIFY_APPEND_ONLY", "This table allows only appends.");
  }
  if (change == Change::kRewriteRows && properties.GetBool("delta.enableChangeDataFeed", false)) {
    Refuse("changing the rows of a table that has the feature `changeDataFeed` on");
  }
  if (change >= Change::kRewriteRows && properties.GetBool("delta.enableRowTracking", false)) {
    Refuse("rewriting the files of a table that has the feature `rowTracking` on");
  }
}

bool Definition::HoldsFilesOf(const Definition& earlier) const {
  const size_t kept = earlier.fields.size();
  return partition_by == earlier.partition_by && mapping_ == earlier.mapping_ &&
         fields.size() >= kept &&
         std::ranges::equal(
             std::span(fields).first(kept), earlier.fields,
             [&](const FieldPtr& a, const FieldPtr& b) { return a->Equals(b, maps_columns()); }) &&
         std::ranges::all_of(std::span(fields).subspan(kept), &arrow::Field::nullable);
}

bool Definition::HasFeature(std::string_view name) const {
  return std::ranges::contains(writer_features, name);
}

TypePtr Definition::StoredType(const TypePtr& type) const {
  Fields children;
  for (const FieldPtr& field : type->fields()) {
    const bool has_notes = field->metadata() && field->metadata()->Contains(kFieldMetadataKey);
    const Json notes =
        has_notes ? Json::parse(Unwrap(field->metadata()->Get(kFieldMetadataKey))) : Json::object();
    const Json number = notes.value("delta.columnMapping.id", Json());
    const auto ids = number.is_number() ? arrow::key_value_metadata(
                                              {std::string(kFieldIdKey), std::string(kMatchByKey)},
                                              {ToText(number), mapping_})
                                        : nullptr;
    children.push_back(arrow::field(notes.value("delta.columnMapping.physicalName", field->name()),
                                    StoredType(field->type()), field->nullable(), ids));
  }
  return WithChildren(type, children);
}

Fields Definition::Stored(const Fields& columns) const {
  const TypePtr nullable = AsNullable(arrow::struct_(columns));
  return (maps_columns() ? StoredType(nullable) : nullable)->fields();
}

std::vector<std::string> Definition::StoredPartitionBy() const {
  std::vector<std::string> names;
  for (const std::string& column : partition_by) {
    const int position = FindField(fields, column);
    names.push_back(position < 0 ? column : Stored({fields[position]})[0]->name());
  }
  return names;
}

int64_t Definition::RetentionMillis(std::string_view property, int days) const {
  const auto span = ParseCalendarInterval(properties.Get(property, fmt::format("{} days", days)));
  if (!span || span->months != 0)
    properties.FailValue(property, "a span such as 'interval 7 days'");
  return (span->days * kMicrosPerDay + span->micros) / kMicrosPerMilli;
}

DefinitionPtr Redefine(const DefinitionPtr& table, const Shape& shape) {
  const TypePtr schema = arrow::struct_(shape.fields);
  const bool same_columns = table && shape.partition_by == table->partition_by &&
                            schema->Equals(arrow::struct_(table->fields));
  if (table && table->maps_columns() && !same_columns)
    Refuse("changing the columns of a table that has the feature `columnMapping` on");
  const Json before = table ? Json::parse(table->metadata)["metaData"] : Json();
  Json body = table ? before
                    : Json{{"id", NewUuid()},
                           {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                           {"configuration",
                            {{"delta.autoOptimize.optimizeWrite", "true"},
                             {"delta.autoOptimize.autoCompact", "true"}}},
                           {"createdTime", SystemClock().Now() / kMicrosPerMilli}};
  for (const auto& [key, value] : shape.properties.entries()) {
    key == "comment" ? void(body["description"] = value)
                     : SetProperty(key, value, body["configuration"]);
  }
  if (same_columns && body == before) return table;
  if (!same_columns) body["schemaString"] = ToText(TypeToJson(*schema));
  body["partitionColumns"] = shape.partition_by;
  const auto changed = std::make_shared<const Definition>(
      ProtocolFor(table, !same_columns && CheckStorable(arrow::Field("table", schema))),
      ToText({{"metaData", body}}));
  for (const char* property : {"delta.deletedFileRetentionDuration", "delta.logRetentionDuration"})
    changed->RetentionMillis(property, 1);
  return changed;
}

}  // namespace tailrace::delta
