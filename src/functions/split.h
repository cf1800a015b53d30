#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace tailrace {

// Hands `take` the pieces of `text` between matches of a regular expression: at most `limit`, if
// that is positive. `take` may not use a regular expression itself.
void SplitByPattern(std::string_view text, std::string_view pattern, int32_t limit,
                    const std::function<void(std::string_view)>& take);

}  // namespace tailrace
