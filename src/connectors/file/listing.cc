#include "connectors/file/listing.h"

#include <fnmatch.h>

#include <algorithm>

#include <absl/strings/str_split.h>

#include "base/clock.h"
#include "formats/path_text.h"
#include "types/text.h"

namespace tailrace {
namespace {

constexpr std::string_view kGlobCharacters = "*?[{";

bool IsGlob(std::string_view path) {
  return path.find_first_of(kGlobCharacters) != std::string_view::npos;
}

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) ||
         name.ends_with("._COPYING_");
}

// Hadoop's {a,b} is fnmatch's @(a|b).
bool Matches(std::string_view glob, const std::string& name) {
  std::string pattern;
  int open = 0;
  for (const char letter : glob) {
    if (letter == '{') {
      ++open;
      pattern += "@(";
    } else if (open > 0 && (letter == '}' || letter == ',')) {
      open -= letter == '}' ? 1 : 0;
      pattern += letter == '}' ? ')' : '|';
    } else {
      pattern.append(letter == '(' || letter == ')' ? "\\" : "").push_back(letter);
    }
  }
  return fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0;
}

// Their sizes are -1 where the store would have to be asked for each.
std::vector<FileInfo> SortedEntries(const Location& folder) {
  std::optional<std::vector<FileInfo>> entries = folder->ListInFull(folder.path);
  if (!entries) {
    entries.emplace();
    for (std::string& name : folder->List(folder.path)) entries->push_back({std::move(name), -1});
  }
  std::ranges::sort(*entries, {}, &FileInfo::name);
  return std::move(*entries);
}

std::vector<Location> Expand(const Location& root, const Listing::Visitor& visitor) {
  if (!IsGlob(root.path) || root->Stat(root.path)) return {root};
  std::vector<Location> found{FixedPart(root)};
  for (const std::string_view part :
       absl::StrSplit(root.path.substr(found[0].path.size()), '/', absl::SkipEmpty())) {
    for (const Location& folder : std::exchange(found, {})) {
      if (visitor.folder) visitor.folder({folder}, false);
      for (const FileInfo& entry : SortedEntries(folder)) {
        if (!IsHidden(entry.name) && Matches(part, entry.name))
          found.push_back(folder / entry.name);
      }
    }
  }
  return found;
}

int64_t TimeOption(const Options& options, const char* key, int64_t otherwise,
                   const Settings& settings) {
  if (!options.Has(key)) return otherwise;
  const auto time =
      ParseTimestamp(*options.Get(key), LoadTimeZone(options.Get("timeZone", settings.zone_name)));
  if (!time) options.FailValue(key, "a time such as 2024-03-01T10:00:00");
  return *time;
}

}  // namespace

Location FixedPart(const Location& glob) {
  if (!IsGlob(glob.path)) return glob;
  const size_t slash = glob.path.rfind('/', glob.path.find_first_of(kGlobCharacters));
  return {glob.storage, glob.path.substr(0, std::max<size_t>(slash, 1))};
}

struct Listing::Walk {
  // Each returns false to end the walk.
  bool Visit(const Location& where, int depth, const FileInfo& listed = {.size = -1}) const {
    const std::string uri = where.Uri();
    if (IsKnown(uri)) return true;
    const auto info = listed.size < 0 ? where->Stat(where.path) : listed;
    if (!info) return true;
    if (!info->is_folder) return Offer({uri, info->size, {}, info->modified_micros});

    constexpr int kMaxDepth = 100;
    if (depth > kMaxDepth)
      Fail(ErrorKind::kExecution, "FOLDERS_TOO_DEEP", "{} is over {} folders deep.", where.path,
           kMaxDepth);
    // On an object store, each look for a log would cost two requests for each partition.
    if (SinkLog log(where);
        listing.logs_.contains(uri) || ((depth == 0 || !where->IsRemote()) && log.Exists())) {
      return VisitLog(listing.logs_.try_emplace(uri, std::move(log)).first->second);
    }
    if (visitor.folder) visitor.folder({where, base, depth}, true);
    const std::vector<FileInfo> entries = SortedEntries(where);
    if (depth == 0 && std::ranges::contains(entries, "_delta_log", &FileInfo::name)) {
      FailAnalysis("DELTA_INVALID_FORMAT", "{} is a Delta table. Read it with format(\"delta\").",
                   where.Name());
    }
    return std::ranges::all_of(entries, [&](const FileInfo& entry) {
      return IsHidden(entry.name) || Visit(where / entry.name, depth + 1, entry);
    });
  }

