#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/options.h"
#include "types/types.h"

namespace tailrace::delta {

// A table's protocol and metadata.
struct Definition {
  // From the two actions. It and RequireWritable refuse, by name, a feature that the table uses and
  // Tailrace lacks.
  Definition(std::string protocol, std::string metadata);

  enum class Change : uint8_t { kAppend, kReplaceAll, kRewriteRows, kRearrange, kClean };
  void RequireWritable(Change change) const;

  // Whether files that were written for another definition are valid under this one.
  bool HoldsFilesOf(const Definition& earlier) const;
  bool HasFeature(std::string_view name) const;
  bool maps_columns() const { return mapping_ != "none"; }
  // The columns as files, statistics and partition values name them. They are nullable.
  Fields Stored(const Fields& columns) const;
  std::vector<std::string> StoredPartitionBy() const;
  // From a property such as "interval 7 days".
  int64_t RetentionMillis(std::string_view property, int days) const;

  std::string protocol;
  std::string metadata;
  std::string id;
  Fields fields;
  std::vector<std::string> partition_by;
  Options properties;
  int reader_version = 0;
  int writer_version = 0;
  std::vector<std::string> reader_features;
  std::vector<std::string> writer_features;

 private:
  TypePtr StoredType(const TypePtr& type) const;

  std::string mapping_;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

// What a write or a command wants a table to be.
struct Shape {
  Fields fields;
  std::vector<std::string> partition_by;
  Options properties;  // To be set; the others stay.
};

// `table` itself if it has that shape. It may be null, for a new table. Fails if Delta cannot hold
// the columns, or a property needs a feature that Tailrace lacks.
DefinitionPtr Redefine(const DefinitionPtr& table, const Shape& shape);

}  // namespace tailrace::delta
