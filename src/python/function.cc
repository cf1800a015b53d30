#include "python/function.h"

#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/arrow_stream.h"
#include "python/interpreter.h"
#include "python/worker.h"
#include "types/ddl.h"

namespace tailrace::python {
namespace {

// The worker leads: it asks for input, and sends output when it has some.
class Task : public UserTask {
 public:
  // A worker loads the function once for all tasks that have the same `series`, unless that is 0.
  Task(const Code& code, UserFunction::Signature signature, const Settings& settings,
       uint64_t series = 0)
      : signature_(std::move(signature)), worker_(Worker::Borrow(settings.conf.Get(kPathKey, ""))) {
    signature_.keys.insert(signature_.keys.begin(), {arrow::field("rows", arrow::int32()),
                                                     arrow::field("state", arrow::binary())});
    const auto described = [](const Fields& fields) { return TypeToJson(*arrow::struct_(fields)); };
    const Json setup = {{"kind", code.kind},
                        {"version", code.python_version},
                        {"series", series},
                        {"zone", settings.zone_name},
                        {"parameters", signature_.parameters.entries()},
                        {"inputs", described(signature_.inputs)},
                        {"keys", described(signature_.keys)},
                        {"outputs", described(signature_.outputs)}};
    worker_->Send({Message::kStart, {ToText(setup), code.pickled}});
  }

  // One that is in the middle of the user's code is killed instead.
  ~Task() override {
    if (state_ == State::kBusy) return;
    try {
      if (state_ == State::kWantsInput) worker_->Send({Message::kAbort});
      Worker::Return(std::move(worker_));
    } catch (const Error&) {
      worker_.reset();
    }
  }

  void Feed(const Input& input, const Output& output) override {
    Message message{Message::kInput,
                    {ToText(input.facts), WriteArrowStream(signature_.inputs, input.rows)}};
    if (!input.groups.columns.empty())
      message.parts.push_back(WriteArrowStream(signature_.keys, input.groups));
    Answer(message, output);
  }

  void Finish(const Output& output) override {
    while (state_ != State::kDone) Answer({Message::kEnd}, output);
  }

 private:
  enum class State : uint8_t { kBusy, kWantsInput, kDone };

  void Answer(const Message& message, const Output& output) {
    Listen(output);
    if (state_ == State::kDone) return;
    state_ = State::kBusy;
    worker_->Send(message);
    Listen(output);
  }

  void Listen(const Output& output) {
    while (state_ == State::kBusy) {
      const Message message = worker_->Receive(output.cancelled);
      if (message.kind == Message::kError) {
        state_ = State::kDone;
        Fail(ErrorKind::kPython, message.parts.at(0), "{}", message.parts.at(1));
      }
      if (message.kind == Message::kParse) {
        worker_->Send(
            {Message::kParse, {ToText(TypeToJson(*ParseSchemaOrType(message.parts.at(0))))}});
        continue;
      }
      if (message.kind == Message::kMore || message.kind == Message::kDone) {
        state_ = message.kind == Message::kMore ? State::kWantsInput : State::kDone;
        continue;
      }
      std::vector<Chunk> chunks;
      const Fields fields = ReadArrowStream(message.parts.at(0), chunks);
      if (message.kind == Message::kStates) output.states(Concatenate(chunks, TypesOf(fields)));
      if (message.kind != Message::kRows) continue;
      TAILRACE_CHECK(SameType(*arrow::struct_(fields), *arrow::struct_(signature_.outputs)));
      for (Chunk& chunk : chunks) {
        for (size_t i = 0; i < fields.size(); ++i)
          chunk.columns[i] = Conform(chunk.columns[i], signature_.outputs[i]->type());
        output.rows(std::move(chunk));
      }
    }
  }

  UserFunction::Signature signature_;
  std::unique_ptr<Worker> worker_;
  State state_ = State::kBusy;
};

// Holds a worker only while it is fed, so a query with many functions needs no process for each.
class TaskForEachChunk : public UserTask {
 public:
  // The function must need no earlier chunk, and be small enough to send with each.
  static bool Suits(const Code& code) {
    constexpr std::array kKinds = {100, 101, 200, 202, 250, 252};
    return std::ranges::contains(kKinds, code.kind) && code.pickled.size() < (256 << 10);
  }

  TaskForEachChunk(const Code& code, UserFunction::Signature signature, Settings settings)
      : code_(code), signature_(std::move(signature)), settings_(std::move(settings)) {
    static std::atomic<uint64_t> last_series = 0;
    series_ = ++last_series;
  }

  void Feed(const Input& input, const Output& output) override {
    Task task(code_, signature_, settings_, series_);
    task.Feed(input, output);
    task.Finish(output);
  }
  void Finish(const Output&) override {}

 private:
  const Code& code_;
  UserFunction::Signature signature_;
  Settings settings_;
  uint64_t series_;
};

class Function : public UserFunction {
 public:
  explicit Function(Code code) : code_(std::move(code)) {
    identity = std::to_string(code_.kind) + code_.pickled;
  }

  std::unique_ptr<UserTask> Start(const Signature& signature,
                                  const Settings& settings) const override {
    if (TaskForEachChunk::Suits(code_))
      return std::make_unique<TaskForEachChunk>(code_, signature, settings);
    return std::make_unique<Task>(code_, signature, settings);
  }

  const Code& code() const { return code_; }

 private:
  Code code_;
};

}  // namespace

std::shared_ptr<UserFunction> MakeFunction(Code code) {
  return std::make_shared<Function>(std::move(code));
}

const Code& CodeOf(const UserFunction& function) {
  return dynamic_cast<const Function&>(function).code();
}

}  // namespace tailrace::python
