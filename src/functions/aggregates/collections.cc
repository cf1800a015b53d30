// Aggregates that keep many values. The blob is their encodings, one after another.
#include <algorithm>

#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "functions/rows.h"
#include "types/column_builder.h"
#include "types/compare.h"
#include "types/row_codec.h"
#include "types/text.h"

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

// The blob holds each row's order keys and then its value.
class ListAgg : public CollectList {
 public:
  explicit ListAgg(const AggregateSignature& signature)
      : CollectList(signature), descending_(signature.descending) {
    const int value = signature.order_keys;
    if (signature.types.size() <= value || signature.types.size() > value + 2)
      FailArgumentType(signature, 0, "a value and a separator");
    if (signature.types.size() == value + 2) {
      const ArrayPtr& separator = signature.constants.back();
      if (!separator) FailArgumentType(signature, value + 1, "a constant");
      AppendText(*separator, 0, signature.settings.zone, TextStyle::kCast, separator_);
      if (separator->IsNull(0)) separator_.clear();
    }
    argument_types.resize(value + 1);
    if (argument_types.back()->id() != arrow::Type::BINARY) argument_types.back() = arrow::utf8();
    type = argument_types.back();
    nullable = true;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const override {
    const ByteRows values = EncodeRows(args, cells.size(), false);
    ForEachValidRow(args.last(1), cells.size(),
                    [&](int64_t row) { Add(cells, row, values[row], arena); });
  }

  ArrayPtr Finish(const Cells& cells) const override {
    ColumnBuilder out(type);
    for (int64_t row = 0; row < cells.size(); ++row) {
      std::vector<std::string_view> keys;
      const std::string_view blob = cells.blob(row).view();
      for (const char* cursor = blob.begin(); cursor != blob.end();
           cursor = SkipEncoded(*type, cursor)) {
        const char* start = cursor;
        for (size_t i = 0; i + 1 < argument_types.size(); ++i)
          cursor = SkipEncoded(*argument_types[i], cursor);
        keys.emplace_back(start, cursor);
      }
      std::ranges::stable_sort(keys, [&](auto a, auto b) { return descending_ ? b < a : a < b; });
      std::vector<const char*> cursors;
      for (const std::string_view key : keys) cursors.push_back(key.end());
      const ArrayPtr values = DecodeColumn(type, cursors);
      std::string text;
      for (int64_t i = 0; i < values->length(); ++i)
        AppendToResult(text, i > 0 ? Text(separator_) : "", StringAt(*values, i));
      keys.empty() ? out.AppendNull() : out.AppendString(text);
    }
    return out.Finish();
  }

 private:
  bool descending_;
  std::string separator_;
};

}  // namespace

std::vector<Entry> Collections() {
  return {
      {"array_agg", 1, 1, Make<CollectList>},    {"collect_list", 1, 1, Make<CollectList>},
      {"collect_set", 1, 1, Make<CollectSet>},   {"count_distinct", 1, 1000, Make<CountDistinct>},
      {"listagg", 1, 1000, Make<ListAgg>, true}, {"string_agg", 1, 1000, Make<ListAgg>, true},
  };
}

}  // namespace tailrace::aggregates