  bool VisitLog(Logged& logged) const {
    if (visitor.folder) visitor.folder({logged.log.folder()}, false);
    logged.log.Update();
    const std::vector<SinkLog::File>& files = logged.log.files();
    for (size_t i = logged.known; i < files.size(); ++i) {
      const std::string uri = Locate(files[i].uri, listing.conf_).Uri();
      if (IsKnown(uri)) {
        logged.known += i == logged.known ? 1 : 0;
      } else if (!Offer({uri, files[i].size, {}, files[i].modified_millis * kMicrosPerMilli})) {
        return false;
      }
    }
    return true;
  }

  bool IsKnown(const std::string& uri) const { return visitor.is_known && visitor.is_known(uri); }

  bool Offer(DataFile file) const {
    const size_t slash = file.uri.rfind('/');
    if (file.modified_micros <= listing.modified_after_ ||
        file.modified_micros >= listing.modified_before_ ||
        (!listing.name_filter_.empty() &&
         !Matches(listing.name_filter_, file.uri.substr(slash + 1)))) {
      return true;
    }
    if (!listing.recursive_ && file.uri.starts_with(base) && slash > base.size()) {
      for (const std::string_view folder : absl::StrSplit(
               std::string_view(file.uri).substr(base.size(), slash - base.size()), '/')) {
        if (auto value = ParsePartitionFolder(folder)) file.partition.push_back(std::move(*value));
      }
    }
    return visitor.file(std::move(file));
  }

  Listing& listing;
  std::string base;
  const Visitor& visitor;
};

Listing::Listing(const std::vector<std::string>& paths, const Options& options,
                 const Settings& settings)
    : conf_(settings.conf),
      name_filter_(options.Get("pathGlobFilter", "")),
      recursive_(options.GetBool("recursiveFileLookup", false)),
      modified_after_(TimeOption(options, "modifiedAfter", INT64_MIN, settings)),
      modified_before_(TimeOption(options, "modifiedBefore", INT64_MAX, settings)) {
  if (const auto base = options.Get("basePath")) base_ = Locate(*base, conf_);
  for (const std::string& path : paths) {
    const Location& root = roots_.emplace_back(Locate(path, conf_));
    if (!root->Stat(FixedPart(root).path))
      FailAnalysis("PATH_NOT_FOUND", "Path does not exist: {}.", root.Uri());
  }
}

void Listing::ForEach(const Visitor& visitor) {
  for (const Location& root : roots_) {
    for (const Location& match : Expand(root, visitor)) {
      if (!Walk{*this, base_.value_or(match).Uri(), visitor}.Visit(match, 0)) return;
    }
  }
}

void Listing::Revisit(const Folder& folder, const std::string& name, const Visitor& visitor) {
  // A file sink may have begun to write here since, and its files count only once they are logged.
  for (Location above = folder.location;
       above.Uri().starts_with(folder.base) && above.path.size() > 1;
       above.path.resize(std::max<size_t>(above.path.rfind('/'), 1))) {
    if (SinkLog(above).Exists()) return;
  }
  if (!IsHidden(name))
    Walk{*this, folder.base, visitor}.Visit(folder.location / name, folder.depth + 1);
}

bool Listing::Covers(std::string_view uri) const {
  return std::ranges::any_of(roots_, [&](const Location& root) {
    return uri == root.Uri() || uri.starts_with((FixedPart(root) / "").Uri());
  });
}

std::vector<DataFile> Listing::All() {
  std::vector<DataFile> files;
  ForEach({[&](DataFile file) {
    files.push_back(std::move(file));
    return true;
  }});
  return files;
}

}  // namespace tailrace
