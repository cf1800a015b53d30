#pragma once

#include <memory>

#include "connectors/file/file_scan.h"

namespace tailrace {

// Offers each file under the spec's paths once, oldest first. `scan` must outlive the stream.
std::unique_ptr<Stream> OpenFileStream(const ReadSpec& spec, const FileScan& scan,
                                       const Settings& settings, const StreamContext& context);

}  // namespace tailrace
