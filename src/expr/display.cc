// Expressions as text.
#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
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

// Calls that Spark does not name as they were written.
constexpr Spelling kSpellings[] = {
    {"!", 1, "(NOT {})"},
    {"!=", 2, "(NOT ({} = {}))"},
    {"#update_field", 2, "update_fields({}, dropfield())"},
    {"#update_field", 3, "update_fields({0}, WithField({2}))"},
    {"+", 1, "(+ {})"},
    {"-", 1, "(- {})"},
    {"<>", 2, "(NOT ({} = {}))"},
    {"==", 2, "({} = {})"},
    {"and", 2, "({} AND {})"},
    {"assert_true", 1, "assert_true({0}, '{0}' is not true!)"},
    {"ceil", 2, "ceil({}, {})"},
    {"current_database", 0, "current_schema()"},
    {"curdate", 0, "current_date()"},
    {"dateadd", 2, "date_add({}, {})"},
    {"div", 2, "({} div {})"},
    {"extract", 2, "extract({} FROM {})"},
    {"floor", 2, "floor({}, {})"},
    {"get_item", 2, "{}[{}]"},
    {"if", 3, "(IF({}, {}, {}))"},
    {"isnotnull", 1, "({} IS NOT NULL)"},
    {"isnull", 1, "({} IS NULL)"},
    {"like", 2, "{} LIKE {}"},
    {"log", 1, "LOG(E(), {})"},
    {"ltrim", 2, "TRIM(LEADING {} FROM {})"},
    {"mean", 1, "avg({})"},
    {"not", 1, "(NOT {})"},
    {"or", 2, "({} OR {})"},
    {"positive", 1, "(+ {})"},
    {"rtrim", 2, "TRIM(TRAILING {} FROM {})"},
    {"trim", 2, "TRIM(BOTH {} FROM {})"},
    {"unix_timestamp", 0, "unix_timestamp(current_timestamp(), yyyy-MM-dd HH:mm:ss)"},
    {"||", 2, "concat({}, {})"},
    {"~", 1, "~{}"},
};

// Functions whose names show a set number of arguments: their options are left out, and their
// defaults are put in.
struct Shown {
  std::string_view names;
  size_t args;
  std::string_view last_defaults;  // Separated by |.
};

constexpr Shown kShown[] = {
    {"aes_decrypt try_aes_decrypt", 5, "GCM|DEFAULT|"},
    {"aes_encrypt", 6, "GCM|DEFAULT||"},
    {"any_value approx_count_distinct first first_value from_avro from_csv from_json from_protobuf "
     "last last_value "
     "mode schema_of_csv schema_of_json shuffle to_csv to_json to_protobuf "
     "from_xml schema_of_xml to_xml",
     1},
    {"approx_percentile percentile_approx", 3, "10000"},
    {"bround round", 2, "0"},
    {"from_unixtime to_unix_timestamp unix_timestamp", 2, "yyyy-MM-dd HH:mm:ss"},
    {"lag lead", 3, "1|NULL"},
    {"listagg string_agg", 2, "NULL"},
    {"locate percentile position regexp_extract regexp_extract_all", 3, "1"},
    {"lpad rpad", 3, " "},
    {"make_dt_interval", 4, "0|0|0|0"},
    {"make_interval try_make_interval", 7, "0|0|0|0|0|0|0"},
    {"make_ym_interval", 2, "0|0"},
    {"mask", 5, "X|x|n|NULL"},
    {"months_between", 3, "true"},
    {"nth_value to_avro try_variant_get variant_get", 2},
    {"overlay", 4, "-1"},
    {"regexp_instr", 3, "0"},
    {"regexp_replace", 4, "1"},
    {"try_make_timestamp", 6},
    {"replace", 3, ""},
    {"sort_array", 2, "true"},
    {"split", 3, "-1"},
    {"str_to_map", 3, ",|:"},
    {"substr substring", 3, "2147483647"},
};

std::vector<std::string> ShownArguments(std::string_view name, std::vector<std::string> args) {
  for (const Shown& shown : kShown) {
    if (!std::ranges::contains(std::vector<std::string_view>(absl::StrSplit(shown.names, ' ')),
                               name))
      continue;
    const std::vector<std::string> defaults = absl::StrSplit(shown.last_defaults, '|');
    while (args.size() < shown.args && shown.args - args.size() <= defaults.size())
      args.push_back(*(defaults.end() - (shown.args - args.size())));
    args.resize(std::min(args.size(), shown.args));
  }
  return args;
}

constexpr std::string_view kUpperCaseNames[] = {
    "acos",        "acosh", "asin",  "asinh",  "atan",    "atan2", "atanh", "cbrt",    "ceil",
    "cos",         "cosh",  "cot",   "csc",    "degrees", "e",     "exp",   "expm1",   "floor",
    "hypot",       "log",   "log10", "log1p",  "log2",    "pi",    "power", "radians", "regexp",
    "regexp_like", "rlike", "sec",   "signum", "sin",     "sinh",  "sqrt",  "tan",     "tanh"};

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
                     fmt::join(ShownArguments(name, args), ", "));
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
  // Keys, and the options that can hold a registry's password, stay out of plans.
  if (expr.name.contains("aes_")) args.resize(1);
  if (expr.name.ends_with("_avro") || expr.name.ends_with("_protobuf"))
    args.resize(std::min<size_t>(args.size(), 2));
  // A result's name leaves out schemas and options, and a fingerprint must not.
  if (ShownArguments(expr.name, args).size() != args.size())
    return fmt::format("{}({})", expr.name, fmt::join(args, ", "));
  return CallDisplayName(expr.name, args);
}

}  // namespace tailrace
