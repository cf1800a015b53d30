#include "connect/translator.h"

#include <arrow/type.h>

#include "connect/data.h"
#include "formats/table_text.h"
#include "plan/reshape.h"
#include "session/statements.h"
#include "sql/parser.h"
#include "types/ddl.h"

namespace tailrace::connect {
namespace {

using ast::MakeExpr;
using ast::MakeRelation;
using ast::RelationPtr;

ast::JoinType ToJoinType(pb::Join::JoinType type) {
  using enum ast::JoinType;
  // In the order of the message's enum.
  constexpr std::array kTypes = {kInner, kInner, kFull, kLeft, kRight, kAnti, kSemi, kInner};
  if (!pb::Join::JoinType_IsValid(type)) Refuse("this type of join");
  return kTypes.at(type);
}

int Positive(int partitions) {
  if (partitions <= 0)
    Fail(ErrorKind::kIllegalArgument, "INVALID_PARTITION_NUMBER",
         "The number of partitions must be positive.");
  return partitions;
}

}  // namespace

Fields ParseFields(std::string_view text) {
  const TypePtr type = ParseSchemaOrType(text);
  return type->id() == arrow::Type::STRUCT && !IsVariant(*type)
             ? type->fields()
             : Fields{arrow::field("value", type)};
}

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
    case kAggregate:
      return Aggregate(relation.aggregate());
    case kCachedRemoteRelation:
      return MakeRelation(
          ast::Opened{session_.Kept(relation.cached_remote_relation().relation_id())});
    case kLateralJoin: {
      const pb::LateralJoin& join = relation.lateral_join();
      return MakeRelation(ast::Join{
          .left = Translate(join.left()),
          .right = Translate(join.right()),
          .type = ToJoinType(join.join_type()),
          .condition = join.has_join_condition() ? Translate(join.join_condition()) : nullptr,
          .lateral = true});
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
    case kWithRelations:
      return WithRelations(relation.with_relations());
    default:
      if (RelationPtr reshaped = Reshaping(relation)) return reshaped;
      if (RelationPtr applied = PythonRelation(relation)) return applied;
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
  if (local.has_data()) AppendArrowStream(local.data(), data);
  for (const std::string& hash : cached.datahashes()) AppendArrowStream(*blob(hash), data);
  const std::string schema = cached.has_schemahash() ? *blob(cached.schemahash()) : local.schema();
  if (!schema.empty()) data.schema = ParseFields(schema);
  if (data.chunks.empty() && data.schema) data.fields = *data.schema;
  return MakeRelation(std::move(data));
}

RelationPtr Translator::Join(const pb::Join& join) {
  return MakeRelation(
      ast::Join{Translate(join.left()), Translate(join.right()), ToJoinType(join.join_type()),
                join.has_join_condition() ? Translate(join.join_condition()) : nullptr,
                Strings(join.using_columns())});
}

RelationPtr Translator::SetOperation(const pb::SetOperation& operation) {
  if (operation.set_op_type() != pb::SetOperation::SET_OP_TYPE_UNION) {
    return plan::CompareSets(Translate(operation.left_input()), Translate(operation.right_input()),
                             operation.set_op_type() == pb::SetOperation::SET_OP_TYPE_INTERSECT,
                             operation.is_all());
  }
  const RelationPtr all =
      MakeRelation(ast::Union{Translate(operation.left_input()), Translate(operation.right_input()),
                              operation.by_name(), operation.allow_missing_columns()});
  return operation.is_all() ? all : MakeRelation(ast::Deduplicate{all});
}

RelationPtr Translator::Aggregate(const pb::Aggregate& aggregate) {
  ast::Select select{.input = Translate(aggregate.input()),
                     .items = Translate(aggregate.aggregate_expressions()),
                     .group_by = Translate(aggregate.grouping_expressions()),
                     .output_keys = true};
  if (aggregate.has_pivot()) {
    plan::PivotSpec pivot{select.group_by, Translate(aggregate.pivot().col()), {}, select.items};
    for (const auto& value : aggregate.pivot().values())
      pivot.values.push_back(FromProto(value, settings_));
    return plan::Pivot(select.input, std::move(pivot));
  }
  std::vector<ast::Exprs> keys;
  for (const ast::ExprPtr& key : *select.group_by) keys.push_back({key});
  if (aggregate.group_type() == pb::Aggregate::GROUP_TYPE_ROLLUP)
    select.grouping_sets = plan::RollupSets(keys);
  if (aggregate.group_type() == pb::Aggregate::GROUP_TYPE_CUBE)
    select.grouping_sets = plan::CubeSets(keys);
  for (const auto& set : aggregate.grouping_sets())
    select.grouping_sets.push_back(Translate(set.grouping_set()));
  return MakeRelation(std::move(select));
}

// SQL refers to these by their aliases, and subqueries by their plan ids.
RelationPtr Translator::WithRelations(const pb::WithRelations& given) {
  ast::With with;
  for (const pb::Relation& reference : given.references()) {
    referenced_[reference.common().plan_id()] = &reference;
    if (given.root().has_sql())
      with.definitions.emplace_back(reference.subquery_alias().alias(), Translate(reference));
  }
  with.body = Translate(given.root());
  return MakeRelation(std::move(with));
}

BatchResult Translator::Run(const RelationPtr& relation) {
  BatchResult result = session_.Run(*relation, cancelled_);
  observations.append_range(result.observations);
  return result;
}

RelationPtr Translator::Show(const pb::ShowString& show) {
  const TableTextOptions options{std::max(show.num_rows(), 0), std::max(show.truncate(), 0),
                                 show.vertical()};
  const BatchResult result =
      Run(MakeRelation(ast::Limit{Translate(show.input()), Long(options.max_rows + 1)}));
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

}  // namespace tailrace::connect
