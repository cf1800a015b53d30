// Aggregates that keep many values. The blob is their encodings, one after another.
#include <algorithm>

#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "types/compare.h"
#include "types/row_codec.h"

namespace tailrace::aggregates {
namespace {

class CollectList : public Accumulator {
 public:
  explicit CollectList(const AggregateSignature& signature) {
    argument_types = signature.types;
    type = ArrayType(signature.types[0], false);
    nullable = false;
    has_blob = true;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const override {
    const ByteRows values = EncodeRows(args, cells.size(), as_keys_);
    ForEachValidRow(args, cells.size(), [&](int64_t row) { Add(cells, row, values[row], arena); });
  }

  void Merge(const Cells& cells, std::span<const PackedCell> others, Arena& arena) const override {
    for (int64_t row = 0; row < cells.size(); ++row) Add(cells, row, others[row].blob, arena);
  }

  ArrayPtr Finish(const Cells& cells) const override {
    ByteRows lists;
    for (int64_t row = 0; row < cells.size(); ++row) {
      lists.tail().push_back(kEncodedValue);
      AppendResult(cells.blob(row).view(), lists.tail());
      lists.tail().push_back(kEndOfList);
      lists.EndRow();
    }
    std::vector<const char*> cursors(cells.size());
    for (int64_t row = 0; row < cells.size(); ++row) cursors[row] = lists[row].data();
    return DecodeColumn(type, cursors);
  }

 protected:
  virtual void Add(const Cells& cells, int64_t row, std::string_view values, Arena& arena) const {
    cells.blob(row).Append(values, arena);
  }
  virtual void AppendResult(std::string_view values, std::string& out) const { out.append(values); }

  bool as_keys_ = false;
};

// Repeats are removed whenever the blob has doubled, which costs O(log n) a value. The fixed state
// is the blob's size when that was last done.
class CollectSet : public CollectList {
 public:
  explicit CollectSet(const AggregateSignature& signature) : CollectList(signature) {
    if (!IsOrderable(*signature.types[0])) FailArgumentType(signature, 0, "free of maps");
    fixed_bytes = sizeof(uint64_t);
    as_keys_ = true;
  }

 protected:
  void Add(const Cells& cells, int64_t row, std::string_view values, Arena& arena) const override {
    Blob& blob = cells.blob(row);
    blob.Append(values, arena);
    auto& distinct_bytes = cells.fixed<uint64_t>(row);
    if (blob.size() < 2 * distinct_bytes + 128) return;
    std::string distinct;
    AppendResult(blob.view(), distinct);
    blob.Assign(distinct, arena);
    distinct_bytes = distinct.size();
  }

  void AppendResult(std::string_view values, std::string& out) const override {
    for (const std::string_view value : Distinct(values)) out.append(value);
  }

  std::vector<std::string_view> Distinct(std::string_view values) const {
    std::vector<std::string_view> each;
    for (const char* cursor = values.begin(); cursor != values.end(); cursor = each.back().end()) {
      const char* end = cursor;
      for (const TypePtr& argument : argument_types) end = SkipEncoded(*argument, end);
      each.emplace_back(cursor, end);
    }
    std::ranges::sort(each);
    each.erase(std::ranges::unique(each).begin(), each.end());
    return each;
  }
};

class CountDistinct : public CollectSet {
 public:
  explicit CountDistinct(const AggregateSignature& signature) : CollectSet(signature) {
    type = arrow::int64();
  }

  ArrayPtr Finish(const Cells& cells) const override {
    return BuildColumn<int64_t>(
        type, cells.size(), [&](int64_t row) { return Distinct(cells.blob(row).view()).size(); });
  }
};

}  // namespace

std::vector<Entry> Collections() {
  return {
      {"array_agg", 1, 1, Make<CollectList>},
      {"collect_list", 1, 1, Make<CollectList>},
      {"collect_set", 1, 1, Make<CollectSet>},
      {"count_distinct", 1, 1000, Make<CountDistinct>},
  };
}

}  // namespace tailrace::aggregates
