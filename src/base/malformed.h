#pragma once

#include <string_view>

namespace tailrace {

// Told of each record that fails to parse, so that none goes uncounted. Thread-safe.
class MalformedRecords {
 public:
  virtual ~MalformedRecords() = default;
  // `origin` is a file's path or a function's name.
  virtual void Report(std::string_view origin, std::string_view record, std::string_view cause) = 0;
  // True if reported records are stored (the writer option rejectsPath). A file source then leaves
  // them out of its rows, unless the job set `mode` or has a corrupt-record column.
  virtual bool Stores() const = 0;
};

// For formats whose records either all parse or fail the read.
struct IgnoredRecords : MalformedRecords {
  void Report(std::string_view, std::string_view, std::string_view) override {}
  bool Stores() const override { return false; }
};

}  // namespace tailrace
