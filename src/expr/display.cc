// Expressions as text.
#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/array/array_base.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "expr/expr.h"
#include "functions/kernel.h"
#include "types/text.h"

namespace tailrace {
namespace {

struct Spelling {
  std::string_view name;
  size_t args;
  std::string_view format;
};

// Calls that Spark does not name as they were written, often because it adds a default argument.
constexpr Spelling kSpellings[] = {
    {"!", 1, "(NOT {})"},
    {"!=", 2, "(NOT ({} = {}))"},
    {"+", 1, "(+ {})"},
    {"-", 1, "(- {})"},
    {"<>", 2, "(NOT ({} = {}))"},
    {"==", 2, "({} = {})"},
    {"and", 2, "({} AND {})"},
    {"bround", 1, "bround({}, 0)"},
    {"ceil", 2, "ceil({}, {})"},
    {"div", 2, "({} div {})"},
    {"extract", 2, "extract({} FROM {})"},
    {"floor", 2, "floor({}, {})"},
    {"from_avro", 2, "from_avro({})"},
    {"from_avro", 3, "from_avro({})"},
    {"from_json", 2, "from_json({})"},
    {"from_json", 3, "from_json({})"},
    {"from_unixtime", 1, "from_unixtime({}, yyyy-MM-dd HH:mm:ss)"},
    {"get_item", 2, "{}[{}]"},
    {"if", 3, "(IF({}, {}, {}))"},
    {"isnotnull", 1, "({} IS NOT NULL)"},
    {"isnull", 1, "({} IS NULL)"},
    {"like", 2, "{} LIKE {}"},
    {"locate", 2, "locate({}, {}, 1)"},
    {"log", 1, "LOG(E(), {})"},
    {"lpad", 2, "lpad({}, {},  )"},
    {"ltrim", 2, "TRIM(LEADING {} FROM {})"},
    {"months_between", 2, "months_between({}, {}, true)"},
    {"not", 1, "(NOT {})"},
    {"or", 2, "({} OR {})"},
    {"position", 2, "position({}, {}, 1)"},
    {"regexp_extract", 2, "regexp_extract({}, {}, 1)"},
    {"regexp_replace", 3, "regexp_replace({}, {}, {}, 1)"},
    {"round", 1, "round({}, 0)"},
    {"rpad", 2, "rpad({}, {},  )"},
    {"rtrim", 2, "TRIM(TRAILING {} FROM {})"},
    {"sort_array", 1, "sort_array({}, true)"},
    {"split", 2, "split({}, {}, -1)"},
    {"str_to_map", 1, "str_to_map({}, ,, :)"},
    {"str_to_map", 2, "str_to_map({}, {}, :)"},
    {"substr", 2, "substr({}, {}, 2147483647)"},
    {"substring", 2, "substring({}, {}, 2147483647)"},
    {"to_avro", 3, "to_avro({}, {})"},
    {"to_json", 2, "to_json({})"},
    {"trim", 2, "TRIM(BOTH {} FROM {})"},
    {"unix_timestamp", 0, "unix_timestamp(current_timestamp(), yyyy-MM-dd HH:mm:ss)"},
    {"unix_timestamp", 1, "unix_timestamp({}, yyyy-MM-dd HH:mm:ss)"},
    {"||", 2, "concat({}, {})"},
    {"~", 1, "~{}"},
};

constexpr std::string_view kUpperCaseNames[] = {
    "acos",  "acosh",  "asin",  "asinh", "atan",    "atan2", "atanh", "cbrt",    "ceil",
    "cos",   "cosh",   "cot",   "csc",   "degrees", "e",     "exp",   "expm1",   "floor",
    "hypot", "log",    "log10", "log1p", "log2",    "pi",    "power", "radians", "rlike",
    "sec",   "signum", "sin",   "sinh",  "sqrt",    "tan",   "tanh"};

std::string LiteralText(const arrow::Array& value, absl::TimeZone zone) {
  if (value.IsNull(0)) return "NULL";
  if (value.type_id() == arrow::Type::BINARY) {
    return fmt::format("X'{}'", absl::AsciiStrToUpper(absl::BytesToHexString(StringAt(value, 0))));
  }
  std::string text;
  AppendText(value, 0, zone, TextStyle::kCast, text);
  const bool is_datetime =
      value.type_id() == arrow::Type::DATE32 || value.type_id() == arrow::Type::TIMESTAMP;
  return is_datetime ? fmt::format("{} '{}'", SqlName(*value.type()), text) : text;
}

}  // namespace

std::string CallDisplayName(std::string_view name, const std::vector<std::string>& args) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.name != name || spelling.args != args.size()) continue;
    const auto arg = [&](size_t i) { return i < args.size() ? args[i] : ""; };
    return fmt::format(fmt::runtime(spelling.format), arg(0), arg(1), arg(2));
  }
  if (args.size() == 2 && !name.empty() && !absl::ascii_isalpha(name[0])) {
    return fmt::format("({} {} {})", args[0], name, args[1]);
  }
  if (name == "in" && !args.empty()) {
    return fmt::format("({} IN ({}))", args[0], fmt::join(args.begin() + 1, args.end(), ", "));
  }
  if (name == "when") {
    std::string text = "CASE";
    for (size_t i = 0; i + 1 < args.size(); i += 2)
      text += fmt::format(" WHEN {} THEN {}", args[i], args[i + 1]);
    return text + (args.size() % 2 == 1 ? " ELSE " + args.back() : "") + " END";
  }
  return fmt::format("{}({})",
                     std::ranges::contains(kUpperCaseNames, name) ? absl::AsciiStrToUpper(name)
                                                                  : std::string(name),
                     fmt::join(args, ", "));
}

std::string LiteralDisplayName(const arrow::Array& value, const Settings& settings) {
  return LiteralText(value, settings.zone);
}

std::string ToString(const Expr& expr) {
  if (expr.kind == Expr::Kind::kColumn) return expr.name;
  if (expr.kind == Expr::Kind::kLiteral) {
    const std::string text = LiteralText(*expr.value, absl::UTCTimeZone());
    if (expr.type->id() != arrow::Type::STRING || expr.value->IsNull(0)) return text;
    return fmt::format("'{}'", absl::StrReplaceAll(text, {{"'", "''"}}));
  }
  std::vector<std::string> args;
  for (const ExprPtr& arg : expr.args) args.push_back(ToString(*arg));
  if (expr.name == "cast") {
    return fmt::format("{}CAST({} AS {})", expr.kernel->mode == ErrorMode::kTry ? "TRY_" : "",
                       args[0], SqlName(*expr.type));
  }
  if (expr.name == "get_field" && expr.args[1]->value) {
    const auto position = static_cast<int>(IntegerAt(*expr.args[1]->value, 0));
    return fmt::format("{}.{}", args[0], expr.args[0]->type->field(position)->name());
  }
  // A result's name leaves out their schema and options, and a fingerprint must not.
  // The Avro functions' options can hold a registry's password.
  if (expr.name.ends_with("_avro")) args.resize(std::min<size_t>(args.size(), 2));
  if (expr.name.ends_with("_json") || expr.name.ends_with("_avro"))
    return fmt::format("{}({})", expr.name, fmt::join(args, ", "));
  return CallDisplayName(expr.name, args);
}

}  // namespace tailrace
