#include <unistd.h>

#include <cstdio>
#include <iostream>

#include <arrow/type.h>

#include "cli/commands.h"
#include "formats/table_text.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace tailrace::cli {
namespace {

// Runs the statements that are complete. Returns false at the first that fails.
bool RunComplete(Session& session, std::string& script) {
  const std::atomic<bool> cancelled = false;
  try {
    for (const std::string& text : sql::TakeStatements(script)) {
      const sql::Statement statement = sql::ParseStatement(text, session.conf().settings());
      const BatchResult result = session.Run(*Execute(session, statement, cancelled), cancelled);
      if (result.fields.empty()) continue;
      const Chunk rows = result.Whole();
      std::cout << TableText(result.fields, rows, {rows.rows, 0}, session.conf().settings())
                << std::flush;
    }
    return true;
  } catch (...) {
    std::cerr << CurrentError().what() << '\n';
    return false;
  }
}

}  // namespace

int RunSql(const EngineOptions& options, const std::optional<std::string>& given) {
  Engine engine(options);
  Session session(engine);
  std::string script = given.value_or("");
  const bool interactive = !given && isatty(STDIN_FILENO) != 0;
  for (std::string line; !given;) {
    if (interactive) {
      const bool begun = script.find_first_not_of(" \t\n") != std::string::npos;
      std::cout << (begun ? "      ... " : "tailrace> ") << std::flush;
    }
    if (!std::getline(std::cin, line)) break;
    script += line + "\n";
    if (line.contains(';') && !RunComplete(session, script) && !interactive) return 1;
  }
  script += "\n;";
  if (!RunComplete(session, script)) return 1;
  // Only a quote or comment that is still open can hide that semicolon. Parsing says where.
  if (!script.empty()) sql::ParseStatement(script, session.conf().settings());
  return 0;
}

}  // namespace tailrace::cli
