#include "base/log.h"
#include "connectors/kafka/consumer.h"
#include "connectors/kafka/topic_stream.h"

namespace tailrace::kafka {
namespace {

class TopicSource : public Source {
 public:
  explicit TopicSource(TopicSpec spec) : spec_(std::move(spec)) {}

  const Fields& fields() const override { return spec_.fields; }
  std::string Description() const override { return spec_.description; }
  std::string Identity() const override { return spec_.identity; }
  Options Connection() const override { return spec_.connection; }
  std::unique_ptr<Stream> OpenStream(StreamContext context) const override {
    return OpenTopicStream(spec_, context);
  }

  std::vector<Split> Splits(const ScanRequest& request) const override {
    Cluster cluster(spec_);
    const std::vector<Partition> partitions = cluster.DescribeInFull().partitions;
    const Offsets starts = cluster.Resolve(partitions, spec_.start);
    const Offsets ends = cluster.Resolve(partitions, spec_.end);
    if (starts.size() != partitions.size() || ends.size() != partitions.size()) {
      cluster.client().Fail("look up offsets", "a partition has just been deleted");
    }
    std::vector<Span> spans;
    for (const auto& [partition, from] : starts) {
      const Span span{partition, from, ends.at(partition)};
      if (span.size() > 0) spans.push_back(span);
      if (span.size() >= 0) continue;
      Fail(ErrorKind::kIllegalArgument, "KAFKA_OFFSETS_DO_NOT_MATCH",
           "{} is to be read from offset {}, which is after its end at {}.", partition.Name(), from,
           span.to);
    }
    return ShareSpans(std::move(spans), request.workers);
  }

  void Read(const Split& split, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    const std::vector<Span> spans = Span::DecodeAll(split);
    std::vector<Partition> partitions;
    for (const Span& span : spans) partitions.push_back(span.partition);
    Cluster cluster(spec_);
    Consumer consumer(spec_, cluster, partitions, [] {});
    consumer.Prepare(spans);
    consumer.Read(spans, request.columns, emit);
  }

 private:
  const TopicSpec spec_;
};

}  // namespace

void TopicSpec::ReportLoss(std::string_view what) const {
  if (fail_on_data_loss) {
    Fail(ErrorKind::kExecution, "KAFKA_DATA_LOSS",
         "Some data may have been lost: {}. To go on without it, set the option failOnDataLoss to "
         "false.",
         what);
  }
  Log(LogLevel::kWarning, "Some data may have been lost: {}", what);
}

SourcePtr OpenTopics(TopicSpec spec) { return std::make_shared<TopicSource>(std::move(spec)); }

}  // namespace tailrace::kafka
