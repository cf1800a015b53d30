// The statements of a pipeline's SQL file.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sql/statement.h"
#include "sql/tokens.h"

namespace tailrace::sql {

struct Expectation {
  enum class Action : uint8_t { kWarn, kDrop, kFail };

  std::string name;
  ast::ExprPtr condition;
  Action action = Action::kWarn;
};

// What a pipeline writes to or names.
struct Dataset {
  enum class Kind : uint8_t { kStreamingTable, kMaterializedView, kTemporaryView, kView, kSink };

  Kind kind;
  ast::Name name;
  std::optional<Fields> schema;
  std::vector<Expectation> expectations;
  std::vector<std::string> partition_by;
  std::string format;  // Empty for Delta.
  Options properties;  // A table's, with its comment, or a sink's options.
};

struct CreateDataset {
  Dataset dataset;
  ast::RelationPtr query;  // Null for a streaming table that flows fill.
};
struct CreateFlow {
  ast::Name name;
  ast::Name target;
  ast::RelationPtr query;
};

class PipelineParser {
 public:
  struct Parsed {
    std::variant<CreateDataset, CreateFlow, Set, Use> statement;
    std::string text;
    int line = 0;
  };

  explicit PipelineParser(std::string_view text) : text_(text), tokens_(text) {}

  // Absent at the end. After a failure, `line` is the error's, and the next call goes on with the
  // next statement.
  std::optional<Parsed> Next(const Settings& settings);
  int line();

 private:
  void SkipStatement();
  std::string TextFrom(size_t begin) const;

  std::string_view text_;
  Tokens tokens_;
  bool inside_ = false;
  size_t counted_ = 0;
  int line_ = 1;
};

}  // namespace tailrace::sql
