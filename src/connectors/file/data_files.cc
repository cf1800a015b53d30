#include "connectors/file/data_files.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <map>
#include <mutex>

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>
#include <arrow/array/array_base.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <fmt/format.h>

#include "base/uuid.h"
#include "formats/path_text.h"
#include "state/key_groups.h"
#include "types/row_codec.h"
#include "types/text.h"

namespace tailrace {
namespace {

// Sizes are before encoding. A lane gets a file only once it has this much, or at the end, so that
// thousands of small partitions are written one after another.
constexpr int64_t kWorthOpening = 256 << 10;
constexpr int64_t kMostPending = 8 << 20;
constexpr int64_t kMostGathered = 64 << 20;
constexpr int64_t kMaxFileBytes = 1 << 30;
constexpr int kMaxOpenFiles = 64;
constexpr size_t kMaxClosing = 16;

// Lets a file be made durable later, on another thread, than its writer ends it.
class KeptOpen final : public arrow::io::OutputStream {
 public:
  explicit KeptOpen(OutputPtr file) : file_(std::move(file)) {}
  arrow::Status Write(const void* data, int64_t size) override { return file_->Write(data, size); }
  arrow::Result<int64_t> Tell() const override { return file_->Tell(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  const OutputPtr file_;
};

struct Partition;

// Rows that go into one file, or into several in turn.
struct Lane {
  const Partition* partition = nullptr;
  int number = 0;

  std::mutex queueing;
  std::vector<Chunk> pending;
  std::atomic<int64_t> pending_bytes = 0;

  std::mutex writing;
  OutputPtr output;
  std::unique_ptr<FileWriter> writer;
  WrittenFile file;
  int64_t file_bytes = 0;
  std::atomic<int64_t> buffered_bytes = 0;
};

struct Partition {
  std::string folder;
  PartitionValues values;
  int64_t bytes = 0;
  int64_t rows = 0;
  std::map<int, Lane> lanes;
};

}  // namespace

class DataFiles::Impl {
 public:
  Impl(const DataLayout& layout, std::string tag, MemoryBudget& budget)
      : layout_(layout), tag_(std::move(tag)), reservation_(budget) {}

  // One worker's rows on their way to their partitions.
  struct Inlet {
    int worker = 0;
    std::vector<Chunk> held;
    int64_t held_bytes = 0;
    size_t last_spread = 0;
  };

  struct Writer : SinkWriter {
    Writer(Impl& files, Inlet& inlet) : files(files), inlet(inlet) {}
    void Write(const Chunk& chunk) override { files.Write(inlet, chunk); }
    std::string Finish() override { return files.Finish(); }
    Impl& files;
    Inlet& inlet;
  };

  Inlet& NewInlet(int worker) {
    const std::scoped_lock lock(mutex_);
    return inlets_.emplace_back(worker);
  }

 private:
  // Where a chunk has only a few rows for each partition, several are scattered as one.
  void Write(Inlet& inlet, const Chunk& chunk) {
    inlet.held.push_back(chunk);
    inlet.held_bytes += ChunkBytes(chunk);
    if (inlet.held.size() * 32 >= inlet.last_spread || inlet.held_bytes >= kMostPending)
      Scatter(inlet);
    Relieve();
  }

  // Workers share the closing of files. The first brings in what the others still hold.
  std::string Finish() {
    std::call_once(finishing_, [&] {
      for (Inlet& inlet : inlets_) Scatter(inlet);
    });
    for (size_t next = next_finished_++; next < lanes_.size(); next = next_finished_++) {
      const std::scoped_lock writing(lanes_[next]->writing);
      Drain(*lanes_[next]);
      Close(*lanes_[next], /*is_last=*/next + 1 == lanes_.size());
    }
    AwaitClosing(0);
    const std::scoped_lock lock(mutex_);
    return std::exchange(result_, {});
  }

