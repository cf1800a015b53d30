// DataFrame.write, writeTo and mergeInto.
#pragma once

#include "connect/translator.h"
#include "session/writes.h"

namespace tailrace::connect {

WriteRequest ToRequest(const pb::WriteOperation& write, Translator& translator);
WriteRequest ToRequest(const pb::WriteOperationV2& write, Translator& translator);
sql::ChangeRows ToStatement(const pb::MergeIntoTableCommand& merge, Translator& translator);

}  // namespace tailrace::connect
