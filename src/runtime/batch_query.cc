#include "runtime/batch_query.h"

#include <arrow/type.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/uuid.h"
#include "plan/optimizer.h"
#include "runtime/physical_plan.h"

namespace tailrace {

Chunk BatchResult::Whole() const { return Concatenate(chunks, TypesOf(fields)); }

void RequireBatch(const plan::Query& query) {
  if (query.root->streaming) {
    FailAnalysis("_LEGACY_ERROR_TEMP_3102",
                 "Queries with streaming sources must be executed with writeStream.start().");
  }
}

BatchResult RunBatchQuery(const plan::Query& query, const Settings& settings, Resources resources,
                          const std::atomic<bool>& cancelled, Sink* sink) {
  RequireBatch(query);
  PhysicalPlan physical(plan::Optimize(query, settings, false), OutputMode::kAppend, settings,
                        resources.workers());
  Rejects rejects;
  Batch batch(resources, rejects, cancelled);
  batch.inputs.timestamp_micros = SystemClock().Now();
  batch.inputs.random_seed = RandomWord();
  batch.inputs.keeps_seeds = true;
  BatchResult result{.fields = plan::FieldsOf(query.columns)};
  if (sink != nullptr) {
    sink->Watch(cancelled);
    sink->Begin(std::nullopt);
    sink->Publish(std::nullopt, physical.WriteTo(*sink, batch));
  } else {
    result.chunks = physical.Collect(batch);
  }
  if (const int64_t malformed = rejects.count(RejectReason::kMalformed)) {
    Log(LogLevel::kWarning, "Malformed records: {}. The first is from {}", malformed,
        rejects.first(RejectReason::kMalformed));
  }
  result.observations = std::move(batch.observations);
  return result;
}

}  // namespace tailrace
