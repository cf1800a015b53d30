#include "cli/door_flags.h"

#include <cstdlib>

namespace tailrace::cli {

Doors DoorFlags::Resolve() const {
  Access access{.host = host};
  if (const char* token = std::getenv("SPARK_CONNECT_AUTHENTICATE_TOKEN")) access.token = token;
  if (!tls_certificate.empty()) access.tls = TlsIdentity::Load(tls_certificate, tls_key);
  Access page_access = access;
  // `run` guards any host with a token that it makes up, but no browser would know that one.
  page_access.host =
      ui_host.value_or(access.token.empty() && !IsLoopback(host) ? Access().host : host);
  return {connect::ServerOptions{access, port},
          monitor::PageOptions{page_access, ui_port, ui_more_hosts}};
}

}  // namespace tailrace::cli
