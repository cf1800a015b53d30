#include "pipelines/storage_folder.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/uuid.h"
#include "types/text.h"

namespace tailrace::pipelines {
namespace {

// No flow's name has a dash.
constexpr std::string_view kMarker = "generation-";
constexpr const char* kInputs = "inputs-digest";
constexpr const char* kRefreshNote = "full-refresh.json";

int64_t NumberOf(const Generation& generation) {
  return ParseLong(generation.number()).value_or(-1);
}

}  // namespace

StorageHandle StorageFolder::Lock() const {
  StorageHandle lock = root_->TryLock((root_ / "lock").path);
  if (!lock) {
    Fail(ErrorKind::kExecution, "PIPELINE_ALREADY_RUNNING", "Another update is using {}.",
         root_.Name());
  }
  return lock;
}

Location StorageFolder::FolderOf(const Output& output) const {
  const Location all = root_ / "_checkpoints";
  return (output.table.database.empty() ? all : all / "spark_catalog" / output.table.database) /
         output.table.table;
}

Location StorageFolder::CheckpointOf(const Output& output, const std::string& flow,
                                     const Generation& generation) const {
  return FolderOf(output) / flow / generation.number();
}

bool StorageFolder::Has(const Output& output, const Generation& generation) const {
  return std::ranges::contains(root_->List(FolderOf(output).path),
                               std::string(kMarker) + generation.text);
}

std::optional<Generation> StorageFolder::Newest(const Output& output) const {
  std::optional<Generation> newest;
  for (const std::string& name : root_->List(FolderOf(output).path)) {
    if (!name.starts_with(kMarker)) continue;
    const Generation generation{name.substr(kMarker.size())};
    if (!newest || NumberOf(generation) > NumberOf(*newest)) newest = generation;
  }
  return newest;
}

Generation StorageFolder::Begin(const Output& output, bool keeps_checkpoints) const {
  const Location folder = FolderOf(output);
  int64_t highest = Newest(output).transform(NumberOf).value_or(-1);
  for (const std::string& flow : root_->List(folder.path)) {
    if (flow.contains('-') || flow.starts_with('.')) continue;
    for (const std::string& number : root_->List((folder / flow).path))
      highest = std::max(highest, NumberOf({number}));
  }
  const Generation generation{fmt::format(
      "{}-{}", keeps_checkpoints ? std::max<int64_t>(highest, 0) : highest + 1, NewUuid())};
  root_->Put((folder / (std::string(kMarker) + generation.text)).path, "");
  return generation;
}

void StorageFolder::DropOthers(const Output& output, const Generation& kept) const {
  const Location folder = FolderOf(output);
  // The markers go first, so that no generation is ever marked with only part of its checkpoints.
  const std::vector<std::string> names = root_->List(folder.path);
  for (const std::string& name : names) {
    if (name.starts_with(kMarker) && name.substr(kMarker.size()) != kept.text)
      root_->Delete((folder / name).path);
  }
  for (const std::string& flow : names) {
    if (flow.contains('-') || flow.starts_with('.')) continue;
    for (const std::string& number : root_->List((folder / flow).path)) {
      if (number != kept.number() && ParseLong(number))
        root_->DeleteFolder((folder / flow / number).path);
    }
  }
}

RefreshNote StorageFolder::ReadRefreshNote() const {
  const auto text = root_->ReadIfExists((root_ / kRefreshNote).path);
  if (!text) return {};
  try {
    const Json json = Json::parse(*text);
    return {json.at("attemptsId"), json.at("givenUp"), json.at("replaces")};
  } catch (const Json::exception& error) {
    FailAnalysis("PIPELINE_STORAGE_DAMAGED",
                 "{} is damaged: {}. Delete it, and ask for any unfinished full refresh again.",
                 (root_ / kRefreshNote).Name(), error.what());
  }
}

void StorageFolder::Write(const RefreshNote& note) const {
  root_->Put((root_ / kRefreshNote).path, ToText({{"attemptsId", note.attempts_id},
                                                  {"givenUp", note.given_up},
                                                  {"replaces", note.replaces}}));
}

std::string StorageFolder::ReadInputs(const Output& view) const {
  return root_->ReadIfExists((FolderOf(view) / kInputs).path).value_or("");
}

void StorageFolder::WriteInputs(const Output& view, const std::string& digest) const {
  root_->Put((FolderOf(view) / kInputs).path, digest);
}

}  // namespace tailrace::pipelines
