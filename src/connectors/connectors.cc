#include "connectors/connectors.h"

#include <set>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "connectors/console/console.h"
#include "connectors/delta/delta_table.h"
#include "connectors/delta/maintenance.h"
#include "connectors/eventhubs/event_hubs.h"
#include "connectors/file/files.h"
#include "connectors/kafka/kafka.h"
#include "connectors/rate/rate.h"
#include "storage/storage.h"

namespace tailrace {
namespace {

// A reader's or writer's own `fs.*` options count as the session's do.
Settings WithStoreKeys(Settings settings, const Options& options) {
  for (const auto& [key, value] : options.entries()) {
    if (key.starts_with("fs.")) settings.conf.Set("spark.hadoop." + key, value);
  }
  return settings;
}

void RequirePath(bool given, std::string_view format) {
  if (!given) {
    Fail(ErrorKind::kIllegalArgument, "PATH_NOT_SPECIFIED", "The format `{}` needs a path.",
         format);
  }
}

void CheckStored(const WriteSpec& spec) {
  RequirePath(!spec.path.empty(), spec.format);
  if (spec.format != "json")
    RefuseVariants(*arrow::struct_(spec.fields), "stored tables. Store to_json of them");
  spec.options.RefuseAny("writers", {"replaceWhere"});
  if (!absl::EqualsIgnoreCase(spec.options.Get("partitionOverwriteMode", "static"), "static")) {
    spec.options.RefuseAny("writers", {"partitionOverwriteMode"});
  }
  std::set<std::string, Options::KeyOrder> names;
  for (const FieldPtr& field : spec.fields) {
    if (!names.insert(field->name()).second) {
      FailAnalysis("COLUMN_ALREADY_EXISTS", "Two columns are named `{}`. Rename one of them.",
                   field->name());
    }
  }
  if (spec.output_mode == OutputMode::kUpdate ||
      (spec.output_mode == OutputMode::kComplete && spec.format != "delta")) {
    FailAnalysis("STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE",
                 "The format `{}` does not support this streaming output mode.", spec.format);
  }
}

SourcePtr OpenByFormat(const ReadSpec& spec, const Settings& settings) {
  if (spec.format == "rate" || spec.format == "rate-micro-batch") return OpenRateSource(spec);
  if (spec.format == "kafka") return OpenKafkaSource(spec, settings);
  if (spec.format == "eventhubs") return OpenEventHubsSource(spec, settings);
  if (!IsStoredFormat(spec.format)) {
    Refuse(fmt::format("reading the format `{}`", spec.format));
  }
  RequirePath(!spec.paths.empty() && !spec.paths[0].empty(), spec.format);
  return spec.format == "delta" ? OpenDeltaSource(spec, settings) : OpenFileSource(spec, settings);
}

}  // namespace

bool IsStoredFormat(std::string_view format) {
  return format == "csv" || format == "delta" || format == "json" || format == "orc" ||
         format == "parquet" || format == "text" || format == "xml";
}

void FinishBackgroundWork() { AwaitMaintenance(nullptr); }

SourcePtr OpenSource(const ReadSpec& spec, const Settings& session) {
  const Settings settings = WithStoreKeys(session, spec.options);
  const auto source = std::const_pointer_cast<Source>(OpenByFormat(spec, settings));
  ReadSpec& again = source->recipe.emplace(spec, settings.conf).spec;
  if (!IsStoredFormat(spec.format)) return source;
  // Another process has another working folder, and could infer other columns.
  for (std::string& path : again.paths) path = Locate(path, settings.conf).Uri();
  if (spec.format != "delta" && !spec.schema) again.schema = source->fields();
  return source;
}

std::unique_ptr<Sink> OpenSink(const WriteSpec& spec, const Settings& session,
                               MemoryBudget& budget) {
  const Settings settings = WithStoreKeys(session, spec.options);
  if (spec.format == "noop") return OpenNoopSink();
  if (spec.format == "console") return OpenConsoleSink(spec, settings);
  if (spec.format == "kafka") return OpenKafkaSink(spec, settings);
  if (spec.format == "eventhubs") return OpenEventHubsSink(spec, settings);
  if (!IsStoredFormat(spec.format)) {
    Refuse(fmt::format("writing the format `{}`", spec.format));
  }
  CheckStored(spec);
  return spec.format == "delta" ? OpenDeltaSink(spec, settings, budget)
                                : OpenFileSink(spec, settings, budget);
}

void CreateEmptyTable(const WriteSpec& spec, const Settings& settings) {
  if (!IsStoredFormat(spec.format)) {
    Refuse(fmt::format("tables in the format `{}`", spec.format));
  }
  WriteSpec empty = spec;
  empty.output_mode.reset();
  if (spec.output_mode || spec.save_mode != SaveMode::kOverwrite)
    empty.save_mode = SaveMode::kIgnore;
  MemoryBudget unused(0);
  if (const auto sink = OpenSink(empty, settings, unused)) sink->Publish(std::nullopt, {});
}

}  // namespace tailrace
