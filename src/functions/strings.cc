// Functions on strings, which count in characters.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <utf8proc.h>

#include "functions/elements.h"
#include "functions/registry.h"
#include "functions/utf8.h"

namespace tailrace {
namespace {

bool IsCased(int32_t code) {
  return code > 0 && (utf8proc_islower(code) || utf8proc_isupper(code));
}

enum class Case : uint8_t { kLower, kUpper, kTitle };

template <Case kCase>
Text ChangeCase(Row& row, Text text) {
  constexpr int32_t kCapitalSigma = 0x3a3;
  constexpr int32_t kDottedCapitalI = 0x130;
  for (int32_t previous = ' '; !text.empty();) {
    const bool raises = kCase == Case::kUpper || (kCase == Case::kTitle && previous == ' ');
    const Text character = TakeCharacter(text);
    const int32_t code =
        character.size() == 1 ? static_cast<signed char>(character[0]) : CodePoint(character);
    if (code < 0) {
      row.text += character;
    } else if (code < 0x80) {
      row.text += raises ? absl::ascii_toupper(code) : absl::ascii_tolower(code);
    } else if (raises) {
      // Case folding expands ß and the ligatures as upper-casing does.
      int32_t folded[4] = {code};
      const auto size = utf8proc_islower(code)
                            ? utf8proc_decompose_char(code, folded, 4, UTF8PROC_CASEFOLD, nullptr)
                            : 1;
      if (kCase == Case::kTitle) folded[0] = utf8proc_totitle(folded[0]);
      for (int i = 0; i < size; ++i) {
        AppendCodePoint(kCase == Case::kUpper ? utf8proc_toupper(folded[i]) : folded[i], row.text);
      }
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

// `text` is not empty.
Text LastCharacter(Text text) {
  size_t start = text.size() - 1;
  while (start > 0 && !StartsCharacter(text[start])) --start;
  return text.substr(start);
}

// The characters to remove, if given, come before the text.
Bind Trim(bool front, bool back) {
  return [=](Binder& binder) {
    binder.ExpectArguments(1, 2);
    for (int arg = 0; arg < binder.size(); ++arg) binder.Coerce(arg, arrow::utf8());
    const auto trim = [=](Row&, Text unwanted, Text text) {
      while (front && !text.empty() && unwanted.contains(FirstCharacters(text, 1))) {
        text.remove_prefix(FirstCharacters(text, 1).size());
      }
      while (back && !text.empty() && unwanted.contains(LastCharacter(text))) {
        text.remove_suffix(LastCharacter(text).size());
      }
      return text;
    };
    if (binder.size() == 2) return Rows(binder, arrow::utf8(), trim);
    return Rows(binder, arrow::utf8(), [=](Row& row, Text text) { return trim(row, " ", text); });
  };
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

template <bool kFront>
Bytes PadBytes(Row& row, Bytes bytes, int32_t length, Bytes filler) {
  if (length < 0)
    Fail(ErrorKind::kRuntime, "INVALID_PARAMETER_VALUE.LENGTH", "Bytes cannot be padded to {}.",
         length);
  if (length <= std::ssize(bytes) || filler.empty()) return {bytes.substr(0, length)};
  CheckResultSize(length, kMaxResultBytes);
  while (row.text.size() < length) row.text += filler;
  row.text.resize(length - bytes.size());
  return {row.text.insert(kFront ? row.text.size() : 0, bytes)};
}

// Spark pads bytes as text only when it is given a string to pad with.
template <bool kFront>
Kernel BindPad(Binder& binder) {
  binder.ExpectArguments(2, 3);
  if (binder.id(0) == arrow::Type::BINARY &&
      (binder.size() == 2 || binder.id(2) == arrow::Type::BINARY)) {
    return Simple<PadBytes<kFront>>({StringConstant(std::string(1, 0))})(binder);
  }
  return Simple<Pad<kFront>>({StringConstant(" ")})(binder);
}

Text RepeatText(Row& row, Text text, int32_t times) {
  CheckResultSize(std::ssize(text) * times, kMaxResultBytes);
  while (!text.empty() && times-- > 0) row.text += text;
  return row.text;
}

Text Replace(Row& row, Text text, Text from, Text to) {
  if (from.empty()) return text;
  Text replacement;
  for (const Text piece : absl::StrSplit(text, from))
    AppendToResult(row.text, std::exchange(replacement, to), piece);
  return row.text;
}

int32_t Instr(Row& /*row*/, Text text, Text part) {
  const size_t found = text.find(part);
  return found == Text::npos ? 0 : static_cast<int32_t>(CountCharacters(text.substr(0, found))) + 1;
}

Kernel Locate(Binder& binder) {
  binder.ExpectArguments(2, 3);
  if (binder.size() == 2) binder.AddArgument(IntConstant(1));
  for (const int arg : {0, 1, 2}) binder.Coerce(arg, arg < 2 ? arrow::utf8() : arrow::int32());
  return EachRow(binder, arrow::int32(), 0, [](Row& row) {
    // A null start gives 0, whatever else is null.
    if (row.arg(2).null()) return row.out.AppendInteger(0);
    if (row.arg(0).null() || row.arg(1).null()) return row.out.AppendNull();
    const int64_t skipped = row.arg(2).integer() - 1;
    const Text part = row.arg(0).text();
    const Text text = row.arg(1).text();
    if (skipped < 0 || part.empty()) return row.out.AppendInteger(skipped < 0 ? 0 : 1);
    const int32_t found = Instr(row, text.substr(FirstCharacters(text, skipped).size()), part);
    row.out.AppendInteger(found == 0 ? 0 : skipped + found);
  });
}

Text SplitPart(Row& /*row*/, Text text, Text delimiter, int32_t position) {
  if (position == 0) {
    Fail(ErrorKind::kRuntime, "INVALID_INDEX_OF_ZERO",
         "The index 0 is invalid. The first part has the index 1, and the last -1.");
  }
  if (delimiter.empty()) return position == 1 || position == -1 ? text : "";
  const auto parts = absl::StrSplit(text, delimiter);
  int64_t index =
      position > 0 ? position - 1 : std::distance(parts.begin(), parts.end()) + position;
  for (const Text part : parts) {
    if (index-- == 0) return part;
  }
  return "";
}

// Matches of the delimiter may overlap.
Text SubstringIndex(Row& /*row*/, Text text, Text delimiter, int32_t count) {
  if (delimiter.empty() || count == 0) return "";
  size_t at = count > 0 ? Text::npos : text.size();
  for (int64_t left = std::abs(int64_t{count}); left > 0; --left) {
    if (count < 0 && at == 0) return text;
    at = count > 0 ? text.find(delimiter, at + 1) : text.rfind(delimiter, at - 1);
    if (at == Text::npos) return text;
  }
  return count > 0 ? text.substr(0, at) : text.substr(at + delimiter.size());
}

Text ReverseText(Row& row, Text text) {
  for (; !text.empty(); text.remove_suffix(LastCharacter(text).size())) {
    row.text += LastCharacter(text);
  }
  return row.text;
}

Kernel Reverse(Binder& binder) {
  binder.ExpectArguments(1, 1);
  if (binder.id(0) != arrow::Type::LIST) return Simple<ReverseText>()(binder);
  return EachRow(binder, binder.type(0), 1, [](Row& row) {
    const Elements elements(row.arg(0));
    for (int64_t i = elements.size() - 1; i >= 0; --i) AppendElement(row, elements[i]);
    row.out.EndList();
  });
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
      AppendToResult(row.text, separator, value.text());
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
      {"initcap", Simple<ChangeCase<Case::kTitle>>()},
      {"instr", Simple<Instr>()},
      {"left", Simple<Left>()},
      {"length len char_length character_length",
       ForTextOrBinary(Simple<Length>(), Simple<ByteLength>())},
      {"locate position", Locate},
      {"lower lcase", Simple<ChangeCase<Case::kLower>>()},
      {"lpad", BindPad<true>},
      {"ltrim", Trim(true, false)},
      {"octet_length", Simple<ByteLength>()},
      {"repeat", Simple<RepeatText>()},
      {"replace", Simple<Replace>({StringConstant("")})},
      {"reverse", Reverse},
      {"right", Simple<Right>()},
      {"rpad", BindPad<false>},
      {"rtrim", Trim(false, true)},
      {"split_part", Simple<SplitPart>()},
      {"startswith", Simple<StartsWith>()},
      {"substring substr", ForTextOrBinary(Simple<Substring>({all}), Simple<SubBytes>({all}))},
      {"substring_index", Simple<SubstringIndex>()},
      {"trim", Trim(true, true)},
      {"upper ucase", Simple<ChangeCase<Case::kUpper>>()},
  };
}

}  // namespace tailrace
