#include "connectors/file/new_files.h"

#include <algorithm>

#include "base/clock.h"

namespace tailrace {

NewFiles::NewFiles(Listing listing, std::function<bool(const std::string&)> is_known,
                   std::function<void()> wake)
    : listing_(std::move(listing)), is_known_(std::move(is_known)), wake_(std::move(wake)) {}

void NewFiles::Watch(const Listing::Folder& folder, bool is_data) {
  constexpr size_t kMostWatches = 4096;
  constexpr size_t kMostNames = 100'000;
  const std::string& path = folder.location.path;
  if (watched_.size() >= kMostWatches || watched_.contains(path)) return;
  StorageHandle watch = folder.location->Watch(path, [this, path, is_data](std::string_view name) {
    {
      const std::scoped_lock lock(mutex_);
      // A name such as _spark_metadata changes what the folder's other files mean.
      const bool is_plain =
          is_data && !name.empty() && name != "_spark_metadata" && appeared_.size() < kMostNames;
      is_plain ? void(appeared_.emplace(path, name)) : void(lost_track_ = true);
    }
    wake_();
  });
  watched_[path] = {folder, std::move(watch)};
}

std::vector<DataFile> NewFiles::Find() {
  std::unique_lock lock(mutex_);
  const auto appeared = std::exchange(appeared_, {});
  const int64_t began = SystemClock().Now();
  const bool walks = std::exchange(lost_track_, false) || began >= next_walk_;
  lock.unlock();

  std::vector<DataFile> files;
  std::set<std::string> found;  // A new folder's files can be named on their own too.
  const auto take = [&](DataFile file) {
    if (file.size > 0 && (walks || found.insert(file.uri).second)) files.push_back(std::move(file));
    return true;
  };
  const Listing::Visitor visitor{take, is_known_, std::bind_front(&NewFiles::Watch, this)};
  if (!walks) {
    for (const auto& [path, name] : appeared)
      listing_.Revisit(watched_.at(path).first, name, visitor);
    return files;
  }
  listing_.ForEach(visitor);
  // Walking takes at most a two-hundredth of a core, however many files there are. On an object
  // store it is mostly waiting, but each request is charged for.
  const int64_t took = SystemClock().Now() - began;
  // Walks that find nothing are spaced out: the folder is quiet, or its watch misses nothing.
  least_pause_ =
      std::clamp(files.empty() ? 2 * least_pause_ : 0, kMicrosPerSecond / 10, kMicrosPerSecond / 2);
  next_walk_ = began + took +
               (listing_.IsRemote() ? std::clamp(4 * took, kMicrosPerSecond, 60 * kMicrosPerSecond)
                                    : std::clamp(200 * took, least_pause_, 30 * kMicrosPerSecond));
  return files;
}

int64_t NewFiles::PollMicros() const {
  return std::max<int64_t>(0, next_walk_ - SystemClock().Now());
}

}  // namespace tailrace
