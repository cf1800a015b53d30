// Who may reach an engine. Spark Connect and the monitoring page follow the same rules.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

// PEM text.
struct TlsIdentity {
  std::string certificates;
  std::string key;

  // Fails with the cause unless the files hold a certificate and its unencrypted key.
  static TlsIdentity Load(const std::string& certificate_file, const std::string& key_file);
};

struct Access {
  std::string host = "127.0.0.1";
  std::string token;  // If set, every request must carry it.
  std::optional<TlsIdentity> tls;

  // Fails if the host is not loopback and there is no token. `risk` says what a stranger could do.
  void RequireSafe(std::string_view risk) const;
  // It takes as long wherever the tokens differ.
  bool Admits(std::string_view given_token) const;
  // "127.0.0.1:4040" or "[::1]:4040"
  std::string Address(int port) const;
};

bool IsLoopback(const std::string& host);

}  // namespace tailrace
