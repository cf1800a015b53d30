#include "cli/library_log.h"

#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>

#include "base/log.h"

namespace tailrace::cli {
namespace {

class Sink : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const bool is_remark = entry.log_severity() == absl::LogSeverity::kInfo;
    Log(is_remark ? LogLevel::kDebug : LogLevel::kWarning, "{}: {}", entry.source_basename(),
        entry.text_message());
  }
};

}  // namespace

void AdoptLibraryLog() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverity::kFatal);
  static auto* const kSink = new Sink;
  absl::AddLogSink(kSink);
}

}  // namespace tailrace::cli
