#include "sql/parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "sql/query_parser.h"

namespace tailrace::sql {
namespace {

using Kind = Token::Kind;

class StatementParser {
 public:
  StatementParser(Tokens& tokens, const Settings& settings, const Parameters& parameters)
      : tokens_(tokens), queries_(tokens, settings, parameters) {}

  Statement Parse() {
    if (queries_.AtQuery()) return Query{queries_.Query()};
    if (tokens_.Accept("CREATE")) return Create();
    if (tokens_.Accept("DROP")) return ParseDrop();
    if (tokens_.Accept("INSERT")) return ParseInsert();
    if (tokens_.Accept("SET TIME ZONE")) return Set{"spark.sql.session.timeZone", tokens_.String()};
    if (tokens_.Accept("SET")) return ParseSet();
    if (tokens_.Accept("RESET")) return Set{.key = tokens_.Rest(), .reset = true};
    if (tokens_.Accept("SHOW DATABASES") || tokens_.Accept("SHOW SCHEMAS")) return ShowDatabases{};
    if (tokens_.Accept("SHOW TABLES")) {
      return ShowTables{tokens_.Accept("IN") || tokens_.Accept("FROM") ? tokens_.Name()
                                                                       : ast::Name()};
    }
    if (tokens_.Accept("REFRESH TABLE")) return Refresh{tokens_.Name()};
    if (tokens_.Accept("USE")) {
      if (tokens_.IsName(1)) AcceptDatabase();
      return Use{tokens_.Name()};
    }
    if (tokens_.Accept("EXPLAIN")) {
      if (tokens_.IsAny({"EXTENDED", "FORMATTED", "COST"})) tokens_.Next();
      return Explain{queries_.Query()};
    }
    if (tokens_.IsAny({"DESCRIBE", "DESC"}) &&
        !(tokens_.IsAny({"HISTORY", "DETAIL", "EXTENDED"}, 1) && tokens_.IsName(2))) {
      tokens_.Next();
      if (tokens_.Accept("QUERY") || (!tokens_.Accept("TABLE") && queries_.AtQuery())) {
        return Describe{queries_.Query()};
      }
      return Describe{ast::MakeRelation(ast::Table{tokens_.Name()})};
    }
    if (tokens_.IsAny({"ALTER",   "ANALYZE",  "CACHE",   "CALL",     "COMMENT",
                       "DECLARE", "DELETE",   "DESC",    "DESCRIBE", "MERGE",
                       "MSCK",    "OPTIMIZE", "REFRESH", "REPLACE",  "RESTORE",
                       "SHOW",    "TRUNCATE", "UNCACHE", "UPDATE",   "VACUUM"})) {
      RefuseStatement("");
    }
    tokens_.FailSyntax("a statement");
  }

 private:
  [[noreturn]] void RefuseStatement(std::string_view begun) {
    const bool two_words = begun.empty() && tokens_.IsKind(Kind::kWord, 1);
    Refuse(fmt::format("the statement {}{}{}", begun, absl::AsciiStrToUpper(tokens_.Peek().text),
                       two_words ? " " + tokens_.Peek(1).text : ""));
  }

  bool AcceptDatabase() { return tokens_.Accept("DATABASE") || tokens_.Accept("SCHEMA"); }

  Statement Create() {
    const bool replace = tokens_.Accept("OR REPLACE");
    if (tokens_.Accept("TEMPORARY VIEW") || tokens_.Accept("TEMP VIEW")) {
      CreateTempView view{tokens_.Identifier(), replace};
      ast::Rename rename;
      if (tokens_.Is("(")) rename.columns = tokens_.IdentifierList();
      tokens_.Expect("AS");
      rename.input = queries_.Query();
      view.query = ast::MakeRelation(std::move(rename));
      return view;
    }
    if (replace) RefuseStatement("CREATE OR REPLACE ");
    if (tokens_.Accept("TABLE")) return ParseCreateTable();
    if (!AcceptDatabase()) RefuseStatement("CREATE ");
    const bool if_not_exists = tokens_.Accept("IF NOT EXISTS");
    return CreateDatabase{tokens_.Name(), if_not_exists};
  }

