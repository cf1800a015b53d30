#pragma once

#include <map>
#include <string>
#include <vector>

#include "operators/scan.h"
#include "operators/stateful.h"
#include "operators/watermark.h"
#include "plan/sink.h"

namespace tailrace {

// With the place in the input of the split that it came from.
using NumberedChunk = std::pair<int64_t, Chunk>;
std::vector<Chunk> InOrder(std::vector<NumberedChunk> chunks);

// The operators for an optimised plan, and those of them that a streaming query attends to.
class PhysicalPlan {
 public:
  // `mode` matters only if the plan is a stream. `workers` counts those of all hosts.
  PhysicalPlan(const plan::Query& query, OutputMode mode, const Settings& settings, int workers);

  // The chunks have the query's columns.
  void Run(Batch& batch, const Consumer& out);
  // All rows, in the order of the input or of the plan's sort.
  std::vector<Chunk> Collect(Batch& batch) { return InOrder(CollectNumbered(batch)); }
  std::vector<NumberedChunk> CollectNumbered(Batch& batch);
  // Writes all rows, and returns what the sink must publish to show them.
  // `computed` is called when only the writers have work left.
  std::vector<std::string> WriteTo(
      Sink& sink, Batch& batch, const std::function<void()>& computed = [] {});
  // In the latest run.
  int64_t output_rows() const { return output_rows_; }

  struct Stateful {
    StatefulOperator* op;
    std::string sources;  // Tells apart operators that are otherwise alike.
  };
  std::vector<ScanOperator*> streams;
  std::vector<ScanOperator*> tables;  // The scans of static sources.
  std::vector<WatermarkOperator*> watermarks;
  std::vector<Stateful> stateful;

 private:
  OperatorPtr Build(const plan::Node& node, bool in_order);
  OperatorPtr MakeOperator(const plan::Node& node, bool in_order);
  void NoteEventTime(const plan::Node& node, ColumnId time);
  // One of a node's inputs, sorted if the node needs it to be.
  OperatorPtr BuildInput(const plan::Node& node, int index, bool in_order);
  OperatorPtr Connect(OperatorPtr op, std::vector<OperatorPtr> inputs, const plan::Node& node);
  OperatorPtr Stack(OperatorPtr op, OperatorPtr input, const plan::Node& node);

  std::map<const plan::Node*, ScanOperator*> scans_;
  OutputMode mode_;
  Settings settings_;
  int workers_;
  OperatorPtr root_;
  std::vector<int> output_;
  std::atomic<int64_t> output_rows_ = 0;
};

}  // namespace tailrace
