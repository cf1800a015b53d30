#include "sql/query_parser.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/type_fwd.h>

#include "base/error.h"
#include "plan/reshape.h"
#include "sql/read_functions.h"
#include "sql/table_commands.h"

namespace tailrace::sql {

using ast::JoinType;
using ast::MakeRelation;
using ast::RelationPtr;

namespace {

// (a, b) is parsed as a struct.
ast::Exprs Unbracketed(const ast::ExprPtr& row) {
  const auto* tuple = std::get_if<ast::Call>(&row->node);
  return tuple != nullptr && tuple->name == "struct" ? tuple->args : ast::Exprs{row};
}

void OrderByEveryItem(ast::Select& select) {
  ast::SortKey key = std::exchange(select.order_by, {})[0];
  for (int position = 0; const ast::ExprPtr& item : select.items) {
    if (std::holds_alternative<ast::Star>(item->node))
      Refuse("ORDER BY ALL with * or after a union");
    key.value = ast::MakeExpr(ast::Literal{IntegerConstant(++position, arrow::int32())});
    select.order_by.push_back(key);
  }
}

}  // namespace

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
  if (tokens_.Accept("WITH")) {
    ast::With with{.recursive =
                       tokens_.IsName(1) && !tokens_.Is("AS", 1) && tokens_.Accept("RECURSIVE")};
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
  if (tokens_.Accept("DISTRIBUTE BY"))
    relation =
        MakeRelation(ast::Hint{.input = relation, .partition_by = expressions_.ExpressionList()});
  if (tokens_.Accept("ORDER BY") || tokens_.Accept("SORT BY") || tokens_.Accept("CLUSTER BY")) {
    const auto* unsorted = std::get_if<ast::Select>(&relation->node);
    ast::Select select = unsorted != nullptr && unsorted->order_by.empty()
                             ? *unsorted
                             : ast::Select{relation, {ast::MakeExpr(ast::Star{})}};
    const bool by_all = tokens_.Is("ALL");
    select.order_by = expressions_.SortKeys();
    if (by_all && select.order_by.size() == 1) OrderByEveryItem(select);
    relation = MakeRelation(std::move(select));
  }
  ast::Limit limit{relation};
  if (!tokens_.Accept("LIMIT ALL") && tokens_.Accept("LIMIT"))
    limit.count = expressions_.Expression();
  if (tokens_.Accept("OFFSET")) limit.offset = expressions_.Expression();
  if (tokens_.Is("|") && tokens_.Is(">", 1)) Refuse("the pipe operator");
  return limit.count || limit.offset ? MakeRelation(std::move(limit)) : relation;
}

RelationPtr QueryParser::Unions() {
  Tokens::Depth depth(tokens_);
  RelationPtr relation = Intersections();
  for (; tokens_.IsAny({"UNION", "EXCEPT", "MINUS"}); depth.Add()) {
    const bool unites = tokens_.Is("UNION");
    tokens_.Next();
    const bool distinct = tokens_.Accept("DISTINCT") || !tokens_.Accept("ALL");
    const RelationPtr right = Intersections();
    relation = unites ? MakeRelation(ast::Union{relation, right})
                      : plan::CompareSets(relation, right, false, !distinct);
    if (unites && distinct) {
      relation = MakeRelation(
          ast::Select{.input = relation, .items = {ast::MakeExpr(ast::Star{})}, .distinct = true});
    }
  }
  return relation;
}

RelationPtr QueryParser::Intersections() {
  Tokens::Depth depth(tokens_);
  RelationPtr relation = Term();
  for (; tokens_.Accept("INTERSECT"); depth.Add()) {
    const bool all = !tokens_.Accept("DISTINCT") && tokens_.Accept("ALL");
    relation = plan::CompareSets(relation, Term(), true, all);
  }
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
  const auto outer_windows = std::exchange(expressions_.named_windows, {});
  ast::Select select;
  select.distinct = !tokens_.Accept("ALL") && tokens_.Accept("DISTINCT");
  select.items = tokens_.CommaList([&] { return expressions_.NamedExpression(); });
  if (tokens_.Is("USING")) Refuse("TRANSFORM with a script");
  select.input = tokens_.Accept("FROM") ? From() : MakeRelation(ast::Values{{{}}});
  if (tokens_.Accept("WHERE")) {
    select.input = MakeRelation(ast::Filter{select.input, expressions_.Expression()});
  }
  if (tokens_.Accept("GROUP BY")) GroupBy(select);
  if (tokens_.Accept("HAVING")) select.having = expressions_.Expression();
  DefineWindows();
  expressions_.named_windows = outer_windows;
  RefuseAny({"QUALIFY"});
  return MakeRelation(std::move(select));
}

void QueryParser::DefineWindows() {
  for (bool more = tokens_.Accept("WINDOW"); more; more = tokens_.Accept(",")) {
    const auto used = expressions_.named_windows.extract(tokens_.Identifier());
    tokens_.Expect("AS");
    const ast::WindowSpec window = expressions_.Window();
    if (used) *used.mapped() = window;
  }
  if (expressions_.named_windows.empty()) return;
  FailAnalysis("MISSING_WINDOW_SPECIFICATION",
               "The window `{}` is not defined in its select's WINDOW clause.",
               expressions_.named_windows.begin()->first);
}

ast::ExprPtr QueryParser::LoneExpression() {
  ast::ExprPtr expr = expressions_.NamedExpression();
  DefineWindows();
  return expr;
}

// The grouping sets that one item of GROUP BY stands for.
std::vector<ast::Exprs> QueryParser::GroupingItem() {
  const bool rolls_up = tokens_.Is("ROLLUP");
  const bool is_cube = tokens_.Is("CUBE");
  if (!tokens_.Accept("ROLLUP (") && !tokens_.Accept("CUBE (") &&
      !tokens_.Accept("GROUPING SETS ("))
    return {ast::Exprs{expressions_.Expression()}};
  const std::vector<ast::Exprs> items = tokens_.CommaList([&] {
    return tokens_.Accept("( )") ? ast::Exprs() : Unbracketed(expressions_.Expression());
  });
  tokens_.Expect(")");
  return rolls_up ? plan::RollupSets(items) : is_cube ? plan::CubeSets(items) : items;
}

void QueryParser::GroupBy(ast::Select& select) {
  select.group_by_all = tokens_.Accept("ALL");
  if (select.group_by_all) return;
  std::vector<ast::Exprs> sets(1);
  std::vector<ast::Exprs> items;
  bool has_sets = false;
  select.group_by.emplace();
  do {
    const size_t before = select.group_by->size();
    has_sets |= tokens_.Is("SETS", 1) || (tokens_.IsAny({"ROLLUP", "CUBE"}) && tokens_.Is("(", 1));
    std::vector<ast::Exprs> product;
    for (const ast::Exprs& more : GroupingItem()) {
      select.group_by->append_range(more);
      for (const ast::Exprs& set : sets) product.emplace_back(set).append_range(more);
      if (product.size() > plan::kMaxGroupingSets) Refuse("more than 4096 grouping sets");
    }
    sets = std::move(product);
    items.emplace_back(select.group_by->begin() + static_cast<ptrdiff_t>(before),
                       select.group_by->end());
  } while (tokens_.Accept(","));
  if (has_sets) select.grouping_sets = sets;
  if (tokens_.Accept("WITH ROLLUP")) select.grouping_sets = plan::RollupSets(items);
  if (tokens_.Accept("WITH CUBE")) select.grouping_sets = plan::CubeSets(items);
  if (tokens_.Is("GROUPING")) select.grouping_sets = GroupingItem();
}

// PIVOT or UNPIVOT, or null if neither follows.
RelationPtr QueryParser::AcceptReshaping(const RelationPtr& relation) {
  const auto list = [&] {
    return tokens_.CommaList([&] { return expressions_.NamedExpression(); });
  };
  if (tokens_.Accept("PIVOT (")) {
    plan::PivotSpec pivot;
    pivot.aggregates = list();
    tokens_.Expect("FOR");
    if (tokens_.Is("(")) Refuse("PIVOT for several columns");
    pivot.column = ast::MakeExpr(ast::Column{tokens_.Name()});
    tokens_.Expect("IN (");
    pivot.values = list();
    tokens_.Expect(") )");
    return Aliased(plan::Pivot(relation, std::move(pivot)));
  }
  if (!tokens_.Accept("UNPIVOT")) return nullptr;
  plan::UnpivotSpec unpivot{.keeps_nulls = !tokens_.Accept("EXCLUDE NULLS") &&
                                           tokens_.Accept("INCLUDE NULLS")};
  tokens_.Expect("(");
  if (tokens_.Is("(")) Refuse("UNPIVOT into several columns");
  unpivot.value_column = tokens_.Identifier();
  tokens_.Expect("FOR");
  unpivot.name_column = tokens_.Identifier();
  tokens_.Expect("IN (");
  unpivot.values = list();
  tokens_.Expect(") )");
  return Aliased(plan::Unpivot(relation, std::move(unpivot)));
}

RelationPtr QueryParser::Values() {
  return MakeRelation(
      ast::Values{tokens_.CommaList([&] { return Unbracketed(expressions_.Expression()); })});
}

RelationPtr QueryParser::From() {
  Tokens::Depth depth(tokens_);
  RelationPtr relation = Joins();
  for (; tokens_.Accept(","); depth.Add()) {
    const bool lateral = tokens_.Accept("LATERAL");
    relation = MakeRelation(ast::Join{.left = relation, .right = Joins(), .lateral = lateral});
  }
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
    RefuseAny({"TABLESAMPLE"});
    if (RelationPtr reshaped = AcceptReshaping(relation)) {
      relation = std::move(reshaped);
      continue;
    }
    ast::Join join{.left = relation, .natural = tokens_.Accept("NATURAL")};
    const auto* found = std::ranges::find_if(
        kJoins, [&](const auto& entry) { return tokens_.Accept(entry.first); });
    if (found == std::end(kJoins)) {
      if (join.natural) tokens_.FailSyntax("JOIN");
      return relation;
    }
    join.type = found->second;
    join.lateral = tokens_.Accept("LATERAL");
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
  } else if (tokens_.IsName() && tokens_.Is("(", 1) &&
             !tokens_.IsAny({"READ_FILES", "READ_KAFKA"})) {
    ast::TableFunction function{absl::AsciiStrToLower(tokens_.Next().text)};
    tokens_.Next();
    if (!tokens_.Is(")")) function.args = expressions_.ExpressionList();
    if (tokens_.Is("=>")) Refuse("named arguments of a table function");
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
  if (RelationPtr read = AcceptReadFunction(tokens_, streaming)) return read;
  ast::Table table{.name = tokens_.Name(), .streaming = streaming};
  if (tokens_.Accept("VERSION AS OF")) table.options.Set("versionAsOf", tokens_.Next().text);
  if (tokens_.Accept("TIMESTAMP AS OF")) table.options.Set("timestampAsOf", tokens_.String());
  if (tokens_.Is("WITH") && tokens_.Is("(", 1) && tokens_.Accept("WITH")) {
    for (const Options given = ParseProperties(tokens_); const auto& [key, value] : given.entries())
      table.options.Set(key, value);
  }
  return MakeRelation(std::move(table));
}

RelationPtr QueryParser::Aliased(RelationPtr relation) {
  ast::Rename rename{relation, expressions_.AcceptAlias()};
  if (rename.qualifier.empty()) return relation;
  if (tokens_.Is("(")) rename.columns = tokens_.IdentifierList();
  return MakeRelation(std::move(rename));
}

}  // namespace tailrace::sql
