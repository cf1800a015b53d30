// What the engine asks of a source or a sink that carries on from Spark's own checkpoint.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "plan/source.h"
#include "storage/storage.h"

namespace tailrace {

// Where Spark left one source. The offsets are in Spark's text.
struct SparkOffsets {
  Location folder;                    // The source's own, in the checkpoint. It need not exist.
  std::optional<std::string> closed;  // The end of the finished batches, if they read anything.
  std::optional<std::string> open;    // The end of the unfinished batch, if it has anything more.
};

// The same, as the stream itself would have recorded it.
struct StreamPosition {
  std::optional<std::string> offset;
  std::optional<Range> open;
};

// A Stream that also derives from this can take over.
class StreamAfterSpark {
 public:
  virtual ~StreamAfterSpark() = default;
  // Called in place of InitialOffset. It may add to the stream's SeenSet. It fails if the offsets
  // are not this source's, since Spark knows sources only by their position in the query.
  virtual StreamPosition TakeOver(const SparkOffsets& spark) = 0;
};

// For a Sink that stages, where Spark does not say which query wrote a batch.
class SinkAfterSpark {
 public:
  virtual ~SinkAfterSpark() = default;
  // What Spark has written counts as this query's. It may still be writing `last_batch`.
  virtual void Inherit(int64_t last_batch) = 0;
};

template <typename... Args>
[[noreturn]] void FailTakeover(fmt::format_string<Args...> format, Args&&... args) {
  FailFormatted(ErrorKind::kUnsupported, "SPARK_CHECKPOINT_NOT_TAKEN_OVER", format,
                fmt::make_format_args(args...));
}

// Spark's offset, which must be a JSON object that has `key`. `kind` names the source for errors.
Json ParseSparkOffset(std::string_view text, std::string_view kind, const char* key = nullptr);
[[noreturn]] void FailForeignOffset(std::string_view text, std::string_view kind);

}  // namespace tailrace
