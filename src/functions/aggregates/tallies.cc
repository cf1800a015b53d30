// Aggregates that count each value: percentiles and the mode.

#include <algorithm>
#include <cmath>

#include <arrow/array/array_nested.h>
#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "types/column_builder.h"
#include "types/compare.h"
#include "types/row_codec.h"
#include "types/text.h"

namespace tailrace::aggregates {
namespace {

struct Counted {
  std::string_view value;
  int64_t count;
};
using Counts = std::vector<Counted>;

int64_t Total(const Counts& counts) {
  return std::ranges::fold_left(counts, int64_t{0},
                                [](int64_t sum, const Counted& one) { return sum + one.count; });
}

// The blob is encoded values, each followed by its count. They are summed whenever it has doubled,
// and the fixed state is its size when that was last done.
class Tally : public Accumulator {
 public:
  explicit Tally(const TypePtr& argument) {
    argument_types = {argument};
    type = argument;
    fixed_bytes = sizeof(uint64_t);
    has_blob = true;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const override {
    const ByteRows values = EncodeRows(args.first(1), cells.size(), true);
    ForEachValidRow(args.first(1), cells.size(), [&](int64_t row) {
      cells.blob(row).Append(values[row], arena);
      Add(cells, row, "\1", arena);
    });
  }

  void Merge(const Cells& cells, std::span<const PackedCell> others, Arena& arena) const override {
    for (int64_t row = 0; row < cells.size(); ++row) Add(cells, row, others[row].blob, arena);
  }

 protected:
  // In order, each value once.
  Counts Sorted(std::string_view blob) const {
    Counts all;
    for (ByteReader in(blob); !in.done();) {
      const std::string_view value =
          in.Take(SkipEncoded(*argument_types[0], in.rest().data()) - in.rest().data());
      all.emplace_back(value, in.Varint());
    }
    std::ranges::sort(all, {}, &Counted::value);
    // An estimate lets a value stand for its neighbours, as long as few rows are affected.
    const int64_t most = accuracy_ > 0 ? Total(all) / accuracy_ : 0;
    Counts counts;
    for (const Counted& one : all) {
      const bool inner = counts.size() > 1 && one.value != all.back().value;
      if (counts.empty() || (counts.back().value != one.value &&
                             !(inner && counts.back().count + one.count <= most))) {
        counts.push_back(one);
        continue;
      }
      if (one.count > counts.back().count) counts.back().value = one.value;
      counts.back().count += one.count;
    }
    return counts;
  }

  int64_t accuracy_ = 0;

 private:
  void Add(const Cells& cells, int64_t row, std::string_view bytes, Arena& arena) const {
    Blob& blob = cells.blob(row);
    blob.Append(bytes, arena);
    auto& summed_bytes = cells.fixed<uint64_t>(row);
    if (blob.size() < 2 * summed_bytes + 1024) return;
    std::string summed;
    for (const auto& [value, count] : Sorted(blob.view())) PutVarint(summed += value, count);
    blob.Assign(summed, arena);
    summed_bytes = summed.size();
  }
};

// Of equally common values it gives the least, or with WITHIN GROUP and no DESC the greatest.
class Mode : public Tally {
 public:
  explicit Mode(const AggregateSignature& signature)
      : Tally(signature.types[0]), greatest_(signature.order_keys > 0 && !signature.descending) {
    if (!IsOrderable(*type)) FailArgumentType(signature, 0, "free of maps");
    ConstantFlag(signature, 1);
  }

  ArrayPtr Finish(const Cells& cells) const override {
    std::vector<const char*> cursors(cells.size());
    for (int64_t row = 0; row < cells.size(); ++row) {
      Counts counts = Sorted(cells.blob(row).view());
      if (greatest_) std::ranges::reverse(counts);
      if (!counts.empty())
        cursors[row] = std::ranges::max_element(counts, {}, &Counted::count)->value.data();
    }
    return DecodeColumn(type, cursors);
  }

