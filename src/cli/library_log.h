#pragma once

namespace tailrace::cli {

// Sends what gRPC logs through our own log, so that it has the same format and is redacted.
void AdoptLibraryLog();

}  // namespace tailrace::cli
