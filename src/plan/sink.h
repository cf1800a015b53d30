// What the engine asks of something that rows are written to.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"
#include "types/chunk.h"

namespace tailrace {

class UserFunction;

enum class OutputMode : uint8_t { kAppend, kUpdate, kComplete };
enum class SaveMode : uint8_t { kErrorIfExists, kAppend, kOverwrite, kIgnore };

// One micro-batch of one streaming query.
struct BatchKey {
  std::string query_id;
  int64_t batch_id = 0;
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
  std::string checkpoint;  // A stream's folder, if it has one.
  Options properties;      // For a table that the write creates.

  // What a final repartition or coalesce asks of the files in each partition.
  struct Shape {
    int files = 0;         // 0 leaves it to the engine.
    bool at_most = false;  // Fewer will do.
    std::vector<int> by;   // Rows that agree in these fields go to one file.
  } shape;

  // Set on a cluster's hosts, where a sink only makes writers and changes nothing that a reader
  // sees. It holds what the coordinator's sink has settled, such as a table's schema.
  std::optional<std::vector<std::string>> settled;
};

// What opens a sink's writers in another process.
struct SinkRecipe {
  WriteSpec spec;
  Options conf;
  std::shared_ptr<const UserFunction> function;  // For foreach, in place of a format.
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

// Only NewWriter is called from several threads. A sink that stages may be told to publish one
// batch while the next is being written.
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

  // True if a batch may be written again with other rows under the same id, as async progress
  // tracking can do after a crash. Asked only of a sink that does not stage.
  virtual bool IgnoresBatchIds() const { return true; }

  // Absent if the rows must be brought to this process.
  virtual std::optional<SinkRecipe> Recipe() const { return std::nullopt; }
  // Makes the result of another process's writer fit for Publish.
  virtual void Adopt(std::string& /*result*/) const {}

  // Called once, first. A sink that waits out an outage gives up when this turns true.
  virtual void Watch(const std::atomic<bool>& /*cancelled*/) {}
  // Called before each batch's writers are made.
  virtual void Begin(const std::optional<BatchKey>& /*batch*/) {}
  // Called only for workers that have rows.
  virtual std::unique_ptr<SinkWriter> NewWriter(int worker) = 0;

  // Makes the writers' results visible, atomically and durably. `batch` is absent for a batch
  // write. A sink that stages does nothing if it has already published that batch.
  virtual void Publish(const std::optional<BatchKey>& batch,
                       const std::vector<std::string>& results) = 0;
};

}  // namespace tailrace
