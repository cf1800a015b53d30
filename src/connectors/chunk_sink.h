#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "plan/sink.h"

namespace tailrace {

// A sink in this process, which gets a batch's rows together, in order, once the batch has run.
class ChunkSink : public Sink {
 public:
  bool Stages() const final { return false; }
  bool WantsOneWriter() const final { return true; }

  std::unique_ptr<SinkWriter> NewWriter(int) final {
    struct Writer : SinkWriter {
      explicit Writer(std::vector<Chunk>& chunks) : chunks(chunks) {}
      void Write(const Chunk& chunk) override { chunks.push_back(chunk); }
      std::string Finish() override { return ""; }
      std::vector<Chunk>& chunks;
    };
    return std::make_unique<Writer>(pending_);
  }

  void Publish(const std::optional<BatchKey>& batch, const std::vector<std::string>&) final {
    Take(batch, std::exchange(pending_, {}));
  }

 protected:
  virtual void Take(const std::optional<BatchKey>& batch, std::vector<Chunk> chunks) = 0;

 private:
  std::vector<Chunk> pending_;
};

}  // namespace tailrace
