#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/options.h"
#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// Writes values as Spark's to_json and JSON files do. Thread-safe.
class JsonEncoder {
 public:
  JsonEncoder(const Options& options, const Settings& settings);

  void Append(const arrow::Array& array, int64_t row, std::string& out) const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace tailrace
