#include "connectors/kafka/consumer.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <arrow/type.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "types/column_builder.h"

namespace tailrace::kafka {
namespace {

constexpr int64_t kPrefetchBytes = 64 << 20;  // For all partitions together.
// librdkafka spends this on each record, beside its bytes.
constexpr int64_t kRecordOverhead = 400;
// Records are decoded so many at a time, while they are in the cache.
constexpr size_t kRecordsAtOnce = 512;

int64_t PrefetchBytes(size_t partitions) {
  return std::clamp<int64_t>(kPrefetchBytes / std::max<size_t>(partitions, 1), 1 << 20, 16 << 20);
}

}  // namespace

// One partition's queue, and the records that have been taken from it but not read yet.
class Consumer::Fetcher {
 public:
  Fetcher(Consumer& owner, const Partition& partition)
      : owner_(owner), partition_(partition), topic_(owner.client_.Topic(partition.topic)) {}
  ~Fetcher() { Stop(); }

  void MoveTo(int64_t offset) {
    if (queue_ && next_ == offset) return;
    Stop();
    next_ = reached_ = offset;
    queue_.reset(rd_kafka_queue_new(owner_.client_.get()));
    rd_kafka_queue_cb_event_enable(queue_.get(), Announce, &owner_);
    if (rd_kafka_consume_start_queue(topic_, partition_.number, offset, queue_.get()) != 0) {
      owner_.client_.Fail("read " + partition_.Name(), rd_kafka_err2str(rd_kafka_last_error()));
    }
  }

  void Stop() {
    if (!queue_) return;
    rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
    rd_kafka_consume_stop(topic_, partition_.number);
    Drop(held_.size() - first_);
    queue_.reset();
    heard_ = out_of_range_ = false;
    failure_.clear();
  }

  // Takes records from the queue. Returns false if it had no more.
  bool Pull() {
    if (out_of_range_ || !failure_.empty()) return false;
    rd_kafka_message_t* taken[kRecordsAtOnce];
    const ssize_t count =
        std::max<ssize_t>(0, rd_kafka_consume_batch_queue(queue_.get(), 0, taken, kRecordsAtOnce));
    for (rd_kafka_message_t* record : std::span(taken, count)) {
      // Nothing after an error counts: librdkafka goes on past a record that it cannot decode.
      const bool counts = !out_of_range_ && failure_.empty();
      if (counts && record->err == kOk) {
        heard_ = true;
        reached_ = record->offset + 1;
        held_bytes_ += BytesOf(*record);
        held_.push_back(record);
        continue;
      }
      if (counts) Notice(*record);
      rd_kafka_message_destroy(record);
    }
    if (count == kRecordsAtOnce) return true;
    if (heard_ && !out_of_range_ && failure_.empty()) PassMarkers();
    return false;
  }

  // The next few held records before an offset.
  Records Before(int64_t offset) const {
    const Records next =
        Records(held_).subspan(first_, std::min(held_.size() - first_, kRecordsAtOnce));
    return {next.begin(), std::ranges::lower_bound(next, offset, {}, &rd_kafka_message_t::offset)};
  }

  // Returns their size.
  int64_t Drop(size_t count) {
    int64_t bytes = 0;
    for (rd_kafka_message_t* record : std::span(held_).subspan(first_, count)) {
      bytes += BytesOf(*record);
      rd_kafka_message_destroy(record);
    }
    held_bytes_ -= bytes;
    if ((first_ += count) * 2 >= held_.size()) {
      held_.erase(held_.begin(), held_.begin() + static_cast<ptrdiff_t>(std::exchange(first_, 0)));
    }
    return bytes;
  }

  // How many offsets the last fetch said that there are after those reached.
  int64_t Lag() const {
    int64_t low = 0;
    int64_t high = 0;
    rd_kafka_get_watermark_offsets(owner_.client_.get(), partition_.topic.c_str(),
                                   partition_.number, &low, &high);
    return high - reached_;
  }

  bool IsCurrent() {
    // A queue that has filled has stopped fetching, and so knows nothing of the end.
    const int64_t limit = owner_.prefetch_bytes_ / 2;
    while (held_bytes_ < limit && Pull()) {
    }
    // A fetch's records are queued a moment after its end offset is noted.
    constexpr int64_t kInFlight = 1000;
    return heard_ && !out_of_range_ && failure_.empty() && held_bytes_ < limit &&
           Lag() <= kInFlight;
  }

  void FinishAt(int64_t offset) { next_ = offset; }
  // Every record before this has been taken from the queue.
  int64_t reached() const { return reached_; }
  bool out_of_range() const { return out_of_range_; }
  const std::string& failure() const { return failure_; }

