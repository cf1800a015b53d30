// Functions on strings, which count in characters.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <utf8proc.h>

#include "functions/elements.h"
#include "functions/registry.h"
#include "functions/utf8.h"

namespace tailrace {
namespace {

int32_t CodePoint(Text character) {
  int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), std::ssize(character),
                   &code);
  return code;
}

void AppendCodePoint(int32_t code, std::string& out) {
  uint8_t bytes[4];
  out.append(bytes, bytes + utf8proc_encode_char(code, bytes));
}

bool IsCased(int32_t code) {
  return code > 0 && (utf8proc_islower(code) || utf8proc_isupper(code));
}

template <bool kUpper>
Text ChangeCase(Row& row, Text text) {
  constexpr int32_t kCapitalSigma = 0x3a3;
  constexpr int32_t kDottedCapitalI = 0x130;
  for (int32_t previous = 0; !text.empty();) {
    const Text character = FirstCharacters(text, 1);
    text.remove_prefix(character.size());
    const int32_t code =
        character.size() == 1 ? static_cast<signed char>(character[0]) : CodePoint(character);
    if (code < 0) {
      row.text += character;
    } else if (code < 0x80) {
      row.text += kUpper ? absl::ascii_toupper(code) : absl::ascii_tolower(code);
    } else if (kUpper) {
      // Case folding expands ß and the ligatures as upper-casing does.
      int32_t folded[4] = {code};
      const auto size = utf8proc_islower(code)
                            ? utf8proc_decompose_char(code, folded, 4, UTF8PROC_CASEFOLD, nullptr)
                            : 1;
      for (int i = 0; i < size; ++i) AppendCodePoint(utf8proc_toupper(folded[i]), row.text);
    } else if (code == kDottedCapitalI) {
      row.text += "i\u0307";
    } else if (code == kCapitalSigma && IsCased(previous) && !IsCased(CodePoint(text))) {
      row.text += "ς";
    } else {
      AppendCodePoint(utf8proc_tolower(code), row.text);
    }
    previous = code;
  }
  return row.text;
}

Text Substring(Row& /*row*/, Text text, int32_t position, int32_t length) {
  const int64_t start = position < 0 ? CountCharacters(text) + position : std::max(position - 1, 0);
  text.remove_prefix(FirstCharacters(text, start).size());
  return FirstCharacters(text, length + std::min<int64_t>(start, 0));
}

Bytes SubBytes(Row& /*row*/, Bytes bytes, int32_t position, int32_t length) {
  const int64_t start = position < 0 ? std::ssize(bytes) + position : std::max(position - 1, 0);
  return {bytes.substr(std::clamp<int64_t>(start, 0, std::ssize(bytes)),
                       std::max<int64_t>(length + std::min<int64_t>(start, 0), 0))};
}

Text Left(Row& /*row*/, Text text, int32_t count) { return FirstCharacters(text, count); }
Text Right(Row& /*row*/, Text text, int32_t count) {
  return text.substr(FirstCharacters(text, CountCharacters(text) - count).size());
}

