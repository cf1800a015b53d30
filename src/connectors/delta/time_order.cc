#include "connectors/delta/time_order.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "delta/skipping.h"

namespace tailrace {

Chunk TimeSpan::Filter(const Chunk& chunk, int column) const {
  const arrow::Array& times = *chunk.columns[column];
  std::vector<int32_t> kept;
  for (int32_t row = 0; row < chunk.rows; ++row) {
    if (Holds(times.IsNull(row) ? INT64_MIN : IntegerAt(times, row))) kept.push_back(row);
  }
  return std::ssize(kept) == chunk.rows ? chunk : Take(chunk, kept);
}

bool TimeOrder::Suits(const arrow::DataType& type) {
  return IsIntegral(type) || type.id() == arrow::Type::TIMESTAMP ||
         type.id() == arrow::Type::DATE32;
}

TimeOrder::TimeOrder(const TableScan& scan, const std::vector<delta::FilePtr>& files, int column)
    : extents_(files.size()) {
  const delta::Definition& table = scan.definition();
  const delta::Bounds bounds = delta::BoundsOf(files, table.Stored({table.fields[column]})[0]);
  double total = 0;
  for (const delta::FilePtr& file : files) total += static_cast<double>(file->size);
  const ScanRequest request{.columns = {column}};
  IgnoredRecords none;
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    Extent& extent = extents_[i];
    extent.share = static_cast<double>(files[i]->size) / total;
    if (bounds.min->IsValid(i) && bounds.max->IsValid(i) && bounds.nulls->IsValid(i)) {
      extent = {IntegerAt(*bounds.min, i), IntegerAt(*bounds.max, i),
                IntegerAt(*bounds.nulls, i) > 0, extent.share};
      continue;
    }
    for (const Split& split : scan.Splits({scan.Describe(*files[i])}, request)) {
      scan.Read(split, request, none, [&](const Chunk& chunk) {
        const arrow::Array& times = *chunk.columns[0];
        extent.has_nulls = extent.has_nulls || times.null_count() > 0;
        for (int64_t row = 0; row < chunk.rows; ++row) {
          if (times.IsNull(row)) continue;
          extent.min = std::min(extent.min, IntegerAt(times, row));
          extent.max = std::max(extent.max, IntegerAt(times, row));
        }
      });
    }
  }
}

// As if each file's rows were spread evenly over its extent.
double TimeOrder::ShareBefore(int64_t time) const {
  double share = 0;
  for (const Extent& extent : extents_) {
    const auto since_min = [&](int64_t later) {
      return static_cast<double>(__int128{later} - extent.min);
    };
    if (extent.min <= extent.max)
      share += extent.share * std::clamp(since_min(time) / (since_min(extent.max) + 1), 0.0, 1.0);
  }
  return share;
}

TimeSpan TimeOrder::SpanFrom(int64_t from, double share) const {
  const double wanted = ShareBefore(from) + share;
  if (wanted >= ShareBefore(INT64_MAX) - 1e-6) return {from};
  TimeSpan span{from};
  for (int64_t low = from + 1; low < span.to;) {
    const int64_t middle = std::midpoint(low, span.to);
    ShareBefore(middle) >= wanted ? span.to = middle : low = middle + 1;
  }
  return span;
}

bool TimeOrder::Overlaps(size_t file, TimeSpan span) const {
  const Extent& extent = extents_[file];
  // A millisecond's slack, since bounds are cut to that in either direction.
  return (extent.has_nulls && span.from == INT64_MIN) ||
         (extent.min <= extent.max && extent.max >= span.from &&
          __int128{extent.min} - 1000 < span.to);
}

}  // namespace tailrace
