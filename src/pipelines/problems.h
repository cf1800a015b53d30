#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace tailrace::pipelines {

// Where something was defined.
struct Origin {
  std::string file;
  int line = 0;

  std::string Text() const;
};

// What is wrong with a pipeline. They are gathered, so that one run reports them all.
class Problems {
 public:
  void Add(const Origin& origin, const Error& error);
  // For a query that cannot be resolved, to which Spark gives no error class.
  void AddUnresolved(const Origin& origin, const Error& error);
  // Notes the failure of `step`, and returns whether it succeeded.
  template <typename Step>
  bool Check(const Origin& origin, Step step) {
    try {
      step();
      return true;
    } catch (...) {
      Add(origin, CurrentError());
      return false;
    }
  }

  // Whether there are more than anyone would read.
  bool full() const;
  // Throws one error that lists them, with the class of the first.
  void ThrowIfAny() const;

 private:
  ErrorKind kind_ = ErrorKind::kAnalysis;
  std::string condition_;
  std::vector<std::string> lines_;
};

}  // namespace tailrace::pipelines
