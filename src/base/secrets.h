#pragma once

#include <algorithm>
#include <string_view>

#include <absl/strings/match.h>

namespace tailrace {

// Whether a setting's key, or a text, suggests that a secret comes with it.
inline bool MentionsSecret(std::string_view text) {
  constexpr std::string_view kWords[] = {"secret",      "password",   "token",
                                         "accesskey",   "access.key", "access_key",
                                         "account.key", "jaas",       "connectionstring",
                                         "credential",  "user.info",  "keystore.key",
                                         "key.pem",     ".sas."};
  return std::ranges::any_of(kWords,
                             [&](auto word) { return absl::StrContainsIgnoreCase(text, word); });
}

}  // namespace tailrace
