#pragma once

#include <string_view>

#include "spark/connect/base.pb.h"

namespace tailrace::connect {

namespace pb = spark::connect;

// Refuses a message by the name of the field that is set in one of its oneofs.
[[noreturn]] void RefuseCase(const google::protobuf::Message& message, std::string_view oneof);

}  // namespace tailrace::connect
