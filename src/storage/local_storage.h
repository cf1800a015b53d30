#pragma once

#include <memory>

#include "storage/storage.h"

namespace tailrace {

// This machine's file system.
const std::shared_ptr<Storage>& LocalStorage();

}  // namespace tailrace
