#pragma once

#include <functional>
#include <string>

#include "storage/storage.h"

namespace tailrace {

// Storage::Watch for a local folder. All watches share one thread, which sleeps in the kernel.
// `changed` is never called once the handle is gone. Null if the kernel will not watch the folder.
StorageHandle WatchLocalFolder(const std::string& folder,
                               std::function<void(std::string_view)> changed);

}  // namespace tailrace