  void Scatter(Inlet& inlet) {
    if (inlet.held.empty()) return;
    const Chunk rows = Concatenate(std::exchange(inlet.held, {}), layout_.types);
    inlet.held_bytes = 0;
    if (layout_.partition_columns.empty()) return Deal(inlet.worker, "", rows);
    const ByteRows keys =
        EncodeRows(SelectColumns(rows, layout_.partition_columns).columns, rows.rows, false);
    absl::flat_hash_map<std::string_view, std::vector<int32_t>> groups;
    std::vector<int32_t>* group = nullptr;
    for (int32_t row = 0; row < rows.rows; ++row) {
      if (row == 0 || keys[row] != keys[row - 1]) group = &groups[keys[row]];
      group->push_back(row);
    }
    inlet.last_spread = groups.size();
    std::vector<int> needed = layout_.data_columns;
    needed.append_range(layout_.shape.by);
    for (const auto& [key, members] : groups) {
      // A partition's own columns are needed only for its name, which one row gives.
      Chunk part{.rows = std::ssize(members)};
      for (int i = 0; i < std::ssize(rows.columns); ++i) {
        part.columns.push_back(groups.size() == 1 ? rows.columns[i]
                               : std::ranges::contains(needed, i)
                                   ? Take(rows.columns[i], members)
                                   : rows.columns[i]->Slice(members[0], 1));
      }
      Deal(inlet.worker, key, part);
    }
  }

  // Shares one partition's rows among its lanes.
  void Deal(int worker, std::string_view key, const Chunk& rows) {
    const WriteSpec::Shape& shape = layout_.shape;
    const Chunk data = SelectColumns(rows, layout_.data_columns);
    const int64_t bytes = ChunkBytes(data);
    std::unique_lock lock(mutex_);
    const auto [entry, is_new] = partitions_.try_emplace(key);
    Partition& partition = entry->second;
    if (is_new) Name(partition, rows);
    const int64_t earlier_rows = std::exchange(partition.rows, partition.rows + rows.rows);
    const bool gathers = layout_.gathers && (partition.bytes += bytes) < kMostGathered;
    lock.unlock();
    if (shape.files <= 1 || shape.at_most)
      return Add(partition,
                 shape.files > 0 ? worker % shape.files
                 : gathers       ? 0
                                 : worker,
                 data, bytes);

    std::map<int, std::vector<int32_t>> by_lane;
    const std::vector<uint64_t> hashes =
        shape.by.empty()
            ? std::vector<uint64_t>()
            : HashKeys(EncodeRows(SelectColumns(rows, shape.by).columns, rows.rows, true));
    for (int32_t row = 0; row < rows.rows; ++row)
      by_lane[static_cast<int>((hashes.empty() ? earlier_rows + row : hashes[row]) % shape.files)]
          .push_back(row);
    for (const auto& [number, members] : by_lane)
      Add(partition, number, Take(data, members), bytes * std::ssize(members) / rows.rows);
  }

  void Name(Partition& partition, const Chunk& rows) const {
    for (size_t i = 0; i < layout_.partition_columns.size(); ++i) {
      const arrow::Array& column = *rows.columns[layout_.partition_columns[i]];
      std::string text;
      if (column.IsValid(0)) {
        AppendText(column, 0, layout_.zone.value_or(absl::UTCTimeZone()), TextStyle::kCast, text);
        if (!layout_.zone && IsTimestampLtz(*column.type()))
          text.replace(text.find(' '), 1, "T").push_back('Z');
      }
      const auto value = text.empty() ? std::nullopt : std::optional(text);
      partition.folder += PartitionFolder(layout_.partition_by[i], value) + "/";
      partition.values.emplace_back(layout_.partition_by[i], value);
    }
  }

  Lane& LaneOf(Partition& partition, int number) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = partition.lanes.try_emplace(number, &partition, number);
    if (is_new) lanes_.push_back(&entry->second);
    return entry->second;
  }

  // Whoever finds a lane's file free encodes the rows; the others go on until too many wait.
  void Add(Partition& partition, int number, const Chunk& chunk, int64_t bytes) {
    constexpr int64_t kArrayOverhead = 400;
    bytes += kArrayOverhead * std::ssize(chunk.columns);
    Lane& lane = LaneOf(partition, number);
    {
      const std::scoped_lock lock(lane.queueing);
      lane.pending.push_back(chunk);
      lane.pending_bytes += bytes;
      held_bytes_ += bytes;
    }
    if (lane.pending_bytes < kWorthOpening / 4) return;
    std::unique_lock writing(lane.writing, std::try_to_lock);
    if (!writing && lane.pending_bytes >= kMostPending) writing.lock();
    if (writing &&
        (lane.writer || (lane.pending_bytes >= kWorthOpening && open_files_ < kMaxOpenFiles)))
      Drain(lane);
  }

