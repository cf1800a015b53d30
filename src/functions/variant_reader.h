#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "functions/kernel.h"
#include "types/variant.h"

namespace tailrace {

using Variants = std::vector<std::optional<Variant>>;

// Casts variants to one type. Thread-safe.
class VariantReader {
 public:
  // What cannot be cast gives a null if the binder's mode is kTry, and otherwise an error.
  VariantReader(Binder& binder, TypePtr type);

  ArrayPtr Read(const Variants& values, const BatchInputs& batch) const;

 private:
  ArrayPtr ReadNested(const Variants& values, const BatchInputs& batch) const;
  ArrayPtr ReadScalars(const Variants& values, const BatchInputs& batch) const;
  void Reject(const Variant& value) const;

  TypePtr type_;
  bool fails_;
  absl::TimeZone zone_;
  std::vector<VariantReader> children_;
  // By the name of each type of scalar that Spark can cast to this one.
  std::map<std::string, Kernel> casts_;
};

}  // namespace tailrace
