#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "operators/operator.h"
#include "types/row_codec.h"

namespace tailrace {

// Keys, each with a row or with a packed value.
struct Parcel {
  void AddKey(std::string_view key);

  ByteRows keys;
  Chunk rows;
  ByteRows values;
};

// Brings keys to the worker that owns them, for one batch. It is the only place where rows cross
// between workers.
//
// A worker handles its own inbox whenever it sends. A sender that finds another's inbox full
// handles it in the owner's place, which bounds memory and never waits for an idle thread.
class Exchange {
 public:
  // Never called with the same owner at once.
  using Receiver = std::function<void(int owner, Parcel& parcel)>;

  Exchange(Batch& batch, Receiver receive);

  // `parcels` has one for each owner, and is left empty.
  void Send(int worker, std::vector<Parcel>& parcels);
  void SendRows(int worker, const Chunk& rows, ByteRows keys);

  // For a sender that needs an answer, or that would send much that is not needed: calls `visit` in
  // each owner's place, with its keys and their rows, and returns when all have been called.
  using Visitor =
      std::function<void(int owner, const ByteRows& keys, std::span<const int32_t> rows)>;
  void Visit(int worker, const ByteRows& keys, const Visitor& visit);

  // After the last Send: has each owner handle what is left, and then run `finish`.
  void Finish(const std::function<void(int owner)>& finish);

 private:
  struct Inbox {
    std::mutex handling;
    std::mutex mutex;
    std::deque<Parcel> parcels;
  };

  // Fills a parcel's keys for each owner, and returns their rows.
  std::vector<std::vector<int32_t>> Divide(const ByteRows& keys,
                                           std::vector<Parcel>& parcels) const;
  void Drain(int owner);

  Batch& batch_;
  Receiver receive_;
  std::vector<Inbox> inboxes_;
};

}  // namespace tailrace
