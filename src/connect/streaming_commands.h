#pragma once

#include "connect/remote_session.h"
#include "connect/translator.h"

namespace tailrace::connect {

void StartQuery(RemoteSession& remote, Translator& translator,
                const pb::WriteStreamOperationStart& start,
                pb::WriteStreamOperationStartResult& result);
void AnswerQueryCommand(QueryManager& queries, const pb::StreamingQueryCommand& command,
                        const Operation& operation, pb::StreamingQueryCommandResult& result);
void AnswerManagerCommand(QueryManager& queries, const pb::StreamingQueryManagerCommand& command,
                          const Operation& operation,
                          pb::StreamingQueryManagerCommandResult& result);
// Sends the session's query events until the client removes its last listener.
void ServeListenerBus(RemoteSession& remote, Operation& operation);

}  // namespace tailrace::connect
