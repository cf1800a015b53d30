#include "connectors/console/console.h"

#include <cstdio>

#include <fmt/format.h>

#include "connectors/chunk_sink.h"
#include "formats/table_text.h"

namespace tailrace {
namespace {

class ConsoleSink : public ChunkSink {
 public:
  ConsoleSink(const WriteSpec& spec, Settings settings)
      : fields_(spec.fields),
        options_{spec.options.GetInt("numRows", 0).value_or(20),
                 spec.options.GetBool("truncate", true) ? 20 : 0},
        settings_(std::move(settings)) {}

  std::string Description() const override { return "ConsoleSink"; }

 private:
  void Take(const std::optional<BatchKey>& batch, std::vector<Chunk> chunks) override {
    size_t shown = 0;
    for (int64_t rows = 0; shown < chunks.size() && rows <= options_.max_rows;)
      rows += chunks[shown++].rows;
    const std::string rule(43, '-');
    fmt::print("{}{}\n", batch ? fmt::format("{0}\nBatch: {1}\n{0}\n", rule, batch->batch_id) : "",
               TableText(fields_, Concatenate(std::span(chunks).first(shown), TypesOf(fields_)),
                         options_, settings_));
    std::fflush(stdout);
  }

  Fields fields_;
  TableTextOptions options_;
  Settings settings_;
};

class NoopSink : public Sink {
 public:
  std::string Description() const override { return "noop-table"; }
  std::optional<SinkRecipe> Recipe() const override { return SinkRecipe{WriteSpec{"noop"}}; }
  bool Stages() const override { return false; }
  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) override {}

  std::unique_ptr<SinkWriter> NewWriter(int) override {
    struct Writer : SinkWriter {
      void Write(const Chunk&) override {}
      std::string Finish() override { return ""; }
    };
    return std::make_unique<Writer>();
  }
};

}  // namespace

std::unique_ptr<Sink> OpenConsoleSink(const WriteSpec& spec, const Settings& settings) {
  return std::make_unique<ConsoleSink>(spec, settings);
}

std::unique_ptr<Sink> OpenNoopSink() { return std::make_unique<NoopSink>(); }

}  // namespace tailrace
