#include "connectors/kafka/topic_stream.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <ranges>
#include <thread>

#include <fmt/format.h>

#include "base/clock.h"
#include "connectors/kafka/consumer.h"
#include "plan/takeover.h"

namespace tailrace::kafka {
namespace {

// How soon new partitions and topics are noticed.
constexpr int64_t kDescribeInterval = kMicrosPerSecond;
// librdkafka follows a topic's name to a new topic in silence, and reads on at the old one's
// offsets. Deleting, creating and refilling one takes far longer than this.
constexpr int64_t kQuickestRecreation = 20 * kMicrosPerMilli;
constexpr int64_t kCommitInterval = kMicrosPerSecond / 10;
// A coordinator fetches no record, so nothing wakes it.
constexpr int64_t kCoordinatorsPoll = 25 * kMicrosPerMilli;

// While every partition is being fetched at its end, a batch is whatever has arrived, and costs no
// request. Otherwise it reaches the ends that the brokers report, as in Spark: taking only what has
// been fetched would let one partition run ahead, and the watermark drop the rows of the others.
class TopicStream : public Stream, public StreamAfterSpark, private SplitReader {
 public:
  TopicStream(const TopicSpec& spec, const StreamContext& context)
      : spec_(spec),
        wake_(context.wake),
        role_(context.role),
        share_(context.share),
        cluster_(spec) {
    cluster_.client().Watch(context.stopping);
    // Asked now, so that wrong settings fail the start and are not taken for an outage.
    Adopt(cluster_.Describe());
    cluster_.Resolve(layout_.partitions, Point::Kind::kLatest);
  }

  ~TopicStream() override {
    if (committing_.valid()) committing_.wait();
    if (uncommitted_) cluster_.Commit(spec_.config.group, Progress::Decode(*uncommitted_).next);
  }

  std::optional<std::string> InitialOffset() override {
    while (true) {
      Adopt(cluster_.DescribeInFull());
      const Progress start{cluster_.Resolve(layout_.partitions, spec_.start), layout_.topic_ids};
      if (start.next.size() == layout_.partitions.size()) return start.Encode();
    }
  }

  StreamPosition TakeOver(const SparkOffsets& spark) override {
    // Until a batch is finished, the start is in a file of its own, after a NUL and a version.
    const auto text = spark.closed.or_else([&] {
      return spark.folder->ReadIfExists((spark.folder / "0").path).transform([](auto first) {
        return first.substr(first.find('\n') + 1);
      });
    });
    if (!text && !spark.open) return {InitialOffset()};
    if (!text) FailTakeover("{}/0 is missing, where Spark kept its start.", spark.folder.Name());
    const Progress start{FromSpark(*text), layout_.topic_ids};
    if (!spark.open) return {start.Encode()};
    ends_ = FromSpark(*spark.open);
    StreamPosition position{start.Encode(), RangeOf(SpansAfter(start))};
    ends_.clear();
    return position;
  }

  void FixEnd(const std::optional<std::string>& start) override {
    AskForEnds(Progress::Decode(*start));
    fixed_ = true;
  }

  void Refresh() override { described_at_ = 0; }

  std::optional<Range> Next(const std::optional<std::string>& start, bool unlimited) override {
    cluster_.client().BePatient();
    CommitIfDue();
    const Progress stored = Progress::Decode(*start);
    if (!fixed_) FindEnds(stored);
    std::vector<Span> spans = SpansAfter(stored);
    int64_t total = 0;
    for (const Span& span : spans) total += span.size();
    const int64_t now = SystemClock().Now();
    waits_for_more_ = !fixed_ && total > 0 && total < spec_.min_per_trigger &&
                      now - last_batch_ < spec_.max_delay_micros;
    if (waits_for_more_) return std::nullopt;
    if (!unlimited) Limit(spans, total);

    Range range = RangeOf(spans);
    if (range.end_offset == *start) return std::nullopt;
    last_batch_ = now;
    return range;
  }

  std::vector<Split> Take(const std::optional<std::string>&, const Range& range,
                          const ScanRequest& request) override {
    if (role_ == StreamRole::kCoordinator) return {};
    cluster_.client().BePatient();
    std::vector<Span> spans = Span::DecodeAll(range.detail);
    // A batch that is replayed can name a topic that has been re-created since.
    const Progress end = Progress::Decode(range.end_offset);
    if (role_ == StreamRole::kHost) KeepOwnSpans(end, spans);
    std::erase_if(spans, [&](const Span& span) {
      return WasRecreated(end.topic_ids, layout_.topic_ids, span.partition.topic);
    });
    consumer_->Prepare(spans);
    return ShareSpans(std::move(spans), request.workers / share_.count);
  }

