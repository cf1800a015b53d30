// Random values and row numbers.

#include <cmath>
#include <mutex>
#include <random>

#include <fmt/format.h>

#include "base/bytes.h"
#include "functions/elements.h"
#include "functions/hashes.h"
#include "functions/registry.h"

namespace tailrace {
namespace {

// Spark's XORShiftRandom, so that a seed gives what it gives in Spark's first partition.
class Generator {
 public:
  explicit Generator(uint64_t seed) {
    seed = std::byteswap(seed);
    const uint64_t low = Murmur3(BytesOf(seed), 0x3c074a61);
    state_ = (Murmur3(BytesOf(seed), low) << 32) | low;
  }

  uint64_t Bits(int count) {
    state_ ^= state_ << 21;
    state_ ^= state_ >> 35;
    state_ ^= state_ << 4;
    return state_ & (UINT64_MAX >> (64 - count));
  }

  double Uniform() {
    const uint64_t high = Bits(26) << 27;
    return static_cast<double>(high + Bits(27)) * 0x1p-53;
  }

  // Marsaglia's polar method, which gives two values at a time.
  double Normal() {
    while (!spare_) {
      const double x = (2 * Uniform()) - 1;
      const double y = (2 * Uniform()) - 1;
      const double square = (x * x) + (y * y);
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      return x * factor;
    }
    return *std::exchange(spare_, std::nullopt);
  }

 private:
  uint64_t state_;
  std::optional<double> spare_;
};

using Draw = void (*)(Generator&, Row&);

// The seed is the argument after the `given` ones. PySpark's unseeded calls carry 63 random bits
// there, so only a smaller seed is the user's.
Kernel Random(Binder& binder, const TypePtr& type, int given, bool has_sparks_sequence, Draw draw) {
  binder.ExpectArguments(given, given + 1);
  if (binder.size() == given) binder.AddArgument(IntegerConstant(INT64_MAX, arrow::int64()));
  binder.Coerce(given, arrow::int64());
  const ArrayPtr constant = binder.Constant(given);
  if (!constant)
    FailAnalysis("SEED_EXPRESSION_IS_UNFOLDABLE", "The seed of `{}` must be a constant.",
                 binder.name);
  const int64_t seed = constant->IsNull(0) ? 0 : IntegerAt(*constant, 0);
  const bool seeded = seed <= INT32_MAX;
  if (seeded && !has_sparks_sequence) Refuse(fmt::format("`{}` with a seed", binder.name));
  struct Sequence {
    Generator generator;
    std::mutex mutex;
  };
  const auto run = [=, sequence = std::make_shared<Sequence>(Generator(seed))](const Call& call) {
    const auto fill = [&](Generator& generator) {
      Row row{call, ErrorMode::kAnsi, absl::UTCTimeZone(), ColumnBuilder(type)};
      for (; row.index < call.rows; ++row.index) {
        given > 0 && row.arg(0).null() ? row.out.AppendNull() : draw(generator, row);
      }
      return row.out.Finish();
    };
    if (seeded && call.batch.keeps_seeds) {
      const std::scoped_lock lock(sequence->mutex);
      return fill(sequence->generator);
    }
    Generator generator((call.batch.random_seed ^ seed) + call.batch.random_draws++);
    return fill(generator);
  };
  return {.type = type,
          .nullable = given > 0,
          .run = run,
          .varies = Kernel::Varies::kByRow,
          .in_order = seeded};
}

Kernel Uniform(Binder& binder) {
  return Random(binder, arrow::float64(), 0, true,
                [](Generator& generator, Row& row) { row.out.Append(generator.Uniform()); });
}

Kernel Normal(Binder& binder) {
  return Random(binder, arrow::float64(), 0, true,
                [](Generator& generator, Row& row) { row.out.Append(generator.Normal()); });
}

Kernel Uuid(Binder& binder) {
  return Random(binder, arrow::utf8(), 0, false, [](Generator& generator, Row& row) {
    // One word of this generator decides the next, so each chunk's sequence adds bits of its own.
    row.text = fmt::format("{:016x}", generator.Bits(64));
    row.text += fmt::format(
        "{:016x}", ((generator.Bits(64) ^ row.call.batch.random_seed) >> 2) | (uint64_t{1} << 63));
    row.text[12] = '4';
    for (const size_t position : {8, 13, 18, 23}) row.text.insert(position, 1, '-');
    row.out.AppendString(row.text);
  });
}

Kernel RandomText(Binder& binder) {
  binder.ExpectArguments(1, 2);
  binder.Coerce(0, arrow::int32());
  return Random(binder, arrow::utf8(), 1, true, [](Generator& generator, Row& row) {
    constexpr Text kLetters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (row.arg(0).integer() < 0)
      Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.LENGTH",
           "`randstr` needs a length of at least 0.");
    CheckResultSize(row.arg(0).integer(), kMaxResultBytes);
    row.text.resize(row.arg(0).integer());
    for (char& letter : row.text)
      letter = kLetters[std::abs(static_cast<int32_t>(generator.Bits(32)) % 62)];
    row.out.AppendString(row.text);
  });
}

Kernel Shuffle(Binder& binder) {
  binder.ExpectArguments(1, 2);
  ExpectArray(binder, 0);
  return Random(binder, TypePtr(binder.type(0)), 1, false, [](Generator& generator, Row& row) {
    auto values = std::ranges::to<std::vector>(Elements(row.arg(0)).values());
    std::ranges::shuffle(values, std::minstd_rand(generator.Bits(31)));
    for (const Value value : values) AppendElement(row, value);
    row.out.EndList();
  });
}

Kernel IncreasingId(Binder& binder) {
  binder.ExpectArguments(0, 0);
  const auto run = [next = std::make_shared<std::atomic<int64_t>>()](const Call& call) {
    ColumnBuilder ids(arrow::int64());
    for (int64_t id = next->fetch_add(call.rows); ids.rows() < call.rows; ++id) ids.Append(id);
    return ids.Finish();
  };
  return {.type = arrow::int64(),
          .nullable = false,
          .run = run,
          .varies = Kernel::Varies::kByRow,
          .in_order = true};
}

}  // namespace

Functions RandomFunctions() {
  return {
      {"monotonically_increasing_id", IncreasingId},
      {"rand random", Uniform},
      {"randn", Normal},
      {"randstr", RandomText},
      {"shuffle", Shuffle},
      {"uuid", Uuid},
  };
}

}  // namespace tailrace
