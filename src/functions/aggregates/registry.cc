#include <map>

#include <arrow/type.h>

#include "functions/aggregates/families.h"

namespace tailrace {
namespace aggregates {

void FailArgumentType(const AggregateSignature& signature, int index, std::string_view expected) {
  FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
               "Argument {} of `{}` must be {}, but it has the type \"{}\".", index + 1,
               signature.name, expected, SqlName(*signature.types[index]));
}

void RequireNumber(const AggregateSignature& signature, int index) {
  const arrow::DataType& type = *signature.types[index];
  if (!IsNumeric(type) && type.id() != arrow::Type::STRING && type.id() != arrow::Type::NA) {
    FailArgumentType(signature, index, "a number");
  }
}

namespace {

const std::map<std::string_view, Entry>& Registry() {
  static const auto kRegistry = [] {
    std::map<std::string_view, Entry> registry;
    for (const auto& family : {Sums(), Picks(), Collections(), Moments()}) {
      for (const Entry& entry : family) TAILRACE_CHECK(registry.emplace(entry.name, entry).second);
    }
    return registry;
  }();
  return kRegistry;
}

}  // namespace
}  // namespace aggregates

bool IsAggregateFunction(std::string_view name) { return aggregates::Registry().contains(name); }

AccumulatorPtr MakeAccumulator(const AggregateSignature& signature) {
  const aggregates::Entry& entry = aggregates::Registry().at(signature.name);
  const int count = static_cast<int>(signature.types.size());
  if (count < entry.min_args || count > entry.max_args) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` cannot take {} arguments.",
                 signature.name, count);
  }
  return entry.make(signature);
}

}  // namespace tailrace
