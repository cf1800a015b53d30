#include "connect/write_commands.h"

#include "sql/parser.h"

namespace tailrace::connect {

WriteRequest ToRequest(const pb::WriteOperation& write, Translator& translator) {
  if (write.has_bucket_by() || write.sort_column_names_size() > 0) Refuse("bucketBy and sortBy");
  if (write.clustering_columns_size() > 0) Refuse("clusterBy");
  WriteRequest request{translator.Translate(write.input()),
                       WriteSpec{.format = write.source(),
                                 .path = write.path(),
                                 .partition_by = {write.partitioning_columns().begin(),
                                                  write.partitioning_columns().end()},
                                 .options = ToOptions(write.options())}};
  if (write.has_table()) request.table = sql::ParseTableName(write.table().table_name());
  const bool inserts =
      write.table().save_method() == pb::WriteOperation::SaveTable::TABLE_SAVE_METHOD_INSERT_INTO;
  if (inserts) request.insert = WriteRequest::Insert::kByPosition;
  if (write.mode() == pb::WriteOperation::SAVE_MODE_OVERWRITE) {
    request.spec.save_mode = SaveMode::kOverwrite;
  } else if (write.mode() == pb::WriteOperation::SAVE_MODE_APPEND || inserts) {
    request.spec.save_mode = SaveMode::kAppend;
  } else if (write.mode() == pb::WriteOperation::SAVE_MODE_IGNORE) {
    request.spec.save_mode = SaveMode::kIgnore;
  }
  return request;
}

WriteRequest ToRequest(const pb::WriteOperationV2& write, Translator& translator) {
  using Write = pb::WriteOperationV2;
  if (write.clustering_columns_size() > 0) Refuse("clusterBy");
  WriteRequest request;
  request.input = translator.Translate(write.input());
  request.table = sql::ParseTableName(write.table_name());
  WriteSpec& spec = request.spec;
  spec = {.format = write.provider(),
          .options = ToOptions(write.options()),
          .properties = ToOptions(write.table_properties())};
  for (const pb::Expression& column : write.partitioning_columns()) {
    if (!column.has_unresolved_attribute())
      Refuse("partitioning by a transform such as days() or bucket()");
    spec.partition_by.push_back(
        sql::ParseColumnName(column.unresolved_attribute().unparsed_identifier()).back());
  }
  const auto mode = write.mode();
  if (mode == Write::MODE_OVERWRITE_PARTITIONS ||
      (mode == Write::MODE_OVERWRITE && !write.overwrite_condition().literal().boolean())) {
    Refuse("overwriting only some of a table's rows with writeTo. Use DELETE or MERGE");
  }
  if (mode != Write::MODE_CREATE)
    spec.save_mode = mode == Write::MODE_APPEND ? SaveMode::kAppend : SaveMode::kOverwrite;
  if (mode == Write::MODE_APPEND || mode == Write::MODE_OVERWRITE)
    request.insert = WriteRequest::Insert::kByName;
  if (mode == Write::MODE_REPLACE || mode == Write::MODE_CREATE_OR_REPLACE)
    spec.options.Set("overwriteSchema", "true");
  return request;
}

sql::ChangeRows ToStatement(const pb::MergeIntoTableCommand& merge, Translator& translator) {
  using Clause = ast::Changes::Clause;
  sql::ChangeRows change{sql::ParseTableName(merge.target_table_name())};
  change.changes = {.source = translator.Translate(merge.source_table_plan()),
                    .condition = translator.Translate(merge.merge_condition()),
                    .evolves = merge.with_schema_evolution()};
  for (const auto& [when, actions] :
       {std::pair{Clause::When::kMatched, &merge.match_actions()},
        {Clause::When::kNotMatched, &merge.not_matched_actions()},
        {Clause::When::kNotMatchedBySource, &merge.not_matched_by_source_actions()}}) {
    for (const pb::Expression& expression : *actions) {
      const pb::MergeAction& action = expression.merge_action();
      Clause& clause = change.changes.clauses.emplace_back(
          when, when == Clause::When::kNotMatched ? Clause::Action::kInsert
                : action.action_type() == pb::MergeAction::ACTION_TYPE_DELETE
                    ? Clause::Action::kDelete
                    : Clause::Action::kUpdate);
      if (action.has_condition()) clause.condition = translator.Translate(action.condition());
      for (const auto& assignment : action.assignments()) {
        const ast::ExprPtr key = translator.Translate(assignment.key());
        const auto* column = std::get_if<ast::Column>(&key->node);
        if (column == nullptr)
          FailAnalysis("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                       "Only a column can be given a value.");
        clause.assignments.emplace_back(column->name, translator.Translate(assignment.value()));
      }
    }
  }
  if (change.changes.clauses.empty())
    FailAnalysis("NO_MERGE_ACTION_SPECIFIED", "A merge needs at least one clause.");
  return change;
}

}  // namespace tailrace::connect
