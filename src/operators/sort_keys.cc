#include "operators/sort_keys.h"

#include <algorithm>

#include <arrow/array/array_base.h>

namespace tailrace {

ByteRows SortKeys::Encode(const Chunk& chunk, const BatchInputs& batch) const {
  const Chunk values = values_.Evaluate(chunk, batch);
  ByteRows rows = EncodeRows(values.columns, chunk.rows, true);
  // The row encoding is ascending with nulls first, and is amended in place for any other order.
  std::vector<char*> cursors(chunk.rows);
  for (int64_t row = 0; row < chunk.rows; ++row)
    cursors[row] = rows.tail().data() + (rows[row].data() - rows.tail().data());
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (std::ranges::none_of(std::span(keys_).subspan(i), [](const plan::SortKey& key) {
          return key.descending || !key.nulls_first;
        }))
      break;
    const arrow::DataType& type = *values.columns[i]->type();
    for (char*& cursor : cursors) {
      char* const end = cursor + (SkipEncoded(type, cursor) - cursor);
      if (*cursor == kEncodedNull && !keys_[i].nulls_first) *cursor = kEncodedValue + 1;
      if (keys_[i].descending)
        std::transform(cursor + 1, end, cursor + 1,
                       [](char byte) { return static_cast<char>(~byte); });
      cursor = end;
    }
  }
  return rows;
}

}  // namespace tailrace
