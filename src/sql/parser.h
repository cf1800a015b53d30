// Spark SQL text to unresolved plans. A syntax error fails with PARSE_SYNTAX_ERROR and its place.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"
#include "sql/statement.h"

namespace tailrace::sql {

// Values for the markers :name and ?. They enter the plan as values, never as text.
struct Parameters {
  std::map<std::string, ast::ExprPtr> named;
  ast::Exprs positional;
};

Statement ParseStatement(std::string_view text, const Settings& settings,
                         const Parameters& parameters = {});
// As in a select list, so it may have an alias.
ast::ExprPtr ParseExpression(std::string_view text, const Settings& settings);
// A table's name: db.`my table`.
ast::Name ParseTableName(std::string_view text);
// A DataFrame's column name, where only dots and backticks are special.
ast::Name ParseColumnName(std::string_view text);

// Removes the statements that a semicolon has ended from the front of a script, and returns them.
std::vector<std::string> TakeStatements(std::string& script);

}  // namespace tailrace::sql
