// What a pipeline keeps in its storage folder. The layout is in docs/pipelines.md.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "pipelines/graph.h"

namespace tailrace::pipelines {

// One life of a table or sink, from its creation or a full refresh to the next. A table names its
// generation in a property, so that its rows and its flows' checkpoints change in one commit.
struct Generation {
  static constexpr const char* kProperty = "tailrace.pipeline.generation";

  std::string text;  // "<number>-<unique id>"
  std::string number() const { return text.substr(0, text.find('-')); }
};

// A full refresh that has begun.
struct RefreshNote {
  std::string attempts_id;
  // It was stopped or has failed, as against being killed, so other updates leave it unfinished.
  bool given_up = false;
  // For each table or sink, the generation that is to be replaced.
  std::map<std::string, std::string> replaces;
};

class StorageFolder {
 public:
  explicit StorageFolder(Location root) : root_(std::move(root)) {}

  const Location& root() const { return root_; }
  Location event_log() const { return root_ / "event_log"; }
  // Fails if another update holds it.
  [[nodiscard]] StorageHandle Lock() const;

  Location CheckpointOf(const Output& output, const std::string& flow,
                        const Generation& generation) const;
  bool Has(const Output& output, const Generation& generation) const;
  std::optional<Generation> Newest(const Output& output) const;
  // With `keeps_checkpoints` it takes over the newest checkpoints that are there, such as Spark's.
  Generation Begin(const Output& output, bool keeps_checkpoints) const;
  void DropOthers(const Output& output, const Generation& kept) const;

  RefreshNote ReadRefreshNote() const;
  void Write(const RefreshNote& note) const;

  // What a materialized view was last computed from.
  std::string ReadInputs(const Output& view) const;
  void WriteInputs(const Output& view, const std::string& digest) const;

 private:
  Location FolderOf(const Output& output) const;

  Location root_;
};

}  // namespace tailrace::pipelines
