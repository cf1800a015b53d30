// Aggregates whose states merge bit by bit or byte by byte.

#include <bit>
#include <cmath>

#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "functions/hashes.h"
#include "types/compare.h"

namespace tailrace::aggregates {
namespace {

template <typename Operation>
struct Word {
  int64_t bits, present;

  static Word Of(int64_t bits) { return {bits, 1}; }
  void Merge(const Word& other) {
    if (other.present != 0) *this = Of(present == 0 ? other.bits : Operation()(bits, other.bits));
  }
};

template <typename Operation>
class Bitwise : public PlainAccumulator<Word<Operation>> {
 public:
  explicit Bitwise(const AggregateSignature& signature)
      : PlainAccumulator<Word<Operation>>(
            {arrow::int64()},
            signature.types[0]->id() == arrow::Type::NA ? arrow::int32() : signature.types[0]) {
    if (!IsIntegral(*this->type)) FailArgumentType(signature, 0, "a whole number");
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    this->template UpdateFrom<int64_t>(cells, args);
  }

  ArrayPtr Finish(const Cells& cells) const override {
    ColumnBuilder out(this->type);
    for (int64_t row = 0; row < cells.size(); ++row) {
      const auto& word = cells.fixed<Word<Operation>>(row);
      word.present != 0 ? out.AppendInteger(word.bits) : out.AppendNull();
    }
    return out.Finish();
  }
};

// The blob is empty, or has `size` bytes that `combine` merges one by one.
class Registers : public Accumulator {
 public:
  using Combine = uint8_t (*)(uint8_t, uint8_t);

  Registers(TypePtr argument, TypePtr result, size_t size, uint8_t initial, Combine combine)
      : size_(size), initial_(initial), combine_(combine) {
    argument_types = {std::move(argument)};
    type = std::move(result);
    nullable = false;
    has_blob = true;
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const override {
    ForEachValidRow(args, cells.size(),
                    [&](int64_t row) { Add({args[0].get(), row}, Open(cells.blob(row), arena)); });
  }

  void Merge(const Cells& cells, std::span<const PackedCell> others, Arena& arena) const override {
    for (int64_t row = 0; row < cells.size(); ++row) {
      if (!others[row].blob.empty()) Absorb(others[row].blob, Open(cells.blob(row), arena));
    }
  }

  ArrayPtr Finish(const Cells& cells) const override {
    ColumnBuilder out(type);
    const std::string untouched(size_, static_cast<char>(initial_));
    for (int64_t row = 0; row < cells.size(); ++row)
      AppendResult(cells.blob(row).empty() ? untouched : cells.blob(row).view(), out);
    return out.Finish();
  }

 protected:
  virtual void Add(Value value, uint8_t* bytes) const { Absorb(value.text(), bytes); }
  virtual void AppendResult(Text bytes, ColumnBuilder& out) const { out.AppendString(bytes); }

  const size_t size_;

 private:
  void Absorb(Text other, uint8_t* bytes) const {
    for (size_t i = 0; i < size_; ++i)
      bytes[i] = combine_(bytes[i], i < other.size() ? other[i] : 0);
  }

  uint8_t* Open(Blob& blob, Arena& arena) const {
    if (blob.empty()) std::memset(blob.Extend(size_, arena), initial_, size_);
    return reinterpret_cast<uint8_t*>(blob.data());
  }

  uint8_t initial_;
  Combine combine_;
};

constexpr size_t kBitmapBytes = 4096;

uint8_t Either(uint8_t a, uint8_t b) { return a | b; }
uint8_t Both(uint8_t a, uint8_t b) { return a & b; }

template <Registers::Combine kCombine>
AccumulatorPtr MergeBitmaps(const AggregateSignature& signature) {
  if (signature.types[0]->id() != arrow::Type::BINARY) FailArgumentType(signature, 0, "a bitmap");
  return std::make_shared<Registers>(arrow::binary(), arrow::binary(), kBitmapBytes,
                                     kCombine == Both ? 0xff : 0, kCombine);
}

class Bitmap : public Registers {
 public:
  explicit Bitmap(const AggregateSignature&)
      : Registers(arrow::int64(), arrow::binary(), kBitmapBytes, 0, Either) {}

 private:
  void Add(Value value, uint8_t* bytes) const override {
    if (static_cast<uint64_t>(value.integer()) >= size_ * 8) {
      Fail(ErrorKind::kArrayIndex, "INVALID_BITMAP_POSITION", "A bitmap has no bit {}.",
           value.integer());
    }
    arrow::bit_util::SetBit(bytes, value.integer());
  }
};

// HyperLogLog, with Spark's hash and number of registers.
class DistinctEstimate : public Registers {
 public:
  explicit DistinctEstimate(const AggregateSignature& signature)
      : Registers(signature.types[0], arrow::int64(), size_t{1} << IndexBits(signature), 0,
                  [](uint8_t a, uint8_t b) { return std::max(a, b); }) {
    if (!IsOrderable(*signature.types[0])) FailArgumentType(signature, 0, "free of maps");
  }

 private:
  static int IndexBits(const AggregateSignature& signature) {
    const double error = signature.types.size() > 1 ? ConstantNumber(signature, 1) : 0.05;
    if (!(error >= 0.0005 && error <= 0.39))
      FailArgumentType(signature, 1, "a relative error from 0.0005 to 0.39");
    return static_cast<int>(std::ceil(2 * std::log2(1.106 / error)));
  }

  void Add(Value value, uint8_t* bytes) const override {
    const int bits = std::countr_zero(size_);
    const uint64_t hash = XxHashOf(value);
    uint8_t& rank = bytes[hash >> (64 - bits)];
    rank = std::max<uint8_t>(rank, std::countl_zero((hash << bits) | (size_ / 2)) + 1);
  }

  void AppendResult(Text ranks, ColumnBuilder& out) const override {
    const auto count = static_cast<double>(size_);
    double sum = 0;
    for (const char rank : ranks) sum += 1.0 / static_cast<double>(uint64_t{1} << rank);
    const auto zeros = static_cast<double>(std::ranges::count(ranks, 0));
    double estimate = 0.7213 / (1 + (1.079 / count)) * count * count / sum;
    if (zeros > 0 && estimate <= 2.5 * count) estimate = count * std::log(count / zeros);
    out.Append<int64_t>(std::llround(estimate));
  }
};

}  // namespace

std::vector<Entry> Bits() {
  return {
      {"approx_count_distinct", 1, 2, Make<DistinctEstimate>},
      {"bit_and", 1, 1, Make<Bitwise<std::bit_and<>>>},
      {"bit_or", 1, 1, Make<Bitwise<std::bit_or<>>>},
      {"bit_xor", 1, 1, Make<Bitwise<std::bit_xor<>>>},
      {"bitmap_and_agg", 1, 1, MergeBitmaps<Both>},
      {"bitmap_construct_agg", 1, 1, Make<Bitmap>},
      {"bitmap_or_agg", 1, 1, MergeBitmaps<Either>},
  };
}

}  // namespace tailrace::aggregates
