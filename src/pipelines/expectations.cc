#include "pipelines/expectations.h"

#include <algorithm>
#include <array>

#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "sql/parser.h"

namespace tailrace::pipelines {
namespace {

using Action = sql::Expectation::Action;
using ast::MakeCallOf;

constexpr std::array<std::string_view, 3> kActions = {"warn", "drop", "fail"};
constexpr std::string_view kBlame = "A row violates the expectation `";

ast::ExprPtr Constant(ArrayPtr value) { return ast::MakeExpr(ast::Literal{std::move(value)}); }

}  // namespace

Expectations TakeExpectations(Options& options, const Settings& settings) {
  const Json list = Json::parse(options.Get(kExpectationsKey, "[]"), nullptr, false);
  const auto require = [&](bool holds) {
    if (!holds)
      options.FailValue(
          kExpectationsKey,
          "a JSON list of objects with a name, a condition, and an action of warn, drop or fail");
  };
  require(list.is_array());
  Expectations expectations;
  for (const Json& entry : list) {
    require(entry.is_object() && entry.contains("name") && entry.contains("condition") &&
            std::ranges::all_of(entry, &Json::is_string));
    const auto* action = std::ranges::find(kActions, entry.value("action", "warn"));
    require(action != kActions.end());
    const ast::ExprPtr condition = sql::ParseExpression(entry.value("condition", ""), settings);
    expectations.push_back(
        {entry.value("name", ""), condition, static_cast<Action>(action - kActions.begin())});
  }
  options.Erase(kExpectationsKey);
  return expectations;
}

ast::RelationPtr Enforce(ast::RelationPtr rows, const std::string& dataset,
                         const Expectations& expectations) {
  if (expectations.empty()) return rows;
  ast::Observe counts{
      rows, ObservationName(dataset), {MakeCallOf("count", {Constant(BoolConstant(true))})}};
  ast::Exprs fails;
  ast::Exprs drops;
  for (const sql::Expectation& expectation : expectations) {
    const ast::ExprPtr violated = MakeCallOf(
        "not", {MakeCallOf("coalesce", {expectation.condition, Constant(BoolConstant(false))})});
    counts.metrics.push_back(MakeCallOf("count_if", {violated}));
    if (expectation.action == Action::kDrop)
      drops.append_range(std::array{violated, Constant(BoolConstant(false))});
    if (expectation.action != Action::kFail) continue;
    const ast::ExprPtr row =
        MakeCallOf("to_json", {MakeCallOf("struct", {ast::MakeExpr(ast::Star{})})});
    const ast::ExprPtr message = MakeCallOf(
        "concat", {ast::MakeText(fmt::format("{}{}` of {}: ", kBlame, expectation.name, dataset)),
                   MakeCallOf("left", {row, Constant(IntegerConstant(300, arrow::int32()))})});
    fails.append_range(std::array{violated, MakeCallOf("raise_error", {message})});
  }
  rows = ast::MakeRelation(std::move(counts));
  // A row that one expectation drops can still fail the update by another.
  fails.append_range(drops);
  if (fails.empty()) return rows;
  fails.push_back(Constant(BoolConstant(true)));
  return ast::MakeRelation(ast::Filter{rows, MakeCallOf("when", fails)});
}

std::string ObservationName(const std::string& dataset) { return "expectations of " + dataset; }

ExpectationCount NewCount(const sql::Expectation& expectation) {
  return {expectation.name, std::string(kActions.at(static_cast<size_t>(expectation.action)))};
}

std::string ViolatedIn(std::string_view message) {
  if (!message.starts_with(kBlame)) return "";
  message.remove_prefix(kBlame.size());
  return std::string(message.substr(0, message.find("` of ")));
}

}  // namespace tailrace::pipelines
