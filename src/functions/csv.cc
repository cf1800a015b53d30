// One CSV record to and from a struct.

#include <arrow/array/array_nested.h>
#include <fmt/format.h>

#include "formats/csv_lines.h"
#include "formats/csv_tokenizer.h"
#include "formats/csv_type_guess.h"
#include "formats/file_format.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

// The cells point into `line`, as the tokenizer needs a final line feed.
std::span<const Text> CellsOf(CsvTokenizer& tokenizer, Text record, std::string& line) {
  tokenizer.Reset(line.assign(record) += '\n', true);
  return tokenizer.Next() ? tokenizer.cells() : std::span<const Text>();
}

struct CsvParser {
  ArrayPtr operator()(const Call& call) const {
    const ArrayPtr& records = call.args[0];
    const int64_t rows = records->length();
    CsvTokenizer tokenizer(options, options.separator);
    std::vector<CsvColumn> columns;
    columns.reserve(type->num_fields());
    for (const FieldPtr& field : type->fields())
      columns.emplace_back(field->type(), options).Reserve(rows);
    std::vector<uint8_t> valid(rows);
    std::string line;
    for (int64_t row = 0; row < rows; ++row) {
      valid[row] = records->IsValid(row);
      const Text record = valid[row] != 0 ? StringAt(*records, row) : "";
      const std::span<const Text> cells = CellsOf(tokenizer, record, line);
      std::string cause;
      size_t cell = 0;
      for (int i = 0; i < columns.size(); ++i) {
        if (i == corrupt) continue;
        if (cell++ >= cells.size()) {
          columns[i].AppendNull();
        } else if (!columns[i].Append(cells[cell - 1])) {
          cause = fmt::format("the value of `{}` is not of its type", type->field(i)->name());
        }
      }
      if (cell != cells.size() && !record.empty())
        cause = fmt::format("it has {} values, not {}", cells.size(), cell);
      if (!cause.empty()) failures.Report(call, record, cause);
      if (corrupt >= 0)
        cause.empty() ? columns[corrupt].AppendNull() : columns[corrupt].AppendString(record);
    }
    std::vector<ArrayPtr> fields;
    for (CsvColumn& column : columns) fields.push_back(column.Finish());
    return std::make_shared<arrow::StructArray>(type, rows, fields, PackBits(valid.data(), rows));
  }

  TypePtr type;
  CsvOptions options;
  int corrupt;
  ParseFailures failures;
};

Kernel FromCsv(Binder& binder) {
  binder.ExpectArguments(2, 3);
  binder.Coerce(0, arrow::utf8());
  const TypePtr type = SchemaArgument(binder, 1);
  if (type->id() != arrow::Type::STRUCT)
    FailAnalysis("INVALID_SCHEMA.NON_STRUCT_TYPE", "The schema of from_csv must be a struct.");
  CheckCsvFields(type->fields());
  Options options = OptionsArgument(binder, 2);
  options.Set("multiLine", "true");
  int corrupt = FindField(
      type->fields(), options.Get("columnNameOfCorruptRecord",
                                  binder.settings.conf.Get("spark.sql.columnNameOfCorruptRecord",
                                                           "_corrupt_record")));
  if (corrupt >= 0 && type->field(corrupt)->type()->id() != arrow::Type::STRING) {
    FailAnalysis("INVALID_CORRUPT_RECORD_TYPE", "The column for corrupt records must be a string.");
  }
  CsvOptions csv(options, binder.settings, CsvOptions::Use::kRead);
  csv.lenient = false;
  const CsvParser parser{type, csv, corrupt, ParseFailures(binder, options, "PERMISSIVE")};
  return {type, true, parser};
}

Kernel ToCsv(Binder& binder) {
  binder.ExpectArguments(1, 2);
  if (binder.id(0) != arrow::Type::STRUCT) binder.FailType(0, "STRUCT");
  RefuseVariants(*binder.type(0), "CSV");
  return EachRow(binder, arrow::utf8(), 1,
                 [lines = CsvLines(OptionsArgument(binder, 1), binder.settings)](Row& row) {
                   lines.AppendRow(
                       static_cast<const arrow::StructArray&>(*row.arg(0).array).fields(),
                       row.arg(0).row, row.text);
                   row.out.AppendString(row.text);
                 });
}

Kernel SchemaOfCsv(Binder& binder) {
  binder.ExpectArguments(1, 2);
  const CsvOptions options(OptionsArgument(binder, 1), binder.settings, CsvOptions::Use::kRead);
  const std::string record = binder.ConstantString(0);
  CsvTokenizer tokenizer(options, options.separator);
  Fields fields;
  std::string line;
  for (const Text cell : CellsOf(tokenizer, record, line)) {
    CsvTypeGuess guess(options);
    guess.Add(cell);
    fields.push_back(arrow::field(fmt::format("_c{}", fields.size()), guess.type()));
  }
  return ConstantKernel(StringConstant(SqlName(*arrow::struct_(fields))));
}

}  // namespace

Functions CsvFunctions() {
  return {
      {"from_csv", FromCsv},
      {"schema_of_csv", SchemaOfCsv},
      {"to_csv", ToCsv},
  };
}

}  // namespace tailrace
