#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "runtime/time_series.h"

namespace tailrace {

// Lets queries' charts outlive a crash of their engine. Each engine is forked from the process that
// made this, and sends it their figures. The next one finds those in its own copy of this.
class HistoryRelay {
 public:
  using Key = size_t;

  HistoryRelay();
  HistoryRelay(const HistoryRelay&) = delete;
  HistoryRelay& operator=(const HistoryRelay&) = delete;
  ~HistoryRelay();

  // For an engine, on any thread. Send never waits: if the parent lags, the point is lost.
  TimeSeries Inherited(Key key) const;
  void Send(Key key, const TimeSeries::Point& point) const;

  // For the parent: takes in what has been sent.
  void Collect();

 private:
  struct Kept {
    TimeSeries series;
    int64_t latest = 0;
  };

  int pipe_[2];
  std::map<Key, Kept> kept_;
};

}  // namespace tailrace
