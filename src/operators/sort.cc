// Sorting, and ranking within sorted rows.
#include <algorithm>
#include <mutex>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>

#include "base/bytes.h"
#include "expr/evaluator.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "state/cold_store.h"

namespace tailrace {
namespace {

std::vector<ExprPtr> ExprsOf(const std::vector<plan::SortKey>& keys) {
  std::vector<ExprPtr> exprs;
  for (const plan::SortKey& key : keys) exprs.push_back(key.expr);
  return exprs;
}

// Each row becomes one byte string that sorts as the row should: its keys, its place in the input,
// its columns, and their length. What does not fit in memory is merged by RocksDB.
class SortOperator : public Operator {
 public:
  SortOperator(plan::Sort sort, const plan::Columns& input, const plan::Columns& output)
      : sort_(std::move(sort)),
        keys_(ExprsOf(sort_.keys), plan::IdsOf(input)),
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
    std::atomic<int64_t> rows_seen = 0;
    inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
      const ByteRows more =
          Encode(batch, chunk, batch.current_split[worker], rows_seen.fetch_add(chunk.rows));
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
  ByteRows Encode(Batch& batch, const Chunk& chunk, int64_t split, int64_t first_row) const {
    std::vector<ByteRows> keys;
    for (const ArrayPtr& column : keys_.Evaluate(chunk, batch.inputs).columns) {
      keys.push_back(EncodeRows(std::span(&column, 1), chunk.rows, true));
    }
    const ByteRows rows = EncodeRows(SelectColumns(chunk, output_).columns, chunk.rows, false);
    ByteRows items;
    std::string& item = items.tail();
    for (int64_t row = 0; row < chunk.rows; ++row) {
      for (size_t i = 0; i < keys.size(); ++i) {
        const std::string_view key = keys[i][row];
        item.push_back((key[0] == kEncodedNull) == sort_.keys[i].nulls_first ? 0 : 1);
        const size_t start = item.size();
        item.append(key.substr(1));
        if (!sort_.keys[i].descending) continue;
        for (char& byte : std::span(item).subspan(start)) byte = static_cast<char>(~byte);
      }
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
  Evaluator keys_;
  std::vector<int> output_;
  std::vector<TypePtr> types_;
};

class RankOperator : public Operator {
 public:
  RankOperator(const plan::Node& node, const plan::Rank& rank)
      : function_(rank.function),
        partition_(rank.partition_by, plan::IdsOf(node.inputs[0]->output)),
        order_(ExprsOf(rank.order_by), plan::IdsOf(node.inputs[0]->output)),
        output_(PositionsOf(node.output, InputThenNewColumns(node))) {}

  void Run(Batch& batch, const Consumer& out) override {
    std::optional<std::string> partition;
    std::string order;
    int32_t row_number = 0;
    int32_t rank = 0;
    int32_t dense_rank = 0;
    const int32_t& wanted = function_ == "rank"         ? rank
                            : function_ == "dense_rank" ? dense_rank
                                                        : row_number;
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      const auto encode = [&](const Evaluator& keys) {
        return EncodeRows(keys.Evaluate(chunk, batch.inputs).columns, chunk.rows, true);
      };
      const ByteRows partitions = encode(partition_);
      const ByteRows orders = encode(order_);
      std::vector<int32_t> numbers(chunk.rows);
      for (int64_t row = 0; row < chunk.rows; ++row) {
        if (partition != partitions[row]) {
          partition = partitions[row];
          row_number = dense_rank = 0;
        }
        if (++row_number == 1 || order != orders[row]) {
          order = orders[row];
          rank = row_number;
          ++dense_rank;
        }
        numbers[row] = wanted;
      }
      chunk.columns.push_back(std::make_shared<arrow::Int32Array>(
          chunk.rows, arrow::Buffer::FromVector(std::move(numbers))));
      out(worker, SelectColumns(chunk, output_));
    });
  }

 private:
  std::string function_;
  Evaluator partition_;
  Evaluator order_;
  std::vector<int> output_;
};

}  // namespace

OperatorPtr MakeSort(const plan::Sort& sort, const plan::Columns& input,
                     const plan::Columns& output) {
  return std::make_unique<SortOperator>(sort, input, output);
}

OperatorPtr MakeRank(const plan::Node& node) {
  return std::make_unique<RankOperator>(node, std::get<plan::Rank>(node.operation));
}

}  // namespace tailrace
