#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cluster/cluster.h"
#include "runtime/streaming_query.h"
#include "session/names.h"

namespace tailrace {

struct EngineOptions {
  std::string warehouse = "spark-warehouse";
  int threads = 0;     // 0 for one on each core.
  int64_t memory = 0;  // 0 for a share of the machine's.
  Options conf;        // What each session starts with.
  // With a cluster, the threads and the memory are also those of each of its hosts.
  cluster::ClusterOptions cluster;
};

// What all sessions share. It must outlive them. Thread-safe.
class Engine {
 public:
  explicit Engine(EngineOptions options);
  ~Engine();

  Resources resources() { return {pool_, budget_}; }
  // Null if queries run in this process.
  cluster::Cluster* cluster() const { return cluster_.get(); }
  const Warehouse& warehouse() const { return warehouse_; }
  const Options& conf() const { return conf_; }

  Names::Views global_views() const;
  // With no relation it drops the view. Returns whether there was one, which stays unless
  // `replace`.
  bool PutGlobalView(const std::string& name, plan::Definition view, bool replace);

  // Notes a query of any session, with its checkpoint's path if it has one.
  void Track(const std::shared_ptr<StreamingQuery>& query, std::string checkpoint);
  std::vector<std::shared_ptr<StreamingQuery>> ActiveQueries() const;
  std::shared_ptr<StreamingQuery> ActiveQueryAt(const std::string& checkpoint) const;
  // Whether a query has failed and no client has been told.
  bool HasUnseenFailure() const;
  // One such failure, which then counts as seen.
  std::optional<Error> TakeUnseenFailure();
  QueryHistories& histories() const { return *histories_; }

 private:
  struct Tracked {
    std::shared_ptr<StreamingQuery> query;
    std::string checkpoint;
  };

  ThreadPool pool_;
  MemoryBudget budget_;
  Warehouse warehouse_;
  Options conf_;
  std::unique_ptr<cluster::Cluster> cluster_;
  std::unique_ptr<QueryHistories> histories_;
  mutable std::mutex mutex_;
  Names::Views global_views_;
  std::vector<Tracked> queries_;
};

}  // namespace tailrace
