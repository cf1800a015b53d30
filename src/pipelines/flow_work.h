// One start of a streaming flow, and one refresh of a materialized view.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "pipelines/replacement.h"
#include "pipelines/reporter.h"

namespace tailrace::pipelines {

// What the flows of one update share.
struct Workplace {
  const Plan& plan;
  const StorageFolder& storage;
  Session& owner;
  std::string update_id;
};

// A streaming flow's query, for as long as this lives.
class FlowStream {
 public:
  // With a replacement the rows go there. The callbacks are called on the query's thread.
  FlowStream(const Workplace& place, const PlannedFlow& flow, Trigger trigger,
             Replacement* replacement, std::function<void(const Work&)> on_batch,
             std::function<void()> on_end);

  // Whether someone else has stopped the query.
  bool was_stopped() const { return query_->was_stopped(); }
  // Lets the batch in flight finish, or with `abandon` drops it. Throws the query's failure.
  void End(bool abandon);

 private:
  std::optional<Error> cause_;
  std::unique_ptr<Session> session_;
  QueryPtr query_;
};

struct ViewRefresh {
  std::optional<Work> work;  // Absent if its inputs had not changed.
  bool varies = false;       // It can change even when no table of the pipeline does.
};
ViewRefresh RefreshView(const Workplace& place, const PlannedFlow& flow,
                        const std::atomic<bool>& cancelled);

}  // namespace tailrace::pipelines
