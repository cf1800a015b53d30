// Python functions, and the relations that call them.

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "connect/data.h"
#include "connect/translator.h"
#include "plan/user_calls.h"
#include "python/function.h"

namespace tailrace::connect {
namespace {

// `kinds` are the evaluation types, of PySpark's PythonEvalType, that suit the place.
std::shared_ptr<UserFunction> ToFunction(const pb::CommonInlineUserDefinedFunction& given,
                                         std::initializer_list<int> kinds) {
  if (!given.has_python_udf()) Refuse("Java and Scala functions");
  const pb::PythonUDF& udf = given.python_udf();
  if (!std::ranges::contains(kinds, udf.eval_type()))
    Refuse("a Python function of the evaluation type " + std::to_string(udf.eval_type()) + " here");
  const auto function = python::MakeFunction({udf.eval_type(), udf.command(), udf.python_ver()});
  function->name = given.function_name();
  function->type = FromProto(udf.output_type());
  function->deterministic = given.deterministic();
  function->aggregates = udf.eval_type() == 202 || udf.eval_type() == 252;
  return function;
}

plan::Apply Stateful(UserFunctionPtr function, const std::string& name, const std::string& timeouts,
                     const std::string& mode) {
  using enum plan::Apply::Timers;
  const auto timers = absl::StartsWithIgnoreCase(timeouts, "ProcessingTime") ? kProcessingTime
                      : absl::StartsWithIgnoreCase(timeouts, "EventTime")    ? kEventTime
                                                                             : kNone;
  if (timers == kNone && timeouts != "NoTimeout" && !absl::EqualsIgnoreCase(timeouts, "None")) {
    Fail(ErrorKind::kIllegalArgument, "STATEFUL_PROCESSOR_UNKNOWN_TIME_MODE",
         "'{}' is no kind of timeout.", timeouts);
  }
  plan::Apply node{.function = std::move(function),
                   .by_group = true,
                   .keeps_state = true,
                   .timers = timers,
                   .mode = ToOutputMode(mode)};
  node.parameters = {{"operator", name}, {"timeouts", timeouts}};
  return node;
}

}  // namespace

UserFunctionPtr ToScalarFunction(const pb::CommonInlineUserDefinedFunction& function) {
  return ToFunction(function, {100, 101, 200, 202, 204, 250, 251, 252});
}

UserFunctionPtr ToSinkFunction(const pb::StreamingForeachFunction& function, int kind) {
  if (!function.has_python_function()) Refuse("Java and Scala functions");
  return python::MakeFunction(
      {kind, function.python_function().command(), function.python_function().python_ver()});
}

ast::RelationPtr Translator::PythonRelation(const pb::Relation& relation) {
  const auto grouped = [&](const pb::Relation& input, const auto& keys) {
    return plan::Grouped{Translate(input), Translate(keys)};
  };
  if (relation.has_map_partitions()) {
    const pb::MapPartitions& map = relation.map_partitions();
    return plan::ApplyFunction({ToFunction(map.func(), {205, 207})},
                               {plan::Grouped{Translate(map.input())}});
  }
  if (relation.has_co_group_map()) {
    const pb::CoGroupMap& map = relation.co_group_map();
    return plan::ApplyToCogroups({.function = ToFunction(map.func(), {206, 210}), .by_group = true},
                                 grouped(map.input(), map.input_grouping_expressions()),
                                 grouped(map.other(), map.other_grouping_expressions()));
  }
  if (relation.has_apply_in_pandas_with_state()) {
    const pb::ApplyInPandasWithState& map = relation.apply_in_pandas_with_state();
    plan::Apply node = Stateful(ToFunction(map.func(), {208}), "applyInPandasWithState",
                                map.timeout_conf(), map.output_mode());
    node.parameters.Set(
        "state", ToText(TypeToJson(*AsNullable(arrow::struct_(ParseFields(map.state_schema()))))));
    return plan::ApplyFunction(std::move(node), {grouped(map.input(), map.grouping_expressions())});
  }
  if (!relation.has_group_map()) return nullptr;
  const pb::GroupMap& map = relation.group_map();
  std::vector inputs{grouped(map.input(), map.grouping_expressions())};
  if (!map.has_transform_with_state_info())
    return plan::ApplyFunction(
        {.function = ToFunction(map.func(), {201, 209, 215, 216}), .by_group = true}, inputs);
  if (map.has_initial_input())
    inputs.push_back(grouped(map.initial_input(), map.initial_grouping_expressions()));
  const pb::TransformWithStateInfo& info = map.transform_with_state_info();
  return plan::ApplyFunction(
      Stateful(ToFunction(map.func(), {211, 212, 213, 214}), "transformWithStateInPySparkExec",
               info.time_mode(), map.output_mode()),
      inputs, info.event_time_column_name());
}

}  // namespace tailrace::connect
