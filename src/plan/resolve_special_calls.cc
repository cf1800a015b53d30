// The calls that need more than their arguments' values: their names, their lambdas or the session.

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "expr/function_names.h"
#include "expr/lambdas.h"
#include "plan/resolver.h"
#include "plan/user_calls.h"

namespace tailrace::plan {
namespace {

constexpr std::string_view kOverNames =
    "cume_dist dense_rank lag lead nth_value ntile percent_rank rank row_number";
constexpr std::string_view kOtherNames =
    "cast current_database current_schema current_user explode explode_outer grouping grouping_id "
    "inline inline_outer "
    "input_file_name json_tuple posexplode posexplode_outer session_user session_window stack "
    "struct try_cast user "
    "variant_explode variant_explode_outer window";

std::vector<std::string_view> Words(std::string_view text) { return absl::StrSplit(text, ' '); }

bool IsLambda(const ast::ExprPtr& arg) { return std::holds_alternative<ast::Lambda>(arg->node); }

bool HasOwnName(const Resolved& value) { return value.column || value.name != value.text; }

std::string UserName() {
  static const std::string kName = [] {
    const passwd* entry = getpwuid(geteuid());
    return entry != nullptr ? entry->pw_name : std::to_string(geteuid());
  }();
  return kName;
}

}  // namespace

std::vector<std::string_view> FunctionNames() {
  std::vector<std::string_view> names = ScalarFunctionNames();
  for (const auto& more : {AggregateFunctionNames(), Words(kOverNames), Words(kOtherNames)})
    names.append_range(more);
  std::ranges::sort(names);
  return names;
}

std::optional<Resolved> Resolver::ResolveSpecial(const ast::Call& call) {
  const std::string& name = call.name;
  const auto text = [&](const std::string& value) {
    return Unnamed(MakeLiteral(StringConstant(value)), CallDisplayName(name, {}));
  };
  if (std::ranges::any_of(call.args, IsLambda)) return ResolveWithLambdas(call);
  if (name == "window" || name == "session_window") return ResolveTimeWindow(call);
  if (name == "struct") return ResolveStruct(call);
  if (name == "arrays_zip") return ResolveZip(call);
  if (name == "grouping" || name == "grouping_id") return ResolveGrouping(call);
  if (name == "current_user" || name == "session_user" || name == "user") return text(UserName());
  if ((name == "current_database" || name == "current_schema") && scope_.surroundings != nullptr)
    return text(scope_.surroundings->environment().database);
  if (name == "input_file_name") {
    if (!scope_.FindUnlisted("_metadata", settings_)) return text("");
    const ExprPtr path = ResolveNode(ast::Column{{"_metadata", "file_path"}}).expr;
    return Unnamed(
        MakeCall("regexp_replace", {path, text("^file:/").expr, text("file:///").expr}, settings_),
        "input_file_name()");
  }
  if (name == "collate") Refuse("collations, except UTF8_LCASE on an operand of a comparison");
  if (IsGenerator(name))
    FailAnalysis("UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
                 "`{}` must be a whole item of a select list.", name);
  if (std::ranges::contains(Words(kOverNames), name))
    FailAnalysis("WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "`{}` needs an OVER clause.", name);
  return ResolveCollated(call);
}

// No column carries a collation, so it counts only where it is written.
std::optional<Resolved> Resolver::ResolveCollated(const ast::Call& call) {
  if (!std::ranges::contains(Words("= <=> < <= > >= in between like contains startswith endswith"),
                             call.name))
    return std::nullopt;
  ast::Call lowered{call.name};
  bool collated = false;
  for (ast::ExprPtr arg : call.args) {
    const auto* inner = std::get_if<ast::Call>(&arg->node);
    if (inner != nullptr && inner->name == "collate" && inner->args.size() == 2 &&
        absl::EqualsIgnoreCase(
            StringAt(*ResolveConstant(*inner->args[1], arrow::utf8(), "A collation", settings_), 0),
            "UTF8_LCASE")) {
      arg = ast::ExprPtr(inner->args[0]);
      collated = true;
    }
    lowered.args.push_back(ast::MakeCallOf("lower", {arg}));
  }
  return collated ? std::optional(ResolveNode(lowered)) : std::nullopt;
}

Resolved Resolver::ResolveStruct(const ast::Call& call) {
  const std::vector<Resolved> fields = ResolveArgs(call.args);
  std::vector<ExprPtr> args;
  for (const Resolved& field : fields) {
    args.push_back(MakeLiteral(StringConstant(
        HasOwnName(field) ? field.name : fmt::format("col{}", args.size() / 2 + 1))));
    args.push_back(field.expr);
  }
  return Unnamed(MakeCall("named_struct", std::move(args), settings_),
                 CallDisplayName("struct", Each(fields, &Resolved::text)));
}

Resolved Resolver::ResolveZip(const ast::Call& call) {
  const std::vector<Resolved> arrays = ResolveArgs(call.args);
  const ExprPtr zipped = MakeCall(call.name, Each(arrays, &Resolved::expr), settings_);
  Fields fields = zipped->type->field(0)->type()->fields();
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (HasOwnName(arrays[i])) fields[i] = fields[i]->WithName(arrays[i].name);
  }
  return Unnamed(MakeCast(zipped, ArrayType(arrow::struct_(fields), false), settings_),
                 CallDisplayName(call.name, Each(arrays, &Resolved::text)));
}

Resolved Resolver::ResolveGrouping(const ast::Call& call) {
  if (!grouping_id)
    FailAnalysis("UNSUPPORTED_GROUPING_EXPRESSION", "`{}` needs ROLLUP, CUBE or GROUPING SETS.",
                 call.name);
  const std::vector<Resolved> keys = ResolveArgs(call.args);
  return Unnamed(MakeCast(grouping_id(keys),
                          call.name == "grouping" ? arrow::int8() : arrow::int64(), settings_),
                 CallDisplayName(call.name, Each(keys, &Resolved::text)));
}

Resolved Resolver::ResolveNode(const ast::Lambda&) {
  FailAnalysis("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
               "A lambda belongs among the last arguments of a function such as `transform`.");
}

Resolved Resolver::ResolveWithLambdas(const ast::Call& call) {
  const auto first = std::ranges::find_if_not(call.args | std::views::reverse, IsLambda).base();
  const std::vector<Resolved> args = ResolveArgs({call.args.begin(), first});
  std::vector<std::string> texts = Each(args, &Resolved::text);
  std::vector<Lambda> lambdas;
  for (const ast::ExprPtr& arg : std::span(first, call.args.end())) {
    const auto& lambda = std::get<ast::Lambda>(arg->node);
    lambdas.emplace_back(lambda.parameters.size(), [&](const std::vector<ExprPtr>& parameters) {
      for (size_t i = 0; i < parameters.size(); ++i)
        parameters_.push_back({parameters[i], lambda.parameters[i]});
      const Resolved body = Resolve(*lambda.body);
      parameters_.resize(parameters_.size() - parameters.size());
      texts.push_back(fmt::format(
          "lambdafunction({}, {})", body.text,
          absl::StrJoin(std::vector<std::string>(parameters.size(), "namedlambdavariable()"),
                        ", ")));
      return body.expr;
    });
  }
  const ExprPtr result = MakeLambdaCall(call.name, Each(args, &Resolved::expr), lambdas, settings_);
  return Unnamed(result, CallDisplayName(call.name, texts));
}

std::optional<ast::UserCall> Resolver::FindRegistered(const ast::Call& call) const {
  if (scope_.surroundings == nullptr || call.distinct || call.filter) return std::nullopt;
  const auto& functions = scope_.surroundings->environment().functions;
  const auto found = functions.find(call.name);
  return found == functions.end() ? std::nullopt
                                  : std::optional(ast::UserCall{found->second, call.args});
}

Resolved Resolver::ResolveNode(const ast::UserCall& call) { return ResolveUserCall(call, nullptr); }

// An aggregate is a plain function of the list of its group's rows.
Resolved Resolver::ResolveUserCall(const ast::UserCall& call,
                                   const std::shared_ptr<const ast::WindowSpec>& window) {
  const bool aggregates = call.function->aggregates;
  if (window && !aggregates)
    FailAnalysis("UNSUPPORTED_EXPR_FOR_WINDOW", "`{}` is not an aggregate function.",
                 call.function->name);
  const std::vector<Resolved> args = ResolveArgs(call.args);
  std::vector<ExprPtr> values = Each(args, &Resolved::expr);
  if (aggregates) {
    const ast::ExprPtr rows =
        ast::MakeCallOf("collect_list", {ast::MakeCallOf("struct", call.args)});
    values = {window ? ResolveNode(ast::Over{rows, window}).expr : Resolve(*rows).expr};
  }
  std::vector<std::string> texts = Each(args, &Resolved::text);
  for (size_t i = 0; i < call.keywords.size(); ++i)
    (texts.end() - std::ssize(call.keywords))[i].insert(0, call.keywords[i] + " => ");
  return Unnamed(MakeUserCall(call, std::move(values), settings_),
                 fmt::format("{}({})", call.function->name, absl::StrJoin(texts, ", ")));
}

}  // namespace tailrace::plan
