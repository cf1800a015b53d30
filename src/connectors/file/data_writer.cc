#include "connectors/file/data_writer.h"

#include <algorithm>

#include <absl/container/node_hash_map.h>
#include <absl/strings/str_split.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/uuid.h"
#include "formats/path_text.h"
#include "types/row_codec.h"
#include "types/text.h"

namespace tailrace {
namespace {

// A partition gets a file only once it has this much, or at the end, so that thousands of small
// partitions are written one after another.
constexpr int64_t kWorthOpening = 256 << 10;
constexpr size_t kMaxOpenFiles = 64;
constexpr int64_t kMaxFileBytes = 1 << 30;  // Before compression.

class DataWriter : public SinkWriter {
 public:
  DataWriter(const DataLayout& layout, int worker, MemoryBudget& budget)
      : layout_(layout), worker_(worker), reservation_(budget) {}

  void Write(const Chunk& chunk) override {
    const Chunk data = SelectColumns(chunk, layout_.data_columns);
    if (layout_.partition_columns.empty()) {
      Add(partitions_[""], data);
    } else {
      Scatter(SelectColumns(chunk, layout_.partition_columns), data);
    }
    int64_t bytes = pending_bytes_;
    for (const Partition* partition : open_) bytes += partition->writer->buffered_bytes();
    if (reservation_.Resize(bytes)) return;
    for (auto& [key, partition] : partitions_) Drain(partition);
    for (Partition* partition : open_) partition->writer->Flush();
    reservation_.Resize(0);
  }

  std::string Finish() override {
    for (auto& [key, partition] : partitions_) {
      Drain(partition);
      if (partition.writer) Close(partition);
    }
    return result_;
  }

 private:
  struct Partition {
    std::string folder;
    WrittenFile file;
    std::unique_ptr<FileWriter> writer;
    int64_t file_bytes = 0;
    std::vector<Chunk> pending;
    int64_t pending_bytes = 0;
    std::vector<int32_t> rows;  // Of the chunk being scattered.
  };

  void Scatter(const Chunk& values, const Chunk& data) {
    const ByteRows keys = EncodeRows(values.columns, values.rows, false);
    std::vector<Partition*> touched;
    Partition* current = nullptr;
    for (int32_t row = 0; row < values.rows; ++row) {
      if (row == 0 || keys[row] != keys[row - 1]) {
        const auto [entry, is_new] = partitions_.try_emplace(keys[row]);
        current = &entry->second;
        if (is_new) Name(*current, values, row);
      }
      if (current->rows.empty()) touched.push_back(current);
      current->rows.push_back(row);
    }
    for (Partition* partition : touched)
      Add(*partition, Take(data, std::exchange(partition->rows, {})));
  }

  void Name(Partition& partition, const Chunk& values, int64_t row) const {
    for (size_t i = 0; i < values.columns.size(); ++i) {
      const arrow::Array& column = *values.columns[i];
      std::string text;
      if (column.IsValid(row)) {
        AppendText(column, row, layout_.zone.value_or(absl::UTCTimeZone()), TextStyle::kCast, text);
        if (!layout_.zone && IsTimestampLtz(*column.type()))
          text.replace(text.find(' '), 1, "T").push_back('Z');
      }
      const auto value = text.empty() ? std::nullopt : std::optional(text);
      partition.folder += PartitionFolder(layout_.partition_by[i], value) + "/";
      partition.file.partition.emplace_back(layout_.partition_by[i], value);
    }
  }

  void Add(Partition& partition, const Chunk& chunk) {
    constexpr int64_t kArrayOverhead = 400;
    const int64_t bytes = ChunkBytes(chunk) + kArrayOverhead * std::ssize(chunk.columns);
    partition.pending.push_back(chunk);
    partition.pending_bytes += bytes;
    pending_bytes_ += bytes;
    if (partition.writer
            ? partition.pending_bytes >= kWorthOpening / 8
            : partition.pending_bytes >= kWorthOpening && open_.size() < kMaxOpenFiles) {
      Drain(partition);
    }
  }

