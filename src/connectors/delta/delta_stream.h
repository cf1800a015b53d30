#pragma once

#include <memory>

#include "connectors/delta/table_scan.h"

namespace tailrace {

// A table's first snapshot, and then what each commit appends. `scan` has the columns of
// `opened_version`, and must outlive the stream.
std::unique_ptr<Stream> OpenDeltaStream(delta::TablePtr table, int64_t opened_version,
                                        const TableScan& scan, const Options& options,
                                        const Settings& settings, const StreamContext& context);

// An option that holds a date or a time.
std::optional<int64_t> MillisOption(const Options& options, std::string_view key,
                                    const Settings& settings);

}  // namespace tailrace
