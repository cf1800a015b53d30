#include "runtime/checkpoint_damage.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/journal_files.h"
#include "state/key_groups.h"

namespace tailrace {

std::vector<std::string> FindDamage(const Location& checkpoint, int64_t newest) {
  std::vector<std::string> found;
  const auto attempt = [&](const auto& read) {
    try {
      read();
    } catch (const Error& error) {
      if (!std::ranges::contains(found, error.what())) found.emplace_back(error.what());
    }
  };
  const auto read_segments = [&](const std::vector<Segment>& segments) {
    for (const Segment& segment : segments) {
      attempt([&] {
        const SegmentsReader reader(checkpoint / "state", {&segment, 1});
        for (int group = 0; group < kKeyGroups; ++group) reader.Read(group, [](const auto&) {});
      });
    }
  };
  attempt([&] {
    const JournalRecord last = ReadRecord(checkpoint, newest);
    for (const auto& [id, state] : last.states) read_segments(state.base.segments);
    for (const int64_t number : NumbersIn(checkpoint / "journal")) {
      if (number > newest || (number < last.replay_from && number != newest)) continue;
      attempt([&] {
        for (const auto& [id, state] : ReadRecord(checkpoint, number).states)
          read_segments(state.changes);
      });
    }
    // This finds the gaps.
    ReplayJournal(checkpoint, newest);
  });
  return found;
}

}  // namespace tailrace