 private:
  static int64_t BytesOf(const rd_kafka_message_t& record) {
    return static_cast<int64_t>(record.len + record.key_len) + kRecordOverhead;
  }

  static void Announce(rd_kafka_t*, void* opaque) {
    auto& owner = *static_cast<Consumer*>(opaque);
    {
      const std::scoped_lock lock(owner.mutex_);
      ++owner.arrivals_;
    }
    owner.changed_.notify_all();
    owner.arrived_();
  }

  void Notice(const rd_kafka_message_t& event) {
    constexpr Code kUnreadable[] = {RD_KAFKA_RESP_ERR__BAD_MSG, RD_KAFKA_RESP_ERR__BAD_COMPRESSION,
                                    RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED,
                                    RD_KAFKA_RESP_ERR_INVALID_MSG};
    if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      heard_ = true;
      reached_ = std::max(reached_, event.offset);
    } else if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
               event.err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE ||
               event.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION) {
      out_of_range_ = true;
    } else if (IsRefusal(event.err) || std::ranges::contains(kUnreadable, event.err)) {
      failure_ = rd_kafka_message_errstr(&event);
    }
  }

  // A transaction's marker moves the position, but is no record.
  void PassMarkers() {
    if (Lag() <= 0) return;
    const PartitionList list(rd_kafka_topic_partition_list_new(1));
    const auto* entry =
        rd_kafka_topic_partition_list_add(list.get(), partition_.topic.c_str(), partition_.number);
    if (rd_kafka_position(owner_.client_.get(), list.get()) == kOk)
      reached_ = std::max(reached_, entry->offset);
  }

  Consumer& owner_;
  const Partition partition_;
  rd_kafka_topic_t* const topic_;
  Queue queue_;
  std::vector<rd_kafka_message_t*> held_;
  size_t first_ = 0;
  int64_t held_bytes_ = 0;
  int64_t next_ = 0;  // Where the next span should start.
  int64_t reached_ = 0;
  bool heard_ = false;
  bool out_of_range_ = false;
  std::string failure_;
};

// Gathers records, of any partitions, into chunks.
class Consumer::Rows {
 public:
  Rows(const TopicSpec& spec, const std::vector<int>& columns,
       const std::function<void(Chunk)>& emit)
      : spec_(spec), columns_(columns), emit_(emit) {
    for (const int column : columns) builders_.emplace_back(spec.fields[column]->type());
  }

  // Returns false if there was no record to take.
  bool TakeFrom(Fetcher& fetcher, int64_t before) {
    const Records records = fetcher.Before(before);
    if (records.empty()) return false;
    for (size_t i = 0; i < columns_.size(); ++i) spec_.append(columns_[i], records, builders_[i]);
    rows_ += std::ssize(records);
    bytes_ += fetcher.Drop(records.size());
    if (rows_ + kRecordsAtOnce > kChunkRows || bytes_ > 16 << 20) Emit();
    return true;
  }

  void Emit() {
    Chunk chunk{.rows = std::exchange(rows_, 0)};
    for (ColumnBuilder& builder : builders_) chunk.columns.push_back(builder.Finish());
    bytes_ = 0;
    emit_(std::move(chunk));
  }

