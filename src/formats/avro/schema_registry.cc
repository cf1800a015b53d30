#include "formats/avro/schema_registry.h"

#include <chrono>
#include <memory>
#include <thread>

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "formats/path_text.h"

namespace tailrace::avro {
namespace {

constexpr size_t kLargestAnswer = 16 << 20;

size_t Collect(char* bytes, size_t, size_t count, void* answer) {
  return static_cast<std::string*>(answer)->append(bytes, count).size() > kLargestAnswer ? 0
                                                                                         : count;
}

std::string SubjectPath(const std::string& subject) {
  return "/subjects/" + absl::StrReplaceAll(UriEncode(subject), {{"/", "%2F"}}) + "/versions";
}

}  // namespace

SchemaRegistry::SchemaRegistry(const Options& options)
    : address_(absl::StripSuffix(options.Get("schemaRegistryAddress", ""), "/")),
      credentials_(options.Get("confluent.schema.registry.basic.auth.user.info", "")),
      authorities_(options.Get("confluent.schema.registry.ssl.truststore.location", "")) {
  if (address_.contains('@')) {
    Refuse(
        "a user in schemaRegistryAddress. Give it in "
        "confluent.schema.registry.basic.auth.user.info");
  }
  if (!address_.starts_with("http://") && !address_.starts_with("https://"))
    options.FailValue("schemaRegistryAddress", "an http or https address");
}

std::optional<SchemaRegistry::Entry> SchemaRegistry::Request(const std::string& path,
                                                             const std::string& body) const {
  const std::shared_ptr<CURL> curl(curl_easy_init(), curl_easy_cleanup);
  const std::shared_ptr<curl_slist> headers(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"),
      curl_slist_free_all);
  std::string answer;
  curl_easy_setopt(curl.get(), CURLOPT_URL, (address_ + path).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 10L);
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, Collect);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &answer);
  if (!body.empty()) curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, body.c_str());
  if (!credentials_.empty()) curl_easy_setopt(curl.get(), CURLOPT_USERPWD, credentials_.c_str());
  if (!authorities_.empty()) curl_easy_setopt(curl.get(), CURLOPT_CAINFO, authorities_.c_str());

  for (int attempt = 0;; ++attempt) {
    answer.clear();
    const CURLcode code = curl_easy_perform(curl.get());
    long status = 0;
    curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
    if ((code != CURLE_OK || status >= 500 || status == 429) && attempt < 3) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200 << attempt));
      continue;
    }
    Json json =
        Json::parse(answer, [](int depth, Json::parse_event_t, Json&) { return depth < 2; }, false);
    if (!json.is_object()) json = Json::object();
    // Any other 404 is from a wrong address, and must not pass for a malformed record.
    if (status == 404 && json["error_code"] > 40400) return std::nullopt;
    if (code != CURLE_OK || status != 200 ||
        !(json["id"].is_number_integer() || json["schema"].is_string())) {
      Fail(
          ErrorKind::kExecution, "SCHEMA_REGISTRY_ERROR",
          "The schema registry at {} did not answer {}: {}.", address_, path,
          code != CURLE_OK
              ? curl_easy_strerror(code)
              : fmt::format("HTTP {} {}", status,
                            json["message"].is_string() ? json["message"].get<std::string>() : ""));
    }
    if (json.value("schemaType", Json("AVRO")) != "AVRO")
      Refuse(fmt::format("the registry's schema type {}", ToText(json["schemaType"])));
    if (!json["references"].empty()) Refuse("registered schemas that refer to others");
    return Entry{json["id"].is_number() ? json["id"].get<int32_t>() : 0,
                 json["schema"].is_string() ? json["schema"].get<std::string>() : ""};
  }
}

std::optional<std::string> SchemaRegistry::ById(int32_t id) const {
  return Request(fmt::format("/schemas/ids/{}", id)).transform([](const Entry& entry) {
    return entry.schema;
  });
}

std::optional<SchemaRegistry::Entry> SchemaRegistry::Latest(const std::string& subject) const {
  return Request(SubjectPath(subject) + "/latest");
}

int32_t SchemaRegistry::Register(const std::string& subject, const std::string& schema) const {
  const auto entry = Request(SubjectPath(subject), ToText({{"schema", schema}}));
  if (!entry)
    Fail(ErrorKind::kExecution, "SCHEMA_REGISTRY_ERROR",
         "The schema registry at {} refuses the subject {}.", address_, subject);
  return entry->id;
}

}  // namespace tailrace::avro
