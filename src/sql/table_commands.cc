#include "sql/table_commands.h"

#include <absl/strings/str_join.h>

#include "base/error.h"

namespace tailrace::sql {
namespace {

using Clause = ast::Changes::Clause;

class TableCommandParser {
 public:
  TableCommandParser(Tokens& tokens, QueryParser& queries)
      : tokens_(tokens), queries_(queries), expressions_(queries.expressions()) {}

  std::optional<Statement> Accept() {
    if (tokens_.Accept("MERGE")) return Merge();
    if (tokens_.Accept("UPDATE")) return Where(Clause::Action::kUpdate);
    if (tokens_.Accept("DELETE FROM") || tokens_.Accept("TRUNCATE TABLE"))
      return Where(Clause::Action::kDelete);
    if (tokens_.Accept("OPTIMIZE")) {
      Optimize optimize{Table()};
      if (tokens_.Accept("WHERE")) optimize.condition = expressions_.Expression();
      if (tokens_.IsAny({"ZORDER", "VORDER"})) Refuse("OPTIMIZE with " + tokens_.Peek().text);
      return optimize;
    }
    if (tokens_.Accept("VACUUM")) {
      Vacuum vacuum{Table()};
      if (tokens_.Accept("RETAIN")) {
        vacuum.hours = expressions_.Expression();
        tokens_.Expect("HOURS");
      }
      vacuum.dry_run = tokens_.Accept("DRY RUN");
      return vacuum;
    }
    if (tokens_.IsAny({"DESCRIBE", "DESC"}) && tokens_.IsAny({"HISTORY", "DETAIL"}, 1) &&
        (tokens_.IsName(2) || tokens_.IsKind(Token::Kind::kString, 2))) {
      tokens_.Next();
      if (tokens_.Accept("DETAIL")) return DescribeDetail{Table()};
      tokens_.Next();
      DescribeHistory history{Table()};
      if (tokens_.Accept("LIMIT")) history.limit = expressions_.Expression();
      return history;
    }
    if (tokens_.Accept("SHOW TBLPROPERTIES")) return ShowProperties{Table()};
    if (tokens_.Accept("ALTER TABLE")) return Alter();
    return std::nullopt;
  }

 private:
  ast::Name Table() {
    return tokens_.IsKind(Token::Kind::kString) ? ast::Name{"delta", tokens_.String()}
                                                : tokens_.Name();
  }

  ChangeRows Target() {
    ChangeRows change{Table()};
    if (!tokens_.IsAny({"SET", "USING"})) change.alias = expressions_.AcceptAlias();
    return change;
  }

  void Assignments(Clause& clause) {
    tokens_.Expect("SET");
    if (tokens_.Accept("*")) return;
    clause.assignments = tokens_.CommaList([&] {
      ast::Name name = tokens_.Name();
      tokens_.Expect("=");
      return std::pair(std::move(name), expressions_.Expression());
    });
  }

  ChangeRows Where(Clause::Action action) {
    ChangeRows change = Target();
    Clause& clause = change.changes.clauses.emplace_back(Clause::When::kMatched, action);
    if (action == Clause::Action::kUpdate && tokens_.Is("*", 1))
      tokens_.FailSyntax("a column to set");
    if (action == Clause::Action::kUpdate) Assignments(clause);
    if (tokens_.Accept("WHERE")) change.changes.condition = expressions_.Expression();
    return change;
  }

  ChangeRows Merge() {
    const bool evolves = tokens_.Accept("WITH SCHEMA EVOLUTION");
    tokens_.Expect("INTO");
    ChangeRows change = Target();
    change.changes.evolves = evolves;
    tokens_.Expect("USING");
    change.changes.source = queries_.Source();
    tokens_.Expect("ON");
    change.changes.condition = expressions_.Expression();
    do {
      tokens_.Expect("WHEN");
      change.changes.clauses.push_back(MergeClause());
    } while (tokens_.Is("WHEN"));
    return change;
  }

  Clause MergeClause() {
    Clause clause{Clause::When::kMatched, Clause::Action::kInsert};
    if (!tokens_.Accept("MATCHED")) {
      tokens_.Expect("NOT MATCHED");
      clause.when = tokens_.Accept("BY SOURCE") ? Clause::When::kNotMatchedBySource
                                                : Clause::When::kNotMatched;
      tokens_.Accept("BY TARGET");
    }
    if (tokens_.Accept("AND")) clause.condition = expressions_.Expression();
    tokens_.Expect("THEN");
    if (clause.when != Clause::When::kNotMatched) {
      clause.action = tokens_.Accept("DELETE") ? Clause::Action::kDelete : Clause::Action::kUpdate;
      if (clause.action == Clause::Action::kDelete) return clause;
      tokens_.Expect("UPDATE");
      if (clause.when == Clause::When::kNotMatchedBySource && tokens_.Is("*", 1))
        tokens_.FailSyntax("a column to set");
      Assignments(clause);
      return clause;
    }
    tokens_.Expect("INSERT");
    if (tokens_.Accept("*")) return clause;
    tokens_.Expect("(");
    const std::vector<ast::Name> names = tokens_.CommaList([&] { return tokens_.Name(); });
    tokens_.Expect(") VALUES (");
    const ast::Exprs values = expressions_.ExpressionList();
    if (values.size() != names.size()) tokens_.FailSyntax("one value for each column");
    tokens_.Expect(")");
    for (size_t i = 0; i < names.size(); ++i) clause.assignments.emplace_back(names[i], values[i]);
    return clause;
  }

  AlterTable Alter() {
    AlterTable alter{Table()};
    if (tokens_.Accept("SET TBLPROPERTIES")) {
      alter.properties = ParseProperties(tokens_);
    } else if (tokens_.Accept("ADD COLUMNS") || tokens_.Accept("ADD COLUMN")) {
      const bool enclosed = tokens_.Accept("(");
      alter.added_columns = tokens_.Columns();
      if (enclosed) tokens_.Expect(")");
    } else {
      Refuse("ALTER TABLE other than SET TBLPROPERTIES and ADD COLUMNS");
    }
    return alter;
  }

  Tokens& tokens_;
  QueryParser& queries_;
  ExpressionParser& expressions_;
};

}  // namespace

std::optional<Statement> AcceptTableCommand(Tokens& tokens, QueryParser& queries) {
  return TableCommandParser(tokens, queries).Accept();
}

Options ParseProperties(Tokens& tokens) {
  Options properties;
  tokens.Expect("(");
  do {
    const std::string key =
        tokens.IsName() ? absl::StrJoin(tokens.Name(), ".") : tokens.Next().text;
    tokens.Accept("=");
    properties.Set(key, tokens.Next().text);
  } while (tokens.Accept(","));
  tokens.Expect(")");
  return properties;
}

}  // namespace tailrace::sql
