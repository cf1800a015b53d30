#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "connectors/kafka/cluster.h"

namespace tailrace::kafka {

// Reads spans of a fixed set of partitions, and fetches what follows them ahead of time. Threads
// may Read different partitions at once; nothing else may be called meanwhile.
class Consumer {
 public:
  // `arrived` is called, on another thread, when a partition that had nothing fetched has
  // something.
  Consumer(const TopicSpec& spec, Cluster& cluster, const std::vector<Partition>& partitions,
           std::function<void()> arrived);
  ~Consumer();

  // Fetches from these offsets on. Returns how far each partition has been fetched, if for all of
  // them that is as good as the end of the partition.
  std::optional<Offsets> Follow(const Offsets& next);
  // Readies the spans of a batch.
  void Prepare(const std::vector<Span>& spans);
  void Read(const std::vector<Span>& spans, const std::vector<int>& columns,
            const std::function<void(Chunk)>& emit);

 private:
  class Fetcher;
  class Rows;

  void ReadSpan(const Span& span, Rows& rows);
  // Returns where to go on from, after the broker has said that an offset is out of range.
  int64_t SkipLost(const Span& span, int64_t wanted);
  bool StillExists(const Span& span);

  const TopicSpec& spec_;
  Cluster& cluster_;
  const std::function<void()> arrived_;
  const int64_t prefetch_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t arrivals_ = 0;
  bool has_backlog_ = false;
  Client client_;
  std::map<Partition, std::unique_ptr<Fetcher>> fetchers_;
};

}  // namespace tailrace::kafka
