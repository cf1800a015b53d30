#include <algorithm>
#include <mutex>

#include "base/bytes.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/sort_keys.h"
#include "state/cold_store.h"

namespace tailrace {
namespace {

// Each row becomes one byte string that sorts as the row should: its keys, its place in the input,
// its columns, and their length. What does not fit in memory is merged by RocksDB.
class SortOperator : public Operator {
 public:
  SortOperator(plan::Sort sort, const std::vector<ExprPtr>& spread_by, const plan::Columns& input,
               const plan::Columns& output)
      : sort_(std::move(sort)),
        keys_(sort_.keys, input),
        spread_by_(spread_by, plan::IdsOf(input)),
        output_(PositionsOf(output, input)),
        types_(plan::TypesOf(output)) {}

  void Run(Batch& batch, const Consumer& out) override {
    std::mutex mutex;
    ByteRows items;
    Reservation reservation(batch.resources.budget);
    std::optional<ColdStore> cold;
    const auto spill = [&] {
      cold->PutSorted([&](const ColdStore::Put& put) {
        for (const std::string_view item : Sorted(items)) put(item, "");
      });
      items = {};
    };
    Gather(batch, [&](const ByteRows& more) {
      const std::scoped_lock lock(mutex);
      for (int64_t row = 0; row < more.size(); ++row) items.Add(more[row]);
      if (sort_.limit && items.size() / 2 > std::max(*sort_.limit, kChunkRows)) {
        ByteRows best;
        for (const std::string_view item : Sorted(items)) best.Add(item);
        items = std::move(best);
      }
      if (reservation.Resize(2 * static_cast<int64_t>(items.bytes()) + 32 * items.size())) return;
      if (!cold) cold.emplace();
      spill();
    });

    if (!cold) return EmitRows(batch, Sorted(items), out);
    spill();
    cold->ScanKeys("", "\xff",
                   [&](const ByteRows& stored) { EmitRows(batch, Views(stored), out); });
  }

 private:
  // Gives `take` the items that are this host's to sort, from several threads.
  void Gather(Batch& batch, const std::function<void(const ByteRows&)>& take) {
    std::optional<Exchange> between_hosts;
    if (batch.share.count > 1)
      between_hosts.emplace(batch, [&](int, const Parcel& parcel) { take(parcel.keys); });
    std::atomic<int64_t> rows_seen = int64_t{batch.share.index} << 48;
    inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
      const ByteRows items =
          Encode(batch, chunk, batch.current_split[worker], rows_seen.fetch_add(chunk.rows));
      if (!between_hosts) return take(items);
      const ByteRows keys =
          EncodeRows(spread_by_.Evaluate(chunk, batch.inputs).columns, chunk.rows, true);
      std::vector<Parcel> parcels(between_hosts->owners());
      for (int64_t row = 0; row < chunk.rows; ++row)
        parcels[between_hosts->OwnerOfKey(keys[row])].AddKey(items[row]);
      between_hosts->Send(worker, parcels);
    });
    if (between_hosts) between_hosts->Finish();
  }

  ByteRows Encode(Batch& batch, const Chunk& chunk, int64_t split, int64_t first_row) const {
    const ByteRows keys = keys_.Encode(chunk, batch.inputs);
    const ByteRows rows = EncodeRows(SelectColumns(chunk, output_).columns, chunk.rows, false);
    ByteRows items;
    std::string& item = items.tail();
    for (int64_t row = 0; row < chunk.rows; ++row) {
      item.append(keys[row]);
      AppendEncodedLong(split, item);
      AppendEncodedLong(first_row + row, item);
      item.append(rows[row]).append(BytesOf(static_cast<uint32_t>(rows[row].size())));
      items.EndRow();
    }
    return items;
  }

  static std::vector<std::string_view> Views(const ByteRows& items) {
    std::vector<std::string_view> views(items.size());
    for (int64_t row = 0; row < items.size(); ++row) views[row] = items[row];
    return views;
  }

  std::vector<std::string_view> Sorted(const ByteRows& items) const {
    std::vector<std::string_view> views = Views(items);
    if (sort_.limit && *sort_.limit < items.size()) {
      std::ranges::nth_element(views, views.begin() + *sort_.limit);
      views.resize(*sort_.limit);
    }
    std::ranges::sort(views);
    return views;
  }

  void EmitRows(Batch& batch, const std::vector<std::string_view>& items,
                const Consumer& out) const {
    batch.current_split[0] = batch.splits_begun++;
    std::vector<const char*> cursors;
    for (const std::string_view& item : items) {
      const char* end = item.end() - sizeof(uint32_t);
      cursors.push_back(end - LoadUnaligned<uint32_t>(end));
      if (cursors.size() < kChunkRows && &item != &items.back()) continue;
      batch.FailIfCancelled();
      out(0, DecodeRows(types_, cursors));
      cursors.clear();
    }
  }

  plan::Sort sort_;
  SortKeys keys_;
  Evaluator spread_by_;
  std::vector<int> output_;
  std::vector<TypePtr> types_;
};

}  // namespace

OperatorPtr MakeSort(const plan::Sort& sort, const std::vector<ExprPtr>& spread_by,
                     const plan::Columns& input, const plan::Columns& output) {
  return std::make_unique<SortOperator>(sort, spread_by, input, output);
}

}  // namespace tailrace
