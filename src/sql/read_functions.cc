#include "sql/read_functions.h"

#include <absl/strings/ascii.h>

#include "base/error.h"

namespace tailrace::sql {
namespace {

using Kind = Token::Kind;

std::string Constant(Tokens& tokens) {
  if (tokens.IsKind(Kind::kString)) return tokens.String();
  if (tokens.IsAny({"TRUE", "FALSE"})) return absl::AsciiStrToLower(tokens.Next().text);
  const std::string sign = tokens.Accept("-") ? "-" : "";
  if (!tokens.IsKind(Kind::kNumber)) tokens.FailSyntax("a string, a number, TRUE or FALSE");
  return sign + tokens.Next().text;
}

}  // namespace

ast::RelationPtr AcceptReadFunction(Tokens& tokens, bool streaming) {
  const bool reads_files = tokens.Accept("READ_FILES (");
  if (!reads_files && !tokens.Accept("READ_KAFKA (")) return nullptr;
  ReadSpec spec{.format = reads_files ? "read_files" : "kafka", .streaming = streaming};
  do {
    if (reads_files && spec.paths.empty() && !tokens.Is("=>", 1)) {
      spec.paths = {tokens.String()};
      continue;
    }
    const std::string key = tokens.Identifier();
    tokens.Expect("=>");
    spec.options.Set(key, Constant(tokens));
  } while (tokens.Accept(","));
  tokens.Expect(")");
  if (const auto servers = spec.options.Get("bootstrapServers"); servers && !reads_files) {
    spec.options.Erase("bootstrapServers");
    spec.options.Set("kafka.bootstrap.servers", *servers);
  }
  return ast::MakeRelation(ast::Read{std::move(spec)});
}

}  // namespace tailrace::sql
