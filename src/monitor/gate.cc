#include "monitor/gate.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

namespace tailrace::monitor {
namespace {

// A Host header's name or address, without the port.
std::string NameIn(std::string_view header) {
  if (const size_t colon = header.rfind(':');
      colon != std::string_view::npos &&
      std::ranges::all_of(header.substr(colon + 1), absl::ascii_isdigit))
    header = header.substr(0, colon);
  if (header.starts_with('[') && header.ends_with(']'))
    header = header.substr(1, header.size() - 2);
  return absl::AsciiStrToLower(header);
}

bool IsAddress(const std::string& host) {
  in6_addr address{};
  return inet_pton(host.contains(':') ? AF_INET6 : AF_INET, host.c_str(), &address) == 1;
}

// Programs send it as a bearer token. A browser asks its user, and sends it as the password.
std::string TokenIn(std::string_view authorization) {
  const std::string_view value = authorization.substr(authorization.find(' ') + 1);
  if (absl::StartsWithIgnoreCase(authorization, "Bearer ")) return std::string(value);
  std::string pair;
  if (!absl::StartsWithIgnoreCase(authorization, "Basic ") || !absl::Base64Unescape(value, &pair))
    return "";
  return pair.substr(pair.find(':') + 1);
}

}  // namespace

Gate::Gate(Access access, std::vector<std::string> more_hosts)
    : access_(std::move(access)), hosts_(std::move(more_hosts)) {
  hosts_.push_back(access_.host);
  if (char name[HOST_NAME_MAX + 1];
      !IsLoopback(access_.host) && gethostname(name, sizeof name) == 0)
    hosts_.emplace_back(name);
  for (std::string& host : hosts_) host = IsAddress(host) ? host : NameIn(host);
}

// Any web site can point a name of its own at this machine, and then read the page as its own.
bool Gate::IsOwnHost(std::string_view header) const {
  const std::string name = NameIn(header);
  return IsLoopback(name) || std::ranges::contains(hosts_, name) ||
         (IsAddress(name) && !IsLoopback(access_.host));
}

std::optional<HttpResponse> Gate::Refusal(const HttpRequest& request) const {
  if (!IsOwnHost(request.host)) {
    return HttpResponse{
        .status = 403,
        .body = "The page does not answer to this host name. Add it with --ui-allow-host.\n"};
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return HttpResponse{
        .status = 405, .body = "The page is read-only.\n", .headers = {{"Allow", "GET, HEAD"}}};
  }
  // Probes carry no token, and learn only that the engine answers.
  if (request.path != "/healthz" && !access_.Admits(TokenIn(request.authorization))) {
    return HttpResponse{
        .status = 401,
        .body =
            "The token is missing or wrong. Send it as a bearer token, or as the password with "
            "any user name.\n",
        .headers = {{"WWW-Authenticate", R"(Basic realm="Tailrace", charset="UTF-8")"}}};
  }
  return std::nullopt;
}

}  // namespace tailrace::monitor
