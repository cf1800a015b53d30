#include "session/function_sinks.h"

#include <absl/cleanup/cleanup.h>

#include "connectors/memory/spool.h"

namespace tailrace {
namespace {

class FunctionSink : public Sink {
 public:
  FunctionSink(UserFunctionPtr function, Fields fields, Settings settings)
      : function_(std::move(function)),
        fields_(std::move(fields)),
        settings_(std::move(settings)) {}

  bool Stages() const final { return false; }
  bool IgnoresBatchIds() const final { return false; }
  void Watch(const std::atomic<bool>& cancelled) final { output_.cancelled = &cancelled; }

 protected:
  UserFunctionPtr function_;
  Fields fields_;
  Settings settings_;
  UserTask::Output output_{};
};

class ForeachSink : public FunctionSink {
 public:
  using FunctionSink::FunctionSink;

  std::string Description() const override { return "ForeachWriterTable"; }
  std::optional<SinkRecipe> Recipe() const override {
    return SinkRecipe{WriteSpec{.fields = fields_}, settings_.conf, function_};
  }
  void Begin(const std::optional<BatchKey>& batch) override { batch_id_ = batch->batch_id; }
  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) override {}

  std::unique_ptr<SinkWriter> NewWriter(int worker) override {
    struct Writer : SinkWriter {
      Writer(std::unique_ptr<UserTask> task, const UserTask::Output& output)
          : task(std::move(task)), output(output) {}
      void Write(const Chunk& chunk) override { task->Feed({chunk}, output); }
      std::string Finish() override {
        task->Finish(output);
        return "";
      }
      std::unique_ptr<UserTask> task;
      const UserTask::Output& output;
    };
    const Options place{{"partition", std::to_string(worker)},
                        {"batch", std::to_string(batch_id_)}};
    return std::make_unique<Writer>(
        function_->Start({.inputs = fields_, .parameters = place}, settings_), output_);
  }

 private:
  int64_t batch_id_ = 0;
};

class ForeachBatchSink : public FunctionSink {
 public:
  ForeachBatchSink(UserFunctionPtr function, Fields fields, const Session& owner, BatchSession own,
                   bool keeps_order)
      : FunctionSink(std::move(function), std::move(fields), own.session->conf().settings()),
        owner_(owner),
        own_(std::move(own)),
        keeps_order_(keeps_order),
        task_(function_->Start({.parameters = own_.address}, settings_)) {}

  std::string Description() const override { return "ForeachBatchSink"; }
  bool WantsOneWriter() const override { return keeps_order_; }
  void Begin(const std::optional<BatchKey>&) override {
    rows_.emplace(fields_, own_.session->engine().resources().budget);
  }
  std::unique_ptr<SinkWriter> NewWriter(int) override { return rows_->NewWriter(); }

  void Publish(const std::optional<BatchKey>& batch, const std::vector<std::string>&) override {
    const std::string id = "batch-" + std::to_string(batch->batch_id);
    own_.session->Inherit(owner_);
    own_.session->Keep(id, std::exchange(rows_, std::nullopt)->AsSource());
    const absl::Cleanup forget = [&] { own_.session->Keep(id, nullptr); };
    UserTask::Input input;
    input.facts["batch"] = batch->batch_id;
    task_->Feed(input, output_);
  }

 private:
  const Session& owner_;
  BatchSession own_;
  bool keeps_order_;
  std::optional<Spool> rows_;
  std::unique_ptr<UserTask> task_;
};

}  // namespace

std::unique_ptr<Sink> OpenForeachSink(UserFunctionPtr function, Fields fields, Settings settings) {
  return std::make_unique<ForeachSink>(std::move(function), std::move(fields), std::move(settings));
}

std::unique_ptr<Sink> OpenForeachBatchSink(UserFunctionPtr function, Fields fields,
                                           const Session& owner, BatchSession own,
                                           bool keeps_order) {
  return std::make_unique<ForeachBatchSink>(std::move(function), std::move(fields), owner,
                                            std::move(own), keeps_order);
}

}  // namespace tailrace