  CreateTable ParseCreateTable() {
    CreateTable table;
    table.if_not_exists = tokens_.Accept("IF NOT EXISTS");
    table.name = tokens_.Name();
    if (tokens_.Accept("(")) {
      table.schema = tokens_.Columns();
      tokens_.Expect(")");
    }
    while (true) {
      if (tokens_.Accept("USING")) {
        table.format = absl::AsciiStrToLower(tokens_.Identifier());
      } else if (tokens_.Accept("OPTIONS (")) {
        do {
          const std::string key =
              tokens_.IsName() ? absl::StrJoin(tokens_.Name(), ".") : tokens_.Next().text;
          tokens_.Accept("=");
          table.options.Set(key, tokens_.Next().text);
        } while (tokens_.Accept(","));
        tokens_.Expect(")");
      } else if (tokens_.Accept("PARTITIONED BY")) {
        table.partition_by = tokens_.IdentifierList();
      } else if (tokens_.Accept("LOCATION")) {
        table.location = tokens_.String();
      } else if (tokens_.IsAny(
                     {"TBLPROPERTIES", "COMMENT", "CLUSTER", "CLUSTERED", "LIKE", "STORED"})) {
        RefuseStatement("CREATE TABLE with ");
      } else {
        if (tokens_.Accept("AS")) table.query = queries_.Query();
        return table;
      }
    }
  }

  Drop ParseDrop() {
    Drop drop{Drop::Kind::kTable};
    if (tokens_.Accept("VIEW")) {
      drop.kind = Drop::Kind::kView;
    } else if (AcceptDatabase()) {
      drop.kind = Drop::Kind::kDatabase;
    } else if (!tokens_.Accept("TABLE")) {
      RefuseStatement("DROP ");
    }
    drop.if_exists = tokens_.Accept("IF EXISTS");
    drop.name = tokens_.Name();
    drop.cascade = drop.kind == Drop::Kind::kDatabase && tokens_.Accept("CASCADE");
    return drop;
  }

  Insert ParseInsert() {
    Insert insert{.overwrite = tokens_.Accept("OVERWRITE")};
    if (!insert.overwrite) tokens_.Expect("INTO");
    tokens_.Accept("TABLE");
    insert.table = tokens_.Name();
    if (tokens_.IsAny({"PARTITION", "BY"}) || (tokens_.Is("(") && !tokens_.Is("SELECT", 1))) {
      Refuse("INSERT with a column list, BY NAME or PARTITION");
    }
    insert.query = queries_.Query();
    return insert;
  }

  Set ParseSet() {
    const std::string rest = tokens_.Rest();
    const size_t equals = rest.find('=');
    Set set{std::string(absl::StripAsciiWhitespace(std::string_view(rest).substr(0, equals)))};
    if (equals != std::string::npos)
      set.value = absl::StripAsciiWhitespace(rest.substr(equals + 1));
    return set;
  }

  Tokens& tokens_;
  QueryParser queries_;
};

}  // namespace

Statement ParseStatement(std::string_view text, const Settings& settings,
                         const Parameters& parameters) {
  Tokens tokens(text);
  Statement statement = StatementParser(tokens, settings, parameters).Parse();
  tokens.ExpectEnd();
  return statement;
}

ast::ExprPtr ParseExpression(std::string_view text, const Settings& settings) {
  Tokens tokens(text);
  ast::ExprPtr expr = ExpressionParser(tokens, settings, {}).NamedExpression();
  tokens.ExpectEnd();
  return expr;
}

ast::Name ParseTableName(std::string_view text) {
  Tokens tokens(text);
  ast::Name name = tokens.Name();
  tokens.ExpectEnd();
  return name;
}

ast::Name ParseColumnName(std::string_view text) {
  ast::Name name(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (quoted && text.substr(i).starts_with("``")) {
      name.back().push_back(text[i++]);
    } else if (text[i] == '`') {
      quoted = !quoted;
    } else if (text[i] == '.' && !quoted) {
      name.emplace_back();
    } else {
      name.back().push_back(text[i]);
    }
  }
  if (quoted) {
    FailAnalysis("INVALID_ATTRIBUTE_NAME_SYNTAX", "The column name {} has an unclosed backtick.",
                 text);
  }
  return name;
}

std::vector<std::string> TakeStatements(std::string& script) {
  std::vector<std::string> statements;
  std::optional<size_t> begin;
  size_t taken = 0;
  for (const Token& token : Tokenize(script)) {
    if (token.kind != Kind::kSymbol || token.text != ";") {
      begin = begin.value_or(token.begin);
      continue;
    }
    if (begin) statements.push_back(script.substr(*begin, token.begin - *begin));
    begin.reset();
    taken = token.end;
  }
  script.erase(0, taken);
  return statements;
}

}  // namespace tailrace::sql
