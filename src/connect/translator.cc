#include "connect/translator.h"

#include <absl/strings/ascii.h>
#include <arrow/type.h>

#include "connect/data.h"
#include "formats/table_text.h"
#include "session/statements.h"
#include "sql/parser.h"
#include "types/ddl.h"

namespace tailrace::connect {
namespace {

using ast::MakeExpr;
using ast::MakeRelation;
using ast::RelationPtr;

ast::ExprPtr Long(int64_t value) {
  return MakeExpr(ast::Literal{IntegerConstant(value, arrow::int64())});
}

std::vector<std::string> Strings(const google::protobuf::RepeatedPtrField<std::string>& list) {
  return {list.begin(), list.end()};
}

Fields ParseFields(std::string_view text) {
  const TypePtr type = ParseSchemaOrType(text);
  return type->id() == arrow::Type::STRUCT ? type->fields() : Fields{arrow::field("value", type)};
}

int Positive(int partitions) {
  if (partitions <= 0)
    Fail(ErrorKind::kIllegalArgument, "INVALID_PARTITION_NUMBER",
         "The number of partitions must be positive.");
  return partitions;
}

template <typename Message>
std::optional<int64_t> PlanIdOf(const Message& message) {
  return message.has_plan_id() ? std::optional(message.plan_id()) : std::nullopt;
}

}  // namespace

Options ToOptions(const google::protobuf::Map<std::string, std::string>& options) {
  Options result;
  for (const auto& [key, value] : options) result.Set(key, value);
  return result;
}

RelationPtr Translator::Translate(const pb::Relation& relation) {
  const RelationPtr body = TranslateBody(relation);
  const auto plan_id = PlanIdOf(relation.common());
  if (!plan_id) return body;
  return body->plan_id ? MakeRelation(ast::Hint{body}, plan_id) : MakeRelation(body->node, plan_id);
}

RelationPtr Translator::TranslateBody(const pb::Relation& relation) {
  const auto input = [&](const auto& message) { return Translate(message.input()); };
  using enum pb::Relation::RelTypeCase;
  switch (relation.rel_type_case()) {
    case kRead:
      return Read(relation.read());
    case kLocalRelation:
    case kChunkedCachedLocalRelation:
      return Local(relation);
    case kSql:
      return Execute(session_, Parse(relation.sql()), cancelled_);
    case kCatalog:
      return AnswerCatalogCall(session_, relation.catalog());
    case kJoin:
      return Join(relation.join());
    case kSetOp:
      return SetOperation(relation.set_op());
    case kShowString:
      return Show(relation.show_string());
    case kRepartition:
      return MakeRelation(ast::Hint{input(relation.repartition()),
                                    Positive(relation.repartition().num_partitions()),
                                    !relation.repartition().shuffle()});
    case kRepartitionByExpression: {
      const pb::RepartitionByExpression& spread = relation.repartition_by_expression();
      ast::Hint hint{input(spread),
                     spread.has_num_partitions() ? Positive(spread.num_partitions()) : 0};
      for (const pb::Expression& key : spread.partition_exprs())
        hint.partition_by.push_back(
            Translate(key.has_sort_order() ? key.sort_order().child() : key));
      return MakeRelation(std::move(hint));
    }
    case kHint:
      return MakeRelation(ast::Hint{input(relation.hint())});
    case kProject: {
      const pb::Project& project = relation.project();
      return MakeRelation(
          ast::Select{project.has_input() ? input(project) : MakeRelation(ast::Values{{{}}}),
                      Translate(project.expressions())});
    }
    case kFilter:
      return MakeRelation(
          ast::Filter{input(relation.filter()), Translate(relation.filter().condition())});
    case kAggregate: {
      const pb::Aggregate& aggregate = relation.aggregate();
      if (aggregate.group_type() != pb::Aggregate::GROUP_TYPE_GROUPBY) {
        Refuse("rollup, cube, grouping sets and pivot");
      }
      return MakeRelation(ast::Select{.input = input(aggregate),
                                      .items = Translate(aggregate.aggregate_expressions()),
                                      .group_by = Translate(aggregate.grouping_expressions()),
                                      .output_keys = true});
    }
    case kSort:
      return MakeRelation(ast::Sort{input(relation.sort()), Translate(relation.sort().order())});
    case kLimit:
      return MakeRelation(ast::Limit{input(relation.limit()), Long(relation.limit().limit())});
    case kOffset:
      return MakeRelation(
          ast::Limit{input(relation.offset()), nullptr, Long(relation.offset().offset())});
    case kDeduplicate: {
      const pb::Deduplicate& dedup = relation.deduplicate();
      return MakeRelation(ast::Deduplicate{
          input(dedup),
          dedup.all_columns_as_keys() ? std::nullopt : std::optional(Strings(dedup.column_names())),
          dedup.within_watermark()});
    }
    case kRange: {
      const pb::Range& range = relation.range();
      return MakeRelation(ast::TableFunction{
          "range", {Long(range.start()), Long(range.end()), Long(range.step())}});
    }
    case kUnresolvedTableValuedFunction: {
      const auto& function = relation.unresolved_table_valued_function();
      return MakeRelation(
          ast::TableFunction{function.function_name(), Translate(function.arguments())});
    }
    case kSubqueryAlias:
      return MakeRelation(
          ast::Rename{input(relation.subquery_alias()), relation.subquery_alias().alias()});
    case kToDf:
      return MakeRelation(
          ast::Rename{input(relation.to_df()), "", Strings(relation.to_df().column_names())});
    case kWithColumnsRenamed: {
      ast::RenameColumns rename{input(relation.with_columns_renamed())};
      for (const auto& pair : relation.with_columns_renamed().renames()) {
        rename.renames.emplace_back(pair.col_name(), pair.new_col_name());
      }
      return MakeRelation(std::move(rename));
    }
    case kWithColumns: {
      ast::WithColumns with{input(relation.with_columns())};
      for (const auto& alias : relation.with_columns().aliases())
        with.columns.push_back(Alias(alias));
      return MakeRelation(std::move(with));
    }
    case kDrop: {
      const pb::Drop& drop = relation.drop();
      return MakeRelation(
          ast::Drop{input(drop), Strings(drop.column_names()), Translate(drop.columns())});
    }
    case kWithWatermark: {
      const pb::WithWatermark& watermark = relation.with_watermark();
      return MakeRelation(ast::Watermark{
          input(watermark), MakeExpr(ast::Column{sql::ParseColumnName(watermark.event_time())}),
          MakeExpr(ast::Literal{StringConstant(watermark.delay_threshold())})});
    }
    case kCollectMetrics: {
      const pb::CollectMetrics& observe = relation.collect_metrics();
      observed[observe.name()] = relation.common().plan_id();
      return MakeRelation(
          ast::Observe{input(observe), observe.name(), Translate(observe.metrics())});
    }
    case kWithRelations: {
      ast::With with{.body = Translate(relation.with_relations().root())};
      for (const pb::Relation& reference : relation.with_relations().references()) {
        if (!reference.has_subquery_alias()) Refuse("subqueries inside expressions");
        with.definitions.emplace_back(reference.subquery_alias().alias(), Translate(reference));
      }
      return MakeRelation(std::move(with));
    }
    default:
      RefuseCase(relation, "rel_type");
  }
}

RelationPtr Translator::Read(const pb::Read& read) const {
  if (read.has_named_table()) {
    return MakeRelation(ast::Table{sql::ParseTableName(read.named_table().unparsed_identifier()),
                                   ToOptions(read.named_table().options()), read.is_streaming()});
  }
  const pb::Read::DataSource& source = read.data_source();
  ReadSpec spec{source.format(), Strings(source.paths()), std::nullopt, ToOptions(source.options()),
                read.is_streaming()};
  if (!source.schema().empty()) spec.schema = ParseFields(source.schema());
  return MakeRelation(ast::Read{std::move(spec)});
}

RelationPtr Translator::Local(const pb::Relation& relation) const {
  const auto blob = [&](const std::string& hash) {
    auto bytes = blobs_.Find("cache/" + hash);
    if (!bytes) FailAnalysis("INVALID_LOCAL_RELATION", "This session has no cached data {}.", hash);
    return bytes;
  };
  const pb::LocalRelation& local = relation.local_relation();
  const pb::ChunkedCachedLocalRelation& cached = relation.chunked_cached_local_relation();
  ast::LocalData data;
  if (local.has_data()) ReadArrowStream(local.data(), data);
  for (const std::string& hash : cached.datahashes()) ReadArrowStream(*blob(hash), data);
  const std::string schema = cached.has_schemahash() ? *blob(cached.schemahash()) : local.schema();
  if (!schema.empty()) data.schema = ParseFields(schema);
  if (data.chunks.empty() && data.schema) data.fields = *data.schema;
  return MakeRelation(std::move(data));
}

RelationPtr Translator::Join(const pb::Join& join) {
  using enum ast::JoinType;
  // In the order of the message's enum.
  constexpr std::array kTypes = {kInner, kInner, kFull, kLeft, kRight, kAnti, kSemi, kInner};
  if (!pb::Join::JoinType_IsValid(join.join_type())) Refuse("this type of join");
  return MakeRelation(
      ast::Join{Translate(join.left()), Translate(join.right()), kTypes.at(join.join_type()),
                join.has_join_condition() ? Translate(join.join_condition()) : nullptr,
                Strings(join.using_columns())});
}

RelationPtr Translator::SetOperation(const pb::SetOperation& operation) {
  if (operation.set_op_type() != pb::SetOperation::SET_OP_TYPE_UNION)
    Refuse("INTERSECT and EXCEPT");
  const RelationPtr all =
      MakeRelation(ast::Union{Translate(operation.left_input()), Translate(operation.right_input()),
                              operation.by_name(), operation.allow_missing_columns()});
  return operation.is_all() ? all : MakeRelation(ast::Deduplicate{all});
}

RelationPtr Translator::Show(const pb::ShowString& show) {
  const TableTextOptions options{std::max(show.num_rows(), 0), std::max(show.truncate(), 0),
                                 show.vertical()};
  const BatchResult result = session_.Run(
      *MakeRelation(ast::Limit{Translate(show.input()), Long(options.max_rows + 1)}), cancelled_);
  observations.append_range(result.observations);
  return ResultTable(
      {arrow::field("show_string", arrow::utf8(), false)},
      {{StringConstant(TableText(result.fields, result.Whole(), options, settings_))}});
}

sql::Statement Translator::Parse(const pb::SQL& query) {
  sql::Parameters parameters{.positional = Translate(query.pos_arguments())};
  for (const auto& [name, value] : query.named_arguments())
    parameters.named[name] = Translate(value);
  return sql::ParseStatement(query.query(), settings_, parameters);
}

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
    case kWindow: {
      const pb::Expression::Window& window = expr.window();
      if (window.has_frame_spec()) Refuse("window frames");
      return MakeExpr(ast::Over{Translate(window.window_function()),
                                Translate(window.partition_spec()),
                                Translate(window.order_spec())});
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
  return {Translate(alias.expr()), Strings(alias.name())};
}

}  // namespace tailrace::connect
