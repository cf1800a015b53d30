#pragma once

// The sinks that call a user's function.

#include <functional>
#include <memory>
#include <string>

#include "session/session.h"

namespace tailrace {

// foreach: the function takes each worker's rows of each batch.
std::unique_ptr<Sink> OpenForeachSink(UserFunctionPtr function, Fields fields, Settings settings);

// A session of the function's own, so that the views that it makes clash with no other query's.
struct BatchSession {
  std::shared_ptr<Session> session;
  Options address;  // How the function's client reaches it.
};

// foreachBatch: the function reads each batch from its session, as the kept relation batch-<id>.
std::unique_ptr<Sink> OpenForeachBatchSink(UserFunctionPtr function, Fields fields,
                                           const Session& owner, BatchSession own,
                                           bool keeps_order);

}  // namespace tailrace
