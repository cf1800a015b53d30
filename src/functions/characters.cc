// Functions that look at each character of a string.

#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arrow/util/utf8.h>

#include "base/json.h"
#include "functions/compiled.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "functions/utf8.h"

namespace tailrace {
namespace {

int32_t Ascii(Row& /*row*/, Text text) { return text.empty() ? 0 : CodePoint(text); }

Text Chr(Row& row, int64_t code) {
  if (code >= 0) AppendCodePoint(static_cast<int32_t>(code & 0xff), row.text);
  return row.text;
}

// Made from the characters to replace, a byte that is not UTF-8, and their replacements.
struct Translation {
  explicit Translation(Text key) {
    auto [from, to] = std::pair<Text, Text>(absl::StrSplit(key, '\xff'));
    while (!from.empty()) {
      const Text character = TakeCharacter(from);
      starts[static_cast<uint8_t>(character[0])] = true;
      replacements.emplace(character, TakeCharacter(to));
    }
  }
  std::array<bool, 256> starts{};
  absl::flat_hash_map<std::string, std::string> replacements;
};

Text Translate(Row& row, Text text, Text from, Text to) {
  const auto& table = Compiled<Translation>(row.text.assign(from).append("\xff").append(to));
  row.text.clear();
  while (!text.empty()) {
    const Text character = TakeCharacter(text);
    const auto found = table.starts[static_cast<uint8_t>(character[0])]
                           ? table.replacements.find(character)
                           : table.replacements.end();
    row.text += found == table.replacements.end() ? character : Text(found->second);
  }
  return row.text;
}

// The arguments after the text stand for capitals, small letters, digits and the rest.
Kernel Mask(Binder& binder) {
  binder.ExpectArguments(1, 5);
  const std::array defaults = {StringConstant("X"), StringConstant("x"), StringConstant("n"),
                               NullArray(arrow::utf8(), 1)};
  while (binder.size() < 5) binder.AddArgument(defaults[binder.size() - 1]);
  std::array<std::string, 4> masks;
  for (int arg = 0; arg < 5; ++arg) {
    binder.Coerce(arg, arrow::utf8());
    if (arg == 0 || (binder.Constant(arg) && binder.Constant(arg)->IsNull(0))) continue;
    masks[arg - 1] = binder.ConstantString(arg);
    if (CountCharacters(masks[arg - 1]) != 1)
      binder.FailTypes("INPUT_SIZE_NOT_ONE", "a mask is one character");
  }
  return EachRow(binder, arrow::utf8(), 1, [masks](Row& row) {
    for (Text text = row.arg(0).text(); !text.empty();) {
      const Text character = TakeCharacter(text);
      const utf8proc_category_t category = utf8proc_category(CodePoint(character));
      const std::string& mask = masks[category == UTF8PROC_CATEGORY_LU   ? 0
                                      : category == UTF8PROC_CATEGORY_LL ? 1
                                      : category == UTF8PROC_CATEGORY_ND ? 2
                                                                         : 3];
      row.text += mask.empty() ? character : Text(mask);
    }
    row.out.AppendString(row.text);
  });
}

int32_t Levenshtein(Row& /*row*/, Text a, Text b, int32_t threshold) {
  thread_local std::vector<int32_t> codes;
  thread_local std::vector<int32_t> costs;
  if (Int128{std::ssize(a)} * std::ssize(b) > Int128{1} << 32) {
    Fail(ErrorKind::kRuntime, "EXCEED_LIMIT_LENGTH",
         "The lengths of `levenshtein`'s texts multiply to more than the limit of 2^32.");
  }
  codes.clear();
  while (!a.empty()) codes.push_back(CodePoint(TakeCharacter(a)));
  costs.resize(codes.size() + 1);
  std::ranges::iota(costs, 0);
  while (!b.empty()) {
    const int32_t code = CodePoint(TakeCharacter(b));
    int32_t diagonal = costs[0]++;
    for (size_t i = 0; i < codes.size(); ++i) {
      const int32_t best =
          std::min({costs[i] + 1, costs[i + 1] + 1, diagonal + (codes[i] != code)});
      diagonal = std::exchange(costs[i + 1], best);
    }
  }
  return costs.back() > threshold ? -1 : costs.back();
}

Text Soundex(Row& row, Text text) {
  // By letter. A 0 parts equal sounds and a 7 does not; neither is written.
  constexpr Text kSounds = "01230127022455012623017202";
  const auto sound = [&](char c) {
    return absl::ascii_isalpha(c) ? kSounds[absl::ascii_toupper(c) - 'A'] : '0';
  };
  if (text.empty() || !absl::ascii_isalpha(text[0])) return text;
  row.text = absl::ascii_toupper(text[0]);
  char last = sound(text[0]);
  for (const char c : text.substr(1)) {
    if (sound(c) == '7') continue;
    if (sound(c) != '0' && sound(c) != last) row.text += sound(c);
    last = sound(c);
  }
  row.text.resize(4, '0');
  return row.text;
}

int32_t FindInSet(Row& /*row*/, Text wanted, Text list) {
  int32_t position = 1;
  for (const Text item : absl::StrSplit(list, ',')) {
    if (item == wanted) return position;
    ++position;
  }
  return 0;
}

Kernel Elt(Binder& binder) {
  binder.ExpectArguments(2, Binder::kMany);
  binder.Coerce(0, arrow::int32());
  bool binary = true;
  for (int arg = 1; arg < binder.size(); ++arg) binary &= binder.id(arg) == arrow::Type::BINARY;
  for (int arg = 1; !binary && arg < binder.size(); ++arg) binder.Coerce(arg, arrow::utf8());
  return EachRow(binder, binder.type(1), 1, [](Row& row) {
    const int64_t index = row.arg(0).integer();
    if (index >= 1 && index < std::ssize(row.call.args)) return row.Copy(row.arg(index));
    row.Reject(ErrorKind::kArrayIndex, "INVALID_ARRAY_INDEX", "`elt` has no choice {}.", index);
    row.out.AppendNull();
  });
}

bool Luhn(Row& /*row*/, Text digits) {
  int64_t sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    if (!absl::ascii_isdigit(digits[i])) return false;
    const int value = (digits[i] - '0') * ((digits.size() - i) % 2 == 0 ? 2 : 1);
    sum += (value / 10) + (value % 10);
  }
  return !digits.empty() && sum % 10 == 0;
}

bool IsValid(Row& /*row*/, Text text) {
  [[maybe_unused]] static const bool kReady = (arrow::util::InitializeUTF8(), true);
  return arrow::util::ValidateUTF8(text);
}

Text MakeValid(Row& row, Text text) {
  return IsValid(row, text) ? text : row.text = ValidText(text);
}

std::optional<Text> Validate(Row& row, Text text) {
  if (IsValid(row, text)) return text;
  if (row.mode == ErrorMode::kTry) return std::nullopt;
  Fail(ErrorKind::kIllegalArgument, "INVALID_UTF8_STRING", "A string is not valid UTF-8.");
}

}  // namespace

Functions CharacterFunctions() {
  return {
      {"ascii", Simple<Ascii>()},
      {"chr char", Simple<Chr>()},
      {"elt", Elt},
      {"find_in_set", Simple<FindInSet>()},
      {"is_valid_utf8", Simple<IsValid>()},
      {"levenshtein", Simple<Levenshtein>({IntConstant(INT32_MAX)})},
      {"luhn_check", Simple<Luhn>()},
      {"make_valid_utf8", Simple<MakeValid>()},
      {"mask", Mask},
      {"soundex", Simple<Soundex>()},
      {"translate", Simple<Translate>()},
      {"try_validate_utf8", Try(Simple<Validate>())},
      {"validate_utf8", Simple<Validate>()},
  };
}

}  // namespace tailrace
