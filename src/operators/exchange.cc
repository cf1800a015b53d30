#include "operators/exchange.h"

#include <utility>

#include "base/short_bytes.h"
#include "formats/arrow_wire.h"
#include "operators/peers.h"
#include "state/key_groups.h"

namespace tailrace {

void Parcel::AddKey(std::string_view key) {
  const size_t start = keys.bytes();
  keys.tail().resize_and_overwrite(
      start + key.size(), [&](char* base, size_t) { return CopyBytes(key, base + start) - base; });
  keys.EndRow();
}

std::vector<std::vector<int32_t>> DivideKeys(const ByteRows& keys, int owners) {
  const std::vector<uint64_t> hashes = HashKeys(keys);
  std::vector<std::vector<int32_t>> owned(owners);
  for (auto& rows : owned) rows.reserve(hashes.size() / owners * 9 / 8);
  for (int32_t row = 0; row < keys.size(); ++row)
    owned[OwnerOf(GroupOf(hashes[row]), owners)].push_back(row);
  return owned;
}

ByteRows TakeKeys(const ByteRows& keys, std::span<const int32_t> rows) {
  Parcel taken;
  taken.keys.tail().reserve(keys.bytes() / keys.size() * rows.size() * 9 / 8);
  for (const int32_t row : rows) taken.AddKey(keys[row]);
  return std::move(taken.keys);
}

Exchange::Exchange(Batch& batch, Receiver receive)
    : batch_(batch), receive_(std::move(receive)), inboxes_(batch.resources.workers()) {
  if (batch.share.count == 1) return;
  channel_ = std::make_unique<Channel>(*batch.peers, [this](std::string_view pieces) {
    for (WireReader in(pieces); !in.bytes.done();) {
      const int worker = in.Take<int>();
      Post(worker, in.Take<Parcel>());
    }
  });
}

Exchange::~Exchange() = default;

int Exchange::OwnerOfKey(std::string_view key) const {
  return OwnerOf(GroupOf(HashKey(key)), owners());
}

void Exchange::Send(int worker, std::vector<Parcel>& parcels) {
  const int workers = static_cast<int>(inboxes_.size());
  for (int owner = 0; owner < owners(); ++owner) {
    if (parcels[owner].size() == 0) continue;
    Parcel parcel = std::exchange(parcels[owner], {});
    if (IsHere(owner)) {
      Post(owner % workers, std::move(parcel));
      continue;
    }
    WireWriter out;
    out.Put(owner % workers, parcel);
    channel_->Send(owner / workers, out.bytes);
  }
  DrainIfFree(worker);
}

void Exchange::SendRows(int worker, const Chunk& rows, ByteRows keys) {
  std::vector<Parcel> parcels(owners());
  if (owners() == 1) {
    parcels[0] = {std::move(keys), rows};
    return Send(worker, parcels);
  }
  const std::vector<std::vector<int32_t>> owned = DivideKeys(keys, owners());
  for (int owner = 0; owner < owners(); ++owner) {
    if (!owned[owner].empty())
      parcels[owner] = {TakeKeys(keys, owned[owner]), KeepRows(rows, owned[owner])};
  }
  Send(worker, parcels);
}

void Exchange::RouteRows(int worker, const Chunk& rows, const ByteRows& keys) {
  std::vector<Parcel> parcels(owners());
  const std::vector<std::vector<int32_t>> owned = DivideKeys(keys, owners());
  for (int owner = 0; owner < owners(); ++owner) {
    if (!owned[owner].empty()) parcels[owner].rows = KeepRows(rows, owned[owner]);
  }
  Send(worker, parcels);
}

void Exchange::SendToKeeper(int worker, Parcel parcel) {
  std::vector<Parcel> parcels(owners());
  parcels[OwnerOfKey("")] = std::move(parcel);
  Send(worker, parcels);
}

void Exchange::Post(int worker, Parcel parcel) {
  Inbox& inbox = inboxes_[worker];
  std::unique_lock lock(inbox.mutex);
  inbox.parcels.push_back(std::move(parcel));
  if (inbox.parcels.size() < 16 * inboxes_.size()) return;
  lock.unlock();
  const std::scoped_lock handling(inbox.handling);
  Drain(worker);
}

void Exchange::DrainIfFree(int worker) {
  if (const std::unique_lock handling(inboxes_[worker].handling, std::try_to_lock); handling)
    Drain(worker);
}

void Exchange::Drain(int worker) {
  Inbox& inbox = inboxes_[worker];
  std::unique_lock lock(inbox.mutex);
  std::deque<Parcel> parcels = std::exchange(inbox.parcels, {});
  lock.unlock();
  for (; !parcels.empty(); parcels.pop_front()) {
    batch_.FailIfCancelled();
    batch_.exchanged += parcels.front().size();
    receive_(worker, parcels.front());
  }
}

void Exchange::Finish(const std::function<void(int worker)>& finish) {
  if (channel_) {
    channel_->EndSending();
    while (channel_->AwaitMore()) batch_.ForEachWorker([&](int worker) { DrainIfFree(worker); });
  }
  batch_.ForEachWorker([&](int worker) {
    Drain(worker);
    finish(worker);
  });
}

}  // namespace tailrace
