#include "connectors/kafka/topic_sink.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <arrow/array/array_binary.h>
#include <arrow/type.h>

#include "formats/file_format.h"
#include "functions/elements.h"

namespace tailrace::kafka {
namespace {

MaybeBytes BytesIn(const arrow::Array* column, int64_t row) {
  if (column == nullptr || column->IsNull(row)) return std::nullopt;
  return static_cast<const arrow::BinaryArray*>(column)->GetView(row);
}

int32_t PartitionIn(const arrow::Array* column, int64_t row) {
  if (column == nullptr || column->IsNull(row)) return RD_KAFKA_PARTITION_UA;
  int32_t number = -1;
  if (column->type_id() != arrow::Type::STRING) {
    number = static_cast<int32_t>(IntegerAt(*column, row));
  } else if (!absl::SimpleAtoi(StringAt(*column, row), &number)) {
    number = -1;
  }
  if (number < 0)
    Fail(ErrorKind::kIllegalArgument, "KAFKA_ERROR",
         "A row's partition is not a whole number from 0 up.");
  return number;
}

// Each record is sent as soon as it is computed, so a batch that is run again repeats some.
class AtLeastOnceSink : public Sink {
 public:
  AtLeastOnceSink(Destination destination, SinkRecipe recipe)
      : destination_(std::move(destination)),
        recipe_(std::move(recipe)),
        producer_(destination_.config, {}) {
    producer_.Contact(destination_.topic);
  }

  std::string Description() const override { return destination_.description; }
  bool Stages() const override { return false; }
  std::optional<SinkRecipe> Recipe() const override { return recipe_; }
  void Watch(const std::atomic<bool>& cancelled) override { producer_.client().Watch(cancelled); }
  std::unique_ptr<SinkWriter> NewWriter(int) override { return std::make_unique<Writer>(*this); }

  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>& results) override {
    if (results.empty()) return;
    if (const auto undelivered = producer_.Flush()) producer_.Fail(*undelivered);
    producer_.client().BePatient();
  }

 private:
  struct Writer : SinkWriter {
    explicit Writer(AtLeastOnceSink& sink) : sink(sink) {}
    void Write(const Chunk& chunk) override {
      sink.destination_.ForEachRecord(chunk, [&](const Outgoing& record) {
        if (const auto undelivered = sink.producer_.Send(record, route))
          sink.producer_.Fail(*undelivered);
      });
    }
    std::string Finish() override { return ""; }

    AtLeastOnceSink& sink;
    Producer::Route route;
  };

  const Destination destination_;
  const SinkRecipe recipe_;
  Producer producer_;
};

}  // namespace

void Destination::ForEachRecord(const Chunk& chunk,
                                const std::function<void(const Outgoing&)>& visit) const {
  const auto column = [&](int position) {
    return position < 0 ? nullptr : chunk.columns[position].get();
  };
  Outgoing record{.topic = topic};
  for (int64_t row = 0; row < chunk.rows; ++row) {
    if (topic.empty()) {
      const MaybeBytes own = BytesIn(column(topic_column), row);
      if (!own)
        Fail(ErrorKind::kIllegalArgument, "KAFKA_NULL_TOPIC_IN_DATA",
             "A row's topic is null. Set the option `topic`, or filter such rows out.");
      record.topic = *own;
    }
    record.partition = PartitionIn(column(partition_column), row);
    record.key = BytesIn(column(key_column), row);
    record.value = BytesIn(column(value_column), row);
    record.headers.clear();
    if (headers_column >= 0 && column(headers_column)->IsValid(row)) {
      const Elements headers({column(headers_column), row});
      for (int64_t i = 0; i < headers.size(); ++i) {
        const Value name = headers.Field(0)[i];
        const Value value = headers.Field(1)[i];
        if (headers[i].null() || name.null())
          Fail(ErrorKind::kIllegalArgument, "KAFKA_ERROR", "A row has a header with no key.");
        record.headers.emplace_back(name.text(), BytesIn(value.array, value.row));
      }
    }
    visit(record);
  }
}

int FindColumn(const Fields& fields, std::string_view name,
               std::initializer_list<std::string_view> types) {
  const int position = FindField(fields, name);
  if (position < 0 || fields[position]->type()->id() == arrow::Type::NA) return -1;
  const std::string type = SimpleName(*fields[position]->type());
  if (!std::ranges::contains(types, type)) {
    FailAnalysis("KAFKA_COLUMN_TYPE", "The column `{}` must be of the type {}, but is {}.", name,
                 absl::StrJoin(types, " or "), type);
  }
  return position;
}

std::unique_ptr<Sink> OpenTopicSink(Destination destination, const WriteSpec& spec,
                                    const Options& conf) {
  if (!spec.output_mode &&
      (spec.save_mode == SaveMode::kOverwrite || spec.save_mode == SaveMode::kIgnore)) {
    FailAnalysis("UNSUPPORTED_DATA_SOURCE_SAVE_MODE", "A topic can only be appended to.");
  }
  const std::string guarantee =
      absl::AsciiStrToLower(spec.options.Get("deliveryGuarantee", "at_least_once"));
  if (guarantee == "at_least_once")
    return std::make_unique<AtLeastOnceSink>(std::move(destination), SinkRecipe{spec, conf});
  if (guarantee != "exactly_once")
    spec.options.FailValue("deliveryGuarantee", "at_least_once or exactly_once");
  if (spec.checkpoint.empty())
    Refuse("deliveryGuarantee=exactly_once on a batch write, which has no checkpoint");
  return OpenTransactionalSink(std::move(destination), spec, conf);
}

}  // namespace tailrace::kafka