 private:
  bool greatest_;
};

class Percentile : public Tally {
 public:
  explicit Percentile(const AggregateSignature& signature)
      : Tally(ValueType(signature)),
        interpolates_(!IsEstimate(signature) && signature.name != "percentile_disc"),
        descending_(signature.descending) {
    const bool needs_order =
        signature.name == "percentile_cont" || signature.name == "percentile_disc";
    if (needs_order && signature.order_keys != 1) {
      FailAnalysis("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING",
                   "`{}` needs WITHIN GROUP (ORDER BY one key).", signature.name);
    }
    const double last = signature.types.size() > 2 ? ConstantNumber(signature, 2) : 0;
    if (IsEstimate(signature)) {
      accuracy_ =
          signature.types.size() > 2 ? static_cast<int64_t>(std::clamp(last, 0.0, 1e18)) : 10'000;
      if (accuracy_ <= 0) FailArgumentType(signature, 2, "an accuracy above 0");
    } else if (signature.types.size() > 2 && last != 1) {
      Refuse("`percentile` with a frequency");
    }
    if (signature.types.size() > 1) ReadFractions(signature);
  }

  ArrayPtr Finish(const Cells& cells) const override {
    ColumnBuilder out(type);
    ColumnBuilder& values = is_list_ ? out.child(0) : out;
    for (int64_t row = 0; row < cells.size(); ++row) {
      Counts counts = Sorted(cells.blob(row).view());
      if (counts.empty() || fractions_.empty()) {
        out.AppendNull();
        continue;
      }
      if (descending_) std::ranges::reverse(counts);
      for (size_t i = 1; i < counts.size(); ++i) counts[i].count += counts[i - 1].count;
      for (const double fraction : fractions_) Append(counts, fraction, values);
      if (is_list_) out.EndList();
    }
    return out.Finish();
  }

 private:
  static bool IsEstimate(const AggregateSignature& signature) {
    return signature.name.contains("approx");
  }

  static TypePtr ValueType(const AggregateSignature& signature) {
    const TypePtr& type = signature.types[0];
    const bool is_interval =
        type->id() == arrow::Type::DURATION || type->id() == arrow::Type::INTERVAL_MONTHS;
    if (IsEstimate(signature) &&
        (IsNumeric(*type) || is_interval || type->id() == arrow::Type::DATE32 ||
         type->id() == arrow::Type::TIMESTAMP))
      return type;
    if (is_interval) Refuse(signature.name + " of intervals");
    RequireNumber(signature, 0);
    return arrow::float64();
  }

  void ReadFractions(const AggregateSignature& signature) {
    const ArrayPtr& given = signature.constants[1];
    is_list_ = given && given->type_id() == arrow::Type::LIST && given->IsValid(0);
    const ArrayPtr list =
        is_list_ ? static_cast<const arrow::ListArray&>(*given).value_slice(0) : given;
    AggregateSignature one = signature;
    fractions_.clear();
    for (int64_t i = 0; i < (is_list_ ? list->length() : 1); ++i) {
      if (is_list_) one.constants[1] = list->Slice(i, 1);
      const double fraction = fractions_.emplace_back(ConstantNumber(one, 1));
      if (!(fraction >= 0 && fraction <= 1))
        FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "A percentage is from 0 to 1, not {}.",
                     fraction);
    }
    if (is_list_) type = ArrayType(type, false);
  }

  // `ranks` counts the rows up to and including each value.
  void Append(const Counts& ranks, double fraction, ColumnBuilder& out) const {
    const auto total = static_cast<double>(ranks.back().count);
    const double position =
        interpolates_ ? (total - 1) * fraction : std::max(std::ceil(total * fraction) - 1, 0.0);
    const std::array around{std::floor(position), std::ceil(position)};
    std::array<const char*, 2> cursors;
    for (int i = 0; i < 2; ++i)
      cursors[i] =
          std::ranges::upper_bound(ranks, static_cast<int64_t>(around[i]), {}, &Counted::count)
              ->value.data();
    const bool between = cursors[0] != cursors[1];
    const ArrayPtr pair = DecodeColumn(argument_types[0], cursors);
    if (!between) return out.AppendFrom(*pair, 0);
    const auto* values = pair->data()->GetValues<double>(1);
    out.Append(((around[1] - position) * values[0]) + ((position - around[0]) * values[1]));
  }

  bool interpolates_;
  bool descending_;
  bool is_list_ = false;
  std::vector<double> fractions_{0.5};
};

}  // namespace

std::vector<Entry> Tallies() {
  return {
      {"approx_percentile", 2, 3, Make<Percentile>},
      {"median", 1, 1, Make<Percentile>},
      {"mode", 1, 2, Make<Mode>, true},
      {"percentile", 2, 3, Make<Percentile>},
      {"percentile_approx", 2, 3, Make<Percentile>},
      {"percentile_cont", 1, 2, Make<Percentile>, true},
      {"percentile_disc", 1, 2, Make<Percentile>, true},
  };
}

}  // namespace tailrace::aggregates
