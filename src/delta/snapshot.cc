#include "delta/snapshot.h"

#include <algorithm>
#include <ranges>

#include "formats/path_text.h"

namespace tailrace::delta {
namespace {

// Writers differ in what they escape.
std::string KeyOf(const File& file) { return UriDecode(file.path); }

std::string TombstoneKey(const File& file) {
  const auto& vector = file.deletion_vector;
  return KeyOf(file) +
         (vector ? "\n" + vector->path_or_inline + "@" + std::to_string(vector->offset) : "");
}

}  // namespace

void Snapshot::Apply(int64_t number, const Commit& commit) {
  if (!definition || !commit.protocol.empty() || !commit.metadata.empty()) {
    definition = std::make_shared<const Definition>(
        commit.protocol.empty() && definition ? definition->protocol : commit.protocol,
        commit.metadata.empty() && definition ? definition->metadata : commit.metadata);
  }
  // Removes go first, since a file that gets a deletion vector is both removed and added.
  for (const FilePtr& file : commit.removes) {
    if (IsLive(*file)) files_.erase(KeyOf(*file));
    if (keeps_tombstones_) tombstones[TombstoneKey(*file)] = file;
  }
  for (const FilePtr& file : commit.adds) {
    if (keeps_tombstones_) tombstones.erase(TombstoneKey(*file));
    files_[KeyOf(*file)] = {files_added_++, file};
  }
  for (const Named& transaction : commit.transactions) transactions[transaction.name] = transaction;
  for (const Named& domain : commit.domains) {
    domain.removed ? void(domains.erase(domain.name)) : void(domains[domain.name] = domain);
  }
  const bool removes_rows = std::ranges::any_of(commit.removes, &File::data_change);
  // What led up to a checkpoint is unknown.
  const bool skips = number != version + 1;
  if (skips || removes_rows || std::ranges::any_of(commit.adds, &File::data_change)) {
    last_change = number;
    if (skips || removes_rows || !commit.is_blind_append) last_rewrite = number;
  }
  own_millis = commit.own_millis.value_or(own_millis);
  later_actions += 1 + std::ssize(commit.adds) + std::ssize(commit.removes);
  version = number;
}

std::vector<FilePtr> Snapshot::Files() const {
  std::vector<std::pair<int64_t, FilePtr>> numbered(std::from_range, std::views::values(files_));
  std::ranges::sort(numbered);
  return {std::from_range, std::views::values(numbered)};
}

bool Snapshot::IsLive(const File& file) const {
  const auto found = files_.find(KeyOf(file));
  return found != files_.end() && found->second.second->deletion_vector == file.deletion_vector;
}

}  // namespace tailrace::delta
