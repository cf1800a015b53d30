// Aggregates that keep one of their rows' values: min, max, min_by, first and their like.
#include <cmath>

#include <arrow/array/array_primitive.h>
#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "types/compare.h"
#include "types/row_codec.h"

namespace tailrace::aggregates {
namespace {

template <typename T, bool kMax>
struct Extreme {
  T value;
  int64_t present;

  static Extreme Of(T value) { return {value, 1}; }
  static bool Less(T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); }
  void Merge(const Extreme& other) {
    if (other.present == 0) return;
    if (present == 0 || (kMax ? Less(value, other.value) : Less(other.value, value))) *this = other;
  }
};

// `Stored` is how the column holds a value, and `Wide` how the state does.
template <typename Stored, typename Wide, bool kMax>
class NumberExtreme : public PlainAccumulator<Extreme<Wide, kMax>> {
 public:
  explicit NumberExtreme(const TypePtr& type)
      : PlainAccumulator<Extreme<Wide, kMax>>({type}, type) {}

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    this->template UpdateFrom<Stored>(cells, args);
  }
  ArrayPtr Finish(const Cells& cells) const override {
    return this->template FinishAs<Stored>(cells, [](const auto& state) {
      return state.present != 0 ? std::optional<Stored>(state.value) : std::nullopt;
    });
  }
};

enum class Rule : uint8_t { kLeast, kGreatest, kFirst, kLast };

// Any type. The blob is the encoded arguments, last first: what ranks the row, then its value.
class Pick : public Accumulator {
 public:
  Pick(std::vector<TypePtr> types, Rule rule, bool skip_nulls)
      : rule_(rule), skip_nulls_(skip_nulls) {
    argument_types = std::move(types);
    type = argument_types[0];
    has_blob = true;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const override {
    const std::vector<ArrayPtr> reversed(args.rbegin(), args.rend());
    const ByteRows rows = EncodeRows(reversed, cells.size(), false);
    ForEachValidRow(args.last(skip_nulls_ ? 1 : 0), cells.size(),
                    [&](int64_t row) { Offer(cells.blob(row), rows[row], arena); });
  }

  void Merge(const Cells& cells, std::span<const PackedCell> others, Arena& arena) const override {
    for (int64_t row = 0; row < cells.size(); ++row) {
      if (!others[row].blob.empty()) Offer(cells.blob(row), others[row].blob, arena);
    }
  }

  ArrayPtr Finish(const Cells& cells) const override {
    std::vector<const char*> cursors(cells.size());
    for (int64_t row = 0; row < cells.size(); ++row) {
      const Blob& kept = cells.blob(row);
      if (kept.empty()) continue;
      cursors[row] =
          argument_types.size() == 1 ? kept.data() : SkipEncoded(*argument_types[1], kept.data());
    }
    return DecodeColumn(type, cursors);
  }

 private:
  void Offer(Blob& kept, std::string_view offered, Arena& arena) const {
    if (kept.empty() || rule_ == Rule::kLast || (rule_ == Rule::kLeast && offered < kept.view()) ||
        (rule_ == Rule::kGreatest && offered > kept.view())) {
      kept.Assign(offered, arena);
    }
  }

  Rule rule_;
  bool skip_nulls_;
};

template <bool kMax>
AccumulatorPtr MakeExtreme(const AggregateSignature& signature) {
  const TypePtr& type = signature.types.back();
  if (!IsOrderable(*type)) {
    FailAnalysis("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "`{}` cannot order the type \"{}\".",
                 signature.name, SqlName(*type));
  }
  if (signature.types.size() == 1) {
    if (type->id() == arrow::Type::DOUBLE) {
      return std::make_shared<NumberExtreme<double, double, kMax>>(type);
    }
    if (type->byte_width() == 8)
      return std::make_shared<NumberExtreme<int64_t, int64_t, kMax>>(type);
    if (type->byte_width() == 4 && type->id() != arrow::Type::FLOAT) {
      return std::make_shared<NumberExtreme<int32_t, int64_t, kMax>>(type);
    }
  }
  return std::make_shared<Pick>(signature.types, kMax ? Rule::kGreatest : Rule::kLeast, true);
}

template <bool kAny>
AccumulatorPtr MakeLogical(const AggregateSignature& signature) {
  if (signature.types[0]->id() != arrow::Type::BOOL) FailArgumentType(signature, 0, "a boolean");
  return MakeExtreme<kAny>(signature);
}

template <Rule kRule>
AccumulatorPtr MakeByPosition(const AggregateSignature& signature) {
  return std::make_shared<Pick>(std::vector{signature.types[0]}, kRule, ConstantFlag(signature, 1));
}

}  // namespace

std::vector<Entry> Picks() {
  return {
      {"any", 1, 1, MakeLogical<true>},
      {"any_value", 1, 2, MakeByPosition<Rule::kFirst>},
      {"bool_and", 1, 1, MakeLogical<false>},
      {"bool_or", 1, 1, MakeLogical<true>},
      {"every", 1, 1, MakeLogical<false>},
      {"first", 1, 2, MakeByPosition<Rule::kFirst>},
      {"first_value", 1, 2, MakeByPosition<Rule::kFirst>},
      {"last", 1, 2, MakeByPosition<Rule::kLast>},
      {"last_value", 1, 2, MakeByPosition<Rule::kLast>},
      {"max", 1, 1, MakeExtreme<true>},
      {"max_by", 2, 2, MakeExtreme<true>},
      {"min", 1, 1, MakeExtreme<false>},
      {"min_by", 2, 2, MakeExtreme<false>},
      {"some", 1, 1, MakeLogical<true>},
  };
}

}  // namespace tailrace::aggregates
