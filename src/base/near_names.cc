#include "base/near_names.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

namespace tailrace {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  constexpr size_t kLongestCompared = 100;
  a = a.substr(0, kLongestCompared);
  b = b.substr(0, kLongestCompared);
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j]);
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j + 1] + 1});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string NearNames(std::string_view name, std::vector<std::string> candidates) {
  std::vector<std::pair<size_t, size_t>> ranked;
  for (size_t i = 0; i < candidates.size(); ++i) {
    ranked.emplace_back(EditDistance(name, candidates[i]), i);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min<size_t>(ranked.size(), 5));
  return absl::StrJoin(ranked, ", ", [&](std::string* out, const auto& entry) {
    out->append(candidates[entry.second]);
  });
}

}  // namespace tailrace
