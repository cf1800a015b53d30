#include "runtime/figures.h"

#include <algorithm>

namespace tailrace {

void Figures::Add(const Figures& other) {
  for (size_t i = 0; i < input_rows.size(); ++i) input_rows[i] += other.input_rows.at(i);
  for (size_t i = 0; i < event_times.size(); ++i) event_times[i].Add(other.event_times.at(i));
  for (size_t i = 0; i < states.size(); ++i) {
    const State& more = other.states.at(i);
    states[i].total += more.total;
    states[i].updated += more.updated;
    states[i].removed += more.removed;
    states[i].dropped += more.dropped;
    states[i].memory_bytes += more.memory_bytes;
    states[i].spilled |= more.spilled;
  }
  output_rows += other.output_rows;
  next_timer = std::min(next_timer, other.next_timer);
  hosts.append_range(other.hosts);
}

}  // namespace tailrace
