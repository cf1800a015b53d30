#include "base/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

namespace tailrace {
namespace {

// A shorter value would match ordinary words.
constexpr size_t kShortestNoted = 8;
// Tokens that rotate must not pile up.
constexpr size_t kMostNoted = 1024;
constexpr size_t kNowhere = std::string_view::npos;

struct Noted {
  std::mutex mutex;
  std::deque<std::string> values;  // The most recently noted is last.
};

Noted& TheNoted() {
  static auto& noted = *new Noted;  // Threads may still log while the process exits.
  return noted;
}

// Such as ssl.keystore.password.file: it says where or how, and errors should be able to name it.
bool PointsAtSecret(std::string_view key) {
  constexpr std::string_view kEndings[] = {"file", "location", "path", "provider", "source", "url"};
  return std::ranges::any_of(kEndings,
                             [&](auto ending) { return absl::EndsWithIgnoreCase(key, ending); });
}

template <typename Visit>
void ForEachEnd(std::string_view text, std::string_view part, Visit visit) {
  for (size_t at = text.find(part); at != kNowhere; at = text.find(part, at + 1))
    visit(at + part.size());
}

// Up to the closing quote if it has one, which source code may write as \".
std::string_view LeadingValue(std::string_view text) {
  for (const std::string_view quote : {"\\\"", "\"", "'"}) {
    if (!text.starts_with(quote)) continue;
    text.remove_prefix(quote.size());
    size_t end = 0;
    while (end < text.size() && text[end] != '\n' && !text.substr(end).starts_with(quote))
      end += text[end] == '\\' ? 2 : 1;
    return text.substr(0, end);
  }
  return text.substr(0, text.find_first_of(";&\"' \t\r\n"));
}

// The secrets of JAAS settings, connection strings, URLs and HTTP headers, as views of `text`.
std::vector<std::string_view> FindByForm(std::string_view text) {
  constexpr std::string_view kLeads[] = {"password=",
                                         "pwd=",
                                         "secret=",
                                         "accesskey=",
                                         "accountkey=",
                                         "?sig=",
                                         "&sig=",
                                         "signature=",
                                         "security-token=",
                                         "access_token=",
                                         "authorization: bearer ",
                                         ";token="};
  const std::string lower = absl::AsciiStrToLower(text);
  std::vector<std::string_view> found;
  for (const std::string_view lead : kLeads)
    ForEachEnd(lower, lead, [&](size_t end) { found.push_back(LeadingValue(text.substr(end))); });
  ForEachEnd(text, "://", [&](size_t end) {
    const std::string_view authority = text.substr(end, text.find_first_of("/ \t\r\n", end) - end);
    const size_t colon = authority.find(':');
    const size_t at = authority.rfind('@');
    if (at != kNowhere && colon < at) found.push_back(authority.substr(colon + 1, at - colon - 1));
  });
  std::erase_if(found, [](std::string_view secret) { return secret.empty(); });
  return found;
}

}  // namespace

bool MentionsSecret(std::string_view text) {
  constexpr std::string_view kWords[] = {
      "secret",     "password",    "token",        "accesskey", "access.key",
      "access_key", "account.key", "storage_key",  "jaas",      "connectionstring",
      "credential", "user.info",   "keystore.key", "key.pem",   ".sas."};
  return std::ranges::any_of(kWords,
                             [&](auto word) { return absl::StrContainsIgnoreCase(text, word); });
}

void NoteEnvironmentSecrets() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    NoteSetting(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
}

void NoteSetting(std::string_view key, std::string_view value) {
  if (value.size() < kShortestNoted || !MentionsSecret(key) || PointsAtSecret(key)) return;
  std::vector<std::string_view> secrets = FindByForm(value);
  secrets.push_back(value);
  Noted& noted = TheNoted();
  const std::scoped_lock lock(noted.mutex);
  for (const std::string_view secret : secrets) {
    if (secret.size() < kShortestNoted || kRedacted.contains(secret)) continue;
    std::erase(noted.values, secret);
    noted.values.emplace_back(secret);
    if (noted.values.size() > kMostNoted) noted.values.pop_front();
  }
}

std::string Redact(std::string_view text) {
  std::vector<std::string_view> secrets = FindByForm(text);
  {
    Noted& noted = TheNoted();
    const std::scoped_lock lock(noted.mutex);
    for (const std::string& value : noted.values) {
      ForEachEnd(text, value, [&](size_t end) {
        secrets.push_back(text.substr(end - value.size(), value.size()));
      });
    }
  }
  std::ranges::sort(secrets, {}, &std::string_view::data);
  std::string shown;
  const char* done = text.data();
  for (const std::string_view secret : secrets) {
    if (secret.data() >= done) shown.append(done, secret.data()).append(kRedacted);
    done = std::max(done, secret.data() + secret.size());
  }
  return shown.append(done, text.data() + text.size());
}

}  // namespace tailrace
