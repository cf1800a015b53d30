#include "operators/visits.h"

#include <numeric>

namespace tailrace {

Visits::Visits(Batch& batch, size_t key_columns, Arrival arrive)
    : batch_(batch), arrive_(std::move(arrive)), tables_(batch.resources.workers()) {
  if (batch.share.count == 1) return;
  between_hosts_.emplace(batch, [this, key_columns](int worker, Parcel& parcel) {
    std::vector<ArrayPtr>& columns = parcel.rows.columns;
    const Chunk keys{{columns.end() - static_cast<ptrdiff_t>(key_columns), columns.end()},
                     parcel.rows.rows};
    columns.resize(columns.size() - key_columns);
    arrive_(worker, std::move(parcel.rows), keys);
  });
}

void Visits::Bring(int worker, Chunk rows, const Chunk& keys) {
  if (!between_hosts_) return arrive_(worker, std::move(rows), keys);
  rows.columns.append_range(keys.columns);
  between_hosts_->RouteRows(worker, rows, EncodeRows(keys.columns, keys.rows, true));
}

void Visits::Visit(int worker, const ByteRows& keys, const Visitor& visit) {
  const int workers = static_cast<int>(tables_.size());
  // An exchange brings rows to the very worker that owns them.
  if (workers == 1 || between_hosts_) {
    std::vector<int32_t> rows(keys.size());
    std::ranges::iota(rows, 0);
    return visit(worker, keys, rows);
  }
  std::vector<std::vector<int32_t>> owned = DivideKeys(keys, workers);
  std::vector<ByteRows> their_keys(workers);
  for (int owner = 0; owner < workers; ++owner) {
    if (!owned[owner].empty()) their_keys[owner] = TakeKeys(keys, owned[owner]);
  }
  // It waits for an owner only once it has been to all those that were free.
  for (const bool waits : {false, true}) {
    for (int step = 0; step < workers; ++step) {
      const int owner = (worker + step) % workers;
      if (owned[owner].empty()) continue;
      std::unique_lock table(tables_[owner], std::try_to_lock);
      if (!table && !waits) continue;
      if (!table) table.lock();
      visit(owner, their_keys[owner], owned[owner]);
      owned[owner].clear();
    }
  }
}

void Visits::Finish(const std::function<void(int worker)>& finish) {
  between_hosts_ ? between_hosts_->Finish(finish) : batch_.ForEachWorker(finish);
}

}  // namespace tailrace
