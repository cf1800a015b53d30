#include "operators/aggregate_set.h"

#include <cstring>

#include <absl/strings/str_cat.h>

#include "base/bytes.h"
#include "operators/stateful.h"

namespace tailrace {

AggregateSet::AggregateSet(const std::vector<plan::AggregateCall>& calls,
                           const plan::Columns& input) {
  const std::vector<ColumnId> ids = plan::IdsOf(input);
  for (const plan::AggregateCall& call : calls) {
    const auto used = std::span(call.args).first(call.accumulator->argument_types.size());
    calls_.push_back({call.accumulator, layout_.fixed_bytes, layout_.blobs,
                      Evaluator({used.begin(), used.end()}, ids)});
    layout_.fixed_bytes += call.accumulator->fixed_bytes;
    layout_.blobs += call.accumulator->has_blob ? 1 : 0;
    absl::StrAppend(&description_, description_.empty() ? "" : ", ", call.name, "(",
                    DescribeExprs(call.args), ")");
    if (call.filter) {
      calls_.back().filter.emplace(std::vector{call.filter}, ids);
      absl::StrAppend(&description_, " where ", ToString(*call.filter));
    }
  }
}

Cells AggregateSet::CellsOf(const Call& call, std::span<char* const> values) const {
  return {values, call.fixed_offset, ValueLayout{layout_.fixed_bytes, call.blob_index}.size()};
}

void AggregateSet::Update(std::span<char* const> values, const Chunk& input,
                          const BatchInputs& batch, Arena& arena) const {
  for (const Call& call : calls_) {
    if (!call.filter) {
      call.accumulator->Update(CellsOf(call, values), call.args.Evaluate(input, batch).columns,
                               arena);
      continue;
    }
    const std::vector<int32_t> rows = TrueRows(*call.filter->Evaluate(input, batch).columns[0]);
    if (rows.empty()) continue;
    std::vector<char*> chosen;
    for (const int32_t row : rows) chosen.push_back(values[row]);
    call.accumulator->Update(CellsOf(call, chosen),
                             call.args.Evaluate(KeepRows(input, rows), batch).columns, arena);
  }
}

void AggregateSet::Merge(std::span<char* const> values, std::span<const std::string_view> packed,
                         Arena& arena) const {
  std::vector<PackedCell> others(packed.size());
  std::vector<ByteReader> blobs;
  for (size_t i = 0; layout_.blobs > 0 && i < packed.size(); ++i) {
    blobs.emplace_back(packed[i].substr(layout_.fixed_bytes));
  }
  for (const Call& call : calls_) {
    for (size_t i = 0; i < packed.size(); ++i) {
      others[i].fixed = packed[i].data() + call.fixed_offset;
      if (call.accumulator->has_blob) others[i].blob = blobs[i].Sized();
    }
    call.accumulator->Merge(CellsOf(call, values), others, arena);
  }
}

std::vector<ArrayPtr> AggregateSet::Finish(std::span<char* const> values) const {
  std::vector<ArrayPtr> columns;
  for (const Call& call : calls_)
    columns.push_back(call.accumulator->Finish(CellsOf(call, values)));
  return columns;
}

char* AggregateSet::NewValue(Arena& arena) const {
  char* value = arena.Allocate(layout_.size() + 1);
  std::memset(value, 0, layout_.size());
  return value;
}

}  // namespace tailrace