template <bool kFront, bool kBack>
Text Trim(Row& /*row*/, Text text) {
  while (kFront && text.starts_with(' ')) text.remove_prefix(1);
  while (kBack && text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

template <bool kFront>
Text Pad(Row& row, Text text, int32_t length, Text filler) {
  int64_t missing = length - CountCharacters(text);
  if (missing <= 0 || filler.empty()) return FirstCharacters(text, length);
  CheckResultSize(missing, kMaxResultBytes / 4);
  if (!kFront) row.text = text;
  for (const int64_t step = std::max<int64_t>(CountCharacters(filler), 1); missing > 0;
       missing -= step) {
    row.text += FirstCharacters(filler, missing);
  }
  return kFront ? row.text += text : row.text;
}

Text RepeatText(Row& row, Text text, int32_t times) {
  CheckResultSize(std::ssize(text) * times, kMaxResultBytes);
  while (!text.empty() && times-- > 0) row.text += text;
  return row.text;
}

Text Replace(Row& row, Text text, Text from, Text to) {
  return row.text = absl::StrReplaceAll(text, {{from, to}});
}

int32_t Instr(Row& /*row*/, Text text, Text part) {
  const size_t found = text.find(part);
  return found == Text::npos ? 0 : static_cast<int32_t>(CountCharacters(text.substr(0, found))) + 1;
}

int32_t Length(Row& /*row*/, Text text) { return static_cast<int32_t>(CountCharacters(text)); }
int32_t ByteLength(Row& /*row*/, Text text) { return static_cast<int32_t>(text.size()); }
bool Contains(Row& /*row*/, Text text, Text part) { return text.contains(part); }
bool StartsWith(Row& /*row*/, Text text, Text part) { return text.starts_with(part); }
bool EndsWith(Row& /*row*/, Text text, Text part) { return text.ends_with(part); }

Bind ForTextOrBinary(const Bind& text, const Bind& binary) {
  return [=](Binder& binder) {
    return binder.size() > 0 && binder.id(0) == arrow::Type::BINARY ? binary(binder) : text(binder);
  };
}

Kernel Concat(Binder& binder) {
  if (binder.size() > 0 && binder.id(0) == arrow::Type::LIST) {
    return EachRow(binder, binder.Unify(), Binder::kMany, [](Row& row) {
      for (size_t arg = 0; arg < row.call.args.size(); ++arg) {
        for (const Value value : Elements(row.arg(arg)).values()) AppendElement(row, value);
      }
      row.out.EndList();
    });
  }
  bool binary = binder.size() > 0;
  for (int arg = 0; arg < binder.size(); ++arg) {
    binary &= binder.id(arg) == arrow::Type::BINARY;
    binder.Coerce(arg, arrow::utf8());
  }
  return EachRow(binder, binary ? arrow::binary() : arrow::utf8(), Binder::kMany, [](Row& row) {
    for (size_t arg = 0; arg < row.call.args.size(); ++arg) row.text += row.arg(arg).text();
    row.out.AppendString(row.text);
  });
}

Kernel ConcatWithSeparator(Binder& binder) {
  binder.ExpectArguments(1, Binder::kMany);
  for (int arg = 0; arg < binder.size(); ++arg) {
    binder.Coerce(arg, arg > 0 && binder.id(arg) == arrow::Type::LIST ? ArrayType(arrow::utf8())
                                                                      : arrow::utf8());
  }
  return EachRow(binder, arrow::utf8(), 1, [](Row& row) {
    Text separator;
    const auto add = [&](Value value) {
      if (value.null()) return;
      row.text.append(separator).append(value.text());
      separator = row.arg(0).text();
    };
    for (size_t arg = 1; arg < row.call.args.size(); ++arg) {
      const Value value = row.arg(arg);
      if (value.null() || value.array->type_id() != arrow::Type::LIST) {
        add(value);
      } else {
        std::ranges::for_each(Elements(value).values(), add);
      }
    }
    row.out.AppendString(row.text);
  });
}

}  // namespace

Functions StringFunctions() {
  const ArrayPtr all = IntConstant(INT32_MAX);
  return {
      {"concat ||", Concat},
      {"concat_ws", ConcatWithSeparator},
      {"contains", Simple<Contains>()},
      {"endswith", Simple<EndsWith>()},
      {"instr", Simple<Instr>()},
      {"left", Simple<Left>()},
      {"length len char_length character_length",
       ForTextOrBinary(Simple<Length>(), Simple<ByteLength>())},
      {"lower lcase", Simple<ChangeCase<false>>()},
      {"lpad", Simple<Pad<true>>({StringConstant(" ")})},
      {"ltrim", Simple<Trim<true, false>>()},
      {"octet_length", Simple<ByteLength>()},
      {"repeat", Simple<RepeatText>()},
      {"replace", Simple<Replace>({StringConstant("")})},
      {"right", Simple<Right>()},
      {"rpad", Simple<Pad<false>>({StringConstant(" ")})},
      {"rtrim", Simple<Trim<false, true>>()},
      {"startswith", Simple<StartsWith>()},
      {"substring substr", ForTextOrBinary(Simple<Substring>({all}), Simple<SubBytes>({all}))},
      {"trim btrim", Simple<Trim<true, true>>()},
      {"upper ucase", Simple<ChangeCase<true>>()},
  };
}

}  // namespace tailrace