  // Writes out the largest lanes until half of the memory is free.
  void Relieve() {
    std::unique_lock lock(mutex_);
    if (reservation_.Resize(held_bytes_)) return;
    std::vector<std::pair<int64_t, Lane*>> by_size;
    for (Lane* lane : lanes_)
      by_size.emplace_back(lane->pending_bytes + lane->buffered_bytes, lane);
    lock.unlock();
    std::ranges::sort(by_size, std::greater());
    for (const int64_t target = held_bytes_ / 2; const auto& [bytes, lane] : by_size) {
      if (held_bytes_ <= target) break;
      const std::scoped_lock writing(lane->writing);
      Drain(*lane);
      if (lane->writer) lane->writer->Flush();
      Account(*lane);
      if (open_files_ > kMaxOpenFiles || lane->buffered_bytes > 0) Close(*lane);
    }
  }

  void Drain(Lane& lane) {
    std::unique_lock lock(lane.queueing);
    const std::vector<Chunk> chunks = std::exchange(lane.pending, {});
    held_bytes_ -= lane.pending_bytes.exchange(0);
    lock.unlock();
    for (size_t first = 0, last = 0; first < chunks.size(); first = last) {
      for (int64_t rows = 0; last < chunks.size() && rows < kChunkRows / 2;)
        rows += chunks[last++].rows;
      const Chunk all =
          Concatenate(std::span(chunks).subspan(first, last - first), layout_.data_types);
      for (int64_t done = 0; done < all.rows;) {
        if (!lane.writer) Open(lane);
        const Chunk chunk = Slice(all, done, layout_.max_file_rows - lane.file.rows);
        lane.writer->Write(chunk);
        done += chunk.rows;
        lane.file.rows += chunk.rows;
        lane.file_bytes += ChunkBytes(chunk);
        if (lane.file_bytes >= kMaxFileBytes || lane.file.rows == layout_.max_file_rows)
          Close(lane);
      }
    }
    Account(lane);
  }

  void Account(Lane& lane) {
    const int64_t now = lane.writer ? lane.writer->buffered_bytes() : 0;
    held_bytes_ += now - lane.buffered_bytes.exchange(now);
  }

  void Open(Lane& lane) {
    lane.file = {fmt::format("{}part-{:05}-{}-c000{}{}", lane.partition->folder, lane.number,
                             NewUuid(), tag_, layout_.encoding.extension),
                 lane.partition->values};
    lane.file_bytes = 0;
    lane.output = layout_.folder->Create((layout_.folder / lane.file.path).path);
    lane.writer = layout_.encoding.open(std::make_shared<KeptOpen>(lane.output));
    ++open_files_;
  }

  // Making a file durable is mostly waiting, so several wait side by side.
  void Close(Lane& lane, bool is_last = false) {
    if (!lane.writer) return;
    lane.file.size = lane.writer->Close();
    lane.file.bounds = lane.writer->Bounds();
    lane.writer.reset();
    Account(lane);
    --open_files_;
    const std::string line = layout_.describe(lane.file);
    auto closing = std::async(is_last ? std::launch::deferred : std::launch::async,
                              [file = std::move(lane.output)] { Check(file->Close()); });
    if (is_last) closing.get();
    {
      const std::scoped_lock lock(mutex_);
      result_.append(line).push_back('\n');
      if (!is_last) closing_.push_back(std::move(closing));
    }
    AwaitClosing(kMaxClosing);
  }

  void AwaitClosing(size_t at_most) {
    for (std::unique_lock lock(mutex_); closing_.size() > at_most; lock.lock()) {
      std::future<void> oldest = std::move(closing_.front());
      closing_.pop_front();
      lock.unlock();
      oldest.get();
    }
  }

  const DataLayout& layout_;
  const std::string tag_;
  std::atomic<int64_t> held_bytes_ = 0;
  std::atomic<int> open_files_ = 0;
  std::once_flag finishing_;
  std::atomic<size_t> next_finished_ = 0;

  std::mutex mutex_;
  Reservation reservation_;
  std::deque<Inlet> inlets_;
  absl::node_hash_map<std::string, Partition> partitions_;
  std::vector<Lane*> lanes_;
  std::deque<std::future<void>> closing_;
  std::string result_;
};

DataFiles::DataFiles(const DataLayout& layout, std::string tag, MemoryBudget& budget)
    : impl_(std::make_unique<Impl>(layout, std::move(tag), budget)) {}

DataFiles::~DataFiles() = default;

std::unique_ptr<SinkWriter> DataFiles::NewWriter(int worker) {
  return std::make_unique<Impl::Writer>(*impl_, impl_->NewInlet(worker));
}

}  // namespace tailrace
