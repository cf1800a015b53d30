#pragma once

#include <map>
#include <memory>
#include <string>

#include "sql/parser.h"
#include "sql/tokens.h"

namespace tailrace::sql {

class QueryParser;

class ExpressionParser {
 public:
  ExpressionParser(QueryParser& queries, Tokens& tokens, const Settings& settings,
                   const Parameters& parameters)
      : queries_(queries), tokens_(tokens), settings_(settings), parameters_(parameters) {}

  ast::ExprPtr Expression() { return Binary(0); }
  ast::Exprs ExpressionList();
  // With an optional alias.
  ast::ExprPtr NamedExpression();
  std::vector<ast::SortKey> SortKeys();
  // An optional AS and a name, unless that name starts the next clause. Empty if there is none.
  std::string AcceptAlias();

  // A window's definition, in brackets.
  ast::WindowSpec Window();

  // The windows that the select being parsed has used by name, and has yet to define.
  std::map<std::string, std::shared_ptr<ast::WindowSpec>, Options::KeyOrder> named_windows;

 private:
  ast::ExprPtr Binary(int least_precedence);
  ast::ExprPtr AcceptPredicate(const ast::ExprPtr& value);
  ast::ExprPtr IsPredicate(const ast::ExprPtr& value);
  ast::ExprPtr Unary();
  ast::ExprPtr Primary();
  ast::ExprPtr Parameter();
  ast::ExprPtr Star(ast::Name qualifier);
  ast::ExprPtr Case();
  ast::ExprPtr Function(const std::string& name);
  ast::ExprPtr AcceptKeywordArguments(const std::string& name);
  ast::ExprPtr Over(const ast::ExprPtr& function);
  ast::WindowSpec::Bound FrameBound();
  ast::ExprPtr Argument();
  ast::ExprPtr VariantPath(const ast::ExprPtr& value);
  bool AtSubquery() const;
  // After its opening bracket.
  ast::ExprPtr Subquery(ast::Subquery::Kind kind, ast::Exprs values = {});

  QueryParser& queries_;
  Tokens& tokens_;
  const Settings& settings_;
  const Parameters& parameters_;
  size_t next_parameter_ = 0;
};

}  // namespace tailrace::sql
