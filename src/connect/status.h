#pragma once

#include <grpcpp/support/status.h>

#include "base/error.h"

namespace tailrace::connect {

// The status from which PySpark raises the exception that it would against Spark.
grpc::Status ToStatus(const Error& error);

}  // namespace tailrace::connect
