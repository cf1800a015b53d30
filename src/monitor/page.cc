#include "monitor/page.h"

#include <algorithm>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/log.h"
#include "monitor/api.h"
#include "monitor/assets.h"
#include "monitor/metrics.h"
#include "pipelines/graphs.h"
#include "session/engine.h"

namespace tailrace::monitor {
namespace {

HttpResponse JsonResponse(std::string json) {
  return {.type = "application/json", .body = std::move(json)};
}

std::vector<std::shared_ptr<const QueryHistory>> HistoriesOf(const Subject& subject) {
  if (subject.engine == nullptr) return {};
  return subject.engine->histories().All();
}

// By id, or else the latest with that name, a running one first.
std::shared_ptr<const QueryHistory> FindQuery(const Subject& subject, std::string_view key) {
  std::shared_ptr<const QueryHistory> named;
  for (const auto& history : HistoriesOf(subject)) {
    const QueryIdentity identity = history->identity();
    if (identity.id == key) return history;
    if (identity.name == key && (!named || !named->active())) named = history;
  }
  return named;
}

}  // namespace

Page::Page(const PageOptions& options, Subject subject)
    : subject_(std::move(subject)),
      gate_(options.access, options.more_hosts),
      started_at_(SystemClock().Now()) {
  if (options.port == 0) return;
  options.access.RequireSafe("The monitoring page shows plans, paths and errors");
  constexpr int kMorePorts = 16;  // As in Spark.
  const int last = std::min(options.port + kMorePorts, 65535);
  int port = options.port;
  while (
      !(server_ = HttpServer::Listen(options.access, port, std::bind_front(&Page::Answer, this)))) {
    const int cause = errno;
    if (cause == EADDRINUSE && ++port <= last) continue;
    warning_ = fmt::format("There is no monitoring page, as it cannot listen on {}: {}",
                           options.access.Address(options.port),
                           cause == 0 ? "the host is unknown" : std::strerror(cause));
    return;
  }
  url_ =
      fmt::format("{}://{}", options.access.tls ? "https" : "http", options.access.Address(port));
  if (port != options.port)
    warning_ =
        fmt::format("Port {} is in use, so the monitoring page takes {}", options.port, port);
}

void Page::Announce() const {
  if (!warning_.empty()) Log(LogLevel::kWarning, "{}", warning_);
  if (server_) Log(LogLevel::kInfo, "Monitoring page at {}", url_);
}

HttpResponse Page::Answer(const HttpRequest& request) const {
  HttpResponse response;
  try {
    const std::optional<HttpResponse> refusal = gate_.Refusal(request);
    response = refusal ? *refusal : Route(request);
  } catch (...) {
    response = {.status = 500, .body = CurrentError().what()};
  }
  response.headers.insert(
      {{"Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "no-referrer"},
       {"Cache-Control", "no-store"}});
  return response;
}

HttpResponse Page::Route(const HttpRequest& request) const {
  std::string_view path = request.path;
  if (path == "/healthz") return {.body = "ok\n"};
  if (path == "/metrics")
    return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = MetricsText(Look())};
  if (path == "/api/status") return JsonResponse(StatusJson(Look()));
  if (absl::ConsumePrefix(&path, "/api/queries/")) return AnswerForQuery(path, request);
  if (const std::optional<Asset> asset = FindAsset(path))
    return {.type = std::string(asset->type), .body = std::string(asset->bytes)};
  return {.status = 404, .body = "Not found. Try /, /api/status, /metrics or /healthz.\n"};
}

HttpResponse Page::AnswerForQuery(std::string_view path, const HttpRequest& request) const {
  const bool wants_history = absl::ConsumeSuffix(&path, "/history");
  const std::shared_ptr<const QueryHistory> history = FindQuery(subject_, path);
  if (!history) return {.status = 404, .body = "No query has this id or name.\n"};
  const int64_t now = SystemClock().Now();
  const QuerySummary query = history->Summary(now);
  if (!wants_history) return JsonResponse(QueryJson(query, now));

  int32_t seconds = 300;
  if (const auto given = request.parameters.find("seconds");
      given != request.parameters.end() &&
      !(absl::SimpleAtoi(given->second, &seconds) && seconds > 0))
    return {.status = 400, .body = "`seconds` must be a whole number from 1 to 2147483647.\n"};
  const int64_t end = query.run.active() ? now : query.run.activity_since;
  return JsonResponse(HistoryJson(history->Last(seconds * kMicrosPerSecond, end)));
}

Overview Page::Look() const {
  Overview overview{.now = SystemClock().Now(),
                    .started_at = started_at_,
                    .job = subject_.job,
                    .retries = subject_.retries,
                    .process = ProcessUsage::Measure()};
  if (subject_.engine == nullptr) return overview;
  const MemoryBudget& budget = subject_.engine->resources().budget;
  overview.budget_bytes = budget.limit();
  overview.budget_used_bytes = budget.used();
  for (const auto& history : HistoriesOf(subject_))
    overview.queries.push_back(history->Summary(overview.now));
  overview.pipelines = subject_.graphs->Statuses();
  return overview;
}

}  // namespace tailrace::monitor