  void Drain(Partition& partition) {
    const std::vector<Chunk> chunks = std::exchange(partition.pending, {});
    pending_bytes_ -= std::exchange(partition.pending_bytes, 0);
    for (size_t first = 0, last = 0; first < chunks.size(); first = last) {
      for (int64_t rows = 0; last < chunks.size() && rows < kChunkRows / 2;)
        rows += chunks[last++].rows;
      const Chunk chunk =
          last - first == 1
              ? chunks[first]
              : Concatenate(std::span(chunks).subspan(first, last - first), layout_.data_types);
      if (!partition.writer) Open(partition);
      partition.writer->Write(chunk);
      partition.file.rows += chunk.rows;
      if ((partition.file_bytes += ChunkBytes(chunk)) >= kMaxFileBytes) Close(partition);
    }
  }

  void Open(Partition& partition) {
    if (open_.size() >= kMaxOpenFiles) Close(*open_.front());
    partition.file.path = fmt::format("{}part-{:05}-{}-c000{}", partition.folder, worker_,
                                      NewUuid(), layout_.encoding.extension);
    partition.writer =
        layout_.encoding.open(layout_.folder->Create((layout_.folder / partition.file.path).path));
    open_.push_back(&partition);
  }

  void Close(Partition& partition) {
    partition.file.size = partition.writer->Close();
    partition.file.bounds = partition.writer->Bounds();
    result_.append(layout_.describe(partition.file)).push_back('\n');
    partition.writer.reset();
    partition.file.rows = partition.file_bytes = 0;
    std::erase(open_, &partition);
  }

  const DataLayout& layout_;
  int worker_;
  Reservation reservation_;
  absl::node_hash_map<std::string, Partition> partitions_;
  std::vector<Partition*> open_;
  int64_t pending_bytes_ = 0;
  std::string result_;
};

}  // namespace

DataLayout::DataLayout(Location folder, const Fields& fields,
                       const std::vector<std::string>& partition_by,
                       const std::function<FileEncoding(const Fields&)>& encode)
    : folder(std::move(folder)) {
  for (const std::string& name : partition_by) {
    const int position = FindField(fields, name);
    if (position < 0 || std::ranges::contains(partition_columns, position)) {
      FailAnalysis("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA",
                   "The partition column `{}` is repeated or is not in {}.", name,
                   SimpleName(*arrow::struct_(fields)));
    }
    const arrow::DataType& type = *fields[position]->type();
    if (type.num_fields() > 0 || type.id() == arrow::Type::BINARY) {
      FailAnalysis("INVALID_PARTITION_COLUMN_DATA_TYPE",
                   "Cannot partition by `{}`, of the type \"{}\".", name, SqlName(type));
    }
    partition_columns.push_back(position);
    this->partition_by.push_back(fields[position]->name());
  }
  Fields data_fields;
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (std::ranges::contains(partition_columns, i)) continue;
    data_columns.push_back(i);
    data_fields.push_back(fields[i]);
  }
  if (data_fields.empty()) {
    FailAnalysis("ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                 "At least one column must not be a partition column.");
  }
  data_types = TypesOf(data_fields);
  encoding = encode(data_fields);
}

std::unique_ptr<SinkWriter> NewDataWriter(const DataLayout& layout, int worker,
                                          MemoryBudget& budget) {
  return std::make_unique<DataWriter>(layout, worker, budget);
}

std::vector<std::string> ResultLines(const std::vector<std::string>& results) {
  std::vector<std::string> lines;
  for (const std::string& result : results) {
    for (const std::string_view line : absl::StrSplit(result, '\n', absl::SkipEmpty()))
      lines.emplace_back(line);
  }
  return lines;
}

void RequireStagedFile(const Location& file) {
  if (file->Stat(file.path)) return;
  Fail(ErrorKind::kExecution, "STAGED_FILE_MISSING",
       "{} was written for a batch that is not published yet, and has been deleted since. Restore "
       "it, or start again "
       "with a new checkpoint and output.",
       file.path);
}

}  // namespace tailrace