  bool TakesOwnShare() const override { return true; }
  const SplitReader* reader() const override { return this; }

  void Closed(const Range& range) override {
    if (!spec_.config.group.empty()) uncommitted_ = range.end_offset;
    CommitIfDue();
  }

  int64_t PollMicros() override {
    if (role_ == StreamRole::kCoordinator) return kCoordinatorsPoll;
    return uncommitted_ || waits_for_more_ ? kCommitInterval : kDescribeInterval;
  }
  std::optional<std::string> LatestOffset() override {
    return ends_.empty() ? std::nullopt : std::optional(OffsetsJson(ends_));
  }
  std::string Shown(const std::string& offset) const override {
    return OffsetsJson(Progress::Decode(offset).next);
  }

  std::map<std::string, std::string> Metrics(const std::string& end) override {
    std::vector<int64_t> lags;
    for (const auto& [partition, offset] : Progress::Decode(end).next) {
      if (const auto latest = ends_.find(partition); latest != ends_.end())
        lags.push_back(std::max<int64_t>(0, latest->second - offset));
    }
    if (lags.empty()) return {};
    const double mean =
        std::ranges::fold_left(lags, 0.0, std::plus()) / static_cast<double>(lags.size());
    return {{"minOffsetsBehindLatest", std::to_string(std::ranges::min(lags))},
            {"maxOffsetsBehindLatest", std::to_string(std::ranges::max(lags))},
            {"avgOffsetsBehindLatest", fmt::format("{:.1f}", mean)}};
  }

 private:
  void Read(const Split& split, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    const std::vector<Span> spans = Span::DecodeAll(split);
    const int64_t began = SystemClock().Now();
    consumer_->Read(spans, request.columns, emit);
    if (SystemClock().Now() - began < kQuickestRecreation) return;
    std::set<std::string> topics;
    for (const Span& span : spans) topics.insert(span.partition.topic);
    const TopicIds now = cluster_.IdsOf(topics);
    for (const std::string& topic : topics) WasRecreated(layout_.topic_ids, now, topic);
  }

  // A partition stays with one host, which can therefore fetch it ahead of time.
  void KeepOwnSpans(const Progress& end, std::vector<Span>& spans) {
    cluster_.client().Poll();
    if (end.topic_ids != layout_.topic_ids || end.next.size() != layout_.partitions.size())
      Adopt(cluster_.Describe());
    std::set<Partition> own;
    for (int place = 0; const auto& [partition, offset] : end.next) {
      if (place++ % share_.count == share_.index) own.insert(partition);
    }
    std::erase_if(spans, [&](const Span& span) { return !own.contains(span.partition); });
  }

  Range RangeOf(const std::vector<Span>& spans) const {
    Progress end{.topic_ids = layout_.topic_ids};
    Range range;
    for (const Span& span : spans) {
      end.next.emplace_hint(end.next.end(), span.partition, span.to);
      if (span.size() > 0) span.Encode(range.detail);
    }
    range.end_offset = end.Encode();
    return range;
  }

  Offsets FromSpark(const std::string& text) const {
    const std::optional<Offsets> offsets = ParseOffsetsJson(text);
    const auto is_read = [&](const auto& entry) {
      return entry.second >= 0 && std::ranges::contains(layout_.partitions, entry.first);
    };
    if (!offsets || (!offsets->empty() && std::ranges::none_of(*offsets, is_read)))
      FailForeignOffset(text, spec_.description);
    return *offsets;
  }

  // Checks the ids of the topics whose records have come after a pause.
  bool AreSameTopics(const Offsets& reached) {
    const int64_t now = SystemClock().Now();
    std::set<std::string> doubted;
    for (const auto& [partition, offset] : reached) {
      if (offset > ends_[partition] &&
          now - std::exchange(last_arrivals_[partition.topic], now) >= kQuickestRecreation)
        doubted.insert(partition.topic);
    }
    const TopicIds ids = cluster_.IdsOf(doubted);
    if (std::ranges::includes(layout_.topic_ids, ids)) return true;
    described_at_ = 0;
    return false;
  }

  void Adopt(Cluster::Layout layout) {
    if (role_ != StreamRole::kCoordinator &&
        (!consumer_ || layout.partitions != layout_.partitions ||
         layout.topic_ids != layout_.topic_ids)) {
      consumer_ = std::make_unique<Consumer>(spec_, cluster_, layout.partitions, wake_);
    }
    layout_ = std::move(layout);
  }

