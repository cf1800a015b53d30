#include "operators/exchange.h"

#include <utility>

#include "state/key_groups.h"

namespace tailrace {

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
  const std::vector<uint64_t> hashes = HashKeys(keys);
  std::vector<std::vector<int32_t>> owned(workers);
  for (int32_t row = 0; row < rows.rows; ++row) {
    owned[OwnerOf(GroupOf(hashes[row]), workers)].push_back(row);
  }
  for (int owner = 0; owner < workers; ++owner) {
    if (owned[owner].empty()) continue;
    parcels[owner].keys.tail().reserve(keys.bytes() / workers * 9 / 8);
    for (const int32_t row : owned[owner]) parcels[owner].keys.Add(keys[row]);
    parcels[owner].rows = KeepRows(rows, owned[owner]);
  }
  Send(worker, parcels);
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
