#include "sql/query_parser.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "base/error.h"

namespace tailrace::sql {

using ast::JoinType;
using ast::MakeRelation;
using ast::RelationPtr;

bool QueryParser::AtQuery() const {
  return tokens_.IsAny({"SELECT", "WITH", "VALUES", "TABLE", "("});
}

void QueryParser::RefuseAny(std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    if (tokens_.Accept(phrase)) Refuse(phrase);
  }
}

RelationPtr QueryParser::Query() {
  const Tokens::Depth depth(tokens_);
  RefuseAny({"WITH RECURSIVE"});
  if (tokens_.Accept("WITH")) {
    ast::With with;
    with.definitions = tokens_.CommaList([&] {
      const std::string name = tokens_.Identifier();
      ast::Rename rename;
      if (tokens_.Is("(")) rename.columns = tokens_.IdentifierList();
      tokens_.Expect("AS (");
      rename.input = Query();
      tokens_.Expect(")");
      return std::pair(name, MakeRelation(rename));
    });
    with.body = Query();
    return MakeRelation(std::move(with));
  }

  RelationPtr relation = Unions();
  if (tokens_.Accept("ORDER BY") || tokens_.Accept("SORT BY")) {
    const auto* unsorted = std::get_if<ast::Select>(&relation->node);
    ast::Select select = unsorted != nullptr && unsorted->order_by.empty()
                             ? *unsorted
                             : ast::Select{relation, {ast::MakeExpr(ast::Star{})}};
    select.order_by = expressions_.SortKeys();
    relation = MakeRelation(std::move(select));
  }
  RefuseAny({"CLUSTER BY", "DISTRIBUTE BY"});
  ast::Limit limit{relation};
  if (!tokens_.Accept("LIMIT ALL") && tokens_.Accept("LIMIT"))
    limit.count = expressions_.Expression();
  if (tokens_.Accept("OFFSET")) limit.offset = expressions_.Expression();
  return limit.count || limit.offset ? MakeRelation(std::move(limit)) : relation;
}

RelationPtr QueryParser::Unions() {
  Tokens::Depth depth(tokens_);
  RelationPtr relation = Term();
  for (; tokens_.Accept("UNION"); depth.Add()) {
    const bool distinct = tokens_.Accept("DISTINCT") || !tokens_.Accept("ALL");
    relation = MakeRelation(ast::Union{relation, Term()});
    if (distinct) {
      relation = MakeRelation(
          ast::Select{.input = relation, .items = {ast::MakeExpr(ast::Star{})}, .distinct = true});
    }
  }
  RefuseAny({"INTERSECT", "EXCEPT", "MINUS"});
  return relation;
}

RelationPtr QueryParser::Term() {
  if (tokens_.Accept("SELECT")) return Select();
  if (tokens_.Accept("VALUES")) return Aliased(Values());
  if (tokens_.Accept("TABLE")) return Table(false);
  if (!tokens_.Accept("(")) tokens_.FailSyntax("a query");
  RelationPtr inner = Query();
  tokens_.Expect(")");
  return inner;
}

RelationPtr QueryParser::Select() {
  ast::Select select;
  select.distinct = !tokens_.Accept("ALL") && tokens_.Accept("DISTINCT");
  select.items = tokens_.CommaList([&] { return expressions_.NamedExpression(); });
  select.input = tokens_.Accept("FROM") ? From() : MakeRelation(ast::Values{{{}}});
  if (tokens_.Accept("WHERE")) {
    select.input = MakeRelation(ast::Filter{select.input, expressions_.Expression()});
  }
  if (tokens_.Accept("GROUP BY")) GroupBy(select);
  if (tokens_.Accept("HAVING")) select.having = expressions_.Expression();
  RefuseAny({"WINDOW", "QUALIFY"});
  return MakeRelation(std::move(select));
}

void QueryParser::GroupBy(ast::Select& select) {
  RefuseAny({"ROLLUP", "CUBE", "GROUPING SETS"});
  select.group_by_all = tokens_.Accept("ALL");
  if (!select.group_by_all) select.group_by = expressions_.ExpressionList();
  RefuseAny({"WITH ROLLUP", "WITH CUBE", "GROUPING SETS"});
}

RelationPtr QueryParser::Values() {
  return MakeRelation(ast::Values{tokens_.CommaList([&] {
    const ast::ExprPtr row = expressions_.Expression();
    const auto* tuple = std::get_if<ast::Call>(&row->node);
    return tuple != nullptr && tuple->name == "struct" ? tuple->args : ast::Exprs{row};
  })});
}

