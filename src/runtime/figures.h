#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operators/watermark.h"

namespace tailrace {

// What a plan's operators did in a batch, and hold after it. Each list is in the plan's order.
struct Figures {
  struct State {
    std::string name;
    int64_t total, updated, removed, dropped, memory_bytes;
    bool spilled;
  };
  // One host's part, on a cluster.
  struct Host {
    std::string node;
    int64_t input_rows = 0;
    int64_t exchanged_rows = 0;  // Those that came to it by their key.
    int64_t bytes_sent = 0;
    int64_t state_keys = 0;
    int64_t state_bytes = 0;
  };

  std::vector<int64_t> input_rows;  // For each source.
  std::vector<WatermarkOperator::Seen> event_times;
  std::vector<State> states;
  int64_t output_rows = 0;
  int64_t next_timer = kNever;  // When, by the clock, some operator is next due.
  std::vector<Host> hosts;

  // Adds another host's.
  void Add(const Figures& other);
};

}  // namespace tailrace
