// Bytes as text and text as bytes: Base64, hexadecimal and character sets.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arrow/util/utf8.h>
#include <fmt/format.h>
#include <iconv.h>

#include "functions/compiled.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

Kernel Base64(Binder& binder) {
  binder.ExpectArguments(1, 1);
  binder.Coerce(0, arrow::binary());
  constexpr size_t kBytesInMimeLine = 57;
  const size_t line = binder.settings.conf.GetBool("spark.sql.chunkBase64String.enabled", true)
                          ? kBytesInMimeLine
                          : INT32_MAX;
  return Rows(binder, arrow::utf8(), [line](Row& row, Bytes bytes) -> Text {
    for (size_t done = 0; done < bytes.size(); done += line) {
      row.text.append(done > 0 ? "\r\n" : "").append(absl::Base64Escape(bytes.substr(done, line)));
    }
    return row.text;
  });
}

// As MIME has it, characters outside the alphabet are skipped.
Bytes Unbase64(Row& row, Text text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return !absl::ascii_isalnum(c) && !Text("+/=").contains(c); });
  // Padding beyond what is needed is skipped too, unless none is needed.
  while (digits.size() % 4 != 0 && digits.ends_with("==")) digits.pop_back();
  if (!absl::Base64Unescape(digits, &row.text)) {
    Fail(ErrorKind::kIllegalArgument, "CONVERSION_INVALID_INPUT",
         "The argument of `unbase64` is not Base64: it is cut short or wrongly padded.");
  }
  return {row.text};
}

Text HexOfBytes(Row& row, Bytes bytes) {
  return row.text = absl::AsciiStrToUpper(absl::BytesToHexString(bytes));
}
Text HexOfNumber(Row& row, int64_t value) {
  return row.text = fmt::format("{:X}", static_cast<uint64_t>(value));
}

Kernel Hex(Binder& binder) {
  binder.ExpectArguments(1, 1);
  if (IsNumeric(*binder.type(0))) return Simple<HexOfNumber>()(binder);
  if (binder.id(0) != arrow::Type::BINARY) binder.Coerce(0, arrow::utf8());
  return Simple<HexOfBytes>()(binder);
}

std::optional<Bytes> Unhex(Row& row, Text text) {
  if (!absl::HexStringToBytes(std::string(text.size() % 2, '0').append(text), &row.text)) return {};
  return Bytes{row.text};
}

// Between UTF-8 and one of the character sets that Spark allows.
template <bool kEncodes>
class Transcoder {
 public:
  explicit Transcoder(Text name) : name_(absl::AsciiStrToUpper(name)) {
    constexpr Text kNames[] = {"ISO-8859-1", "US-ASCII", "UTF-16", "UTF-16BE",
                               "UTF-16LE",   "UTF-32",   "UTF-8"};
    if (!std::ranges::contains(kNames, name_)) {
      Fail(ErrorKind::kIllegalArgument, "INVALID_PARAMETER_VALUE.CHARSET",
           "The character set '{}' is none of ISO-8859-1, US-ASCII, UTF-8, UTF-16, UTF-16BE, "
           "UTF-16LE and UTF-32.",
           name);
    }
    arrow::util::InitializeUTF8();
    // Java's byte order is big-endian unless a mark says otherwise. iconv's depends on the machine.
    if (name_ == "UTF-16") mark_ = "\xfe\xff";
    if (name_ == "UTF-32") mark_ = Text("\0\0\xfe\xff", 4);
    usual_ = Open(mark_.empty() ? name_ : name_ + "BE");
    if (!mark_.empty()) little_endian_ = Open(name_ + "LE");
  }

  Text Convert(Text input, std::string& out) const {
    if (input.empty() || (name_ == "UTF-8" && arrow::util::ValidateUTF8(input))) return input;
    iconv_t converter = usual_.get();
    if (kEncodes) {
      if (name_ == "UTF-16") out = mark_;
    } else if (input.starts_with(mark_)) {
      input.remove_prefix(mark_.size());
    } else if (input.starts_with(std::string(mark_.rbegin(), mark_.rend()))) {
      input.remove_prefix(mark_.size());
      converter = little_endian_.get();
    }
    size_t unread = input.size();
    size_t room = 4 * unread;
    out.resize(out.size() + room);
    char* from = const_cast<char*>(input.data());
    char* to = out.data() + out.size() - room;
    if (iconv(converter, &from, &unread, &to, &room) != 0) {
      Fail(ErrorKind::kRuntime, "MALFORMED_CHARACTER_CODING",
           "`{}` met a value that is not valid in {}.", kEncodes ? "encode" : "decode", name_);
    }
    return {out.data(), to};
  }

 private:
  using Converter = std::shared_ptr<std::remove_pointer_t<iconv_t>>;

  static Converter Open(const std::string& name) {
    iconv_t opened =
        kEncodes ? iconv_open(name.c_str(), "UTF-8") : iconv_open("UTF-8", name.c_str());
    TAILRACE_CHECK(reinterpret_cast<intptr_t>(opened) != -1);
    return {opened, iconv_close};
  }

  std::string name_;
  Text mark_;
  Converter usual_;
  Converter little_endian_;
};

Bytes Encode(Row& row, Text text, Text charset) {
  return {Compiled<Transcoder<true>>(charset).Convert(text, row.text)};
}
Text DecodeBytes(Row& row, Bytes bytes, Text charset) {
  return Compiled<Transcoder<false>>(charset).Convert(bytes, row.text);
}

// Unlike unbase64, it allows only Base64's own characters and white space.
bool DecodeStrictBase64(Text text, std::string& out) {
  std::string digits(text);
  std::erase_if(digits, absl::ascii_isspace);
  return !digits.contains('.') && absl::Base64Unescape(digits, &out);
}

Kernel ToBinary(Binder& binder) {
  binder.ExpectArguments(1, 2);
  if (binder.size() == 1) binder.AddArgument(StringConstant("hex"));
  binder.Coerce(0, arrow::utf8());
  const std::string format = absl::AsciiStrToLower(binder.ConstantString(1));
  if (format != "hex" && format != "base64" && format != "utf-8" && format != "utf8") {
    binder.FailTypes("INVALID_ARG_VALUE", "the format must be hex, base64 or utf-8");
  }
  return Rows(binder, arrow::binary(), [format](Row& row, Text text, Text) -> std::optional<Bytes> {
    if (format[0] == 'u') return Bytes{text};
    if (format[0] == 'h' ? Unhex(row, text).has_value() : DecodeStrictBase64(text, row.text))
      return Bytes{row.text};
    if (row.mode == ErrorMode::kTry) return std::nullopt;
    Fail(ErrorKind::kIllegalArgument, "CONVERSION_INVALID_INPUT",
         "A value is not {}. Use `try_to_binary` to get NULL instead.", format);
  });
}

}  // namespace

Functions EncodingFunctions() {
  return {
      {"base64", Base64},
      {"decode", Simple<DecodeBytes>()},
      {"encode", Simple<Encode>()},
      {"hex", Hex},
      {"to_binary", ToBinary},
      {"try_to_binary", Try(ToBinary)},
      {"unbase64", Simple<Unbase64>()},
      {"unhex", Simple<Unhex>()},
  };
}

}  // namespace tailrace
