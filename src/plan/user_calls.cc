#include "plan/user_calls.h"

#include <mutex>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "functions/kernel.h"
#include "plan/resolver.h"

namespace tailrace::plan {
namespace {

// Lends each thread a task, which lasts as long as the plan.
class ScalarRunner {
 public:
  ScalarRunner(UserFunctionPtr function, UserFunction::Signature signature, Settings settings)
      : function_(std::move(function)),
        signature_(std::move(signature)),
        settings_(std::move(settings)) {}

  ArrayPtr Run(const Call& call) {
    UserTask::Input input;
    input.rows.rows = call.rows;
    for (const ArrayPtr& arg : call.args)
      input.rows.columns.push_back(arg->length() == call.rows ? arg : Repeat(arg, call.rows));
    std::vector<Chunk> results;
    int64_t rows = 0;
    const UserTask::Output output{
        .rows = [&](Chunk chunk) { rows += results.emplace_back(std::move(chunk)).rows; },
        .cancelled = call.batch.cancelled};
    std::unique_ptr<UserTask> task = Borrow();
    task->Feed(input, output);
    // A function of an iterator may be waiting for more input before it answers.
    if (rows < call.rows) std::exchange(task, nullptr)->Finish(output);
    if (rows != call.rows)
      Fail(ErrorKind::kPython, "RESULT_LENGTH_MISMATCH_FOR_PANDAS_UDF",
           "`{}` gave {} values for {} rows.", function_->name, rows, call.rows);
    const std::scoped_lock lock(mutex_);
    if (task) idle_.push_back(std::move(task));
    return Concatenate(results, tailrace::TypesOf(signature_.outputs)).columns[0];
  }

 private:
  std::unique_ptr<UserTask> Borrow() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return function_->Start(signature_, settings_);
    }
    std::unique_ptr<UserTask> task = std::move(idle_.back());
    idle_.pop_back();
    return task;
  }

  const UserFunctionPtr function_;
  const UserFunction::Signature signature_;
  const Settings settings_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<UserTask>> idle_;
};

Apply::Input ResolveInput(Scope& scope, const ast::Exprs& keys, const Settings& settings) {
  Apply::Input input{scope.Visible()};
  Resolver resolver(scope, settings);
  for (const ast::ExprPtr& key : keys) {
    const Resolved value = resolver.Resolve(*key);
    RequireGroupable(*value.expr);
    input.keys.push_back(value.column ? *value.column : scope.Compute(value.expr, value.name));
  }
  return input;
}

Scope AnalyzeApply(Apply node, const std::vector<Grouped>& grouped, const std::string& time_column,
                   std::vector<Scope> scopes, const Settings& settings) {
  if (node.function->type->id() != arrow::Type::STRUCT) {
    FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "The result of `{}` must be a struct.",
                 node.function->name);
  }
  std::vector<NodePtr> plans;
  for (Scope& scope : scopes) {
    node.inputs.push_back(ResolveInput(scope, grouped[plans.size()].keys, settings));
    plans.push_back(scope.plan);
  }
  if (plans.size() > 1 &&
      (plans[1]->streaming || !std::ranges::equal(node.inputs[0].keys, node.inputs[1].keys,
                                                  [](const Column& a, const Column& b) {
                                                    return SameType(*a.type, *b.type);
                                                  }))) {
    FailAnalysis("DATATYPE_MISMATCH.DATA_DIFF_TYPES",
                 "The initial state must be a batch DataFrame, grouped by keys of the same types "
                 "as the input's.");
  }
  const Columns& columns = node.inputs[0].columns;
  const auto time = std::ranges::find_if(
      columns, [](const Column& column) { return column.delay_micros.has_value(); });
  if (node.timers == Apply::Timers::kEventTime && plans[0]->streaming) {
    if (time == columns.end())
      FailAnalysis("_LEGACY_ERROR_TEMP_3102",
                   "Timers by event time need a column with a watermark.");
    node.time = *time;
  }
  for (const FieldPtr& field : node.function->type->fields())
    node.columns.push_back({NewColumnId(), field->name(), AsNullable(field->type())});
  if (!time_column.empty()) {
    const Column marked = Scope(nullptr, node.columns).Get(time_column, settings);
    if (!IsTimestampLtz(*marked.type))
      FailAnalysis("EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE",
                   "The event time `{}` must be a timestamp.", time_column);
    if (node.time) std::ranges::find(node.columns, marked.id, &Column::id)->delay_micros = 0;
  }
  return {MakeNode(node, plans, std::vector(plans.size(), node.time ? columns : Columns())),
          node.columns};
}

}  // namespace

ExprPtr MakeUserCall(const ast::UserCall& call, std::vector<ExprPtr> args,
                     const Settings& settings) {
  const UserFunction& function = *call.function;
  UserFunction::Signature signature{.outputs = {arrow::field("result", AsNullable(function.type))}};
  signature.parameters.Set("keywords", ToText(call.keywords));
  bool reads_columns = false;
  for (const ExprPtr& arg : args) {
    signature.inputs.push_back(
        arrow::field("_" + std::to_string(signature.inputs.size()), arg->type));
    ForEachColumn(*arg, [&](ColumnId) { reads_columns = true; });
  }
  const auto runner = std::make_shared<ScalarRunner>(call.function, signature, settings);
  // One of constants alone, such as a maker of ids, is still called for each row.
  return MakeKernelCall("udf:" + function.name, std::move(args),
                        {.type = signature.outputs[0]->type(),
                         .run = [runner](const Call& one) { return runner->Run(one); },
                         .varies = function.deterministic && reads_columns ? Kernel::Varies::kNever
                                                                           : Kernel::Varies::kByRow,
                         .identity = function.identity + ToText(call.keywords)});
}

ast::RelationPtr ApplyFunction(Apply node, const std::vector<Grouped>& inputs,
                               const std::string& time_column) {
  ast::Derived derived{.analyze = std::bind_front(AnalyzeApply, node, inputs, time_column),
                       .arguments = std::tuple(node, inputs, time_column)};
  for (const Grouped& input : inputs) derived.inputs.push_back(input.input);
  return ast::MakeRelation(std::move(derived));
}

ast::RelationPtr ApplyToCogroups(Apply node, const Grouped& left, const Grouped& right) {
  if (left.keys.size() != right.keys.size())
    FailAnalysis("NUM_COLUMNS_MISMATCH", "The sides of a cogroup need as many keys as each other.");
  Grouped both;
  const auto padded = [&](const Grouped& side, size_t place) {
    ast::Select select{side.input,
                       ast::Exprs(2, ast::MakeExpr(ast::Literal{NullArray(arrow::null(), 1)}))};
    select.items[place] = ast::MakeCallOf("struct", {ast::MakeExpr(ast::Star{})});
    select.items.append_range(side.keys);
    return ast::MakeRelation(std::move(select));
  };
  std::vector<std::string> names{"left", "right"};
  while (both.keys.size() < left.keys.size())
    both.keys.push_back(
        ast::MakeExpr(ast::Column{{names.emplace_back("key" + std::to_string(both.keys.size()))}}));
  both.input = ast::MakeRelation(
      ast::Rename{ast::MakeRelation(ast::Union{padded(left, 0), padded(right, 1)}), "", names});
  return ApplyFunction(std::move(node), {both});
}

}  // namespace tailrace::plan
