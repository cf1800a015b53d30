#include "delta/vacuum.h"

#include <algorithm>
#include <unordered_set>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "delta/deletion_vector.h"

namespace tailrace::delta {
namespace {

bool IsUnpublished(std::string_view name, const Snapshot& snapshot) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, '.');
  int64_t batch = 0;
  if (parts.size() < 4 || !parts[1].starts_with('q') || !parts[2].starts_with('b') ||
      !absl::SimpleAtoi(parts[2].substr(1), &batch))
    return false;
  const auto published = snapshot.transactions.find(std::string(parts[1].substr(1)));
  return published == snapshot.transactions.end() || published->second.version < batch;
}

}  // namespace

std::string BatchTag(const std::string& query_id, int64_t batch_id) {
  return fmt::format(".q{}.b{}", query_id, batch_id);
}

std::vector<std::string> Vacuum(Table& table, int64_t retention_millis, bool dry_run) {
  const int64_t cutoff =
      std::min(SystemClock().Now() / kMicrosPerMilli - retention_millis, table.OldestPin());
  const Location& root = table.folder();
  const Snapshot snapshot = table.log().Load(std::nullopt, true);
  snapshot.definition->RequireWritable(Definition::Change::kClean);
  // A log can spell a file's scheme and host in another way than the table's path does.
  const auto name_of = [](const std::string& uri) { return uri.substr(uri.rfind('/') + 1); };
  std::unordered_set<std::string> needed;
  const auto keep = [&](const File& file) {
    needed.insert(name_of(UriOf(root, file.path)));
    if (file.deletion_vector)
      needed.insert(name_of(UriOf(root, *file.deletion_vector).value_or("")));
  };
  for (const FilePtr& file : snapshot.Files()) keep(*file);
  for (const auto& [key, tombstone] : snapshot.tombstones) {
    if (tombstone->millis >= cutoff) keep(*tombstone);
  }

  std::vector<std::string> needless;
  for (std::vector<Location> folders{root}; !folders.empty();) {
    const Location folder = folders.back();
    folders.pop_back();
    const std::vector<FileInfo> entries = ListInFull(folder);
    if (folder.path != root.path && std::ranges::contains(entries, "_delta_log", &FileInfo::name))
      continue;
    for (const FileInfo& entry : entries) {
      if (entry.name.starts_with('.') || (entry.name.starts_with('_') && !entry.name.contains('=')))
        continue;
      const Location path = folder / entry.name;
      if (entry.is_folder) folders.push_back(path);
      // Whatever else people keep here, such as a checkpoint, is not the table's to delete.
      const bool is_data =
          entry.name.ends_with(".parquet") || entry.name.starts_with("deletion_vector_");
      if (entry.is_folder || !is_data || entry.modified_micros / kMicrosPerMilli >= cutoff ||
          needed.contains(entry.name) || IsUnpublished(entry.name, snapshot))
        continue;
      if (!dry_run) path->Delete(path.path);
      needless.push_back(path.Uri());
    }
  }
  std::ranges::sort(needless);
  return needless;
}

}  // namespace tailrace::delta
