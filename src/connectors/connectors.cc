#include "connectors/connectors.h"

#include <set>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "connectors/console/console.h"
#include "connectors/delta/delta_table.h"
#include "connectors/eventhubs/event_hubs.h"
#include "connectors/file/files.h"
#include "connectors/kafka/kafka.h"
#include "connectors/rate/rate.h"

namespace tailrace {
namespace {

bool IsFileFormat(std::string_view format) {
  return format == "csv" || format == "json" || format == "parquet" || format == "text";
}

void RequirePath(bool given, std::string_view format) {
  if (!given) {
    Fail(ErrorKind::kIllegalArgument, "PATH_NOT_SPECIFIED", "The format `{}` needs a path.",
         format);
  }
}

void CheckStored(const WriteSpec& spec) {
  RequirePath(!spec.path.empty(), spec.format);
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

}  // namespace

SourcePtr OpenSource(const ReadSpec& spec, const Settings& settings) {
  if (spec.format == "rate" || spec.format == "rate-micro-batch") return OpenRateSource(spec);
  if (spec.format == "kafka") return OpenKafkaSource(spec, settings);
  if (spec.format == "eventhubs") return OpenEventHubsSource(spec, settings);
  if (spec.format != "delta" && !IsFileFormat(spec.format)) {
    Refuse(fmt::format("reading the format `{}`", spec.format));
  }
  RequirePath(!spec.paths.empty() && !spec.paths[0].empty(), spec.format);
  return spec.format == "delta" ? OpenDeltaSource(spec, settings) : OpenFileSource(spec, settings);
}

std::unique_ptr<Sink> OpenSink(const WriteSpec& spec, const Settings& settings,
                               MemoryBudget& budget) {
  if (spec.format == "noop") return OpenNoopSink();
  if (spec.format == "console") return OpenConsoleSink(spec, settings);
  if (spec.format == "kafka") return OpenKafkaSink(spec, settings);
  if (spec.format == "eventhubs") return OpenEventHubsSink(spec, settings);
  if (spec.format != "delta" && !IsFileFormat(spec.format)) {
    Refuse(fmt::format("writing the format `{}`", spec.format));
  }
  CheckStored(spec);
  return spec.format == "delta" ? OpenDeltaSink(spec, settings, budget)
                                : OpenFileSink(spec, settings, budget);
}

void CreateEmptyTable(const WriteSpec& spec, const Settings& settings) {
  if (spec.format != "delta" && !IsFileFormat(spec.format)) {
    Refuse(fmt::format("tables in the format `{}`", spec.format));
  }
  WriteSpec empty = spec;
  empty.output_mode.reset();
  empty.save_mode = SaveMode::kIgnore;
  MemoryBudget unused(0);
  if (const auto sink = OpenSink(empty, settings, unused)) sink->Publish(std::nullopt, {});
}

}  // namespace tailrace
