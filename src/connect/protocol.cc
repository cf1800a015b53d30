#include "connect/protocol.h"

#include <fmt/format.h>

#include "base/error.h"

namespace tailrace::connect {

void RefuseCase(const google::protobuf::Message& message, std::string_view oneof) {
  const auto* descriptor = message.GetDescriptor();
  const auto* field =
      message.GetReflection()->GetOneofFieldDescriptor(message, descriptor->FindOneofByName(oneof));
  std::string_view name = field != nullptr ? field->name() : "(unknown)";
  if (name == "common_inline_user_defined_function" || name == "register_function") {
    Refuse("Python UDFs");
  }
  Refuse(fmt::format("Spark Connect's {} `{}`", descriptor->name(), name));
}

}  // namespace tailrace::connect
