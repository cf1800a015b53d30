// Types, literals and rows, between Spark Connect's messages and the engine.
#pragma once

#include <string>
#include <string_view>

#include "connect/protocol.h"
#include "plan/ast.h"

namespace tailrace::connect {

TypePtr FromProto(const pb::DataType& type);
void ToProto(const arrow::DataType& type, pb::DataType& out);

ast::ExprPtr FromProto(const pb::Expression::Literal& literal, const Settings& settings);
void ToProto(const ArrayPtr& array, int64_t row, pb::Expression::Literal& out);

// Appends the rows of an Arrow IPC stream.
void AppendArrowStream(const std::string& bytes, ast::LocalData& data);

}  // namespace tailrace::connect
