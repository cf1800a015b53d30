#include "connectors/file/listing.h"

#include <fnmatch.h>

#include <algorithm>

#include <absl/strings/str_split.h>

#include "formats/path_text.h"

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

std::vector<std::string> SortedNames(const Location& folder) {
  std::vector<std::string> names = folder->List(folder.path);
  std::erase_if(names, IsHidden);
  std::ranges::sort(names);
  return names;
}

// The part of a glob before its first pattern.
Location FixedPart(const Location& glob) {
  const size_t slash = glob.path.rfind('/', glob.path.find_first_of(kGlobCharacters));
  return {glob.storage, glob.path.substr(0, std::max<size_t>(slash, 1))};
}

std::vector<Location> Expand(const Location& root) {
  if (!IsGlob(root.path) || root->Stat(root.path)) return {root};
  std::vector<Location> found{FixedPart(root)};
  for (const std::string_view part :
       absl::StrSplit(root.path.substr(found[0].path.size()), '/', absl::SkipEmpty())) {
    for (const Location& folder : std::exchange(found, {})) {
      if (!folder->Stat(folder.path).value_or(FileInfo()).is_folder) continue;
      for (const std::string& name : SortedNames(folder)) {
        if (Matches(part, name)) found.push_back(folder / name);
      }
    }
  }
  return found;
}

}  // namespace

struct Listing::Walk {
  // Each returns false to end the walk.
  bool Visit(const Location& where, int depth) const {
    const std::string uri = where.Uri();
    if (is_known && is_known(uri)) return true;
    const auto info = where->Stat(where.path);
    if (!info) return true;
    if (!info->is_folder) return Offer({uri, info->size, {}, info->modified_micros});

    constexpr int kMaxDepth = 100;
    if (depth > kMaxDepth) {
      Fail(ErrorKind::kExecution, "FOLDERS_TOO_DEEP", "{} is over {} folders deep.", where.path,
           kMaxDepth);
    }
    if (SinkLog fresh(where); fresh.Exists()) {
      SinkLog& log = listing.logs_.try_emplace(uri, std::move(fresh)).first->second;
      log.Update();
      return std::ranges::all_of(log.files(), [&](const SinkLog::File& file) {
        const std::string listed = Locate(file.uri, {}).Uri();
        return (is_known && is_known(listed)) ||
               Offer({listed, file.size, {}, file.modified_millis * 1000});
      });
    }
    if (depth == 0 && where->Stat((where / "_delta_log").path)) {
      FailAnalysis("DELTA_INVALID_FORMAT", "{} is a Delta table. Read it with format(\"delta\").",
                   where.path);
    }
    return std::ranges::all_of(SortedNames(where), [&](const std::string& name) {
      return Visit(where / name, depth + 1);
    });
  }

  bool Offer(DataFile file) const {
    const size_t slash = file.uri.rfind('/');
    if (!listing.name_filter_.empty() && !Matches(listing.name_filter_, file.uri.substr(slash + 1)))
      return true;
    if (!listing.recursive_ && file.uri.starts_with(base) && slash > base.size()) {
      for (const std::string_view folder : absl::StrSplit(
               std::string_view(file.uri).substr(base.size(), slash - base.size()), '/')) {
        if (auto value = ParsePartitionFolder(folder)) file.partition.push_back(std::move(*value));
      }
    }
    return visit(std::move(file));
  }

  Listing& listing;
  std::string base;
  const std::function<bool(DataFile)>& visit;
  const std::function<bool(const std::string&)>& is_known;
};

Listing::Listing(const std::vector<std::string>& paths, const Options& options)
    : base_(options.Get("basePath").transform([](const std::string& path) {
        return Locate(path, {});
      })),
      name_filter_(options.Get("pathGlobFilter", "")),
      recursive_(options.GetBool("recursiveFileLookup", false)) {
  for (const std::string& path : paths) {
    const Location& root = roots_.emplace_back(Locate(path, {}));
    if (!root->Stat((IsGlob(root.path) ? FixedPart(root) : root).path)) {
      FailAnalysis("PATH_NOT_FOUND", "Path does not exist: {}.", root.Uri());
    }
  }
}

void Listing::ForEach(const std::function<bool(DataFile)>& visit,
                      const std::function<bool(const std::string&)>& is_known) {
  for (const Location& root : roots_) {
    for (const Location& match : Expand(root)) {
      if (!Walk{*this, base_.value_or(match).Uri(), visit, is_known}.Visit(match, 0)) return;
    }
  }
}

std::vector<DataFile> Listing::All() {
  std::vector<DataFile> files;
  ForEach([&](DataFile file) {
    files.push_back(std::move(file));
    return true;
  });
  return files;
}

std::vector<Location> Listing::WatchedFolders() const {
  std::vector<Location> folders;
  for (const Location& root : roots_) {
    folders.push_back(IsGlob(root.path) ? FixedPart(root) : root);
    if (const SinkLog log(folders.back()); log.Exists()) folders.back() = log.folder();
  }
  return folders;
}

}  // namespace tailrace
