#pragma once

// What the engine asks of a function that a user wrote, and that runs in another process.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// One run of a function over a series of inputs. One thread uses it at a time.
class UserTask {
 public:
  struct Output {
    std::function<void(Chunk)> rows;
    // For groups: one row for each, with its new state and when that is next due.
    std::function<void(Chunk)> states;
    const std::atomic<bool>* cancelled;
  };
  struct Input {
    Chunk rows;
    // If the rows are whole groups: each one's row count, its state and its keys.
    Chunk groups;
    std::map<std::string, int64_t> facts;  // Such as the batch's time.
  };

  virtual ~UserTask() = default;

  // Returns when the function wants more input.
  virtual void Feed(const Input& input, const Output& output) = 0;
  // Tells the function that there is no more, and waits for it to end.
  virtual void Finish(const Output& output) = 0;
};

// Immutable and thread-safe.
class UserFunction {
 public:
  // What a task's chunks hold, and what else its function must be told.
  struct Signature {
    Fields inputs;
    Fields keys;
    Fields outputs;
    Options parameters;
  };

  virtual ~UserFunction() = default;

  virtual std::unique_ptr<UserTask> Start(const Signature& signature,
                                          const Settings& settings) const = 0;

  std::string name;
  TypePtr type;
  bool deterministic = true;
  bool aggregates = false;  // It takes all of a group's values, and gives one.
  std::string identity;     // Equal for equal code.
};

using UserFunctionPtr = std::shared_ptr<const UserFunction>;

}  // namespace tailrace
