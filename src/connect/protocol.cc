#include "connect/protocol.h"

#include <fmt/format.h>

#include "base/error.h"

namespace tailrace::connect {

void RefuseCase(const google::protobuf::Message& message, std::string_view oneof) {
  const auto* descriptor = message.GetDescriptor();
  const auto* field =
      message.GetReflection()->GetOneofFieldDescriptor(message, descriptor->FindOneofByName(oneof));
  const std::string_view name = field != nullptr ? field->name() : "(unknown)";
  Refuse(fmt::format("Spark Connect's {} `{}`", descriptor->name(), name));
}

}  // namespace tailrace::connect
