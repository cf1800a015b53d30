// What the engine asks of something that rows are written to.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "types/chunk.h"

namespace tailrace {

enum class OutputMode : uint8_t { kAppend, kUpdate, kComplete };
enum class SaveMode : uint8_t { kErrorIfExists, kAppend, kOverwrite, kIgnore };

// One micro-batch of one streaming query.
struct BatchKey {
  std::string query_id;
  int64_t batch_id = 0;
};

// Takes one worker's rows of one batch. One thread uses it at a time. Destroying it before Finish
// leaves nothing that a reader sees.
class SinkWriter {
 public:
  virtual ~SinkWriter() = default;
  virtual void Write(const Chunk& chunk) = 0;
  // Makes what was written durable, and describes it for Publish in UTF-8 text.
  virtual std::string Finish() = 0;
};

// Only NewWriter is called from several threads.
class Sink {
 public:
  virtual ~Sink() = default;

  // For progress: "DeltaSink[file:/data/out]". It holds no secret.
  virtual std::string Description() const = 0;

  // True if Finish's results can be published by a later process. The engine then journals them
  // first, and recovery publishes them again instead of computing the batch again.
  virtual bool Stages() const = 0;
  // For a sink that stages: the newest batch of this query that it has published.
  virtual std::optional<int64_t> LastPublishedBatch(const std::string& /*query_id*/) {
    return std::nullopt;
  }
  // True if all rows should reach one writer, in the order of the input.
  virtual bool WantsOneWriter() const { return false; }

  // Called only for workers that have rows.
  virtual std::unique_ptr<SinkWriter> NewWriter(int worker) = 0;

  // Makes the writers' results visible, atomically and durably. `batch` is absent for a batch
  // write. A sink that stages does nothing if it has already published that batch.
  virtual void Publish(const std::optional<BatchKey>& batch,
                       const std::vector<std::string>& results) = 0;
};

// A DataFrameWriter or DataStreamWriter call.
struct WriteSpec {
  std::string format;  // In lower case.
  std::string path;    // Empty for sinks that have none.
  Fields fields;       // Of the rows that will be written.
  std::vector<std::string> partition_by;
  Options options;
  std::optional<OutputMode> output_mode;  // Absent for a batch write.
  SaveMode save_mode = SaveMode::kErrorIfExists;
  // True if the fields were declared by the user, so that NOT NULL is a constraint.
  bool keeps_not_null = false;
};

}  // namespace tailrace
