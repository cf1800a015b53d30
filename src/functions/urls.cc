// URLs, by the rules of java.net.

#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/json.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

using Part = std::optional<Text>;

Text Encode(Row& row, Text text) {
  constexpr Text kHex = "0123456789ABCDEF";
  for (const unsigned char c : text) {
    if (absl::ascii_isalnum(c) || Text(".-*_ ").contains(static_cast<char>(c))) {
      row.text += c == ' ' ? '+' : static_cast<char>(c);
    } else {
      row.text += {'%', kHex[c >> 4], kHex[c & 15]};
    }
  }
  return row.text;
}

// The byte that the escape at the start of `text` stands for.
std::optional<char> Escaped(Text text) {
  uint8_t byte = 0;
  if (text.size() < 3 ||
      std::from_chars(&text[1], text.data() + 3, byte, 16).ptr != text.data() + 3)
    return {};
  return byte;
}

Part Decode(Row& row, Text text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      row.text += text[i] == '+' ? ' ' : text[i];
    } else if (const auto byte = Escaped(text.substr(i))) {
      row.text += *byte;
      i += 2;
    } else {
      if (row.mode == ErrorMode::kTry) return std::nullopt;
      Fail(ErrorKind::kIllegalArgument, "CANNOT_DECODE_URL",
           "A % in a URL is not followed by two hexadecimal digits.");
    }
  }
  if (std::ranges::any_of(row.text, [](char c) { return (c & 0x80) != 0; }))
    row.text = ValidText(row.text);
  return row.text;
}

struct Url {
  Part protocol, authority, user, host, path, query, fragment;
};

// Cuts off what follows the first `mark`.
Part CutAt(Text& text, char mark) {
  const size_t at = text.find(mark);
  return at == Text::npos ? Part() : std::exchange(text, text.substr(0, at)).substr(at + 1);
}

bool IsHostName(Text host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  int labels = 0;
  bool numeric = true;
  Text last;
  for (const Text label : absl::StrSplit(host, '.')) {
    if (label.empty() || label.front() == '-' || label.back() == '-' ||
        !std::ranges::all_of(label, [](char c) { return absl::ascii_isalnum(c) || c == '-'; })) {
      return false;
    }
    numeric &= std::ranges::all_of(label, absl::ascii_isdigit);
    last = label;
    ++labels;
  }
  return labels == 1 || absl::ascii_isalpha(last[0]) || (numeric && labels == 4);
}

// An authority that is not user@host:port is allowed, but has no parts.
void SplitAuthority(Text host, Url& url) {
  Text user = host;
  const Part after_user = CutAt(user, '@');
  host = after_user.value_or(host);
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  if (colon != Text::npos && !std::ranges::all_of(host.substr(colon + 1), absl::ascii_isdigit))
    return;
  host = host.substr(0, colon);
  if (!(host.starts_with('[') && host.ends_with(']')) && !IsHostName(host)) return;
  url.host = host;
  if (after_user) url.user = user;
}

std::optional<Url> ParseUrl(Text text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const unsigned char c = text[i];
    if (absl::ascii_isalnum(c)) continue;
    if (c <= ' ' || Text("\"<>\\^`{|}\x7f").contains(text[i]) ||
        (c == '%' && !Escaped(text.substr(i))))
      return {};
  }
  Url url;
  url.fragment = CutAt(text, '#');
  if (url.fragment && url.fragment->contains('#')) return {};
  if (const size_t end = text.find_first_of(":/?"); end != Text::npos && text[end] == ':') {
    url.protocol = text.substr(0, end);
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || Text("+-.").contains(c); };
    if (!absl::ascii_isalpha(text[0]) || !std::ranges::all_of(*url.protocol, allowed)) return {};
    text.remove_prefix(end + 1);
    if (!text.starts_with('/')) return text.empty() ? std::nullopt : std::optional(url);
  }
  url.query = CutAt(text, '?');
  if (text == "//" && !url.query && !url.fragment) return {};
  if (text.starts_with("//")) {
    const Text authority = text.substr(2, text.find('/', 2) - 2);
    text.remove_prefix(2 + authority.size());
    if (!authority.empty()) SplitAuthority(*(url.authority = authority), url);
  }
  url.path = text;
  return text.find_first_of("[]") == Text::npos ? std::optional(url) : std::nullopt;
}

Part UrlPart(Row& row, Text text, Text part) {
  const std::optional<Url> url = ParseUrl(text);
  if (!url) {
    return row.Reject(ErrorKind::kIllegalArgument, "INVALID_URL",
                      "A URL is not valid. Use `try_parse_url` to get NULL instead.");
  }
  if (part == "FILE" && url->query)
    return row.text.assign(*url->path).append("?").append(*url->query);
  constexpr std::pair<Text, Part Url::*> kParts[] = {
      {"HOST", &Url::host},           {"PATH", &Url::path},    {"QUERY", &Url::query},
      {"REF", &Url::fragment},        {"FILE", &Url::path},    {"PROTOCOL", &Url::protocol},
      {"AUTHORITY", &Url::authority}, {"USERINFO", &Url::user}};
  for (const auto& [name, member] : kParts) {
    if (part == name) return (*url).*member;
  }
  return std::nullopt;
}

Part QueryValue(Row& row, Text text, Text part, Text key) {
  const Part query = part == "QUERY" ? UrlPart(row, text, part) : std::nullopt;
  for (Text pair : absl::StrSplit(query.value_or(""), '&')) {
    if (const Part value = CutAt(pair, '='); value && pair == key) return value;
  }
  return std::nullopt;
}

Kernel BindParseUrl(Binder& binder) {
  return (binder.size() == 3 ? Simple<QueryValue>() : Simple<UrlPart>())(binder);
}

}  // namespace

Functions UrlFunctions() {
  return {
      {"parse_url", BindParseUrl},
      {"try_parse_url", Try(BindParseUrl)},
      {"try_url_decode", Try(Simple<Decode>())},
      {"url_decode", Simple<Decode>()},
      {"url_encode", Simple<Encode>()},
  };
}

}  // namespace tailrace
