#pragma once

#include <optional>
#include <string>
#include <vector>

#include "monitor/http_server.h"

namespace tailrace::monitor {

// Decides which requests the page answers.
class Gate {
 public:
  // `more_hosts` are names by which the page may be asked for, such as a proxy's.
  Gate(Access access, std::vector<std::string> more_hosts);

  // The answer to a request that is turned away; absent if it may pass.
  std::optional<HttpResponse> Refusal(const HttpRequest& request) const;

 private:
  bool IsOwnHost(std::string_view header) const;

  Access access_;
  std::vector<std::string> hosts_;
};

}  // namespace tailrace::monitor
