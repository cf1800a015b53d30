// The JSON API, which the page reads too. Every text in it is redacted.
#pragma once

#include <string>

#include "monitor/overview.h"

namespace tailrace::monitor {

std::string StatusJson(const Overview& overview);
// As in the status, with the plan and Spark's own report of the latest batch.
std::string QueryJson(const QuerySummary& query, int64_t now);
// One array for each figure.
std::string HistoryJson(const TimeSeries::Excerpt& excerpt);

}  // namespace tailrace::monitor
