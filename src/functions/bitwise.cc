// Operators on the bits of whole numbers.
#include <bit>

#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

void ExpectIntegral(Binder& binder, int arg) {
  if (binder.id(arg) == arrow::Type::NA) binder.Cast(arg, arrow::int32());
  if (!IsIntegral(*binder.type(arg))) binder.FailType(arg, "INTEGRAL");
}

template <typename Operation>
Kernel Combine(Binder& binder) {
  binder.ExpectArguments(2, 2);
  binder.Unify();
  for (const int arg : {0, 1}) ExpectIntegral(binder, arg);
  return Harmless(
      Rows(binder, binder.type(0), [](Row&, int64_t a, int64_t b) { return Operation()(a, b); }));
}

Kernel Invert(Binder& binder) {
  binder.ExpectArguments(1, 1);
  ExpectIntegral(binder, 0);
  return Harmless(Rows(binder, binder.type(0), [](Row&, int64_t value) { return ~value; }));
}

// Spark counts in 64 bits, whatever the type.
Kernel CountBits(Binder& binder) {
  binder.ExpectArguments(1, 1);
  if (binder.id(0) == arrow::Type::BOOL) binder.Cast(0, arrow::int32());
  ExpectIntegral(binder, 0);
  return Rows(binder, arrow::int32(),
              [](Row&, int64_t value) { return std::popcount(static_cast<uint64_t>(value)); });
}

Kernel GetBit(Binder& binder) {
  binder.ExpectArguments(2, 2);
  ExpectIntegral(binder, 0);
  binder.Coerce(1, arrow::int32());
  return Rows(binder, arrow::int8(),
              [bits = binder.type(0)->bit_width()](Row&, int64_t value, int32_t position) {
                if (position >= 0 && position < bits) return (value >> position) & 1;
                Fail(ErrorKind::kIllegalArgument, "INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
                     "A value of {} bits has no bit {}.", bits, position);
              });
}

constexpr int64_t kBitmapBits = 32768;

int64_t BitmapPosition(Row& /*row*/, int64_t value) {
  return value > 0 ? (value - 1) % kBitmapBits : -(value % kBitmapBits);
}

int64_t BitmapBucket(Row& /*row*/, int64_t value) {
  return value > 0 ? 1 + ((value - 1) / kBitmapBits) : value / kBitmapBits;
}

int64_t BitmapCount(Row& /*row*/, Bytes bitmap) {
  int64_t count = 0;
  for (const unsigned char byte : bitmap) count += std::popcount(byte);
  return count;
}

enum class Direction : uint8_t { kLeft, kRight, kRightUnsigned };

// As in Java, the distance counts modulo the type's width.
Bind Shift(Direction direction) {
  return [direction](Binder& binder) {
    binder.ExpectArguments(2, 2);
    if (binder.id(0) != arrow::Type::INT64) binder.Coerce(0, arrow::int32());
    binder.Coerce(1, arrow::int32());
    const int bits = binder.type(0)->bit_width();
    return Rows(binder, binder.type(0), [=](Row&, int64_t value, int32_t distance) {
      distance &= bits - 1;
      if (direction == Direction::kLeft) return value << distance;
      if (direction == Direction::kRight) return value >> distance;
      return static_cast<int64_t>((value & (UINT64_MAX >> (64 - bits))) >> distance);
    });
  };
}

}  // namespace

Functions BitwiseFunctions() {
  return {
      {"&", Combine<std::bit_and<>>},
      {"^", Combine<std::bit_xor<>>},
      {"|", Combine<std::bit_or<>>},
      {"~", Invert},
      {"bit_count", CountBits},
      {"bit_get getbit", GetBit},
      {"bitmap_bit_position", Simple<BitmapPosition>()},
      {"bitmap_bucket_number", Simple<BitmapBucket>()},
      {"bitmap_count", Simple<BitmapCount>()},
      {"shiftleft <<", Shift(Direction::kLeft)},
      {"shiftright >>", Shift(Direction::kRight)},
      {"shiftrightunsigned >>>", Shift(Direction::kRightUnsigned)},
  };
}

}  // namespace tailrace
