#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/options.h"
#include "types/types.h"

namespace tailrace {

// Finds the schema that holds every JSON record given to it, by Spark's rules.
class JsonSchemaInference {
 public:
  explicit JsonSchemaInference(const Options& options);
  ~JsonSchemaInference();

  // Returns false if the record is malformed. 64 bytes past it must be readable.
  bool Add(std::string_view record);
  // The type of one value of any kind, in standard JSON.
  TypePtr TypeOf(const std::string& json) const;

  // Sorted by name.
  Fields fields() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
