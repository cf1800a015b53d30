#include "cli/commands.h"

namespace tailrace::cli {

int ShowCheckpoint(const EngineOptions&, const std::string&) { Refuse("tailrace checkpoint"); }
int VerifyCheckpoint(const EngineOptions&, const std::string&) { Refuse("tailrace checkpoint"); }

}  // namespace tailrace::cli
