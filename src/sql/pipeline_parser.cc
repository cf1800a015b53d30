#include "sql/pipeline_parser.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>

#include "base/error.h"
#include "sql/table_commands.h"
#include "types/ddl.h"

namespace tailrace::sql {
namespace {

using Kind = Dataset::Kind;

// What follows CREATE.
class DefinitionParser {
 public:
  DefinitionParser(std::string_view text, Tokens& tokens, const Settings& settings)
      : text_(text), tokens_(tokens), queries_(tokens, settings, no_parameters_) {}

  CreateFlow Flow() {
    CreateFlow flow{tokens_.Name()};
    if (tokens_.Accept("COMMENT")) tokens_.String();
    tokens_.Expect("AS");
    if (tokens_.IsAny({"AUTO", "APPLY"})) Refuse("AUTO CDC flows");
    if (tokens_.Accept("INSERT ONCE") || (tokens_.Is("ONCE", 2) && !tokens_.Is("BY", 3)))
      Refuse("flows that run ONCE");
    tokens_.Expect("INSERT INTO");
    tokens_.Accept("TABLE");
    flow.target = tokens_.Name();
    tokens_.Expect("BY NAME");
    flow.query = queries_.Query();
    return flow;
  }

  CreateDataset Create() {
    if (!tokens_.Accept("OR REFRESH")) tokens_.Accept("OR REPLACE");
    CreateDataset create;
    Dataset& dataset = create.dataset;
    dataset.kind = KindOfDataset();
    tokens_.Accept("IF NOT EXISTS");
    dataset.name = tokens_.Name();
    if (tokens_.Accept("(")) {
      do {
        tokens_.Is("CONSTRAINT") && tokens_.IsName(2) && !tokens_.IsAny({",", ")"}, 3)
            ? Constraint(dataset)
            : Column(dataset);
      } while (tokens_.Accept(","));
      tokens_.Expect(")");
    }
    while (AcceptClause(dataset)) {
    }
    if (dataset.kind == Kind::kStreamingTable && !tokens_.Is("AS") && !names_) return create;
    tokens_.Expect("AS");
    create.query = queries_.Query();
    if (names_) create.query = ast::MakeRelation(ast::Rename{create.query, "", names_});
    return create;
  }

 private:
  Kind KindOfDataset() {
    if (tokens_.Accept("STREAMING TABLE")) return Kind::kStreamingTable;
    if (tokens_.Accept("MATERIALIZED VIEW")) return Kind::kMaterializedView;
    if (tokens_.Accept("TEMPORARY VIEW") || tokens_.Accept("TEMP VIEW"))
      return Kind::kTemporaryView;
    if (tokens_.Is("PRIVATE")) Refuse("PRIVATE tables");
    if (!tokens_.Accept("VIEW"))
      tokens_.FailSyntax("STREAMING TABLE, MATERIALIZED VIEW, TEMPORARY VIEW, VIEW or FLOW");
    return Kind::kView;
  }

  void Constraint(Dataset& dataset) {
    tokens_.Next();
    Expectation expectation{tokens_.Identifier()};
    tokens_.Expect("EXPECT (");
    expectation.condition = queries_.expressions().Expression();
    tokens_.Expect(")");
    if (tokens_.Accept("ON VIOLATION")) {
      const bool drops = tokens_.Accept("DROP ROW");
      if (!drops && !tokens_.Accept("FAIL UPDATE")) tokens_.FailSyntax("DROP ROW or FAIL UPDATE");
      expectation.action = drops ? Expectation::Action::kDrop : Expectation::Action::kFail;
    }
    dataset.expectations.push_back(std::move(expectation));
  }

