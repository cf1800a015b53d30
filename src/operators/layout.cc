#include "operators/layout.h"

#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>

#include "base/error.h"

namespace tailrace {
namespace {

void AddStreams(const plan::Node& node, std::set<std::string>& names) {
  if (const auto* scan = std::get_if<plan::Scan>(&node.operation); scan && node.streaming) {
    names.insert(scan->source->Description());
  }
  for (const plan::NodePtr& input : node.inputs) AddStreams(*input, names);
}

}  // namespace

int PositionOf(ColumnId wanted, const plan::Columns& given) {
  const auto found = std::ranges::find(given, wanted, &plan::Column::id);
  TAILRACE_CHECK(found != given.end());
  return static_cast<int>(found - given.begin());
}

std::vector<int> PositionsOf(const plan::Columns& wanted, const plan::Columns& given) {
  std::vector<int> positions;
  for (const plan::Column& column : wanted) positions.push_back(PositionOf(column.id, given));
  return positions;
}

plan::Columns InputThenNewColumns(const plan::Node& node) {
  plan::Columns columns = node.inputs[0]->output;
  columns.append_range(plan::NewColumns(node.operation));
  return columns;
}

RowOrigin OriginOf(const plan::Node& node, int input) {
  std::set<std::string> streams;
  AddStreams(*node.inputs[input], streams);
  RowOrigin origin{.source = streams.empty() ? "a table" : absl::StrJoin(streams, ", ")};
  if (!node.rejected_columns.empty()) {
    origin.fields = plan::FieldsOf(node.rejected_columns[input]);
    origin.positions = PositionsOf(node.rejected_columns[input], node.inputs[input]->output);
  }
  return origin;
}

}  // namespace tailrace
