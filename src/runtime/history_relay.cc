#include "runtime/history_relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <system_error>
#include <tuple>

namespace tailrace {
namespace {

struct Message {
  HistoryRelay::Key key;
  TimeSeries::Point point;
};
// So it crosses a pipe whole or not at all, even if its sender is killed.
static_assert(std::is_trivially_copyable_v<Message> && sizeof(Message) <= PIPE_BUF);

constexpr size_t kMostKept = 200;

}  // namespace

HistoryRelay::HistoryRelay() {
  if (pipe2(pipe_, O_CLOEXEC | O_NONBLOCK) != 0)
    throw std::system_error(errno, std::generic_category(), "Cannot make a pipe");
}

HistoryRelay::~HistoryRelay() {
  for (const int end : pipe_) close(end);
}

TimeSeries HistoryRelay::Inherited(Key key) const {
  const auto found = kept_.find(key);
  return found == kept_.end() ? TimeSeries() : found->second.series;
}

void HistoryRelay::Send(Key key, const TimeSeries::Point& point) const {
  const Message message{key, point};
  std::ignore = write(pipe_[1], &message, sizeof message);
}

void HistoryRelay::Collect() {
  for (Message message{}; read(pipe_[0], &message, sizeof message) == sizeof message;) {
    Kept& kept = kept_[message.key];
    kept.series.Add(kept.latest = message.point.time, message.point.tally);
    if (kept_.size() > kMostKept)
      kept_.erase(
          std::ranges::min_element(kept_, {}, [](auto& entry) { return entry.second.latest; }));
  }
}

}  // namespace tailrace
