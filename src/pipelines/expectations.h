// Rules that a dataset's rows should meet. A row meets one if its condition is true, and so not
// null.
#pragma once

#include <string>
#include <vector>

#include "pipelines/status.h"
#include "sql/pipeline_parser.h"

namespace tailrace::pipelines {

using Expectations = std::vector<sql::Expectation>;

// The table property or flow setting that holds expectations as JSON, since the protocol has no
// field for them: [{"name": ..., "condition": ..., "action": "warn" | "drop" | "fail"}].
inline constexpr const char* kExpectationsKey = "spark.tailrace.pipelines.expectations";

// Removes that key, and returns what it held.
Expectations TakeExpectations(Options& options, const Settings& settings);

// The rows that pass. It observes, under the dataset's name, the number of rows and then the number
// that fail each expectation.
ast::RelationPtr Enforce(ast::RelationPtr rows, const std::string& dataset,
                         const Expectations& expectations);
std::string ObservationName(const std::string& dataset);
ExpectationCount NewCount(const sql::Expectation& expectation);

// The expectation that a failure's message blames, or empty.
std::string ViolatedIn(std::string_view message);

}  // namespace tailrace::pipelines
