// Random values, drawn from the batch's seed.
#include <random>

#include <fmt/format.h>

#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

Bind Random(const TypePtr& type, void (*draw)(std::mt19937_64&, ColumnBuilder&)) {
  return [=](Binder& binder) {
    binder.ExpectArguments(0, 1);
    // PySpark's unseeded calls carry 63 random bits as their seed. A smaller seed is the user's,
    // who expects Spark's sequence, which depends on how Spark would partition the rows.
    if (binder.size() == 1) {
      const ArrayPtr seed = binder.id(0) == arrow::Type::INT64 ? binder.Constant(0) : nullptr;
      if (!seed || seed->IsNull(0) || IntegerAt(*seed, 0) <= INT32_MAX) {
        Refuse(fmt::format("`{}` with a seed", binder.name));
      }
    } else {
      binder.AddArgument(IntegerConstant(INT64_MAX, arrow::int64()));
    }
    return Kernel{.type = type,
                  .nullable = false,
                  .run =
                      [=](const Call& call) {
                        const uint64_t seed = call.batch.random_seed ^
                                              static_cast<uint64_t>(IntegerAt(*call.args[0], 0));
                        std::seed_seq seeds = {seed, seed >> 32, call.batch.random_draws++};
                        std::mt19937_64 generator(seeds);
                        ColumnBuilder out(type);
                        while (out.rows() < call.rows) draw(generator, out);
                        return out.Finish();
                      },
                  .varies = Kernel::Varies::kByRow};
  };
}

void DrawUniform(std::mt19937_64& generator, ColumnBuilder& out) {
  out.Append(static_cast<double>(generator() >> 11) * 0x1p-53);
}

void DrawNormal(std::mt19937_64& generator, ColumnBuilder& out) {
  out.Append(std::normal_distribution<double>()(generator));
}

void DrawUuid(std::mt19937_64& generator, ColumnBuilder& out) {
  std::string text = fmt::format("{:016x}", generator());
  text += fmt::format("{:016x}", (generator() >> 2) | (uint64_t{1} << 63));
  text[12] = '4';
  for (const size_t position : {8, 13, 18, 23}) text.insert(position, 1, '-');
  out.AppendString(text);
}

}  // namespace

Functions RandomFunctions() {
  return {
      {"rand random", Random(arrow::float64(), DrawUniform)},
      {"randn", Random(arrow::float64(), DrawNormal)},
      {"uuid", Random(arrow::utf8(), DrawUuid)},
  };
}

}  // namespace tailrace
