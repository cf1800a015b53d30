#pragma once

#include "connect/remote_session.h"

namespace tailrace::connect {

void AnswerPipelineCommand(RemoteSession& remote, const pb::PipelineCommand& command,
                           Operation& operation);

// Whether a call comes from a pipeline's definitions, whose tables may not exist yet.
bool DefinesPipeline(const pb::UserContext& user);

}  // namespace tailrace::connect
