#include "connectors/memory/memory_table.h"

#include <mutex>

#include "base/error.h"
#include "connectors/chunk_sink.h"

namespace tailrace {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(Fields fields) : fields_(std::move(fields)) {}

  const Fields& fields() const override { return fields_; }
  std::string Description() const override { return "MemoryTable"; }
  std::string Identity() const override { return Description(); }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override {
    Refuse("streaming from a memory table");
  }

  // One split, so that a read sees whole batches.
  std::vector<Split> Splits(const ScanRequest&) const override { return {""}; }

  void Read(const Split&, const ScanRequest& request, MalformedRecords&,
            const std::function<void(Chunk)>& emit) const override {
    std::unique_lock lock(mutex_);
    const std::vector<Chunk> chunks = chunks_;
    lock.unlock();
    for (const Chunk& chunk : chunks) emit(SelectColumns(chunk, request.columns));
  }

  void Add(const std::vector<Chunk>& chunks, bool replace) {
    const std::scoped_lock lock(mutex_);
    if (replace) chunks_.clear();
    chunks_.append_range(chunks);
  }

 private:
  Fields fields_;
  mutable std::mutex mutex_;
  std::vector<Chunk> chunks_;
};

class MemorySink : public ChunkSink {
 public:
  MemorySink(std::shared_ptr<MemorySource> table, OutputMode mode)
      : table_(std::move(table)), mode_(mode) {}

  std::string Description() const override { return "MemorySink"; }

 private:
  void Take(const std::optional<BatchKey>&, std::vector<Chunk> chunks) override {
    table_->Add(chunks, mode_ == OutputMode::kComplete);
  }

  std::shared_ptr<MemorySource> table_;
  OutputMode mode_;
};

}  // namespace

MemoryTable MakeMemoryTable(const Fields& fields, OutputMode mode) {
  const auto source = std::make_shared<MemorySource>(fields);
  return {source, std::make_unique<MemorySink>(source, mode)};
}

}  // namespace tailrace
