#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/malformed.h"
#include "types/chunk.h"

namespace tailrace {

enum class RejectReason : uint8_t { kLate, kNullTime, kMalformed };

// How to describe the rows of an operator's input.
struct RowOrigin {
  std::string source;
  Fields fields;               // Empty unless rejected rows are stored.
  std::vector<int> positions;  // Of those fields in the input.
};

// Counts one batch's rows that are left out of its result, and stores them if asked. Thread-safe.
class Rejects : public MalformedRecords {
 public:
  struct Store {
    std::string query_id;
    int64_t batch_id;
    int64_t timestamp;
    int64_t watermark;
    std::function<void(const Chunk&)> write;
  };

  explicit Rejects(std::optional<Store> store = std::nullopt) : store_(std::move(store)) {}

  // The columns of what is stored.
  static Fields fields();

  void Report(std::string_view origin, std::string_view record, std::string_view cause) override;
  bool Stores() const override { return store_.has_value(); }
  void ReportRows(RejectReason reason, const RowOrigin& origin, const Chunk& chunk,
                  std::span<const int32_t> rows, std::optional<int64_t> watermark = std::nullopt);

  // Writes what is still buffered. The accessors below are for after that.
  void Flush();
  int64_t count(RejectReason reason) const { return counts_[static_cast<int>(reason)]; }
  // "<origin>: <cause>" for the first row with this reason.
  const std::string& first(RejectReason reason) const { return firsts_[static_cast<int>(reason)]; }

 private:
  struct Row {
    std::array<std::string, 4> texts;  // Reason, source, cause and record.
    int64_t watermark;
  };

  void Count(RejectReason reason, std::string_view origin, std::string_view cause, int64_t rows);
  void Buffer(Row row);

  std::optional<Store> store_;
  std::mutex mutex_;
  std::array<int64_t, 3> counts_{};
  std::array<std::string, 3> firsts_;
  std::vector<Row> buffered_;
  size_t buffered_bytes_ = 0;
};

}  // namespace tailrace
