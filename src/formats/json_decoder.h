#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/options.h"
#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// Parses JSON records straight into columns, by the rules of Spark's JSON reader. It serves both
// from_json and JSON files. One thread uses it at a time.
class JsonDecoder {
 public:
  enum class Rules : uint8_t {
    // One row for each record, of any type. Keys match exactly.
    kFromJson,
    // The type is a struct. A top-level array gives a row for each element, and a blank record
    // gives none. A key with no exact match matches a field in another letter case.
    kFile,
  };

  // Bytes that must be readable after the end of a record.
  static constexpr size_t kPadding = 64;
  static constexpr size_t kMaxRecordBytes = size_t{256} << 20;

  // Reads Spark's JSON options, except `mode`, and refuses those that it does not implement. A
  // top-level field named as the corrupt-record column gets the text of each malformed record.
  JsonDecoder(const TypePtr& type, Rules rules, const Options& options, const Settings& settings);
  ~JsonDecoder();

  // Returns the cause if the record is malformed. Its row then holds the fields that did parse, or
  // is left out if `keep_malformed` is false.
  std::optional<std::string> Append(std::string_view record, bool keep_malformed = true);
  // For a record with no padding.
  std::optional<std::string> AppendCopy(std::string record);
  void AppendNull();

  int64_t rows() const;
  // Whether any key has matched a top-level field since the decoder was made.
  bool matched_any_field() const;
  // The rows appended since the last call.
  ArrayPtr Finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tailrace