  void FindEnds(const Progress& stored) {
    if (role_ == StreamRole::kCoordinator) return AskForEnds(stored);
    if (SystemClock().Now() - described_at_ < kDescribeInterval &&
        stored.topic_ids == layout_.topic_ids) {
      if (const auto reached = consumer_->Follow(stored.next); reached && AreSameTopics(*reached)) {
        for (const auto& [partition, offset] : *reached)
          ends_[partition] = std::max(ends_[partition], offset);
        return;
      }
    }
    AskForEnds(stored);
    if (stored.topic_ids == layout_.topic_ids) consumer_->Follow(stored.next);
  }

  // A broker that has just started can give old answers, so those that mean a loss are asked again.
  void AskForEnds(const Progress& stored) {
    cluster_.client().Poll();
    for (int attempt = 0;; ++attempt) {
      if (attempt > 0 || SystemClock().Now() - described_at_ >= kDescribeInterval) {
        described_at_ = SystemClock().Now();
        Adopt(cluster_.Describe());
      }
      ends_ = cluster_.Resolve(layout_.partitions, Point::Kind::kLatest);
      const bool in_order = std::ranges::all_of(stored.next, [&](const auto& entry) {
        return ends_.contains(entry.first) && ends_[entry.first] >= entry.second;
      });
      if (ends_.size() == layout_.partitions.size() && (in_order || attempt >= 3)) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      cluster_.client().KeepWaiting("look up offsets", described_at_);
    }
  }

  bool WasRecreated(const TopicIds& before, const TopicIds& after, const std::string& topic) const {
    if (!before.contains(topic) || !after.contains(topic) || before.at(topic) == after.at(topic))
      return false;
    spec_.ReportLoss(fmt::format("the topic {} was deleted and created again", topic));
    return true;
  }

  // One for each partition, in order, even if it is empty.
  std::vector<Span> SpansAfter(const Progress& stored) {
    for (const auto& [partition, offset] : stored.next) {
      if (!ends_.contains(partition))
        spec_.ReportLoss(partition.Name() + " is gone, or is no longer subscribed to");
    }
    std::vector<Span> spans;
    std::vector<Partition> fresh;
    for (const auto& [partition, end] : ends_) {
      const auto from = stored.next.find(partition);
      if (from == stored.next.end() ||
          WasRecreated(stored.topic_ids, layout_.topic_ids, partition.topic)) {
        fresh.push_back(partition);
        continue;
      }
      if (end < from->second) {
        spec_.ReportLoss(fmt::format("{} ends at offset {}, but was to be read from {}",
                                     partition.Name(), end, from->second));
      }
      spans.push_back({partition, std::min(from->second, end), end});
    }
    for (const auto& [partition, first] : cluster_.Resolve(fresh, Point::Kind::kEarliest)) {
      if (first > 0)
        spec_.ReportLoss(
            fmt::format("the new partition {} starts at offset {}", partition.Name(), first));
      spans.push_back({partition, first, std::max(first, ends_[partition])});
    }
    std::ranges::sort(spans, {}, &Span::partition);
    return spans;
  }

  // Each partition gets its share of the backlog, rounded down, and at least one record.
  void Limit(std::vector<Span>& spans, int64_t total) const {
    const int64_t limit = spec_.max_per_trigger.value_or(
        spec_.max_per_partition ? *spec_.max_per_partition * std::ssize(spans) : total);
    if (total <= limit) return;
    for (Span& span : spans) {
      const auto share = static_cast<int64_t>(__int128{limit} * span.size() / total);
      span.to = span.from + std::min(span.size(), std::max<int64_t>(share, 1));
    }
  }

  // In the background and at most ten times a second, so that it adds no latency.
  void CommitIfDue() {
    const int64_t now = SystemClock().Now();
    if (!uncommitted_ || now - committed_at_ < kCommitInterval ||
        (committing_.valid() &&
         committing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)) {
      return;
    }
    committed_at_ = now;
    committing_ =
        std::async(std::launch::async, [this, end = *std::exchange(uncommitted_, std::nullopt)] {
          cluster_.Commit(spec_.config.group, Progress::Decode(end).next);
        });
  }

  const TopicSpec& spec_;
  const std::function<void()> wake_;
  const StreamRole role_;
  const Share share_;
  mutable Cluster cluster_;
  Cluster::Layout layout_;
  std::unique_ptr<Consumer> consumer_;
  Offsets ends_;
  int64_t described_at_ = 0;
  std::map<std::string, int64_t> last_arrivals_;  // By topic.
  bool fixed_ = false;
  bool waits_for_more_ = false;
  int64_t last_batch_ = 0;
  std::optional<std::string> uncommitted_;
  int64_t committed_at_ = 0;
  std::future<void> committing_;
};

}  // namespace

std::unique_ptr<Stream> OpenTopicStream(const TopicSpec& spec, const StreamContext& context) {
  return std::make_unique<TopicStream>(spec, context);
}

}  // namespace tailrace::kafka
