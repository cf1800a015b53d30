#include "session/conf.h"

#include <chrono>
#include <cstdlib>

#include <absl/strings/match.h>
#include <fmt/format.h>

#include "base/error.h"

namespace tailrace {
namespace {

// Keys that change results, with the one value that Tailrace implements.
const Options& FixedValues() {
  static const Options kValues = {
      {"spark.sql.ansi.doubleQuotedIdentifiers", "false"},
      {"spark.sql.charAsVarchar", "false"},
      {"spark.sql.decimalOperations.allowPrecisionLoss", "true"},
      {"spark.sql.function.concatBinaryAsString", "false"},
      {"spark.sql.groupByAliases", "true"},
      {"spark.sql.groupByOrdinal", "true"},
      {"spark.sql.orderByOrdinal", "true"},
      {"spark.sql.parquet.binaryAsString", "false"},
      {"spark.sql.parser.escapedStringLiterals", "false"},
      {"spark.sql.parser.quotedRegexColumnNames", "false"},
      {"spark.sql.retainGroupColumns", "true"},
      {"spark.sql.sources.partitionOverwriteMode", "STATIC"},
      {"spark.sql.storeAssignmentPolicy", "ANSI"},
      {"spark.sql.streaming.statefulOperator.allowMultiple", "true"},
      {"spark.sql.timestampType", "TIMESTAMP_LTZ"},
  };
  return kValues;
}

std::string LocalZoneName() {
  const char* chosen = std::getenv("TZ");
  return std::string(chosen != nullptr ? chosen : std::chrono::current_zone()->name());
}

// Spark's defaults for the keys that the engine or the client reads.
const Options& Defaults() {
  static const Options kDefaults = [] {
    Options defaults = {
        {"spark.connect.session.planCompression.defaultAlgorithm", "NONE"},
        {"spark.connect.session.planCompression.threshold", "-1"},
        {"spark.sql.ansi.enabled", "true"},
        {"spark.sql.caseSensitive", "false"},
        {"spark.sql.connect.serverStacktrace.enabled", "false"},
        {"spark.sql.execution.arrow.pyspark.selfDestruct.enabled", "false"},
        {"spark.sql.execution.arrow.useLargeVarTypes", "false"},
        {"spark.sql.execution.pandas.convertToArrowArraySafely", "true"},
        {"spark.sql.execution.pandas.inferPandasDictAsMap", "false"},
        {"spark.sql.execution.pandas.structHandlingMode", "legacy"},
        {"spark.sql.execution.pyspark.binaryAsBytes", "true"},
        {"spark.sql.execution.pythonUDF.arrow.enabled", "false"},
        {"spark.sql.execution.pythonUDTF.arrow.enabled", "false"},
        {"spark.sql.mapKeyDedupPolicy", "EXCEPTION"},
        {"spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"},
        {"spark.sql.pyspark.jvmStacktrace.enabled", "false"},
        {"spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled", "false"},
        {"spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled", "false"},
        {"spark.sql.repl.eagerEval.enabled", "false"},
        {"spark.sql.repl.eagerEval.maxNumRows", "20"},
        {"spark.sql.repl.eagerEval.truncate", "20"},
        {"spark.sql.session.localRelationBatchOfChunksSizeBytes", "1073741824"},
        {"spark.sql.session.localRelationCacheThreshold", "1048576"},
        {"spark.sql.session.localRelationChunkSizeBytes", "16777216"},
        {"spark.sql.session.localRelationChunkSizeRows", "10000"},
        {"spark.sql.session.timeZone", LocalZoneName()},
        {"spark.sql.shuffle.partitions", "200"},
        {"spark.sql.sources.default", "parquet"},
        {"spark.sql.streaming.multipleWatermarkPolicy", "min"},
        {"spark.sql.streaming.noDataMicroBatches.enabled", "true"},
    };
    for (const auto& [key, value] : FixedValues().entries()) defaults.Set(key, value);
    return defaults;
  }();
  return kDefaults;
}

Settings Validate(Options values) {
  for (const auto& [key, value] : values.entries()) {
    const bool legacy =
        absl::StartsWithIgnoreCase(key, "spark.sql.legacy.") &&
        (absl::EqualsIgnoreCase(value, "true") || absl::EqualsIgnoreCase(value, "legacy"));
    if (legacy || !absl::EqualsIgnoreCase(FixedValues().Get(key, value), value)) {
      Refuse(fmt::format("the setting {}={}", key, value));
    }
  }
  constexpr const char* kZone = "spark.sql.session.timeZone";
  if (!values.Has(kZone)) values.Set(kZone, Defaults().Get(kZone, ""));
  return Settings(std::move(values));
}

}  // namespace

Conf::Conf(Options initial) : initial_(std::move(initial)), values_(initial_) {}

void Conf::Set(const std::string& key, const std::string& value, bool defer_errors) {
  if (!defer_errors) Validate({{key, value}});
  const std::scoped_lock lock(mutex_);
  values_.Set(key, value);
}

void Conf::Unset(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  values_.Erase(key);
  if (const auto initial = initial_.Get(key)) values_.Set(key, *initial);
}

Options Conf::explicit_values() const {
  const std::scoped_lock lock(mutex_);
  return values_;
}

std::optional<std::string> Conf::Get(const std::string& key) const {
  return explicit_values().Get(key).or_else([&] { return Defaults().Get(key); });
}

Settings Conf::settings() const { return Validate(explicit_values()); }

}  // namespace tailrace
