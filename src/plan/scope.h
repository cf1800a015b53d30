#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/catalog.h"

namespace tailrace::plan {

struct NamedColumn : Column {
  ast::Name qualifier;
};
using NamedColumns = std::vector<NamedColumn>;

// A column, and the rest of the name that led to it: the fields to extract.
struct Match {
  NamedColumn column;
  ast::Name fields;
};

// "`a`.`b`"
std::string Quoted(const ast::Name& name);

// The analysis that a scope is part of.
class Surroundings {
 public:
  virtual ~Surroundings() = default;

  virtual const Environment& environment() const = 0;
  // Analyses a subquery, in which names can also stand for the columns of `outer`.
  virtual Scope AnalyzeInside(const ast::Relation& query, const Scope& outer) = 0;
  // Of the queries around the one being analysed, nearest last.
  std::vector<const Scope*> outer_scopes;
};

// An analysed relation: its plan, and the names by which its columns can be reached. The plan keeps
// every column until the optimiser prunes it.
struct Scope {
  // What each DataFrame below gave, for `df.x`.
  struct Lineage {
    std::optional<int64_t> plan_id;
    NamedColumns columns;
    std::vector<std::shared_ptr<const Lineage>> inputs;
  };
  // Columns that the plan has but `*` leaves out, nearest first.
  struct Hidden {
    NamedColumns columns;
    // True for what a select left out, which only a filter or a sort may still use.
    bool dropped = false;
    std::shared_ptr<const Hidden> next;
  };

  Scope() = default;
  Scope(NodePtr plan, const Columns& columns);

  // Fails if the name is ambiguous.
  std::optional<Match> Find(const ast::Column& reference, const Settings& settings,
                            bool with_dropped = false) const;
  // Whether the DataFrame that a column was taken from is below, if it names one.
  bool HasFrameOf(const ast::Column& reference) const;
  // A source's hidden column, if its rows reach here.
  std::optional<Column> FindUnlisted(std::string_view name, const Settings& settings) const;
  [[noreturn]] void FailUnresolved(const ast::Name& name) const;
  // A visible column by its plain name, or a failure that suggests others.
  const NamedColumn& Get(const std::string& name, const Settings& settings) const;
  // The columns that `*`, `t.*` or `df.*` gives, or nullopt if the qualifier names no relation.
  std::optional<NamedColumns> Expand(const ast::Star& star, const Settings& settings) const;

  Columns Visible() const { return {columns.begin(), columns.end()}; }
  void Hide(NamedColumns more, bool dropped);
  // Makes `selected` the visible columns.
  void Select(NamedColumns selected);
  // Puts a node on top of the plan.
  void Apply(Node::Operation operation);
  // Adds a column to the plan, but not to the names.
  NamedColumn Compute(const ExprPtr& expr, std::string name);

  Surroundings* surroundings = nullptr;  // Null where only constants are allowed.
  NodePtr plan;
  NamedColumns columns;
  std::shared_ptr<const Hidden> hidden;
  std::vector<std::shared_ptr<const Lineage>> lineage;
  // What the latest repartition or coalesce asked for, unless rows have moved since.
  struct Spread {
    int partitions = 0;
    bool at_most = false;
    std::vector<ExprPtr> by;
  } spread;
};

}  // namespace tailrace::plan
