#include "pipelines/table_schema.h"

#include <algorithm>
#include <array>
#include <set>

#include <arrow/type.h>

#include "formats/adapt.h"
#include "formats/file_format.h"
#include "types/coercion.h"

namespace tailrace::pipelines {
namespace {

// Whether every value of one type keeps its meaning in another, once that has any fields it lacks.
bool Fits(const TypePtr& given, const TypePtr& held) {
  if (SameType(*given, *held) || given->id() == arrow::Type::NA) return true;
  if (IsNumeric(*given) && IsNumeric(*held))
    return SameType(*CommonType(std::array{given, held}, true), *held);
  return given->id() == held->id() && given->num_fields() > 0 &&
         std::ranges::all_of(given->fields(), [&](const FieldPtr& field) {
           const int position = FindField(held->fields(), field->name());
           return position < 0 || Fits(field->type(), held->field(position)->type());
         });
}

// Of `fields`, the first `fixed` are stored, and cannot become wider.
Fields Merge(Fields fields, size_t fixed, const Fields& added, const Output& table) {
  for (const FieldPtr& field : added) {
    const int position = FindField(fields, field->name());
    if (position < 0 || Fits(field->type(), fields[position]->type())) continue;
    FieldPtr& held = fields[position];
    if (position < fixed) {
      FailAnalysis("CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
                   "The column `{}` of {} is stored as {}, and is now {}. Cast it, or refresh the "
                   "table in full.",
                   field->name(), table.Key(), SqlName(*held->type()), SqlName(*field->type()));
    }
    if (!Fits(held->type(), field->type())) {
      FailAnalysis(
          "UNABLE_TO_INFER_PIPELINE_TABLE_SCHEMA",
          "The flows into {} disagree on the column `{}`, which is {} in one and {} in another.",
          table.Key(), field->name(), SqlName(*held->type()), SqlName(*field->type()));
    }
    held = MergeFields({held->WithType(AsNullable(field->type()))}, {held})[0];
  }
  return MergeFields(std::move(fields), added);
}

void RequireDeclared(const Fields& flow, const Output& table) {
  for (const FieldPtr& field : flow) {
    const int position = FindField(*table.schema, field->name());
    if (position >= 0 && SameType(*MergeFields({(*table.schema)[position]}, {field})[0]->type(),
                                  *(*table.schema)[position]->type()))
      continue;
    FailAnalysis("USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE",
                 "A query gives the column `{}` {}, which {} does not declare.", field->name(),
                 SqlName(*field->type()), table.Key());
  }
}

}  // namespace

Fields TableFields(const Output& table, const Fields& stored, const std::vector<Fields>& flows) {
  Fields fields = stored;
  for (const Fields& flow : flows) {
    std::set<std::string, Options::KeyOrder> names;
    for (const FieldPtr& field : flow) {
      if (names.insert(field->name()).second) continue;
      FailAnalysis("COLUMN_ALREADY_EXISTS", "Two columns are named `{}`. Rename one of them.",
                   field->name());
    }
    table.schema ? RequireDeclared(flow, table)
                 : void(fields = Merge(fields, stored.size(), flow, table));
  }
  if (!table.schema) return fields;
  return stored.empty() ? *table.schema : Merge(stored, stored.size(), *table.schema, table);
}

std::vector<std::string> PartitionColumns(const Output& table, const Fields& fields) {
  std::vector<std::string> names;
  for (const std::string& name : table.partition_by) {
    const int position = FindField(fields, name);
    if (position < 0) {
      FailAnalysis("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA",
                   "{} has no column `{}` to be partitioned by.", table.Key(), name);
    }
    names.push_back(fields[position]->name());
  }
  return names;
}

}  // namespace tailrace::pipelines
