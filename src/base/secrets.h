// Keeps secrets out of text that people and other programs will read. Thread-safe.
#pragma once

#include <string>
#include <string_view>

namespace tailrace {

inline constexpr std::string_view kRedacted = "*********(redacted)";

// Whether a setting's key, or a text, suggests that a secret comes with it.
bool MentionsSecret(std::string_view text);

// If the key names a secret, Redact hides the value from now on, wherever it turns up.
void NoteSetting(std::string_view key, std::string_view value);
// The same for each environment variable.
void NoteEnvironmentSecrets();

// Hides the noted secrets, and whatever has the form of one, such as a URL's password.
std::string Redact(std::string_view text);

}  // namespace tailrace
