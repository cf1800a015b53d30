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

  // After the last Send: has each owner handle what is left, and then run `finish`.
  void Finish(const std::function<void(int owner)>& finish);

 private:
  struct Inbox {
    std::mutex handling;
    std::mutex mutex;
    std::deque<Parcel> parcels;
  };

  void Drain(int owner);

  Batch& batch_;
  Receiver receive_;
  std::vector<Inbox> inboxes_;
};

}  // namespace tailrace
