#include "operators/rejects.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/json_encoder.h"

namespace tailrace {
namespace {

constexpr std::array kReasonNames = {"late", "null_time", "malformed"};

// A malformed record may not be UTF-8, which a string column must be.

}  // namespace

Fields Rejects::fields() {
  return {arrow::field("reason", arrow::utf8()),      arrow::field("source", arrow::utf8()),
          arrow::field("cause", arrow::utf8()),       arrow::field("record", arrow::utf8()),
          arrow::field("watermark", TimestampType()), arrow::field("query_id", arrow::utf8()),
          arrow::field("batch_id", arrow::int64()),   arrow::field("batch_time", TimestampType())};
}

void Rejects::Count(RejectReason reason, std::string_view origin, std::string_view cause,
                    int64_t rows) {
  const auto index = static_cast<int>(reason);
  if (counts_[index] == 0) firsts_[index] = fmt::format("{}: {}", origin, cause);
  counts_[index] += rows;
}

void Rejects::Report(std::string_view origin, std::string_view record, std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  Count(RejectReason::kMalformed, origin, cause, 1);
  if (!store_) return;
  Buffer({{kReasonNames.back(), ValidText(origin), ValidText(cause), ValidText(record)},
          store_->watermark});
}

void Rejects::ReportRows(RejectReason reason, const RowOrigin& origin, const Chunk& chunk,
                         std::span<const int32_t> rows, std::optional<int64_t> watermark) {
  if (rows.empty()) return;
  const char* cause = reason == RejectReason::kLate ? "the watermark has passed its event time"
                                                    : "its event time is null";
  const std::scoped_lock lock(mutex_);
  Count(reason, origin.source, cause, std::ssize(rows));
  if (!store_) return;
  std::vector<ArrayPtr> columns;
  for (const int position : origin.positions) columns.push_back(chunk.columns[position]);
  const arrow::StructArray records(arrow::struct_(origin.fields), chunk.rows, columns);
  static const JsonEncoder kEncoder(
      {{"ignoreNullFields", "false"}, {"timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}}, {});
  for (const int32_t row : rows) {
    std::string record;
    kEncoder.Append(records, row, record);
    Buffer({{kReasonNames[static_cast<int>(reason)], origin.source, cause, std::move(record)},
            watermark.value_or(store_->watermark)});
  }
}

void Rejects::Buffer(Row row) {
  buffered_bytes_ += buffered_.emplace_back(std::move(row)).texts.back().size();
  if (buffered_.size() >= kChunkRows || buffered_bytes_ >= (8 << 20)) Flush();
}

void Rejects::Flush() {
  if (buffered_.empty()) return;
  Chunk chunk{.rows = std::ssize(buffered_)};
  for (size_t i = 0; i < buffered_[0].texts.size(); ++i) {
    arrow::StringBuilder texts;
    for (const Row& row : buffered_) Check(texts.Append(row.texts[i]));
    chunk.columns.push_back(Unwrap(texts.Finish()));
  }
  arrow::TimestampBuilder watermarks(TimestampType(), arrow::default_memory_pool());
  for (const Row& row : buffered_) Check(watermarks.Append(row.watermark));
  chunk.columns.push_back(Unwrap(watermarks.Finish()));
  for (const ArrayPtr& constant :
       {StringConstant(store_->query_id), IntegerConstant(store_->batch_id, arrow::int64()),
        IntegerConstant(store_->timestamp, TimestampType())}) {
    chunk.columns.push_back(Repeat(constant, chunk.rows));
  }
  buffered_.clear();
  buffered_bytes_ = 0;
  store_->write(chunk);
}

}  // namespace tailrace
