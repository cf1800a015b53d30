#pragma once

#include <memory>

#include "connectors/file/listing.h"

namespace tailrace {

// Offers each file of a listing once, oldest first. `scan` must outlive the stream.
std::unique_ptr<Stream> OpenFileStream(Listing listing, const FileScan& scan,
                                       const Options& options, StreamContext context);

}  // namespace tailrace
