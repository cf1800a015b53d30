// Spark Connect's expressions.

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "connect/data.h"
#include "connect/translator.h"
#include "sql/parser.h"
#include "types/ddl.h"

namespace tailrace::connect {
namespace {

using ast::MakeExpr;

// A null value drops the field.
ast::ExprPtr UpdateField(const ast::ExprPtr& parent, std::span<const std::string> path,
                         const ast::ExprPtr& value) {
  // The parent is named twice at each level.
  constexpr size_t kDeepest = 12;
  if (path.size() > kDeepest) Refuse("changing a field that is more than 12 levels deep");
  const ast::ExprPtr name = ast::MakeText(path[0]);
  ast::Exprs args{parent, name};
  if (path.size() > 1 || value)
    args.push_back(path.size() > 1
                       ? UpdateField(MakeExpr(ast::Extract{parent, name}), path.subspan(1), value)
                       : value);
  return ast::MakeCallOf("#update_field", std::move(args));
}

}  // namespace

ast::Exprs Translator::Translate(const google::protobuf::RepeatedPtrField<pb::Expression>& exprs) {
  ast::Exprs translated;
  for (const pb::Expression& expr : exprs) translated.push_back(Translate(expr));
  return translated;
}

std::vector<ast::SortKey> Translator::Translate(
    const google::protobuf::RepeatedPtrField<pb::Expression::SortOrder>& orders) {
  using Order = pb::Expression::SortOrder;
  std::vector<ast::SortKey> keys;
  for (const Order& order : orders) {
    keys.push_back({Translate(order.child()), order.direction() == Order::SORT_DIRECTION_DESCENDING,
                    order.null_ordering() != Order::SORT_NULLS_LAST});
  }
  return keys;
}

ast::ExprPtr Translator::Translate(const pb::Expression& expr) {
  using enum pb::Expression::ExprTypeCase;
  switch (expr.expr_type_case()) {
    case kLiteral:
      return FromProto(expr.literal(), settings_);
    case kAlias:
      return MakeExpr(Alias(expr.alias()));
    case kExpressionString:
      return sql::ParseExpression(expr.expression_string().expression(), settings_);
    case kUnresolvedAttribute: {
      const auto& attribute = expr.unresolved_attribute();
      return MakeExpr(
          ast::Column{sql::ParseColumnName(attribute.unparsed_identifier()), PlanIdOf(attribute)});
    }
    case kUnresolvedStar: {
      ast::Star star{.plan_id = PlanIdOf(expr.unresolved_star())};
      if (expr.unresolved_star().has_unparsed_target()) {
        star.qualifier = sql::ParseColumnName(expr.unresolved_star().unparsed_target());
        star.qualifier.pop_back();
      }
      return MakeExpr(std::move(star));
    }
    case kUnresolvedFunction: {
      const auto& call = expr.unresolved_function();
      return Function(call.function_name(), Translate(call.arguments()), call.is_distinct());
    }
    case kCallFunction:
      return Function(expr.call_function().function_name(),
                      Translate(expr.call_function().arguments()), false);
    case kCast: {
      const pb::Expression::Cast& cast = expr.cast();
      return MakeExpr(
          ast::Cast{Translate(cast.expr()),
                    cast.has_type() ? FromProto(cast.type()) : ParseSchemaOrType(cast.type_str()),
                    cast.eval_mode() == pb::Expression::Cast::EVAL_MODE_TRY});
    }
    case kUnresolvedExtractValue: {
      const auto& extract = expr.unresolved_extract_value();
      return MakeExpr(ast::Extract{Translate(extract.child()), Translate(extract.extraction())});
    }
    case kWindow:
      return Over(expr.window());
    case kSubqueryExpression:
      return Subquery(expr.subquery_expression());
    case kCommonInlineUserDefinedFunction:
      return UserCall(expr.common_inline_user_defined_function());
    case kUnresolvedNamedLambdaVariable:
      return MakeExpr(
          ast::Column{{absl::StrJoin(expr.unresolved_named_lambda_variable().name_parts(), ".")}});
    case kLambdaFunction: {
      ast::Lambda lambda{.body = Translate(expr.lambda_function().function())};
      for (const auto& parameter : expr.lambda_function().arguments())
        lambda.parameters.push_back(absl::StrJoin(parameter.name_parts(), "."));
      return MakeExpr(std::move(lambda));
    }
    case kUpdateFields: {
      const auto& update = expr.update_fields();
      return UpdateField(
          Translate(update.struct_expression()), sql::ParseColumnName(update.field_name()),
          update.has_value_expression() ? Translate(update.value_expression()) : nullptr);
    }
    case kUnresolvedRegex: {
      const std::string& text = expr.unresolved_regex().col_name();
      if (text.size() < 2 || !text.starts_with('`') || !text.ends_with('`'))
        return MakeExpr(ast::Column{sql::ParseColumnName(text)});
      return MakeExpr(ast::Star{.pattern = text.substr(1, text.size() - 2)});
    }
    default:
      RefuseCase(expr, "expr_type");
  }
}

ast::ExprPtr Translator::Function(const std::string& name, ast::Exprs args, bool distinct) const {
  if (name == "!=") return Function("not", {Function("=", std::move(args), false)}, false);
  return MakeExpr(
      ast::Call{name == "==" ? "=" : absl::AsciiStrToLower(name), std::move(args), distinct});
}

ast::Alias Translator::Alias(const pb::Expression::Alias& alias) {
  const std::string metadata = alias.metadata() == "{}" ? "" : alias.metadata();
  if (!metadata.empty() && !Json::accept(metadata))
    FailAnalysis("INVALID_JSON_DATA_TYPE", "A column's metadata is not JSON.");
  return {Translate(alias.expr()), Strings(alias.name()), metadata};
}

ast::ExprPtr Translator::Over(const pb::Expression::Window& given) {
  using Bound = ast::WindowSpec::Bound;
  using Frame = pb::Expression::Window::WindowFrame;
  const auto bound = [&](const Frame::FrameBoundary& edge) -> Bound {
    if (edge.has_value()) return {Bound::Kind::kFollowing, Translate(edge.value())};
    return {edge.current_row() ? Bound::Kind::kCurrentRow : Bound::Kind::kUnbounded};
  };
  const auto window = std::make_shared<ast::WindowSpec>(Translate(given.partition_spec()),
                                                        Translate(given.order_spec()));
  if (given.has_frame_spec()) {
    const Frame& frame = given.frame_spec();
    window->frame.emplace(frame.frame_type() == Frame::FRAME_TYPE_ROW, bound(frame.lower()),
                          bound(frame.upper()));
  }
  return MakeExpr(ast::Over{Translate(given.window_function()), window});
}

ast::ExprPtr Translator::Subquery(const pb::SubqueryExpression& subquery) {
  using enum ast::Subquery::Kind;
  const auto type = subquery.subquery_type();
  if (type == pb::SubqueryExpression::SUBQUERY_TYPE_TABLE_ARG) Refuse("tables as arguments");
  auto entry = referenced_.extract(subquery.plan_id());
  if (!entry)
    FailAnalysis("CANNOT_RESOLVE_DATAFRAME_COLUMN",
                 "A subquery's DataFrame did not come with the plan.");
  const ast::RelationPtr query = Translate(*entry.mapped());
  referenced_.insert(std::move(entry));
  ast::Exprs values = Translate(subquery.in_subquery_values());
  if (const auto* row = values.size() == 1 ? std::get_if<ast::Call>(&values[0]->node) : nullptr;
      row != nullptr && row->name == "struct")
    values = ast::Exprs(row->args);
  return MakeExpr(ast::Subquery{type == pb::SubqueryExpression::SUBQUERY_TYPE_SCALAR ? kScalar
                                : type == pb::SubqueryExpression::SUBQUERY_TYPE_IN   ? kIn
                                                                                     : kExists,
                                query, values});
}

ast::ExprPtr Translator::UserCall(const pb::CommonInlineUserDefinedFunction& given) {
  ast::UserCall call{ToScalarFunction(given)};
  for (const pb::Expression& arg : given.arguments()) {
    if (arg.has_named_argument_expression())
      call.keywords.push_back(arg.named_argument_expression().key());
    call.args.push_back(Translate(
        arg.has_named_argument_expression() ? arg.named_argument_expression().value() : arg));
  }
  return MakeExpr(std::move(call));
}

}  // namespace tailrace::connect
