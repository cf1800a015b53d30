#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "monitor/gate.h"
#include "monitor/retries.h"

namespace tailrace {
class Engine;
namespace pipelines {
class Graphs;
}
}  // namespace tailrace

namespace tailrace::monitor {

struct Overview;

struct PageOptions {
  Access access;
  int port = 4040;  // If it is taken, one of the next is used. 0 for no page.
  std::vector<std::string> more_hosts;
};

// What a page shows. Between two attempts of a job there is no engine.
struct Subject {
  Engine* engine = nullptr;
  const pipelines::Graphs* graphs = nullptr;
  std::string job;
  Retries retries;
};

// Serves the monitoring page, its API, /metrics and /healthz, from construction to destruction.
class Page {
 public:
  // Fails if the options are unsafe. If it cannot listen it only warns, as the job matters more.
  Page(const PageOptions& options, Subject subject);

  // Logs where the page is, if anywhere.
  void Announce() const;

 private:
  HttpResponse Answer(const HttpRequest& request) const;
  HttpResponse Route(const HttpRequest& request) const;
  HttpResponse AnswerForQuery(std::string_view path, const HttpRequest& request) const;
  Overview Look() const;

  const Subject subject_;
  const Gate gate_;
  const int64_t started_at_;
  std::string url_;
  std::string warning_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace tailrace::monitor
