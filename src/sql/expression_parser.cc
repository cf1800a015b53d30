#include "sql/expression_parser.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/error.h"
#include "sql/literals.h"
#include "sql/query_parser.h"

namespace tailrace::sql {
namespace {

using ast::ExprPtr;
using ast::MakeCallOf;
using ast::MakeExpr;
using ast::MakeText;
using Kind = Token::Kind;

ExprPtr Not(ExprPtr value) { return MakeCallOf("not", {std::move(value)}); }

struct BinaryOperator {
  std::string_view token;
  std::string_view function;
  int precedence;
};
constexpr int kNot = 2;
constexpr int kPredicate = 3;
constexpr auto kOperators = std::to_array<BinaryOperator>({
    {"OR", "or", 0},
    {"AND", "and", 1},
    {"=", "=", 4},
    {"==", "=", 4},
    {"<>", "!=", 4},
    {"!=", "!=", 4},
    {"<=>", "<=>", 4},
    {"<", "<", 4},
    {"<=", "<=", 4},
    {">", ">", 4},
    {">=", ">=", 4},
    {"|", "|", 5},
    {"^", "^", 6},
    {"&", "&", 7},
    {"<<", "shiftleft", 8},
    {">>", "shiftright", 8},
    {">>>", "shiftrightunsigned", 8},
    {"+", "+", 9},
    {"-", "-", 9},
    {"||", "concat", 9},
    {"*", "*", 10},
    {"/", "/", 10},
    {"%", "%", 10},
    {"DIV", "div", 10},
});

// Spark lets nearly any word be a name. These are not taken as one where they could start a clause.
bool StartsClause(const Tokens& tokens) {
  return tokens.IsAny({"ANTI",      "CLUSTER", "CROSS",       "DISTRIBUTE", "EXCEPT",    "FROM",
                       "FULL",      "GROUP",   "HAVING",      "INNER",      "INTERSECT", "JOIN",
                       "LATERAL",   "LEFT",    "LIMIT",       "MINUS",      "NATURAL",   "OFFSET",
                       "ON",        "ORDER",   "PIVOT",       "QUALIFY",    "RIGHT",     "SELECT",
                       "SEMI",      "SORT",    "TABLESAMPLE", "UNION",      "UNPIVOT",   "USING",
                       "WATERMARK", "WHERE",   "DELAY",       "FOR"}) ||
         (tokens.Is("WINDOW") && tokens.Is("AS", 2));
}

}  // namespace

ast::Exprs ExpressionParser::ExpressionList() {
  return tokens_.CommaList([&] { return Expression(); });
}

std::string ExpressionParser::AcceptAlias() {
  if (tokens_.Accept("AS") || (tokens_.IsName() && !StartsClause(tokens_))) {
    return tokens_.Identifier();
  }
  return "";
}

ExprPtr ExpressionParser::NamedExpression() {
  const ExprPtr value = Expression();
  if (tokens_.Is("AS") && tokens_.Is("(", 1)) {
    tokens_.Next();
    return MakeExpr(ast::Alias{value, tokens_.IdentifierList()});
  }
  const std::string alias = AcceptAlias();
  return alias.empty() ? value : MakeExpr(ast::Alias{value, {alias}});
}

std::vector<ast::SortKey> ExpressionParser::SortKeys() {
  return tokens_.CommaList([&] {
    ast::SortKey key{Expression()};
    key.descending = !tokens_.Accept("ASC") && tokens_.Accept("DESC");
    key.nulls_first =
        tokens_.Accept("NULLS FIRST") || (!tokens_.Accept("NULLS LAST") && !key.descending);
    return key;
  });
}

ExprPtr ExpressionParser::Binary(int least_precedence) {
  Tokens::Depth depth(tokens_);
  ExprPtr left = least_precedence <= kNot && (tokens_.Accept("NOT") || tokens_.Accept("!"))
                     ? Not(Binary(kNot))
                     : Unary();
  for (;; depth.Add()) {
    const auto* found = std::ranges::find_if(
        kOperators, [&](const BinaryOperator& candidate) { return tokens_.Is(candidate.token); });
    if (found != kOperators.end() && found->precedence >= least_precedence) {
      tokens_.Next();
      const ExprPtr right = Binary(found->precedence + 1);
      left = found->function == "!=" ? Not(MakeCallOf("=", {left, right}))
                                     : MakeCallOf(std::string(found->function), {left, right});
    } else if (ExprPtr predicate =
                   least_precedence <= kPredicate ? AcceptPredicate(left) : nullptr) {
      left = std::move(predicate);
    } else {
      return left;
    }
  }
}

ExprPtr ExpressionParser::AcceptPredicate(const ExprPtr& value) {
  if (tokens_.Accept("IS")) return IsPredicate(value);
  const size_t negated = tokens_.Is("NOT") ? 1 : 0;
  if (!tokens_.IsAny({"BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP"}, negated))
    return nullptr;
  tokens_.Accept("NOT");
  const std::string keyword = absl::AsciiStrToLower(tokens_.Next().text);
  ast::Exprs args{value};
  if (keyword == "in") {
    tokens_.Expect("(");
    if (AtSubquery()) {
      const auto* row = std::get_if<ast::Call>(&value->node);
      const ExprPtr found = Subquery(ast::Subquery::Kind::kIn,
                                     row != nullptr && row->name == "struct" ? row->args : args);
      return negated == 1 ? Not(found) : found;
    }
    args.append_range(ExpressionList());
    tokens_.Expect(")");
  } else if (keyword.ends_with("like") && tokens_.IsAny({"ANY", "SOME", "ALL"}) &&
             tokens_.Is("(", 1)) {
    const char* connective = tokens_.Is("ALL") ? "and" : "or";
    tokens_.Next();
    tokens_.Next();
    Tokens::Depth depth(tokens_);
    ExprPtr result;
    for (const ExprPtr& pattern : ExpressionList()) {
      const ExprPtr one = negated == 1 ? Not(MakeCallOf(keyword, {value, pattern}))
                                       : MakeCallOf(keyword, {value, pattern});
      result = result ? MakeCallOf(connective, {result, one}) : one;
      depth.Add();
    }
    tokens_.Expect(")");
    return result;
  } else {
    args.push_back(Binary(kPredicate + 1));
  }
  if (keyword == "between") {
    tokens_.Expect("AND");
    args.push_back(Binary(kPredicate + 1));
  } else if (keyword.ends_with("like") && tokens_.Accept("ESCAPE")) {
    args.push_back(MakeText(tokens_.String()));
  }
  const ExprPtr predicate = MakeCallOf(keyword == "regexp" ? "rlike" : keyword, std::move(args));
  return negated == 1 ? Not(predicate) : predicate;
}

ExprPtr ExpressionParser::IsPredicate(const ExprPtr& value) {
  const bool negated = tokens_.Accept("NOT");
  if (tokens_.Accept("NULL") || tokens_.Accept("UNKNOWN")) {
    return MakeCallOf(negated ? "isnotnull" : "isnull", {value});
  }
  const bool distinct = tokens_.Accept("DISTINCT FROM");
  if (!distinct && !tokens_.IsAny({"TRUE", "FALSE"})) {
    tokens_.FailSyntax("NULL, TRUE, FALSE or DISTINCT FROM");
  }
  const ExprPtr same = MakeCallOf("<=>", {value, distinct ? Binary(kPredicate + 1) : Primary()});
  return negated == distinct ? same : Not(same);
}

ExprPtr ExpressionParser::Unary() {
  Tokens::Depth depth(tokens_);
  if (tokens_.Is("-") && !tokens_.IsKind(Kind::kNumber, 1)) {
    tokens_.Next();
    return MakeCallOf("negative", {Unary()});
  }
  if (tokens_.Accept("+")) return MakeCallOf("positive", {Unary()});
  if (tokens_.Accept("~")) return MakeCallOf("~", {Unary()});
  for (ExprPtr value = Primary();; depth.Add()) {
    if (tokens_.Accept("[")) {
      value = MakeExpr(ast::Extract{value, Expression()});
      tokens_.Expect("]");
    } else if (tokens_.Accept(".")) {
      value = MakeExpr(ast::Extract{value, MakeText(tokens_.Identifier())});
    } else if (tokens_.Accept("::")) {
      value = MakeExpr(ast::Cast{value, tokens_.Type()});
    } else if (tokens_.Is(":") && (tokens_.IsName(1) || tokens_.Is("[", 1))) {
      value = VariantPath(value);
    } else if (tokens_.Is("COLLATE") && tokens_.IsName(1)) {
      tokens_.Next();
      value = MakeCallOf("collate", {value, MakeText(tokens_.Identifier())});
    } else {
      return value;
    }
  }
}

ExprPtr ExpressionParser::Primary() {
  if (ArrayPtr value = AcceptLiteral(tokens_, settings_)) return MakeExpr(ast::Literal{value});
  if (tokens_.IsAny({"?", ":"})) return Parameter();
  if (tokens_.Accept("*")) return Star({});
  if (tokens_.Accept("CASE")) return Case();
  if (tokens_.Accept("(")) {
    if (AtSubquery()) return Subquery(ast::Subquery::Kind::kScalar);
    ast::Exprs items = tokens_.CommaList([&] { return NamedExpression(); });
    tokens_.Expect(")");
    return items.size() == 1 ? items[0] : MakeCallOf("struct", std::move(items));
  }
  if (!tokens_.IsName() || tokens_.IsAny({"FROM", "SELECT", "WHERE"})) {
    tokens_.FailSyntax("an expression");
  }
  ast::Name name = tokens_.Name();
  if (tokens_.Accept(". *")) return Star(std::move(name));
  if (name.size() == 1 && tokens_.Accept("(")) return Function(absl::AsciiStrToLower(name[0]));
  return MakeExpr(ast::Column{std::move(name)});
}

ExprPtr ExpressionParser::Parameter() {
  const Token& marker = tokens_.Next();
  if (marker.text == "?" && next_parameter_ < parameters_.positional.size()) {
    return parameters_.positional[next_parameter_++];
  }
  const std::string name = marker.text == "?" ? "?" : tokens_.Identifier();
  const auto found = parameters_.named.find(name);
  if (found == parameters_.named.end()) {
    tokens_.FailAt(marker, "UNBOUND_SQL_PARAMETER",
                   fmt::format("The parameter {} has no value.", name));
  }
  return found->second;
}

ExprPtr ExpressionParser::Star(ast::Name qualifier) {
  ast::Star star{std::move(qualifier)};
  if (!tokens_.Is("SELECT", 2) && tokens_.Accept("EXCEPT (")) {
    star.except = tokens_.CommaList([&] { return tokens_.Name(); });
    tokens_.Expect(")");
  }
  return MakeExpr(std::move(star));
}

ExprPtr ExpressionParser::Case() {
  const ExprPtr subject = tokens_.Is("WHEN") ? nullptr : Expression();
  ast::Exprs args;
  tokens_.Expect("WHEN");
  do {
    args.push_back(subject ? MakeCallOf("=", {subject, Expression()}) : Expression());
    tokens_.Expect("THEN");
    args.push_back(Expression());
  } while (tokens_.Accept("WHEN"));
  if (tokens_.Accept("ELSE")) args.push_back(Expression());
  tokens_.Expect("END");
  return MakeCallOf("when", std::move(args));
}

// The functions whose arguments are set apart by keywords, up to the closing bracket.
ExprPtr ExpressionParser::AcceptKeywordArguments(const std::string& name) {
  if (name == "cast" || name == "try_cast") {
    const ExprPtr value = Expression();
    tokens_.Expect("AS");
    return MakeExpr(ast::Cast{value, tokens_.Type(), name == "try_cast"});
  }
  const bool takes_unit = name == "timestampadd" || name == "timestampdiff";
  if ((name == "extract" && tokens_.Is("FROM", 1)) || (takes_unit && tokens_.IsName())) {
    ast::Exprs args{MakeText(tokens_.Identifier())};
    tokens_.Expect(takes_unit ? "," : "FROM");
    args.append_range(ExpressionList());
    return MakeCallOf(name, std::move(args));
  }
  if (name == "trim" && tokens_.IsAny({"BOTH", "LEADING", "TRAILING"})) {
    const char* function = tokens_.Is("BOTH") ? "trim" : tokens_.Is("LEADING") ? "ltrim" : "rtrim";
    tokens_.Next();
    ast::Exprs args;
    if (!tokens_.Is("FROM")) args.push_back(Expression());
    tokens_.Expect("FROM");
    args.push_back(Expression());
    return MakeCallOf(function, std::move(args));
  }
  if (name != "position") return nullptr;
  ast::Exprs args{Binary(kPredicate + 1)};
  if (!tokens_.Accept("IN")) tokens_.Expect(",");
  args.append_range(ExpressionList());
  return MakeCallOf(name, std::move(args));
}

ExprPtr ExpressionParser::Function(const std::string& name) {
  if (name == "exists" && AtSubquery()) return Subquery(ast::Subquery::Kind::kExists);
  if (const ExprPtr special = AcceptKeywordArguments(name)) {
    tokens_.Expect(")");
    return special;
  }
  ast::Call call{name};
  call.distinct = tokens_.Accept("DISTINCT");
  if (!tokens_.Is(")")) {
    do {
      if (tokens_.Is("=>", 1)) Refuse("named arguments");
      call.args.push_back(name == "struct" ? NamedExpression() : Argument());
    } while (tokens_.Accept(",") || tokens_.Accept("FROM") || tokens_.Accept("FOR") ||
             tokens_.Accept("PLACING"));
  }
  bool ignores_nulls = tokens_.Accept("IGNORE NULLS");
  tokens_.Expect(")");
  if (tokens_.Accept("WITHIN GROUP ( ORDER BY")) {
    call.within_group = SortKeys();
    tokens_.Expect(")");
  }
  if (tokens_.Accept("FILTER ( WHERE")) {
    call.filter = Expression();
    tokens_.Expect(")");
  }
  ignores_nulls =
      ignores_nulls || (!tokens_.Accept("RESPECT NULLS") && tokens_.Accept("IGNORE NULLS"));
  if (ignores_nulls && (name == "lag" || name == "lead")) {
    if (call.args.size() == 1)
      call.args.push_back(MakeExpr(ast::Literal{IntegerConstant(1, arrow::int32())}));
    if (call.args.size() == 2)
      call.args.push_back(MakeExpr(ast::Literal{NullArray(arrow::null(), 1)}));
  }
  if (ignores_nulls) call.args.push_back(MakeExpr(ast::Literal{BoolConstant(true)}));
  const ExprPtr function = MakeExpr(std::move(call));
  return tokens_.Accept("OVER") ? Over(function) : function;
}

// An expression, or a lambda: x -> ... or (x, y) -> ...
ExprPtr ExpressionParser::Argument() {
  size_t end = 0;
  while (tokens_.Is(end == 0 ? "(" : ",", end) && tokens_.IsName(end + 1)) end += 2;
  if (!tokens_.Is("->", end + 1) || !(end == 0 ? tokens_.IsName() : tokens_.Is(")", end)))
    return Expression();
  ast::Lambda lambda{end == 0 ? std::vector{tokens_.Identifier()} : tokens_.IdentifierList()};
  tokens_.Next();
  lambda.body = Expression();
  return MakeExpr(std::move(lambda));
}

// value:a.b[0]['c']
ExprPtr ExpressionParser::VariantPath(const ExprPtr& value) {
  std::string path = "$";
  tokens_.Next();
  for (bool first = true;; first = false) {
    if (tokens_.Accept("[")) {
      path += tokens_.IsKind(Kind::kString) ? fmt::format("[\"{}\"]", tokens_.String())
                                            : fmt::format("[{}]", tokens_.Next().text);
      tokens_.Expect("]");
    } else if (first || tokens_.Accept(".")) {
      path += fmt::format("[\"{}\"]", tokens_.Identifier());
    } else {
      return MakeCallOf("variant_get", {value, MakeText(path)});
    }
  }
}

ExprPtr ExpressionParser::Over(const ExprPtr& function) {
  if (tokens_.Is("(") && !(tokens_.IsName(1) && tokens_.Is(")", 2))) {
    return MakeExpr(ast::Over{function, std::make_shared<ast::WindowSpec>(Window())});
  }
  std::shared_ptr<ast::WindowSpec>& window =
      named_windows[tokens_.Is("(") ? tokens_.IdentifierList()[0] : tokens_.Identifier()];
  if (!window) window = std::make_shared<ast::WindowSpec>();
  return MakeExpr(ast::Over{function, window});
}

ast::WindowSpec ExpressionParser::Window() {
  ast::WindowSpec window;
  tokens_.Expect("(");
  if (tokens_.Accept("PARTITION BY")) window.partition_by = ExpressionList();
  if (tokens_.Accept("ORDER BY")) window.order_by = SortKeys();
  if (tokens_.IsAny({"ROWS", "RANGE"})) {
    ast::WindowSpec::Frame& frame = window.frame.emplace();
    frame.by_rows = tokens_.Is("ROWS");
    tokens_.Next();
    const bool between = tokens_.Accept("BETWEEN");
    if (tokens_.Is("FOLLOWING", 1) && tokens_.Is("UNBOUNDED"))
      tokens_.FailSyntax("the start of a frame");
    frame.start = FrameBound();
    if (between) tokens_.Expect("AND");
    if (tokens_.Is("PRECEDING", 1) && tokens_.Is("UNBOUNDED"))
      tokens_.FailSyntax("the end of a frame");
    frame.end =
        between ? FrameBound() : ast::WindowSpec::Bound{ast::WindowSpec::Bound::Kind::kCurrentRow};
  }
  tokens_.Expect(")");
  return window;
}

ast::WindowSpec::Bound ExpressionParser::FrameBound() {
  using enum ast::WindowSpec::Bound::Kind;
  if (tokens_.Accept("UNBOUNDED PRECEDING") || tokens_.Accept("UNBOUNDED FOLLOWING"))
    return {kUnbounded};
  if (tokens_.Accept("CURRENT ROW")) return {kCurrentRow};
  const ExprPtr distance = Binary(kPredicate + 1);
  if (tokens_.Accept("PRECEDING")) return {kPreceding, distance};
  tokens_.Expect("FOLLOWING");
  return {kFollowing, distance};
}

bool ExpressionParser::AtSubquery() const { return tokens_.IsAny({"SELECT", "WITH"}); }

ExprPtr ExpressionParser::Subquery(ast::Subquery::Kind kind, ast::Exprs values) {
  const ast::RelationPtr query = queries_.Query();
  tokens_.Expect(")");
  return MakeExpr(ast::Subquery{kind, query, std::move(values)});
}

}  // namespace tailrace::sql
