// What the engine asks of something that rows are read from.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/malformed.h"
#include "base/share.h"
#include "expr/expr.h"

namespace tailrace {

// A piece of input that one worker reads. It is text that only its source interprets, so that it
// can be sent to a worker elsewhere.
using Split = std::string;

struct ScanRequest {
  // Positions in the source's fields. No other column need be decoded.
  std::vector<int> columns;
  // The identity of each of those columns in `filters`.
  std::vector<ColumnId> ids;
  // Conditions that the engine applies after the scan. A source may use them to skip splits.
  std::vector<ExprPtr> filters;
  // Splits should be numerous and even enough to keep this many workers busy.
  int workers = 1;
};

// A set that a stream keeps in its query's checkpoint, and that can outgrow memory.
class SeenSet {
 public:
  virtual ~SeenSet() = default;
  virtual bool Contains(std::string_view key) = 0;
  virtual void Add(std::string_view key) = 0;
};

// The input of one batch. The journal stores it, and replays the batch from it after a crash.
struct Range {
  std::string end_offset;
  std::string detail;  // Whatever else a replay needs, such as the names of the files.
};

// Thread-safe.
class SplitReader {
 public:
  virtual ~SplitReader() = default;
  // Emits chunks of about kChunkRows rows at most, with the requested columns in exactly their
  // declared types. `emit` may throw to end the read early, so a read that waits emits empty ones.
  virtual void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
                    const std::function<void(Chunk)>& emit) const = 0;
};

// One query's view of a streaming source. Only that query's thread calls it.
class Stream {
 public:
  virtual ~Stream() = default;

  // Where a new query starts, or nullopt if that is simply "before everything". Asked once in the
  // life of a checkpoint.
  virtual std::optional<std::string> InitialOffset() { return std::nullopt; }

  // From now on, offer only what is there already (the availableNow and once triggers).
  virtual void FixEnd(const std::optional<std::string>& start) = 0;

  // Makes the next call of Next find all that is there now, and not only what has been prefetched.
  virtual void Refresh() {}
  // The next input after `start`, within the rate limits unless `unlimited`; nullopt if there is
  // none.
  virtual std::optional<Range> Next(const std::optional<std::string>& start, bool unlimited) = 0;

  // Called once for each batch, whether its range came from Next or from the journal. This is the
  // one place where a stream may add to its SeenSet.
  virtual std::vector<Split> Take(const std::optional<std::string>& start, const Range& range,
                                  const ScanRequest& request) = 0;

  // True if Take gives only the splits of the context's share, and not those of all hosts.
  virtual bool TakesOwnShare() const { return false; }
  // What reads this stream's splits, if not its source.
  virtual const SplitReader* reader() const { return nullptr; }
  // The batch that took this range is durable, and will not be read again.
  virtual void Closed(const Range& /*range*/) {}

  // True while what follows this offset can be older than the watermark allows for.
  virtual bool HoldsWatermark(const std::optional<std::string>& /*offset*/) { return false; }

  // How long an idle query may sleep before it calls Next again, unless it is woken.
  virtual int64_t PollMicros() = 0;
  // The newest offset known, for progress; nullopt if it is the batch's end.
  virtual std::optional<std::string> LatestOffset() { return std::nullopt; }
  // An offset as progress shows it.
  virtual std::string Shown(const std::string& offset) const { return offset; }
  virtual std::map<std::string, std::string> Metrics(const std::string& /*end*/) { return {}; }
};

// On a cluster the coordinator decides each batch and reads nothing. Each host has a stream of its
// own, on which only Take is called.
enum class StreamRole : uint8_t { kWhole, kCoordinator, kHost };

struct StreamContext {
  SeenSet& seen;
  // Tells the query that Next may have something. Any thread may call it while the stream lives.
  std::function<void()> wake;
  // True once the query is to end. A stream that waits out an outage looks at it.
  const std::atomic<bool>& stopping;
  // The position in the source's fields of the column that a watermark is set on, if one is.
  std::optional<int> event_time;
  StreamRole role = StreamRole::kWhole;
  Share share;
};

// A DataFrameReader or DataStreamReader call.
struct ReadSpec {
  std::string format;  // In lower case.
  std::vector<std::string> paths;
  std::optional<Fields> schema;
  Options options;
  bool streaming = false;
};

// What opens the same source in another process.
struct SourceRecipe {
  ReadSpec spec;
  Options conf;
};

// Immutable and thread-safe.
class Source : public SplitReader {
 public:
  virtual const Fields& fields() const = 0;
  // Columns that `*` leaves out, such as _metadata. Their positions follow those of the fields.
  virtual Fields hidden_fields() const { return {}; }
  // For plans and progress: "FileStreamSource[file:/data/in]". It holds no secret.
  virtual std::string Description() const = 0;
  // What makes this the same input after a restart: format and place, but no rate limit.
  virtual std::string Identity() const = 0;

  // All that is there now, in the order in which users expect its rows.
  virtual std::vector<Split> Splits(const ScanRequest& request) const = 0;
  // Refuses if this source cannot stream.
  virtual std::unique_ptr<Stream> OpenStream(StreamContext context) const = 0;
  // How it connects, for a sink of the same kind that names no address.
  virtual Options Connection() const { return {}; }

  std::optional<SourceRecipe> recipe;  // Absent if its rows are in this process.
};

using SourcePtr = std::shared_ptr<const Source>;

}  // namespace tailrace
