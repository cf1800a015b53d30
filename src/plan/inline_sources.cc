#include "plan/inline_sources.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"

namespace tailrace::plan {
namespace {

// Numbered chunks, any of which can be made on demand. A split is a run of them: "first last".
class InlineSource : public Source {
 public:
  InlineSource(std::string description, Fields fields, int64_t chunks,
               std::function<Chunk(int64_t)> make)
      : description_(std::move(description)),
        fields_(std::move(fields)),
        chunks_(chunks),
        make_(std::move(make)) {}

  const Fields& fields() const override { return fields_; }
  std::string Description() const override { return description_; }
  std::string Identity() const override { return description_; }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override {
    Refuse(fmt::format("streaming from {}", description_));
  }

  std::vector<Split> Splits(const ScanRequest& request) const override {
    const int64_t step = std::max<int64_t>(8, chunks_ / (int64_t{8} * request.workers));
    std::vector<Split> splits;
    for (int64_t first = 0; first < chunks_; first += step) {
      splits.push_back(fmt::format("{} {}", first, std::min(first + step, chunks_)));
    }
    return splits;
  }

  void Read(const Split& split, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    const int64_t last = std::stoll(split.substr(split.find(' ')));
    for (int64_t index = std::stoll(split); index < last; ++index) {
      emit(SelectColumns(make_(index), request.columns));
    }
  }

 private:
  std::string description_;
  Fields fields_;
  int64_t chunks_;
  std::function<Chunk(int64_t)> make_;
};

class LazySource : public InlineSource {
 public:
  LazySource(std::string description, Fields fields, std::function<std::vector<Chunk>()> rows)
      : InlineSource(std::move(description), std::move(fields), 1, nullptr),
        rows_(std::move(rows)) {}

  void Read(const Split&, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    for (const Chunk& chunk : rows_()) emit(SelectColumns(chunk, request.columns));
  }

 private:
  std::function<std::vector<Chunk>()> rows_;
};

}  // namespace

SourcePtr MakeChunkSource(std::string description, Fields fields, int64_t chunks,
                          std::function<Chunk(int64_t)> make) {
  return std::make_shared<InlineSource>(std::move(description), std::move(fields), chunks,
                                        std::move(make));
}

SourcePtr MakeLazySource(std::string description, Fields fields,
                         std::function<std::vector<Chunk>()> rows) {
  return std::make_shared<LazySource>(std::move(description), std::move(fields), std::move(rows));
}

SourcePtr MakeLocalSource(Fields fields, std::vector<Chunk> chunks) {
  std::vector<Chunk> small;
  for (const Chunk& chunk : chunks) {
    for (int64_t row = 0; row < chunk.rows; row += kChunkRows) {
      small.push_back(Slice(chunk, row, std::min(kChunkRows, chunk.rows - row)));
    }
  }
  const auto count = static_cast<int64_t>(small.size());
  return std::make_shared<InlineSource>("LocalRelation", std::move(fields), count,
                                        [small = std::move(small)](int64_t i) { return small[i]; });
}

SourcePtr MakeRangeSource(int64_t start, int64_t end, int64_t step) {
  if (step == 0) FailAnalysis("FAILED_FUNCTION_CALL", "The step of a range cannot be 0.");
  const __int128 rows =
      std::max<__int128>(0, (__int128{end} - start + step - (step > 0 ? 1 : -1)) / step);
  const auto make = [=](int64_t index) {
    const __int128 first = __int128{index} * kChunkRows;
    std::vector<int64_t> ids(static_cast<size_t>(std::min<__int128>(kChunkRows, rows - first)));
    auto next = static_cast<uint64_t>(start + first * step);
    for (int64_t& id : ids) id = static_cast<int64_t>(std::exchange(next, next + step));
    const auto count = static_cast<int64_t>(ids.size());
    return Chunk{
        {std::make_shared<arrow::Int64Array>(count, arrow::Buffer::FromVector(std::move(ids)))},
        count};
  };
  return std::make_shared<InlineSource>(fmt::format("Range({}, {}, {})", start, end, step),
                                        Fields{arrow::field("id", arrow::int64(), false)},
                                        static_cast<int64_t>((rows + kChunkRows - 1) / kChunkRows),
                                        make);
}

}  // namespace tailrace::plan
