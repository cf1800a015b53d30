#include "sql/parser.h"

#include <absl/strings/ascii.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "sql/table_commands.h"

namespace tailrace::sql {
namespace {

using Kind = Token::Kind;

class StatementParser {
 public:
  StatementParser(Tokens& tokens, const Settings& settings, const Parameters& parameters)
      : tokens_(tokens), queries_(tokens, settings, parameters) {}

  Statement Parse() {
    if (queries_.AtQuery()) return Query{queries_.Query()};
    if (auto command = AcceptTableCommand(tokens_, queries_)) return std::move(*command);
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
    if (tokens_.Accept("REFRESH TABLE") || tokens_.Accept("CACHE TABLE") ||
        tokens_.Accept("UNCACHE TABLE"))
      return Refresh{tokens_.Name()};
    if (tokens_.Accept("USE")) {
      if (tokens_.IsName(1)) AcceptDatabase();
      return Use{tokens_.Name()};
    }
    if (tokens_.Accept("EXPLAIN")) {
      if (tokens_.IsAny({"EXTENDED", "FORMATTED", "COST"})) tokens_.Next();
      return Explain{queries_.Query()};
    }
    if (tokens_.IsAny({"DESCRIBE", "DESC"}) && !(tokens_.Is("EXTENDED", 1) && tokens_.IsName(2))) {
      tokens_.Next();
      if (tokens_.Accept("QUERY") || (!tokens_.Accept("TABLE") && queries_.AtQuery())) {
        return Describe{queries_.Query()};
      }
      return Describe{ast::MakeRelation(ast::Table{tokens_.Name()})};
    }
    if (tokens_.IsAny({"ADD",     "ALTER",   "ANALYZE", "BEGIN",   "CACHE", "CALL",   "CLEAR",
                       "COMMENT", "DECLARE", "DESC",    "EXECUTE", "FROM",  "LOAD",   "DESCRIBE",
                       "MSCK",    "REFRESH", "REPLACE", "RESTORE", "SHOW",  "UNCACHE"})) {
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
    using enum CreateView::Kind;
    if (tokens_.Accept("VIEW")) return ParseCreateView(kStored, replace);
    if (tokens_.Accept("TEMPORARY VIEW") || tokens_.Accept("TEMP VIEW"))
      return ParseCreateView(kTemporary, replace);
    if (tokens_.Accept("GLOBAL TEMPORARY VIEW") || tokens_.Accept("GLOBAL TEMP VIEW"))
      return ParseCreateView(kGlobal, replace);
    if (tokens_.Accept("TABLE")) return ParseCreateTable(replace);
    if (replace) RefuseStatement("CREATE OR REPLACE ");
    if (!AcceptDatabase()) RefuseStatement("CREATE ");
    const bool if_not_exists = tokens_.Accept("IF NOT EXISTS");
    return CreateDatabase{tokens_.Name(), if_not_exists};
  }

  CreateView ParseCreateView(CreateView::Kind kind, bool replace) {
    CreateView view{
        .kind = kind, .replace = replace, .if_not_exists = tokens_.Accept("IF NOT EXISTS")};
    view.name = tokens_.Name();
    const bool has_types = tokens_.Is("(") && !tokens_.IsAny({",", ")", "COMMENT"}, 2);
    if (kind != CreateView::Kind::kStored && (has_types || tokens_.Is("USING"))) {
      view.query = ParseSource();
      return view;
    }
    ast::Rename rename;
    if (tokens_.Accept("(")) {
      rename.columns = tokens_.CommaList([&] {
        std::string name = tokens_.Identifier();
        if (tokens_.Accept("COMMENT")) tokens_.String();
        return name;
      });
      tokens_.Expect(")");
    }
    if (tokens_.Accept("COMMENT")) tokens_.String();
    if (tokens_.Accept("TBLPROPERTIES")) ParseProperties(tokens_);
    tokens_.Expect("AS");
    view.text = Tokens(tokens_).Rest();
    rename.input = queries_.Query();
    view.query = ast::MakeRelation(std::move(rename));
    return view;
  }

  // [(columns)] USING format [OPTIONS (...)]
  ast::RelationPtr ParseSource() {
    ast::Read read;
    if (tokens_.Accept("(")) {
      read.spec.schema = tokens_.Columns();
      tokens_.Expect(")");
    }
    tokens_.Expect("USING");
    read.spec.format = absl::AsciiStrToLower(tokens_.Identifier());
    if (tokens_.Accept("OPTIONS")) read.spec.options = ParseProperties(tokens_);
    return ast::MakeRelation(std::move(read));
  }

  CreateTable ParseCreateTable(bool replace) {
    CreateTable table{.replace = replace};
    table.if_not_exists = tokens_.Accept("IF NOT EXISTS");
    table.name = tokens_.Name();
    if (tokens_.Accept("(")) {
      table.schema = tokens_.Columns();
      tokens_.Expect(")");
    }
    while (true) {
      if (tokens_.Accept("USING")) {
        table.format = absl::AsciiStrToLower(tokens_.Identifier());
      } else if (tokens_.Accept("OPTIONS")) {
        table.options = ParseProperties(tokens_);
      } else if (tokens_.Accept("TBLPROPERTIES")) {
        for (const Options given = ParseProperties(tokens_);
             const auto& [key, value] : given.entries())
          table.properties.Set(key, value);
      } else if (tokens_.Accept("COMMENT")) {
        table.properties.Set("comment", tokens_.String());
      } else if (tokens_.Accept("PARTITIONED BY")) {
        PartitionedBy(table);
      } else if (tokens_.Accept("LOCATION")) {
        table.location = tokens_.String();
      } else if (tokens_.IsAny({"CLUSTER", "CLUSTERED", "LIKE", "STORED"})) {
        RefuseStatement("CREATE TABLE with ");
      } else {
        if (tokens_.Accept("AS")) table.query = queries_.Query();
        return table;
      }
    }
  }

  // Either names, or further columns with their types.
  void PartitionedBy(CreateTable& table) {
    if (tokens_.IsAny({",", ")"}, 2)) return void(table.partition_by = tokens_.IdentifierList());
    tokens_.Expect("(");
    if (!table.schema) tokens_.FailSyntax("columns before PARTITIONED BY");
    for (const FieldPtr& field : tokens_.Columns())
      table.partition_by.push_back(table.schema->emplace_back(field)->name());
    tokens_.Expect(")");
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
    if (tokens_.Is("PARTITION")) Refuse("INSERT with PARTITION");
    ast::Rename named;
    if (tokens_.Is("(") && tokens_.IsAny({",", ")"}, 2)) named.columns = tokens_.IdentifierList();
    insert.by_name = named.columns || tokens_.Accept("BY NAME");
    named.input = queries_.Query();
    insert.query = named.columns ? ast::MakeRelation(named) : named.input;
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
  ast::ExprPtr expr = QueryParser(tokens, settings, {}).LoneExpression();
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
