#include "storage/folder_watcher.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <thread>

namespace tailrace {
namespace {

class FolderWatcher {
 public:
  FolderWatcher() {
    if (descriptor_ >= 0) std::thread([this] { Serve(); }).detach();
  }

  StorageHandle Add(const std::string& folder, std::function<void(std::string_view)> changed) {
    const std::scoped_lock lock(mutex_);
    const int watch = inotify_add_watch(descriptor_, folder.c_str(),
                                        IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE | IN_ONLYDIR);
    if (watch < 0) return nullptr;
    const auto entry = callbacks_.emplace(watch, std::move(changed));
    return {this, [this, entry, watch](void*) {
              const std::scoped_lock lock(mutex_);
              callbacks_.erase(entry);
              if (!callbacks_.contains(watch)) inotify_rm_watch(descriptor_, watch);
            }};
  }

 private:
  void Serve() {
    alignas(inotify_event) std::array<char, 16384> events;
    while (true) {
      const ssize_t size = read(descriptor_, events.data(), events.size());
      if (size < 0 && errno != EINTR) return;
      for (ssize_t at = 0; at < size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(&events[at]);
        Dispatch(event);
        at += sizeof(event) + event.len;
      }
    }
  }

  void Dispatch(const inotify_event& event) {
    // A file that was just created is not written yet, and dot-files are temporary.
    if (event.mask == IN_CREATE || (event.len > 0 && event.name[0] == '.')) return;
    const std::scoped_lock lock(mutex_);
    auto [first, last] = event.mask & IN_Q_OVERFLOW
                             ? std::pair(callbacks_.begin(), callbacks_.end())
                             : callbacks_.equal_range(event.wd);
    for (; first != last; ++first) first->second(event.len > 0 ? event.name : "");
  }

  const int descriptor_ = inotify_init1(IN_CLOEXEC);
  std::mutex mutex_;
  std::multimap<int, std::function<void(std::string_view)>> callbacks_;
};

}  // namespace

StorageHandle WatchLocalFolder(const std::string& folder,
                               std::function<void(std::string_view)> changed) {
  // Never destroyed, since its thread runs until the process ends.
  static auto* const watcher = new FolderWatcher();
  return watcher->Add(folder, std::move(changed));
}

}  // namespace tailrace
