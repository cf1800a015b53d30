#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "operators/operator.h"
#include "types/row_codec.h"

namespace tailrace {

class Channel;

// Keys, each with a row or with a packed value. Rows can also come alone.
struct Parcel {
  void AddKey(std::string_view key);
  int64_t size() const { return std::max(keys.size(), rows.rows); }

  ByteRows keys;
  Chunk rows;
  ByteRows values;
};

// For each of so many owners, the positions of its keys.
std::vector<std::vector<int32_t>> DivideKeys(const ByteRows& keys, int owners);
ByteRows TakeKeys(const ByteRows& keys, std::span<const int32_t> rows);

// Brings keys to the worker that owns them, for one batch. It is the only place where rows cross
// between workers, or between the hosts of a cluster.
//
// A worker handles its own inbox whenever it sends. A sender that finds another's inbox full
// handles it in the owner's place, which bounds memory and never waits for an idle thread. What
// comes from other hosts is put into the inboxes by the same rule.
class Exchange {
 public:
  // Never called with the same worker at once.
  using Receiver = std::function<void(int worker, Parcel& parcel)>;

  Exchange(Batch& batch, Receiver receive);
  ~Exchange();

  // The workers of all hosts.
  int owners() const { return static_cast<int>(inboxes_.size()) * batch_.share.count; }
  int OwnerOfKey(std::string_view key) const;
  bool IsHere(int owner) const { return owner / std::ssize(inboxes_) == batch_.share.index; }

  // `parcels` has one for each owner, and is left empty.
  void Send(int worker, std::vector<Parcel>& parcels);
  void SendRows(int worker, const Chunk& rows, ByteRows keys);
  // The same, but the keys stay behind.
  void RouteRows(int worker, const Chunk& rows, const ByteRows& keys);
  // To the one worker that gathers what has no key.
  void SendToKeeper(int worker, Parcel parcel);

  // After the last Send: has each worker handle what is left, and then run `finish`.
  void Finish(const std::function<void(int worker)>& finish = [](int) {});

 private:
  struct Inbox {
    std::mutex handling;
    std::mutex mutex;
    std::deque<Parcel> parcels;
  };

  void Post(int worker, Parcel parcel);
  void Drain(int worker);
  void DrainIfFree(int worker);

  Batch& batch_;
  Receiver receive_;
  std::vector<Inbox> inboxes_;
  std::unique_ptr<Channel> channel_;  // Last, as its thread uses the rest.
};

}  // namespace tailrace
