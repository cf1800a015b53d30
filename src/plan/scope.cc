#include "plan/scope.h"

#include <algorithm>
#include <span>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "base/error.h"
#include "base/near_names.h"

namespace tailrace::plan {
namespace {

using Parts = std::span<const std::string>;

bool HasQualifier(const NamedColumn& column, Parts qualifier, const Settings& settings) {
  return qualifier.size() <= column.qualifier.size() &&
         std::ranges::equal(qualifier, Parts(column.qualifier).last(qualifier.size()),
                            [&](const auto& a, const auto& b) { return settings.SameName(a, b); });
}

std::string FullName(const NamedColumn& column) {
  ast::Name name = column.qualifier;
  name.push_back(column.name);
  return Quoted(name);
}

// As in Spark, the longest qualifier wins: t.a is a column of t before it is a field of column t.
std::optional<Match> FindIn(const NamedColumns& columns, const ast::Name& name,
                            const Settings& settings) {
  for (size_t at = name.size(); at-- > 0;) {
    std::optional<Match> match;
    for (const NamedColumn& column : columns) {
      if (!settings.SameName(column.name, name[at]) ||
          !HasQualifier(column, Parts(name).first(at), settings)) {
        continue;
      }
      if (match && match->column.id != column.id) {
        FailAnalysis("AMBIGUOUS_REFERENCE", "Reference {} is ambiguous, could be: [{}, {}].",
                     Quoted(name), FullName(match->column), FullName(column));
      }
      match = Match{column, {name.begin() + static_cast<ptrdiff_t>(at) + 1, name.end()}};
      match->column.name = name[at];
    }
    if (match) return match;
  }
  return std::nullopt;
}

struct Hit {
  const NamedColumns* columns;
  int depth;
};

void FindFrames(const std::vector<std::shared_ptr<const Scope::Lineage>>& lineage, int64_t plan_id,
                int depth, std::vector<Hit>& hits) {
  for (const auto& frame : lineage) {
    if (frame->plan_id == plan_id) {
      hits.push_back({&frame->columns, depth});
    } else {
      FindFrames(frame->inputs, plan_id, depth + 1, hits);
    }
  }
}

std::vector<Hit> FindFrames(const Scope& scope, int64_t plan_id, const ast::Name& name) {
  std::vector<Hit> hits;
  FindFrames(scope.lineage, plan_id, 0, hits);
  if (hits.empty()) {
    FailAnalysis("CANNOT_RESOLVE_DATAFRAME_COLUMN",
                 "The column {} belongs to a DataFrame that is not an input here, as in "
                 "`df1.select(df2.a)`.",
                 Quoted(name));
  }
  std::ranges::stable_sort(hits, {}, &Hit::depth);
  return hits;
}

// The visible columns, then each list of hidden ones.
std::vector<const NamedColumns*> Layers(const Scope& scope, bool with_dropped) {
  std::vector layers{&scope.columns};
  for (const auto* hidden = scope.hidden.get(); hidden != nullptr; hidden = hidden->next.get()) {
    if (hidden->dropped && !with_dropped) break;
    layers.push_back(&hidden->columns);
  }
  return layers;
}

const NamedColumn* FindById(const Scope& scope, ColumnId id, bool with_dropped) {
  for (const NamedColumns* layer : Layers(scope, with_dropped)) {
    const auto found = std::ranges::find(*layer, id, &Column::id);
    if (found != layer->end()) return &*found;
  }
  return nullptr;
}

}  // namespace

std::string Quoted(const ast::Name& name) {
  return absl::StrJoin(name, ".", [](std::string* out, const std::string& part) {
    absl::StrAppend(out, "`", absl::StrReplaceAll(part, {{"`", "``"}}), "`");
  });
}

Scope::Scope(NodePtr plan, const Columns& columns) : plan(std::move(plan)) {
  for (const Column& column : columns) this->columns.push_back({column});
}

std::optional<Match> Scope::Find(const ast::Column& reference, const Settings& settings,
                                 bool with_dropped) const {
  if (reference.plan_id) {
    std::optional<Match> best;
    int best_depth = 0;
    for (const Hit& hit : FindFrames(*this, *reference.plan_id, reference.name)) {
      auto match = FindIn(*hit.columns, reference.name, settings);
      const NamedColumn* current =
          match ? FindById(*this, match->column.id, with_dropped) : nullptr;
      if (current == nullptr || (best && best_depth == 0 && hit.depth > 0)) continue;
      if (best) {
        FailAnalysis("AMBIGUOUS_COLUMN_REFERENCE",
                     "Column {} is ambiguous, because its DataFrame is on both sides of a join. "
                     "Name the sides with DataFrame.alias and use col(\"side.name\").",
                     Quoted(reference.name));
      }
      best = Match{*current, match->fields};
      best_depth = hit.depth;
    }
    if (best) return best;
  }
  for (const NamedColumns* layer : Layers(*this, with_dropped)) {
    if (auto match = FindIn(*layer, reference.name, settings)) return match;
  }
  constexpr std::string_view kMetadata = "_metadata";
  const auto part = std::ranges::find(reference.name, kMetadata);
  if (part == reference.name.end() || part - reference.name.begin() > 1) return std::nullopt;
  return FindUnlisted(kMetadata, settings).transform([&](const Column& column) {
    return Match{NamedColumn{column}, ast::Name(part + 1, reference.name.end())};
  });
}

bool Scope::HasFrameOf(const ast::Column& reference) const {
  std::vector<Hit> hits;
  if (reference.plan_id) FindFrames(lineage, *reference.plan_id, 0, hits);
  return !reference.plan_id || !hits.empty();
}

std::optional<Column> Scope::FindUnlisted(std::string_view name, const Settings& settings) const {
  Columns found = AvailableColumns(*plan);
  std::erase_if(found, [&](const Column& column) { return !settings.SameName(column.name, name); });
  if (found.size() > 1)
    FailAnalysis("AMBIGUOUS_REFERENCE",
                 "Several inputs have a column `{}`. Select it before joining them.", name);
  if (found.empty()) return std::nullopt;
  found[0].nullable = true;  // It may have come through an outer join.
  return found[0];
}

void Scope::FailUnresolved(const ast::Name& name) const {
  std::vector<std::string> names;
  for (const NamedColumn& column : columns) {
    names.push_back(name.size() > 1 ? FullName(column) : Quoted({column.name}));
  }
  if (names.empty()) {
    FailAnalysis("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                 "A column, variable, or function parameter with name {} cannot be resolved.",
                 Quoted(name));
  }
  FailAnalysis("UNRESOLVED_COLUMN.WITH_SUGGESTION",
               "A column, variable, or function parameter with name {} cannot be resolved. Did you "
               "mean one of the following? [{}].",
               Quoted(name), NearNames(Quoted(name), std::move(names)));
}

const NamedColumn& Scope::Get(const std::string& name, const Settings& settings) const {
  const auto match = FindIn(columns, {name}, settings);
  if (!match) FailUnresolved({name});
  return *FindById(*this, match->column.id, false);
}

std::optional<NamedColumns> Scope::Expand(const ast::Star& star, const Settings& settings) const {
  NamedColumns found;
  if (star.plan_id && star.qualifier.empty()) {
    for (const NamedColumn& column : *FindFrames(*this, *star.plan_id, {"*"})[0].columns) {
      const NamedColumn* current = FindById(*this, column.id, false);
      if (current == nullptr) FailUnresolved({column.name});
      found.push_back(*current);
    }
    return found;
  }
  if (star.qualifier.empty()) return columns;
  // The keys that a USING join hid come first, as in Spark.
  const auto layers = Layers(*this, false);
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    for (const NamedColumn& column : **layer) {
      if (HasQualifier(column, star.qualifier, settings)) found.push_back(column);
    }
  }
  return found.empty() ? std::nullopt : std::optional(found);
}

void Scope::Hide(NamedColumns more, bool dropped) {
  hidden = std::make_shared<Hidden>(std::move(more), dropped, hidden);
}

void Scope::Select(NamedColumns selected) {
  Hide(std::exchange(columns, std::move(selected)), true);
}

void Scope::Apply(Node::Operation operation) {
  const bool rejects = std::holds_alternative<TimeWindow>(operation) ||
                       std::holds_alternative<Aggregate>(operation) ||
                       std::holds_alternative<Deduplicate>(operation) ||
                       std::holds_alternative<Over>(operation);
  if (rejects && !std::holds_alternative<TimeWindow>(operation)) spread = {};
  plan = MakeNode(std::move(operation), {plan},
                  rejects ? std::vector<Columns>{Visible()} : std::vector<Columns>());
}

NamedColumn Scope::Compute(const ExprPtr& expr, std::string name) {
  const Column column = ColumnFor(*expr, std::move(name));
  Apply(Extend{{{column, expr}}});
  return {column};
}

}  // namespace tailrace::plan
