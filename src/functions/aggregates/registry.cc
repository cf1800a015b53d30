#include <map>
#include <ranges>

#include <arrow/type.h>

#include "functions/aggregates/families.h"
#include "types/text.h"

namespace tailrace {
namespace aggregates {

void FailArgumentType(const AggregateSignature& signature, int index, std::string_view expected) {
  FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
               "Argument {} of `{}` must be {}, but it has the type \"{}\".", index + 1,
               signature.name, expected, SqlName(*signature.types[index]));
}

double ConstantNumber(const AggregateSignature& signature, int index) {
  std::string text;
  if (signature.constants[index])
    AppendText(*signature.constants[index], 0, absl::UTCTimeZone(), TextStyle::kCast, text);
  const auto number = ParseDouble(text);
  if (!number) FailArgumentType(signature, index, "a constant number");
  return *number;
}

bool ConstantFlag(const AggregateSignature& signature, int index) {
  if (index >= signature.types.size()) return false;
  const ArrayPtr& flag = signature.constants[index];
  if (!flag || flag->type_id() != arrow::Type::BOOL)
    FailArgumentType(signature, index, "a constant boolean");
  return !TrueRows(*flag).empty();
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
    for (const auto& family : {Sums(), Picks(), Collections(), Moments(), Bits(), Tallies()}) {
      for (const Entry& entry : family) TAILRACE_CHECK(registry.emplace(entry.name, entry).second);
    }
    return registry;
  }();
  return kRegistry;
}

}  // namespace
}  // namespace aggregates

bool IsAggregateFunction(std::string_view name) { return aggregates::Registry().contains(name); }

std::vector<std::string_view> AggregateFunctionNames() {
  return std::ranges::to<std::vector>(aggregates::Registry() | std::views::keys);
}

AccumulatorPtr MakeAccumulator(const AggregateSignature& signature) {
  const aggregates::Entry& entry = aggregates::Registry().at(signature.name);
  const int count = static_cast<int>(signature.types.size());
  if (count < entry.min_args || count > entry.max_args) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` cannot take {} arguments.",
                 signature.name, count);
  }
  if (signature.order_keys > 0 && !entry.takes_order) {
    FailAnalysis("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
                 "`{}` takes no WITHIN GROUP.", signature.name);
  }
  return entry.make(signature);
}

}  // namespace tailrace
