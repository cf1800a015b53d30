#include "delta/snapshot.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tailrace::delta {
namespace {

// Those that change nothing for us, and those whose use is looked for separately.
constexpr std::array kKnownFeatures = {"appendOnly",         "changeDataFeed",  "checkConstraints",
                                       "columnMapping",      "deletionVectors", "generatedColumns",
                                       "identityColumns",    "invariants",      "timestampNtz",
                                       "vacuumProtocolCheck"};

[[noreturn]] void RefuseFeature(std::string_view name) {
  Refuse(fmt::format("the Delta table feature `{}`", name));
}

void RequireKnown(const std::string& action, const char* version, int highest,
                  const char* features) {
  const Json protocol = Json::parse(action).at("protocol");
  if (protocol.at(version) > highest) {
    Refuse(fmt::format("Delta tables with {} {}", version, ToText(protocol[version])));
  }
  for (const Json& feature : protocol.value(features, Json())) {
    if (!std::ranges::contains(kKnownFeatures, feature.get<std::string>())) {
      RefuseFeature(feature.get<std::string>());
    }
  }
}

int64_t NumberOr(const Json& object, const char* key, int64_t fallback) {
  const Json value = object.value(key, Json());
  return value.is_number() ? value.get<int64_t>() : fallback;
}

}  // namespace

void Snapshot::Apply(const std::string& action) {
  const Json json = Json::parse(action);
  for (const auto& [kind, body] : json.items()) {
    if (body.is_null()) continue;
    if (kind == "add") {
      AddedFile file{body.at("size"),
                     {},
                     !body.value("deletionVector", Json()).is_null(),
                     files_added_++,
                     action};
      for (const Json values = body.value("partitionValues", Json());
           const auto& [column, value] : values.items()) {
        file.partition_values[column] =
            value.is_null() || value.get_ref<const std::string&>().empty()
                ? std::nullopt
                : std::optional(value.get<std::string>());
      }
      tombstones.erase(body.at("path"));
      files[body.at("path")] = std::move(file);
    } else if (kind == "remove") {
      // A commit that gives a file a deletion vector may add the new entry before it removes the
      // old.
      const auto file = files.find(body.at("path"));
      if (file != files.end() && file->second.has_deletion_vector &&
          body.value("deletionVector", Json()) !=
              Json::parse(file->second.action)["add"]["deletionVector"]) {
        continue;
      }
      if (file != files.end()) files.erase(file);
      tombstones[body.at("path")] = {NumberOr(body, "deletionTimestamp", 0), action};
    } else if (kind == "txn") {
      transactions[body.at("appId")] = {body.at("version"), action};
    } else if (kind == "protocol") {
      protocol = action;
    } else if (kind == "metaData") {
      metadata = action;
      fields = TypeFromJson(Json::parse(body.at("schemaString").get<std::string>()))->fields();
      partition_by = body.value("partitionColumns", std::vector<std::string>());
      properties = {};
      for (const Json values = body.value("configuration", Json());
           const auto& [key, value] : values.items()) {
        if (value.is_string()) properties.Set(key, value);
      }
    }
  }
}

std::vector<const std::string*> Snapshot::LiveActions(int64_t now_millis) const {
  std::vector<const std::string*> actions{&protocol, &metadata};
  for (const auto& [id, transaction] : transactions) actions.push_back(&transaction.second);
  std::vector<const AddedFile*> added;
  for (const auto& [path, file] : files) added.push_back(&file);
  std::ranges::sort(added, {}, &AddedFile::sequence);
  for (const AddedFile* file : added) actions.push_back(&file->action);
  constexpr int64_t kWeek = 7 * 86'400'000;
  const bool keeps_all = properties.Has("delta.deletedFileRetentionDuration");
  for (const auto& [path, tombstone] : tombstones) {
    if (keeps_all || tombstone.first > now_millis - kWeek) actions.push_back(&tombstone.second);
  }
  return actions;
}

void Snapshot::RequireReadable() const {
  RequireKnown(protocol, "minReaderVersion", 3, "readerFeatures");
  if (!absl::EqualsIgnoreCase(properties.Get("delta.columnMapping.mode", "none"), "none")) {
    RefuseFeature("columnMapping");
  }
  for (const auto& [path, file] : files) {
    if (file.has_deletion_vector) RefuseFeature("deletionVectors");
  }
}

void Snapshot::RequireWritable(bool removes_files) const {
  RequireReadable();
  RequireKnown(protocol, "minWriterVersion", 7, "writerFeatures");
  for (const auto& [marker, feature] :
       std::map<std::string_view, const char*>{{"delta.constraints.", "checkConstraints"},
                                               {"delta.generationExpression", "generatedColumns"},
                                               {"delta.identity.", "identityColumns"},
                                               {"delta.invariants", "invariants"}}) {
    if (metadata.contains(marker)) RefuseFeature(feature);
  }
  if (removes_files && properties.GetBool("delta.appendOnly", false)) {
    FailAnalysis("DELTA_CANNOT_MODIFY_APPEND_ONLY", "This table allows only appends.");
  }
}

}  // namespace tailrace::delta
