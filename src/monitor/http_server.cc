#include "monitor/http_server.h"

#include <thread>

#define CPPHTTPLIB_OPENSSL_SUPPORT
// A browser opens several connections at once, and the default is 5.
#define CPPHTTPLIB_LISTEN_BACKLOG 128
#include <httplib.h>

namespace tailrace::monitor {
namespace {

std::unique_ptr<httplib::Server> MakeServer(const std::optional<TlsIdentity>& tls) {
  if (!tls) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(httplib::SSLServer::PemMemory{
      tls->certificates.data(), tls->certificates.size(), tls->key.data(), tls->key.size()});
}

class Listening : public HttpServer {
 public:
  explicit Listening(std::unique_ptr<httplib::Server> bound)
      : server_(std::move(bound)), thread_([this] { server_->listen_after_bind(); }) {
    server_->wait_until_ready();  // Until then, stop() would do nothing.
  }
  ~Listening() override { server_->stop(); }

 private:
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<HttpServer> HttpServer::Listen(const Access& access, int port, Handler handle) {
  std::unique_ptr<httplib::Server> server = MakeServer(access.tls);
  server->new_task_queue = [] { return new httplib::ThreadPool(1, 32, 256); };
  // The default, SO_REUSEPORT, would let two engines share a port and answer in turn.
  server->set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  // A connection that is kept open holds a thread, which wakes a hundred times a second.
  server->set_keep_alive_max_count(1);
  server->set_payload_max_length(0);
  server->set_pre_routing_handler(
      [handle = std::move(handle)](const httplib::Request& request, httplib::Response& response) {
        HttpResponse answer = handle({request.method,
                                      request.path,
                                      {request.params.begin(), request.params.end()},
                                      request.get_header_value("Host"),
                                      request.get_header_value("Authorization")});
        response.status = answer.status;
        for (const auto& [name, value] : answer.headers) response.set_header(name, value);
        response.set_content(std::move(answer.body), answer.type);
        return httplib::Server::HandlerResponse::Handled;
      });
  errno = 0;
  if (!server->bind_to_port(access.host, port)) return nullptr;
  return std::make_unique<Listening>(std::move(server));
}

}  // namespace tailrace::monitor
