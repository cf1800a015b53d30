#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/options.h"

namespace tailrace::avro {

// A client of Confluent's schema registry API. Thread-safe.
class SchemaRegistry {
 public:
  // From schemaRegistryAddress and confluent.schema.registry.basic.auth.user.info.
  explicit SchemaRegistry(const Options& options);

  struct Entry {
    int32_t id;
    std::string schema;
  };
  // Both give nullopt if the registry has no such thing, and fail if it cannot say.
  std::optional<std::string> ById(int32_t id) const;
  std::optional<Entry> Latest(const std::string& subject) const;
  // Returns the schema's id, which it may have had before.
  int32_t Register(const std::string& subject, const std::string& schema) const;

 private:
  std::optional<Entry> Request(const std::string& path, const std::string& body = "") const;

  std::string address_;
  std::string credentials_;
  std::string authorities_;  // A PEM file.
};

}  // namespace tailrace::avro