RelationPtr QueryParser::From() {
  Tokens::Depth depth(tokens_);
  RelationPtr relation = Joins();
  for (; tokens_.Accept(","); depth.Add()) relation = MakeRelation(ast::Join{relation, Joins()});
  for (; tokens_.Accept("LATERAL VIEW"); depth.Add()) {
    ast::LateralView view{.input = relation, .outer = tokens_.Accept("OUTER")};
    view.generator = expressions_.Expression();
    if (!tokens_.Is("AS")) view.qualifier = expressions_.AcceptAlias();
    for (std::string name = expressions_.AcceptAlias(); !name.empty();
         name = tokens_.Accept(",") ? tokens_.Identifier() : "") {
      view.columns.push_back(name);
    }
    relation = MakeRelation(std::move(view));
  }
  return relation;
}

RelationPtr QueryParser::Joins() {
  constexpr std::pair<std::string_view, JoinType> kJoins[] = {
      {"JOIN", JoinType::kInner},
      {"INNER JOIN", JoinType::kInner},
      {"CROSS JOIN", JoinType::kInner},
      {"LEFT JOIN", JoinType::kLeft},
      {"LEFT OUTER JOIN", JoinType::kLeft},
      {"RIGHT JOIN", JoinType::kRight},
      {"RIGHT OUTER JOIN", JoinType::kRight},
      {"FULL JOIN", JoinType::kFull},
      {"FULL OUTER JOIN", JoinType::kFull},
      {"SEMI JOIN", JoinType::kSemi},
      {"LEFT SEMI JOIN", JoinType::kSemi},
      {"ANTI JOIN", JoinType::kAnti},
      {"LEFT ANTI JOIN", JoinType::kAnti}};
  Tokens::Depth depth(tokens_);
  for (RelationPtr relation = Source();; depth.Add()) {
    RefuseAny({"PIVOT", "UNPIVOT", "TABLESAMPLE"});
    ast::Join join{.left = relation, .natural = tokens_.Accept("NATURAL")};
    const auto* found = std::ranges::find_if(
        kJoins, [&](const auto& entry) { return tokens_.Accept(entry.first); });
    if (found == std::end(kJoins)) {
      if (join.natural) tokens_.FailSyntax("JOIN");
      return relation;
    }
    join.type = found->second;
    join.right = Source();
    if (tokens_.Accept("ON")) {
      join.condition = expressions_.Expression();
    } else if (tokens_.Accept("USING")) {
      join.using_columns = tokens_.IdentifierList();
    }
    relation = MakeRelation(std::move(join));
  }
}

RelationPtr QueryParser::Source() {
  const Tokens::Depth depth(tokens_);
  if (tokens_.Accept("LATERAL")) Refuse("lateral subqueries");
  RelationPtr relation;
  if (tokens_.Accept("VALUES")) {
    relation = Values();
  } else if (tokens_.Accept("STREAM (")) {
    relation = Table(true);
    tokens_.Expect(")");
  } else if (tokens_.Is("STREAM") && tokens_.IsName(1)) {
    tokens_.Next();
    relation = Table(true);
  } else if (tokens_.Accept("(")) {
    // A subquery's hidden columns and qualifiers end with it, as they do under any alias.
    relation =
        AtQuery() ? MakeRelation(ast::Rename{Query(), "__auto_generated_subquery_name"}) : Joins();
    tokens_.Expect(")");
  } else if (tokens_.IsName() && tokens_.Is("(", 1)) {
    ast::TableFunction function{absl::AsciiStrToLower(tokens_.Next().text)};
    tokens_.Next();
    if (!tokens_.Is(")")) function.args = expressions_.ExpressionList();
    tokens_.Expect(")");
    relation = MakeRelation(std::move(function));
  } else {
    relation = Table(false);
  }
  if (tokens_.Accept("WATERMARK")) {
    const ast::ExprPtr time = expressions_.NamedExpression();
    tokens_.Expect("DELAY OF");
    relation = MakeRelation(ast::Watermark{relation, time, expressions_.Expression()});
  }
  return Aliased(relation);
}

RelationPtr QueryParser::Table(bool streaming) {
  ast::Table table{.name = tokens_.Name(), .streaming = streaming};
  if (tokens_.Accept("VERSION AS OF")) table.options.Set("versionAsOf", tokens_.Next().text);
  if (tokens_.Accept("TIMESTAMP AS OF")) table.options.Set("timestampAsOf", tokens_.String());
  return MakeRelation(std::move(table));
}

RelationPtr QueryParser::Aliased(RelationPtr relation) {
  ast::Rename rename{relation, expressions_.AcceptAlias()};
  if (rename.qualifier.empty()) return relation;
  if (tokens_.Is("(")) rename.columns = tokens_.IdentifierList();
  return MakeRelation(std::move(rename));
}

}  // namespace tailrace::sql
