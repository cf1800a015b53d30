#include "operators/exchange.h"

#include <numeric>
#include <utility>

#include "base/short_bytes.h"
#include "state/key_groups.h"

namespace tailrace {

void Parcel::AddKey(std::string_view key) {
  const size_t start = keys.bytes();
  keys.tail().resize_and_overwrite(
      start + key.size(), [&](char* base, size_t) { return CopyBytes(key, base + start) - base; });
  keys.EndRow();
}

Exchange::Exchange(Batch& batch, Receiver receive)
    : batch_(batch), receive_(std::move(receive)), inboxes_(batch.resources.workers()) {}

void Exchange::Send(int worker, std::vector<Parcel>& parcels) {
  const size_t capacity = 16 * inboxes_.size();
  for (int owner = 0; owner < std::ssize(inboxes_); ++owner) {
    if (parcels[owner].keys.size() == 0) continue;
    Inbox& inbox = inboxes_[owner];
    std::unique_lock lock(inbox.mutex);
    inbox.parcels.push_back(std::exchange(parcels[owner], {}));
    if (inbox.parcels.size() < capacity) continue;
    lock.unlock();
    const std::scoped_lock handling(inbox.handling);
    Drain(owner);
  }
  if (const std::unique_lock handling(inboxes_[worker].handling, std::try_to_lock); handling) {
    Drain(worker);
  }
}

void Exchange::SendRows(int worker, const Chunk& rows, ByteRows keys) {
  const int workers = static_cast<int>(inboxes_.size());
  std::vector<Parcel> parcels(workers);
  if (workers == 1) {
    parcels[0] = {std::move(keys), rows};
    return Send(worker, parcels);
  }
  const std::vector<std::vector<int32_t>> owned = Divide(keys, parcels);
  for (int owner = 0; owner < workers; ++owner) {
    if (!owned[owner].empty()) parcels[owner].rows = KeepRows(rows, owned[owner]);
  }
  Send(worker, parcels);
}

void Exchange::Visit(int worker, const ByteRows& keys, const Visitor& visit) {
  const int workers = static_cast<int>(inboxes_.size());
  if (workers == 1) {
    std::vector<int32_t> rows(keys.size());
    std::ranges::iota(rows, 0);
    return visit(0, keys, rows);
  }
  std::vector<Parcel> parcels(workers);
  std::vector<std::vector<int32_t>> owned = Divide(keys, parcels);
  // It waits for an owner only once it has been to all those that were free.
  for (const bool waits : {false, true}) {
    for (int step = 0; step < workers; ++step) {
      const int owner = (worker + step) % workers;
      if (owned[owner].empty()) continue;
      std::unique_lock handling(inboxes_[owner].handling, std::try_to_lock);
      if (!handling && !waits) continue;
      if (!handling) handling.lock();
      visit(owner, parcels[owner].keys, owned[owner]);
      owned[owner].clear();
    }
  }
}

std::vector<std::vector<int32_t>> Exchange::Divide(const ByteRows& keys,
                                                   std::vector<Parcel>& parcels) const {
  const int workers = static_cast<int>(inboxes_.size());
  const std::vector<uint64_t> hashes = HashKeys(keys);
  std::vector<std::vector<int32_t>> owned(workers);
  for (auto& rows : owned) rows.reserve(hashes.size() / workers * 9 / 8);
  for (int32_t row = 0; row < keys.size(); ++row)
    owned[OwnerOf(GroupOf(hashes[row]), workers)].push_back(row);
  for (int owner = 0; owner < workers; ++owner) {
    parcels[owner].keys.tail().reserve(keys.bytes() / workers * 9 / 8);
    for (const int32_t row : owned[owner]) parcels[owner].AddKey(keys[row]);
  }
  return owned;
}

void Exchange::Drain(int owner) {
  Inbox& inbox = inboxes_[owner];
  std::unique_lock lock(inbox.mutex);
  std::deque<Parcel> parcels = std::exchange(inbox.parcels, {});
  lock.unlock();
  for (; !parcels.empty(); parcels.pop_front()) {
    batch_.FailIfCancelled();
    receive_(owner, parcels.front());
  }
}

void Exchange::Finish(const std::function<void(int owner)>& finish) {
  batch_.ForEachWorker([&](int owner) {
    Drain(owner);
    finish(owner);
  });
}

}  // namespace tailrace
