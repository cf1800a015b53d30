#include "connectors/rate/rate.h"

#include <algorithm>

#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/clock.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

// Both streams go in steps: a second of `rate`, or a batch of `rate-micro-batch`.
struct Pace {
  bool follows_clock;
  int64_t rows;    // In each step.
  int64_t millis;  // Of event time, in each step.
  int64_t start_millis;
};

// The next value, and its time.
struct Offset {
  int64_t value;
  int64_t millis;

  static Offset Parse(const std::string& text) {
    const Json json = Json::parse(text);
    return {json.at("offset"), json.at("timestamp")};
  }
  std::string Text() const {
    return fmt::format(R"({{"offset":{},"timestamp":{}}})", value, millis);
  }
};

// A split: the values in [first, last) of a batch that starts at `from`.
struct Piece {
  Offset from;
  int64_t first;
  int64_t last;
  int64_t rows_per_second;  // 0 if all have the same time.
};

int64_t NowMillis() { return SystemClock().Now() / kMicrosPerMilli; }

class RateStream : public Stream {
 public:
  explicit RateStream(Pace pace) : pace_(pace) {}

  std::optional<std::string> InitialOffset() override {
    return Offset{0, pace_.follows_clock ? NowMillis() : pace_.start_millis}.Text();
  }

  void FixEnd(const std::optional<std::string>& start) override {
    end_ = Reach(Offset::Parse(*start));
  }

  std::optional<Range> Next(const std::optional<std::string>& start, bool) override {
    const Offset from = Offset::Parse(*start);
    const Offset to = end_ ? *end_ : Reach(from);
    next_millis_ = from.millis + pace_.millis;
    if (to.value <= from.value) return std::nullopt;
    // The rate is part of the range, since it may have changed by the time of a replay.
    return Range{to.Text(), std::to_string(pace_.follows_clock ? pace_.rows : 0)};
  }

  std::vector<Split> Take(const std::optional<std::string>& start, const Range& range,
                          const ScanRequest& request) override {
    const Offset from = Offset::Parse(*start);
    const int64_t end = Offset::Parse(range.end_offset).value;
    const int64_t step = std::max(kChunkRows, (end - from.value) / request.workers / 4);
    std::vector<Split> splits;
    for (int64_t first = from.value; first < end; first += std::min(step, end - first)) {
      splits.emplace_back(BytesOf(
          Piece{from, first, first + std::min(step, end - first), std::stoll(range.detail)}));
    }
    return splits;
  }

  int64_t PollMicros() override {
    return std::clamp<int64_t>(next_millis_ - NowMillis(), 1, 1000) * kMicrosPerMilli;
  }

 private:
  Offset Reach(Offset from) const {
    const int64_t steps =
        pace_.follows_clock ? std::max<int64_t>(0, (NowMillis() - from.millis) / pace_.millis) : 1;
    const __int128 value = from.value + __int128{steps} * pace_.rows;
    const __int128 millis = from.millis + __int128{steps} * pace_.millis;
    if (value > INT64_MAX || millis > INT64_MAX / kMicrosPerMilli) {
      Fail(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW",
           "The rate source has run out of values or times.");
    }
    return {static_cast<int64_t>(value), static_cast<int64_t>(millis)};
  }

  Pace pace_;
  std::optional<Offset> end_;
  int64_t next_millis_ = 0;
};

class RateSource : public Source {
 public:
  RateSource(std::string format, Pace pace) : format_(std::move(format)), pace_(pace) {}

  const Fields& fields() const override { return fields_; }
  std::string Identity() const override { return format_; }
  std::string Description() const override {
    return fmt::format(
        fmt::runtime(pace_.follows_clock ? "RateStreamV2[rowsPerSecond={}]"
                                         : "RatePerMicroBatchStream[rowsPerBatch={}]"),
        pace_.rows);
  }
  std::vector<Split> Splits(const ScanRequest&) const override { return {}; }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override {
    return std::make_unique<RateStream>(pace_);
  }

  void Read(const Split& split, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    const auto piece = LoadUnaligned<Piece>(split.data());
    ColumnBuilder times(TimestampType());
    ColumnBuilder values(arrow::int64());
    for (int64_t value = piece.first; value < piece.last;) {
      const int64_t rows = std::min(kChunkRows, piece.last - value);
      for (const int64_t end = value + rows; value < end; ++value) {
        const int64_t later = piece.rows_per_second == 0
                                  ? 0
                                  : (value - piece.from.value) * 1000 / piece.rows_per_second;
        times.Append<int64_t>((piece.from.millis + later) * kMicrosPerMilli);
        values.Append(value);
      }
      emit(SelectColumns({{times.Finish(), values.Finish()}, rows}, request.columns));
    }
  }

 private:
  Fields fields_{arrow::field("timestamp", TimestampType()), arrow::field("value", arrow::int64())};
  std::string format_;
  Pace pace_;
};

}  // namespace

SourcePtr OpenRateSource(const ReadSpec& spec) {
  if (!spec.streaming) Refuse(fmt::format("batch reads of the format `{}`", spec.format));
  if (spec.schema) Refuse(fmt::format("a schema for the format `{}`", spec.format));
  const Options& options = spec.options;
  if (spec.format == "rate") {
    if (options.GetDuration("rampUpTime").value_or(0) != 0)
      options.RefuseAny("rate", {"rampUpTime"});
    return std::make_shared<RateSource>(
        spec.format, Pace{true, options.GetInt("rowsPerSecond", 1).value_or(1), 1000});
  }
  if (!options.Has("rowsPerBatch")) options.FailValue("rowsPerBatch", "a whole number, at least 1");
  return std::make_shared<RateSource>(
      spec.format, Pace{false, *options.GetInt("rowsPerBatch", 1),
                        options.GetInt("advanceMillisPerBatch", 0).value_or(1000),
                        options.GetInt("startTimestamp", 0).value_or(0)});
}

}  // namespace tailrace
