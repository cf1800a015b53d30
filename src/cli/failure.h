// Why an attempt at a job failed, and whether another could do better.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/json.h"

namespace tailrace::cli {

struct Failure {
  int exit_code = 1;
  std::string message;
  bool lasting = false;  // No retry can mend it.
};

Failure FailureOf(const Error& error);
// For a child that did not exit with 0. `status` is from waitpid.
Failure FailureOfChild(std::string_view child, int status);

// `text` is the error's own, which begins with Spark's error class if it has one. `is_mistake` says
// that its type is one that a wrong program causes. In doubt an error is worth a retry.
bool IsLasting(bool is_mistake, std::string_view text);

// A file in memory, in which a child process leaves word for its parent.
class Mailbox {
 public:
  Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  int descriptor() const { return descriptor_; }
  void Put(const Json& message) const;
  // Absent until a whole message is there.
  std::optional<Json> Read() const;

 private:
  int descriptor_;
};

}  // namespace tailrace::cli