 private:
  const TopicSpec& spec_;
  const std::vector<int>& columns_;
  const std::function<void(Chunk)>& emit_;
  std::vector<ColumnBuilder> builders_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

Consumer::Consumer(const TopicSpec& spec, Cluster& cluster,
                   const std::vector<Partition>& partitions, std::function<void()> arrived)
    : spec_(spec),
      cluster_(cluster),
      arrived_(std::move(arrived)),
      prefetch_bytes_(PrefetchBytes(partitions.size())),
      client_(RD_KAFKA_CONSUMER, spec.config,
              {{"allow.auto.create.topics", "false"},
               {"auto.commit.enable", "false"},
               {"auto.offset.reset", "error"},
               {"check.crcs", "true"},
               {"enable.auto.offset.store", "false"},
               {"enable.partition.eof", "true"},
               {"fetch.error.backoff.ms", "100"},
               {"fetch.queue.backoff.ms", "5"},
               {"fetch.wait.max.ms", "100"},
               {"isolation.level", "read_committed"},
               {"queued.max.messages.kbytes", std::to_string(prefetch_bytes_ >> 10)},
               {"queued.min.messages", std::to_string(prefetch_bytes_ / kRecordOverhead)},
               {"receive.message.max.bytes", "2147483647"}}) {
  client_.BePatient();
  for (const Partition& partition : partitions)
    fetchers_[partition] = std::make_unique<Fetcher>(*this, partition);
}

Consumer::~Consumer() = default;

std::optional<Offsets> Consumer::Follow(const Offsets& next) {
  bool current = !client_.Poll() && next.size() == fetchers_.size();
  Offsets reached;
  for (const auto& [partition, offset] : next) {
    const auto found = fetchers_.find(partition);
    if (found == fetchers_.end()) return std::nullopt;
    Fetcher& fetcher = *found->second;
    fetcher.MoveTo(offset);
    current = fetcher.IsCurrent() && current;
    reached.emplace_hint(reached.end(), partition, fetcher.reached());
  }
  return current ? std::optional(std::move(reached)) : std::nullopt;
}

// A broker holds a fetch of idle partitions open, and the next waits for it. While a backlog is
// read, the partitions that have reached their end are therefore left out.
void Consumer::Prepare(const std::vector<Span>& spans) {
  has_backlog_ = false;
  for (const Span& span : spans) {
    auto& fetcher = fetchers_[span.partition];
    if (!fetcher) fetcher = std::make_unique<Fetcher>(*this, span.partition);
    fetcher->MoveTo(span.from);
    has_backlog_ = has_backlog_ || span.to - fetcher->reached() > prefetch_bytes_ / kRecordOverhead;
  }
  for (const auto& [partition, fetcher] : fetchers_) {
    if (has_backlog_ && !std::ranges::contains(spans, partition, &Span::partition)) fetcher->Stop();
  }
}

void Consumer::Read(const std::vector<Span>& spans, const std::vector<int>& columns,
                    const std::function<void(Chunk)>& emit) {
  Rows rows(spec_, columns, emit);
  for (const Span& span : spans) ReadSpan(span, rows);
  rows.Emit();
}

// Offsets have holes, so a span ends when the fetcher has got past it, and not at a given record.
void Consumer::ReadSpan(const Span& span, Rows& rows) {
  Fetcher& fetcher = *fetchers_.at(span.partition);
  fetcher.MoveTo(span.from);
  fetcher.FinishAt(-1);
  int64_t last_progress = SystemClock().Now();
  int64_t last_check = last_progress;
  while (true) {
    if (rows.TakeFrom(fetcher, span.to)) continue;
    if (fetcher.reached() >= span.to) break;
    std::unique_lock lock(mutex_);
    const int64_t seen = arrivals_;
    lock.unlock();
    const int64_t before = fetcher.reached();
    fetcher.Pull();
    const int64_t now = SystemClock().Now();
    if (fetcher.reached() > before) {
      last_progress = last_check = now;
      continue;
    }
    if (!fetcher.failure().empty()) {
      client_.Fail(fmt::format("read {} at offset {}", span.partition.Name(), before),
                   fetcher.failure());
    }
    if (fetcher.out_of_range()) {
      const int64_t next = SkipLost(span, before);
      fetcher.Stop();
      if (next >= span.to) return;
      fetcher.MoveTo(next);
      continue;
    }
    lock.lock();
    if (changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return arrivals_ != seen; }))
      continue;
    lock.unlock();
    rows.Emit();
    client_.KeepWaiting("read " + span.partition.Name(), last_progress);
    if (now - last_check < 2 * kMicrosPerSecond) continue;
    if (!StillExists(span)) return fetcher.Stop();
    last_check = SystemClock().Now();
  }
  fetcher.FinishAt(span.to);
  if (has_backlog_ && fetcher.Lag() <= 0 && fetcher.reached() == span.to) fetcher.Stop();
}

int64_t Consumer::SkipLost(const Span& span, int64_t wanted) {
  const Offsets earliest = cluster_.Resolve({span.partition}, Point::Kind::kEarliest);
  const int64_t first = earliest.empty() ? 0 : earliest.begin()->second;
  if (first <= wanted) return StillExists(span) ? wanted : span.to;
  spec_.ReportLoss(fmt::format("offsets {} to {} of {} were deleted before they were read", wanted,
                               first - 1, span.partition.Name()));
  return first;
}

bool Consumer::StillExists(const Span& span) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 + 400 * attempt));
    const Offsets latest = cluster_.Resolve({span.partition}, Point::Kind::kLatest);
    if (!latest.empty() && latest.begin()->second >= span.to) return true;
  }
  spec_.ReportLoss(fmt::format("{} does not reach offset {}", span.partition.Name(), span.to));
  return false;
}

}  // namespace tailrace::kafka
