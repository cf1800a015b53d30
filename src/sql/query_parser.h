#pragma once

#include "sql/expression_parser.h"

namespace tailrace::sql {

class QueryParser {
 public:
  QueryParser(Tokens& tokens, const Settings& settings, const Parameters& parameters)
      : tokens_(tokens), expressions_(*this, tokens, settings, parameters) {}

  bool AtQuery() const;
  ast::RelationPtr Query();
  // An expression that is all of a text.
  ast::ExprPtr LoneExpression();
  // One item of a FROM clause.
  ast::RelationPtr Source();
  ExpressionParser& expressions() { return expressions_; }

 private:
  ast::RelationPtr Unions();
  ast::RelationPtr Intersections();
  ast::RelationPtr Term();
  ast::RelationPtr Select();
  void GroupBy(ast::Select& select);
  std::vector<ast::Exprs> GroupingItem();
  void DefineWindows();
  ast::RelationPtr AcceptReshaping(const ast::RelationPtr& relation);
  ast::RelationPtr Values();
  ast::RelationPtr From();
  ast::RelationPtr Joins();
  ast::RelationPtr Table(bool streaming);
  ast::RelationPtr Aliased(ast::RelationPtr relation);
  void RefuseAny(std::initializer_list<std::string_view> phrases);

  Tokens& tokens_;
  ExpressionParser expressions_;
};

}  // namespace tailrace::sql
