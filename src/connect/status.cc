#include "connect/status.h"

#include <array>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "rich_status.pb.h"

namespace tailrace::connect {
namespace {

// In the order of ErrorKind.
constexpr std::array kJavaClasses = {
    "org.apache.spark.sql.AnalysisException",
    "org.apache.spark.sql.catalyst.parser.ParseException",
    "java.lang.IllegalArgumentException",
    "java.lang.UnsupportedOperationException",
    "java.lang.ArithmeticException",
    "java.lang.NumberFormatException",
    "java.time.DateTimeException",
    "java.lang.ArrayIndexOutOfBoundsException",
    "org.apache.spark.SparkRuntimeException",
    "org.apache.spark.SparkException",
    "org.apache.spark.sql.streaming.StreamingQueryException",
    "org.apache.spark.api.python.PythonException",
};

// The message travels twice in trailers that fail above 8 KB, and must be valid UTF-8.
std::string Fitted(std::string text) {
  constexpr size_t kHalf = 700;
  if (text.size() > 2 * kHalf) text.replace(kHalf, text.size() - 2 * kHalf, " ... ");
  return ValidText(text);
}

}  // namespace

grpc::Status ToStatus(const Error& error) {
  const char* java_class = kJavaClasses.at(static_cast<size_t>(error.kind()));
  ErrorInfo info;
  info.set_reason(java_class);
  info.set_domain("org.apache.spark");
  auto& metadata = *info.mutable_metadata();
  metadata["classes"] = ToText(Json::array({java_class}));
  metadata["errorClass"] = error.condition();
  if (error.kind() == ErrorKind::kStreamingQuery) metadata["sqlState"] = "XXKST";

  RichStatus status;
  status.set_code(grpc::StatusCode::INTERNAL);
  status.set_message(Fitted(error.what()));
  RichStatus::Detail& detail = *status.add_details();
  detail.set_type_url("type.googleapis.com/google.rpc.ErrorInfo");
  detail.set_value(info.SerializeAsString());
  return {grpc::StatusCode::INTERNAL, status.message(), status.SerializeAsString()};
}

}  // namespace tailrace::connect
