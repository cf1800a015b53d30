#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"

namespace tailrace::cli {

// The flags that say where an engine listens, as they are given.
struct DoorFlags {
  std::string host = Access().host;
  int port = connect::ServerOptions().port;
  std::optional<std::string> ui_host;
  int ui_port = monitor::PageOptions().port;
  std::vector<std::string> ui_more_hosts;
  std::string tls_certificate;
  std::string tls_key;

  // With the environment's token, and the TLS files read.
  Doors Resolve() const;
};

}  // namespace tailrace::cli
