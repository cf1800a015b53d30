#include "operators/whole_groups.h"

#include "types/column_builder.h"

namespace tailrace {

void WholeGroups::Run(Operator& sorted, Batch& batch, const std::function<void(Block)>& take,
                      const std::function<Chunk(Chunk)>& keep) const {
  std::vector<Chunk> pending;
  Block block;
  int64_t rows = 0;
  const auto flush = [&] {
    if (rows > INT32_MAX) ColumnBuilder::FailTooLarge();
    block.rows = Concatenate(std::exchange(pending, {}), types_);
    block.starts.push_back(static_cast<int32_t>(std::exchange(rows, 0)));
    take(std::exchange(block, {}));
  };
  sorted.Run(batch, [&](int, const Chunk& all) {
    const Chunk chunk = keep(all);
    const ByteRows keys = EncodeRows(keys_.Evaluate(chunk, batch.inputs).columns, chunk.rows, true);
    int64_t first = 0;
    for (int64_t row = 0; row < chunk.rows; ++row, ++rows) {
      if (rows > 0 && block.keys[block.keys.size() - 1] == keys[row]) continue;
      if (rows >= kChunkRows) {
        pending.push_back(Slice(chunk, first, row - first));
        first = row;
        flush();
      }
      block.starts.push_back(static_cast<int32_t>(rows));
      block.keys.Add(keys[row]);
    }
    pending.push_back(Slice(chunk, first, chunk.rows - first));
  });
  if (rows > 0) flush();
}

}  // namespace tailrace
