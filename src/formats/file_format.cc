#include "formats/file_format.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/error.h"
#include "formats/bad_rows.h"

namespace tailrace {

int FindField(const Fields& fields, std::string_view name) {
  int found = -1;
  for (int i = 0; i < fields.size(); ++i) {
    if (fields[i]->name() == name) return i;
    if (found < 0 && absl::EqualsIgnoreCase(fields[i]->name(), name)) found = i;
  }
  return found;
}

int MatchField(const Fields& in_file, const arrow::Field& wanted) {
  const auto note = [](const arrow::Field& field, std::string_view key) {
    return field.metadata() ? field.metadata()->Get(key).ValueOr("") : "";
  };
  if (note(wanted, kMatchByKey) != "id") return FindField(in_file, wanted.name());
  const auto found =
      std::ranges::find(in_file, note(wanted, kFieldIdKey),
                        [&](const FieldPtr& field) { return note(*field, kFieldIdKey); });
  return found == in_file.end() ? -1 : static_cast<int>(found - in_file.begin());
}

void RequireSomeField(const Fields& wanted, const Fields& in_file) {
  if (wanted.empty() || std::ranges::any_of(wanted, [&](const FieldPtr& field) {
        return MatchField(in_file, *field) >= 0;
      }))
    return;
  Fail(ErrorKind::kExecution, "FILE_DOES_NOT_FIT_SCHEMA",
       "The file has none of the schema's columns. It holds {}. To read it as nulls, set the "
       "option `mode` to PERMISSIVE.",
       Excerpt(arrow::struct_(in_file)->ToString()));
}

void EmitInPieces(const Chunk& chunk, const std::function<void(Chunk)>& emit) {
  for (int64_t row = 0; row < chunk.rows; row += kChunkRows) {
    emit(chunk.rows <= kChunkRows ? chunk
                                  : Slice(chunk, row, std::min(kChunkRows, chunk.rows - row)));
  }
}

void FailColumnType(std::string_view format, const arrow::Field& column) {
  FailAnalysis("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
               "The {} datasource doesn't support the column `{}` of the type \"{}\".", format,
               column.name(), SqlName(*column.type()));
}

}  // namespace tailrace
