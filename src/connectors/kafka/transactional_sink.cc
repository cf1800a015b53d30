// Exactly-once delivery. A batch's records are staged with the checkpoint and journalled, like a
// Delta table's files. They are then sent in short transactions, each with a marker that says how
// far it got: an offset of a consumer group, which Kafka commits with the records or not at all.
// After any failure a new producer fences off the old one, reads the marker and sends the rest.
#include <chrono>
#include <thread>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "base/log.h"
#include "connectors/kafka/staged_records.h"
#include "connectors/kafka/topic_sink.h"

namespace tailrace::kafka {
namespace {

constexpr int64_t kAll = INT64_MAX;

struct Marker {
  int64_t batch = -1;
  int64_t records = 0;  // Of that batch, or kAll.
  auto operator<=>(const Marker&) const = default;
};

// Why a transaction must be begun again with a new producer.
struct Interrupted {
  std::string cause;
};

// A writer's result: "<milliseconds> <whether a marker existed> <records>".
struct Staged {
  explicit Staged(std::string_view result)
      : millis(std::stoll(std::string(result.substr(0, result.find(' '))))),
        had_marker(result[result.find(' ') + 1] == '1'),
        records(result.substr(result.find(' ') + 3)) {}

  int64_t millis;
  bool had_marker;
  std::string_view records;
};

class TransactionalSink : public Sink {
 public:
  TransactionalSink(Destination destination, const WriteSpec& spec, const Options& conf)
      : destination_(std::move(destination)),
        recipe_{spec, conf},
        folder_(Locate(spec.checkpoint, conf) / "staged"),
        timeout_millis_(spec.options.GetInt("kafka.transaction.timeout.ms", 1000).value_or(60'000)),
        largest_record_(spec.options.GetInt("kafka.max.request.size", 1000).value_or(1 << 20)),
        if_marker_missing_(absl::AsciiStrToLower(spec.options.Get("missingMarker", "fail"))),
        leftovers_(spec.settled ? std::vector<std::string>() : folder_->List(folder_.path)) {
    if (if_marker_missing_ != "fail" && if_marker_missing_ != "resend" &&
        if_marker_missing_ != "skip") {
      spec.options.FailValue("missingMarker", "fail, resend or skip");
    }
  }

  std::string Description() const override { return destination_.description; }
  bool Stages() const override { return true; }
  std::optional<SinkRecipe> Recipe() const override { return recipe_; }
  // Only this process knows of the marker.
  void Adopt(std::string& result) const override {
    result[result.find(' ') + 1] = has_marker_ ? '1' : '0';
  }
  void Watch(const std::atomic<bool>& cancelled) override { cancelled_ = &cancelled; }

  std::optional<int64_t> LastPublishedBatch(const std::string& query_id) override {
    group_ = "tailrace-" + query_id;
    Connect();
    return marker_.batch < 0 ? std::nullopt : std::optional(marker_.batch);
  }

  // Recovery is over, so nothing that an earlier run staged is needed any more.
  void Begin(const std::optional<BatchKey>&) override {
    for (const std::string& name : std::exchange(leftovers_, {}))
      folder_->Delete((folder_ / name).path);
    recovering_ = false;
  }

  std::unique_ptr<SinkWriter> NewWriter(int) override { return std::make_unique<Writer>(*this); }

  void Publish(const std::optional<BatchKey>& batch,
               const std::vector<std::string>& results) override {
    if (results.empty()) return;
    if (recovering_ && marker_.batch < 0 && !MaySend(Staged(results[0]))) return;
    for (const int64_t since = SystemClock().Now(); marker_ < Marker{batch->batch_id, kAll};) {
      try {
        Send(batch->batch_id, results);
      } catch (const Interrupted& interrupted) {
        Log(LogLevel::kWarning, "A Kafka transaction failed, and will be tried again: {}",
            interrupted.cause);
        producer_->client().KeepWaiting("commit a transaction", since);
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        Connect();
      }
    }
    for (const std::string& result : results) DeleteStaged(folder_, Staged(result).records);
  }

 private:
  class Writer : public SinkWriter {
   public:
    explicit Writer(const TransactionalSink& sink) : sink_(sink), stager_(sink.folder_) {}

    void Write(const Chunk& chunk) override {
      sink_.destination_.ForEachRecord(chunk, [&](const Outgoing& record) {
        // Once it is journalled, a record can no longer be filtered out.
        const size_t size = record.key.value_or("").size() + record.value.value_or("").size();
        if (size > sink_.largest_record_) {
          Fail(ErrorKind::kExecution, "KAFKA_ERROR",
               "Cannot {}: that is over kafka.max.request.size.",
               PlaceOf(size, record.topic, record.partition));
        }
        stager_.Add(record);
      });
    }

    std::string Finish() override {
      return fmt::format("{} {:d} {}", SystemClock().Now() / kMicrosPerMilli,
                         sink_.has_marker_.load(), stager_.Finish());
    }

   private:
    const TransactionalSink& sink_;
    RecordStager stager_;
  };

  // Kafka forgets a group's offsets after a week without a commit, by default.
  bool MaySend(const Staged& staged) const {
    const bool recent = SystemClock().Now() - staged.millis * kMicrosPerMilli < kMicrosPerDay;
    if (!staged.had_marker && recent) return true;
    if (if_marker_missing_ != "fail") return if_marker_missing_ == "resend";
    Fail(ErrorKind::kExecution, "KAFKA_MARKER_MISSING",
         "The query did not stop cleanly, and the offsets of the group {}, which say whether its "
         "last batch was sent, have expired or been deleted. "
         "Look at the topic, and start once with the option missingMarker set to resend or skip.",
         group_);
  }

  // Repeats a call that may be repeated.
  void Require(std::string_view doing, const std::function<rd_kafka_error_t*(int)>& call) {
    Client& client = producer_->client();
    client.Persist(doing, [&](int timeout) {
      const std::unique_ptr<rd_kafka_error_t, Destroyer<rd_kafka_error_destroy>> error(
          call(timeout));
      if (!error) return kOk;
      const Code code = rd_kafka_error_code(error.get());
      if (IsRefusal(code) || code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE)
        client.Fail(doing, rd_kafka_error_string(error.get()));
      if (rd_kafka_error_is_retriable(error.get()) == 0)
        throw Interrupted{rd_kafka_error_string(error.get())};
      return code;
    });
  }

  void Connect() {
    const std::string& own_id = destination_.config.transactional_id;
    for (const int64_t since = SystemClock().Now();;) {
      const bool first = !producer_.has_value();
      producer_.emplace(destination_.config,
                        std::map<std::string, std::string>{
                            {"transactional.id", own_id.empty() ? group_ : own_id},
                            {"retry.backoff.ms", "10"},
                            {"message.timeout.ms", std::to_string(timeout_millis_)}});
      Client& client = producer_->client();
      client.Watch(*cancelled_);
      if (!first) client.BePatient();
      producer_->Contact(destination_.topic);
      try {
        Require("begin to use transactions",
                [&](int timeout) { return rd_kafka_init_transactions(client.get(), timeout); });
        client.BePatient();
        return ReadMarker();
      } catch (const Interrupted& interrupted) {
        if (first) client.Fail("begin to use transactions", interrupted.cause);
        client.KeepWaiting("begin to use transactions", since);
      }
    }
  }

  void ReadMarker() {
    Client& client = producer_->client();
    const std::unique_ptr<rd_kafka_ListConsumerGroupOffsets_t,
                          Destroyer<rd_kafka_ListConsumerGroupOffsets_destroy>>
        request(rd_kafka_ListConsumerGroupOffsets_new(group_.c_str(), nullptr));
    client.Persist("read the offsets of the group " + group_, [&](int timeout) {
      const Event answer = client.Ask(timeout, [&](auto* options, auto* queue) {
        // A transaction that has committed can take a moment to reach the group.
        TAILRACE_CHECK(rd_kafka_AdminOptions_set_require_stable_offsets(options, 1) == nullptr);
        auto* only = request.get();
        rd_kafka_ListConsumerGroupOffsets(client.get(), &only, 1, options, queue);
      });
      if (!answer || rd_kafka_event_error(answer.get()) != kOk)
        return answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
      size_t count = 0;
      const auto* group = rd_kafka_ListConsumerGroupOffsets_result_groups(
          rd_kafka_event_ListConsumerGroupOffsets_result(answer.get()), &count)[0];
      if (const auto* error = rd_kafka_group_result_error(group)) return rd_kafka_error_code(error);
      const auto* list = rd_kafka_group_result_partitions(group);
      for (int i = 0; list != nullptr && i < list->cnt; ++i) {
        const auto& entry = list->elems[i];
        if (entry.err != kOk) return entry.err;
        Marker marker{entry.offset};
        if (absl::SimpleAtoi(BytesAt(entry.metadata, entry.metadata_size).value_or(""),
                             &marker.records)) {
          marker_ = std::max(marker_, marker);
        }
      }
      return kOk;
    });
    has_marker_ = marker_.batch >= 0;
  }

  void Check(const std::optional<Client::Undelivered>& undelivered) const {
    if (!undelivered) return;
    const Code code = undelivered->code;
    if (IsRefusal(code) || IsUnknown(code)) producer_->Fail(*undelivered);
    throw Interrupted{rd_kafka_err2str(code)};
  }

  void Send(int64_t batch, const std::vector<std::string>& results) {
    const int64_t sent = marker_.batch == batch ? marker_.records : 0;
    Producer::Route route;
    int64_t count = 0;
    std::optional<int64_t> began;
    const auto send = [&](const Outgoing& record) {
      if (count++ < sent) return;
      // Before a record and not after one, so that the last transaction is never empty.
      if (began && count % 256 == 0 &&
          SystemClock().Now() - *began > std::min(kMicrosPerSecond, timeout_millis_ * 100)) {
        Commit({batch, count - 1}, route.topic);
        began.reset();
      }
      if (!began) {
        Require("begin a transaction",
                [&](int) { return rd_kafka_begin_transaction(producer_->client().get()); });
        began = SystemClock().Now();
      }
      Check(producer_->Send(record, route));
    };
    for (const std::string& result : results) ReadStaged(folder_, Staged(result).records, send);
    Commit({batch, kAll}, route.topic);
  }

  // A group can have offsets only for partitions that exist, so the marker is kept on the output's.
  void Commit(Marker marker, const std::string& topic) {
    rd_kafka_t* handle = producer_->client().get();
    Check(producer_->Flush());
    const PartitionList offsets(rd_kafka_topic_partition_list_new(1));
    auto* entry = rd_kafka_topic_partition_list_add(offsets.get(), topic.c_str(), 0);
    const std::string records = std::to_string(marker.records);
    entry->offset = marker.batch;
    entry->metadata = strdup(records.c_str());
    entry->metadata_size = records.size();
    const std::unique_ptr<rd_kafka_consumer_group_metadata_t,
                          Destroyer<rd_kafka_consumer_group_metadata_destroy>>
        group(rd_kafka_consumer_group_metadata_new(group_.c_str()));
    Require("commit to the group " + group_, [&](int timeout) {
      return rd_kafka_send_offsets_to_transaction(handle, offsets.get(), group.get(), timeout);
    });
    Require("commit a transaction",
            [&](int timeout) { return rd_kafka_commit_transaction(handle, timeout); });
    marker_ = marker;
    has_marker_ = true;
  }

  const Destination destination_;
  const SinkRecipe recipe_;
  const Location folder_;
  const int64_t timeout_millis_;
  const size_t largest_record_;
  const std::string if_marker_missing_;
  std::vector<std::string> leftovers_;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::atomic<bool> recovering_ = true;
  std::atomic<bool> has_marker_ = false;
  std::string group_;
  std::optional<Producer> producer_;
  Marker marker_;
};

}  // namespace

std::unique_ptr<Sink> OpenTransactionalSink(Destination destination, const WriteSpec& spec,
                                            const Options& conf) {
  return std::make_unique<TransactionalSink>(std::move(destination), spec, conf);
}

}  // namespace tailrace::kafka
