// The two escapings that paths of data files go through.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

// "column=value", as Hive names a partition's folder. An empty value is taken for null.
std::string PartitionFolder(std::string_view column, const std::optional<std::string>& value);
// The reverse; nullopt if the name is not of that form.
std::optional<std::pair<std::string, std::optional<std::string>>> ParsePartitionFolder(
    std::string_view name);

// A path as a URI, and back. Slashes stay, and `+` is not a space.
std::string UriEncode(std::string_view path);
std::string UriDecode(std::string_view uri);

}  // namespace tailrace
