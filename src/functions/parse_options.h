// What the functions that parse records share.
#pragma once

#include "functions/kernel.h"

namespace tailrace {

// A constant map of strings. No options if the call has no such argument.
Options OptionsArgument(Binder& binder, int arg);

// A constant schema, made nullable.
TypePtr SchemaArgument(Binder& binder, int arg);

// What to do with a record that does not parse: fail, or count it and go on.
class ParseFailures {
 public:
  ParseFailures(const Binder& binder, const Options& options, std::string_view otherwise);

  bool fails_fast() const { return fails_fast_; }
  void Report(const Call& call, std::string_view record, std::string_view cause) const;

 private:
  std::string function_;
  bool fails_fast_;
};

}  // namespace tailrace
