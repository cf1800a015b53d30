#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/uuid.h"
#include "connect/blobs.h"
#include "connect/operation.h"
#include "connect/python_files.h"
#include "pipelines/graphs.h"
#include "session/session.h"

namespace tailrace::connect {

class Sessions;

// A session, with what the protocol keeps beside it.
struct RemoteSession {
  RemoteSession(Engine& engine, Sessions& sessions) : sessions(sessions), session(engine) {}

  Sessions& sessions;
  const std::string server_side_id = NewUuid();
  Session session;
  Blobs blobs;
  PythonFiles python_files;
  // Counts calls to remove the listener bus, each of which ends the one that is open.
  std::atomic<int> listeners_removed = 0;
  std::atomic<int64_t> last_used = 0;

  // Last, so that the operations end before what they use does.
  std::mutex mutex;
  std::map<int64_t, pb::StorageLevel> storage_levels;  // By plan id. They are only reported back.
  std::map<std::string, std::shared_ptr<pipelines::Graph>> graphs;
  std::map<std::string, std::shared_ptr<Operation>> operations;
};

// Runs a relation or a command, and sends its responses.
void ExecutePlan(RemoteSession& remote, const pb::Plan& plan, const pb::UserContext& user,
                 Operation& operation);

void AnswerAnalyze(RemoteSession& remote, const pb::AnalyzePlanRequest& request,
                   pb::AnalyzePlanResponse& response);
void AnswerConfig(Conf& conf, const pb::ConfigRequest::Operation& request,
                  pb::ConfigResponse& response);

}  // namespace tailrace::connect
