// Aggregate functions. Their state lives in a group's value in keyed state, and is stored: changing
// a state's layout changes the checkpoint format.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// One accumulator's state in each of some groups' values.
struct Cells {
  std::span<char* const> values;
  int fixed_offset = 0;
  int blob_offset = 0;

  int64_t size() const { return static_cast<int64_t>(values.size()); }
  template <typename State>
  State& fixed(int64_t row) const {
    return *reinterpret_cast<State*>(values[row] + fixed_offset);
  }
  Blob& blob(int64_t row) const { return *reinterpret_cast<Blob*>(values[row] + blob_offset); }
};

// The stored form of one accumulator's state.
struct PackedCell {
  const char* fixed;  // Not aligned.
  std::string_view blob;
};

// Immutable and thread-safe. A state of all zeros means "no rows yet".
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // Adds row i of the arguments to cell i. A cell may appear many times.
  virtual void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena& arena) const = 0;
  virtual void Merge(const Cells& cells, std::span<const PackedCell> others,
                     Arena& arena) const = 0;
  virtual ArrayPtr Finish(const Cells& cells) const = 0;

  std::vector<TypePtr> argument_types;  // What the caller casts the arguments to.
  TypePtr type;
  bool nullable = true;
  int fixed_bytes = 0;
  bool has_blob = false;
};

using AccumulatorPtr = std::shared_ptr<const Accumulator>;

struct AggregateSignature {
  std::string name;
  std::vector<TypePtr> types;
  std::vector<ArrayPtr> constants;  // Null for an argument that is not constant.
  const Settings& settings;
  // How many of the first arguments are the keys of WITHIN GROUP (ORDER BY ...).
  int order_keys = 0;
  bool descending = false;
};

bool IsAggregateFunction(std::string_view name);
std::vector<std::string_view> AggregateFunctionNames();
// Fails with Spark's error class if the arguments do not fit. Arguments past the accumulator's
// argument_types are constants that it has already read.
AccumulatorPtr MakeAccumulator(const AggregateSignature& signature);

}  // namespace tailrace
