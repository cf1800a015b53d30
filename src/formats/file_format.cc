#include "formats/file_format.h"

#include <absl/strings/match.h>
#include <arrow/type.h>

#include "base/error.h"

namespace tailrace {

int FindField(const Fields& fields, std::string_view name) {
  int found = -1;
  for (int i = 0; i < fields.size(); ++i) {
    if (fields[i]->name() == name) return i;
    if (found < 0 && absl::EqualsIgnoreCase(fields[i]->name(), name)) found = i;
  }
  return found;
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
