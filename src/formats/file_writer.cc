#include "formats/file_writer.h"

#include <arrow/array/array_primitive.h>
#include <arrow/util/byte_size.h>

#include "base/error.h"

namespace tailrace {

int64_t ChunkBytes(const Chunk& chunk) {
  int64_t bytes = 0;
  for (const ArrayPtr& column : chunk.columns) {
    // Counting only what a slice refers to costs more than a few rows are worth.
    const int64_t total = arrow::util::TotalBufferSize(*column);
    bytes +=
        total <= (chunk.rows + 8) * 32 ? total : Unwrap(arrow::util::ReferencedBufferSize(*column));
  }
  return bytes;
}

std::string_view ValueBytes(const arrow::Array& array, int64_t row) {
  if (arrow::is_binary_like(array.type_id())) return StringAt(array, row);
  if (array.type_id() == arrow::Type::BOOL) {
    return static_cast<const arrow::BooleanArray&>(array).Value(row) ? "1" : "0";
  }
  const size_t width = array.type()->byte_width();
  return {array.data()->buffers[1]->data_as<char>() + ((array.offset() + row) * width), width};
}

}  // namespace tailrace