  // Either every column has a type, or none has.
  void Column(Dataset& dataset) {
    size_t begin = tokens_.Peek().begin;
    const std::string name = tokens_.Identifier();
    const bool typed = !names_ && (dataset.schema || !tokens_.IsAny({",", ")", "COMMENT"}));
    if (typed) {
      tokens_.Type();
      tokens_.Accept("NOT NULL");
    }
    if (tokens_.Accept("COMMENT")) tokens_.String();
    if (tokens_.Is("GENERATED")) Refuse("generated columns");
    if (!typed) return (names_ ? *names_ : names_.emplace()).push_back(name);
    (dataset.schema ? *dataset.schema : dataset.schema.emplace())
        .append_range(ParseColumnsAt(text_.substr(0, tokens_.Peek().begin), begin));
  }

  bool AcceptClause(Dataset& dataset) {
    if (tokens_.Accept("USING")) {
      dataset.format = tokens_.Identifier();
    } else if (tokens_.Accept("PARTITIONED BY")) {
      dataset.partition_by = tokens_.IdentifierList();
    } else if (tokens_.Accept("COMMENT")) {
      dataset.properties.Set("comment", tokens_.String());
    } else if (tokens_.Accept("TBLPROPERTIES")) {
      for (const Options given = ParseProperties(tokens_);
           const auto& [key, value] : given.entries())
        dataset.properties.Set(key, value);
    } else if (tokens_.IsAny({"CLUSTER", "CLUSTERED", "LOCATION", "OPTIONS", "SCHEDULE"})) {
      Refuse(absl::AsciiStrToUpper(tokens_.Peek().text) + " on a pipeline's table");
    } else {
      return false;
    }
    return true;
  }

  std::string_view text_;
  Tokens& tokens_;
  const Parameters no_parameters_;
  QueryParser queries_;
  std::optional<std::vector<std::string>> names_;
};

}  // namespace

std::optional<PipelineParser::Parsed> PipelineParser::Next(const Settings& settings) {
  if (inside_) SkipStatement();
  while (tokens_.Accept(";")) {
  }
  if (tokens_.IsKind(Token::Kind::kEnd)) return std::nullopt;
  inside_ = true;
  const size_t begin = tokens_.Peek().begin;
  Parsed parsed{.statement = Set{}, .line = line()};
  if (tokens_.Accept("CREATE FLOW")) {
    parsed.statement = DefinitionParser(text_, tokens_, settings).Flow();
  } else if (tokens_.Accept("CREATE")) {
    parsed.statement = DefinitionParser(text_, tokens_, settings).Create();
  } else if (tokens_.Accept("USE CATALOG") || tokens_.Accept("SET CATALOG")) {
    if (!absl::EqualsIgnoreCase(tokens_.Identifier(), "spark_catalog"))
      Refuse("any catalog but `spark_catalog`");
  } else if (tokens_.IsAny({"SET", "USE"})) {
    SkipStatement();
    const Statement statement = ParseStatement(TextFrom(begin), settings);
    if (const auto* use = std::get_if<Use>(&statement)) parsed.statement = *use;
    if (const auto* set = std::get_if<Set>(&statement)) parsed.statement = *set;
  } else {
    tokens_.FailSyntax("CREATE, SET or USE");
  }
  if (!tokens_.Is(";") && !tokens_.IsKind(Token::Kind::kEnd)) tokens_.FailSyntax("a semicolon");
  parsed.text = TextFrom(begin);
  return parsed;
}

int PipelineParser::line() {
  const size_t at = std::max(counted_, text_.find_last_not_of(" \t\r\n", tokens_.Peek().begin) + 1);
  line_ += static_cast<int>(std::ranges::count(text_.substr(counted_, at - counted_), '\n'));
  counted_ = at;
  return line_;
}

void PipelineParser::SkipStatement() {
  while (!tokens_.Is(";") && !tokens_.IsKind(Token::Kind::kEnd)) tokens_.Next();
}

std::string PipelineParser::TextFrom(size_t begin) const {
  return std::string(text_.substr(begin, tokens_.Peek().begin - begin));
}

}  // namespace tailrace::sql
