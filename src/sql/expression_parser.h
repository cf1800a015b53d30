#pragma once

#include <map>
#include <string>

#include "sql/parser.h"
#include "sql/tokens.h"

namespace tailrace::sql {

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, const Settings& settings, const Parameters& parameters)
      : tokens_(tokens), settings_(settings), parameters_(parameters) {}

  ast::ExprPtr Expression() { return Binary(0); }
  ast::Exprs ExpressionList();
  // With an optional alias.
  ast::ExprPtr NamedExpression();
  std::vector<ast::SortKey> SortKeys();
  // An optional AS and a name, unless that name starts the next clause. Empty if there is none.
  std::string AcceptAlias();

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
  void RefuseSubquery() const;

  Tokens& tokens_;
  const Settings& settings_;
  const Parameters& parameters_;
  size_t next_parameter_ = 0;
};

}  // namespace tailrace::sql
