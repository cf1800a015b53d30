#include "formats/csv_type_guess.h"

#include <arrow/type.h>

namespace tailrace {

CsvTypeGuess::CsvTypeGuess(const CsvOptions& options) {
  for (const TypePtr& type : {arrow::int32(), arrow::int64(), arrow::float64(), arrow::date32(),
                              TimestampType(), arrow::boolean()}) {
    candidates_.push_back({type, std::make_unique<CsvColumn>(type, options)});
  }
}

void CsvTypeGuess::Add(std::string_view cell) {
  std::erase_if(candidates_, [&](const Candidate& candidate) {
    if (rows_ % kChunkRows == 0) {
      if (rows_ > 0) candidate.column->Finish();
      candidate.column->Reserve(kChunkRows);
    }
    // Reading is more lenient than this: "1.0" fits an int column, and a time a date column.
    return (IsIntegral(*candidate.type) && cell.contains('.')) ||
           (candidate.type->id() == arrow::Type::DATE32 && cell.contains(':')) ||
           !candidate.column->Append(cell);
  });
  ++rows_;
}

TypePtr CsvTypeGuess::type() const {
  const bool known = !candidates_.empty() && candidates_[0].column->has_values();
  return known ? candidates_[0].type : arrow::utf8();
}

}  // namespace tailrace
