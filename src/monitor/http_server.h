// The little of HTTP that the page needs, without cpp-httplib's header in every file.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "session/access.h"

namespace tailrace::monitor {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> parameters;
  std::string host;  // The headers of these names.
  std::string authorization;
};

struct HttpResponse {
  int status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
};

// Its threads sleep while no request comes, and have ended when the destructor returns.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // Null if it cannot listen there, with errno set unless the host is unknown.
  // Several threads may call `handle` at once.
  static std::unique_ptr<HttpServer> Listen(const Access& access, int port, Handler handle);
  virtual ~HttpServer() = default;
};

}  // namespace tailrace::monitor
