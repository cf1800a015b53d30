#pragma once

#include <atomic>
#include <cstdint>

#include "base/malformed.h"

namespace tailrace {

// What a function may depend on besides its arguments. These are journalled with each batch, and
// never folded into a plan.
struct BatchInputs {
  int64_t timestamp_micros = 0;  // current_timestamp()
  uint64_t random_seed = 0;
  // Random functions draw one number from it for each chunk, so that chunks differ.
  mutable std::atomic<uint64_t> random_draws = 0;
  // Both may be null.
  MalformedRecords* malformed = nullptr;
  const std::atomic<bool>* cancelled = nullptr;
  // As in Spark, a stream's batches pay no heed to the seed that a user gave.
  bool keeps_seeds = false;
};

}  // namespace tailrace
