#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "operators/exchange.h"

namespace tailrace {

// For an operator that needs an answer about its keys, or that would send much that is not needed.
// Its rows stay where they are, and their worker goes to each owner's table in turn. Only between
// hosts do the rows move.
class Visits {
 public:
  // Gets rows with their keys' columns. Never called with the same worker at once.
  using Arrival = std::function<void(int worker, Chunk rows, const Chunk& keys)>;
  using Visitor =
      std::function<void(int owner, const ByteRows& keys, std::span<const int32_t> rows)>;

  Visits(Batch& batch, size_t key_columns, Arrival arrive);

  // Has the rows arrive on the hosts that own their keys.
  void Bring(int worker, Chunk rows, const Chunk& keys);
  // For rows that have arrived: calls `visit` in each owner's place, with its keys and their rows.
  void Visit(int worker, const ByteRows& keys, const Visitor& visit);
  // After the last Bring: waits for all rows to arrive, and has each worker run `finish`.
  void Finish(const std::function<void(int worker)>& finish);

 private:
  Batch& batch_;
  Arrival arrive_;
  std::vector<std::mutex> tables_;
  std::optional<Exchange> between_hosts_;
};

}  // namespace tailrace
