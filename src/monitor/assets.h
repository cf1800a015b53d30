#pragma once

#include <optional>
#include <string_view>

namespace tailrace::monitor {

// A file of the page. All are inside the binary.
struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view bytes;
};

std::optional<Asset> FindAsset(std::string_view path);

}  // namespace tailrace::monitor
