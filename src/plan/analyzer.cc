#include "plan/analyzer.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "expr/evaluator.h"
#include "plan/changes.h"
#include "plan/combine.h"
#include "plan/inline_sources.h"
#include "plan/recursion.h"
#include "plan/select.h"

namespace tailrace::plan {
namespace {

// A view or common table is analysed at each use, so a short text could otherwise take for ever.
constexpr int kMaxRelations = 50'000;

// One definition of a WITH, in front of the names that were there before it.
class CommonTable : public Catalog {
 public:
  CommonTable(std::string name, ast::RelationPtr relation, std::shared_ptr<const Catalog> outer,
              const Settings& settings)
      : name_(std::move(name)),
        definition_{std::move(relation), std::move(outer)},
        settings_(settings) {}

  Definition Find(const ast::Table& table) const override {
    if (table.name.size() == 1 && settings_.SameName(table.name[0], name_)) return definition_;
    Definition found = definition_.catalog->Find(table);
    if (!found.catalog) found.catalog = definition_.catalog;
    return found;
  }
  SourcePtr Open(const ReadSpec& spec) const override { return definition_.catalog->Open(spec); }
  const Environment& environment() const override { return definition_.catalog->environment(); }

 private:
  std::string name_;
  Definition definition_;
  const Settings& settings_;
};

Scope ScanOf(const SourcePtr& source, bool streaming) {
  Fields fields = source->fields();
  const auto visible = std::ssize(fields);
  fields.append_range(source->hidden_fields());
  Columns columns;
  for (const FieldPtr& field : fields)
    columns.push_back({NewColumnId(), field->name(), field->type(), field->nullable()});
  return {std::make_shared<Node>(Scan{source, columns}, std::vector<NodePtr>(), streaming),
          Columns(columns.begin(), columns.begin() + visible)};
}

Resolved Renamed(const NamedColumn& column, std::string name) {
  Resolved item = Resolved::Of(column);
  item.name = std::move(name);
  item.column.reset();
  return item;
}

bool SameRead(const ReadSpec& a, const ReadSpec& b) {
  return a.format == b.format && a.paths == b.paths && a.options == b.options &&
         a.streaming == b.streaming && a.schema.has_value() == b.schema.has_value() &&
         (!a.schema || arrow::struct_(*a.schema)->Equals(arrow::struct_(*b.schema)));
}

class Analyzer : private Surroundings {
 public:
  Analyzer(const Catalog& catalog, const Settings& settings)
      : catalog_(std::shared_ptr<void>(), &catalog), settings_(settings) {}

  Scope Analyze(const ast::Relation& relation) {
    if (++relations_ > kMaxRelations || ++depth_ > ast::kMaxDepth) {
      FailAnalysis("PLAN_TOO_LARGE",
                   "The query is over the limit of {} relations, or of {} levels of them, counting "
                   "each use of a view. A view that refers to itself also ends here.",
                   kMaxRelations, ast::kMaxDepth);
    }
    Scope scope = std::visit([&](const auto& node) { return AnalyzeNode(node); }, relation.node);
    scope.surroundings = this;
    if (relation.plan_id) {
      scope.lineage = {
          std::make_shared<Scope::Lineage>(relation.plan_id, scope.columns, scope.lineage)};
    }
    --depth_;
    return scope;
  }

 private:
  const Environment& environment() const override { return catalog_->environment(); }

  Scope AnalyzeInside(const ast::Relation& query, const Scope& outer) override {
    outer_scopes.push_back(&outer);
    Scope scope = Analyze(query);
    outer_scopes.pop_back();
    return scope;
  }

  Scope AnalyzeIn(const ast::Relation& relation, std::shared_ptr<const Catalog> catalog) {
    if (!catalog) return Analyze(relation);
    std::swap(catalog_, catalog);
    Scope scope = Analyze(relation);
    std::swap(catalog_, catalog);
    return scope;
  }

  // Equal reads share a source, so that both sides of a self-join see the same batch.
  Scope AnalyzeNode(const ast::Read& read) {
    auto found = std::ranges::find_if(
        sources_, [&](const auto& entry) { return SameRead(entry.first, read.spec); });
    if (found == sources_.end())
      found = sources_.emplace(found, read.spec, catalog_->Open(read.spec));
    return ScanOf(found->second, read.spec.streaming);
  }

  Scope AnalyzeNode(const ast::Opened& opened) {
    Scope scope = ScanOf(opened.source, false);
    for (NamedColumn& column : scope.columns) column.qualifier = opened.qualifier;
    return scope;
  }

  Scope AnalyzeNode(const ast::Table& table) {
    const Definition definition = catalog_->Find(table);
    Scope scope = AnalyzeIn(*definition.relation, definition.catalog);
    if (table.streaming && !scope.plan->streaming) {
      FailAnalysis("UNSUPPORTED_FEATURE.TABLE_OPERATION", "{} cannot be read as a stream.",
                   Quoted(table.name));
    }
    for (NamedColumn& column : scope.columns) column.qualifier = table.name;
    scope.hidden = nullptr;
    return scope;
  }

  Scope AnalyzeNode(const ast::With& with) {
    std::shared_ptr<const Catalog> catalog = catalog_;
    for (const auto& [name, relation] : with.definitions) {
      catalog = std::make_shared<CommonTable>(
          name, with.recursive ? Recursive(name, relation, catalog) : relation, catalog, settings_);
    }
    return AnalyzeIn(*with.body, catalog);
  }

  // `relation` is a Rename, which gives the columns their names.
  ast::RelationPtr Recursive(const std::string& name, const ast::RelationPtr& relation,
                             const std::shared_ptr<const Catalog>& catalog) {
    const auto& rename = std::get<ast::Rename>(relation->node);
    const auto* united = std::get_if<ast::Union>(&rename.input->node);
    if (united == nullptr) return relation;
    const auto analyze = [=, this](const std::vector<Scope>&, const Settings&) {
      const Scope anchor =
          AnalyzeIn(*ast::MakeRelation(ast::Rename{united->left, "", rename.columns}), catalog);
      const auto analyze_step = [&](const SourcePtr& working) {
        return AnalyzeIn(*united->right,
                         std::make_shared<CommonTable>(
                             name, ast::MakeRelation(ast::Opened{working}), catalog, settings_));
      };
      const SourcePtr source = MakeRecursiveSource(anchor, analyze_step, settings_);
      return source ? ScanOf(source, false) : AnalyzeIn(*relation, catalog);
    };
    return ast::MakeRelation(ast::Derived{.analyze = analyze});
  }

  Scope AnalyzeNode(const ast::Derived& derived) {
    std::vector<Scope> inputs;
    for (const ast::RelationPtr& input : derived.inputs) inputs.push_back(Analyze(*input));
    return derived.analyze(std::move(inputs), settings_);
  }

  Scope AnalyzeNode(const ast::LocalData& data) {
    Scope scope = ScanOf(MakeLocalSource(data.fields, data.chunks), false);
    if (!data.schema) return scope;
    RequireArity(scope, data.schema->size());
    Extend extend;
    for (size_t i = 0; i < scope.columns.size(); ++i) {
      const arrow::Field& field = *(*data.schema)[i];
      extend.columns.push_back({Column{NewColumnId(), field.name(), field.type(), field.nullable()},
                                MakeCast(scope.columns[i].Ref(), field.type(), settings_)});
    }
    return {MakeNode(extend, {scope.plan}), NewColumns(extend)};
  }

  Scope AnalyzeNode(const ast::Values& values) {
    Scope empty(MakeNode(Extend{}, {}), {});
    const size_t width = values.rows[0].size();
    for (const ast::Exprs& row : values.rows) {
      if (row.size() == width) continue;
      FailAnalysis("INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                   "The rows of VALUES have {} and {} columns.", width, row.size());
    }
    Fields fields;
    Chunk chunk{.rows = static_cast<int64_t>(values.rows.size())};
    const BatchInputs now{.timestamp_micros = SystemClock().Now()};
    for (size_t i = 0; i < width; ++i) {
      const auto* alias = std::get_if<ast::Alias>(&values.rows[0][i]->node);
      const std::string name = alias != nullptr ? alias->names[0] : fmt::format("col{}", i + 1);
      std::vector<ExprPtr> cells;
      std::vector<TypePtr> types;
      for (const ast::Exprs& row : values.rows) {
        types.push_back(cells.emplace_back(Resolver(empty, settings_).Resolve(*row[i]).expr)->type);
      }
      const TypePtr type = RequireCommonType(
          types, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE", name, settings_);
      std::vector<Chunk> parts;
      for (const ExprPtr& cell : cells) {
        parts.push_back(
            Evaluator({MakeCast(cell, type, settings_)}, {}).Evaluate({.rows = 1}, now));
      }
      chunk.columns.push_back(Concatenate(parts, std::span(&type, 1)).columns[0]);
      fields.push_back(arrow::field(name, type, std::ranges::any_of(cells, &Expr::nullable)));
    }
    const SourcePtr source = MakeLocalSource(std::move(fields), {chunk});
    return width > 0 ? ScanOf(source, false)
                     : Scope(MakeNode(Scan{.source = source, .is_one_row = true}, {}), {});
  }

  Scope AnalyzeNode(const ast::TableFunction& function) {
    if (IsGenerator(function.name)) {
      Scope scope = Analyze(*ast::MakeRelation(ast::Values{{{}}}));
      scope.columns =
          Resolver(scope, settings_).ResolveGenerator({function.name, function.args}, false, {});
      return scope;
    }
    if (function.name != "range") Refuse(fmt::format("the table function `{}`", function.name));
    std::vector<int64_t> args;
    for (const ast::ExprPtr& arg : function.args) args.push_back(Number(*arg, "A range's bound"));
    if (args.empty() || args.size() > 4) {
      FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`range` takes one to four arguments.");
    }
    if (args.size() == 1) args.insert(args.begin(), 0);
    return ScanOf(MakeRangeSource(args[0], args[1], args.size() > 2 ? args[2] : 1), false);
  }

  Scope AnalyzeNode(const ast::Select& select) {
    return AnalyzeSelect(select, Analyze(*select.input), settings_);
  }

  Scope AnalyzeNode(const ast::Join& join) {
    Scope left = Analyze(*join.left);
    Scope right = join.lateral ? AnalyzeInside(*join.right, left) : Analyze(*join.right);
    return AnalyzeJoin(join, std::move(left), std::move(right), settings_);
  }

  Scope AnalyzeNode(const ast::Union& united) {
    Scope left = Analyze(*united.left);
    return AnalyzeUnion(united, std::move(left), Analyze(*united.right), settings_);
  }

  Scope AnalyzeNode(const ast::Filter& filter) {
    Scope scope = Analyze(*filter.input);
    Resolver resolver(scope, settings_);
    resolver.with_dropped = true;
    scope.Apply(Filter{
        resolver.ResolveCondition(*filter.condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")});
    return scope;
  }

  Scope AnalyzeNode(const ast::Sort& sort) {
    Scope scope = Analyze(*sort.input);
    Resolver resolver(scope, settings_);
    resolver.with_dropped = true;
    Sort node;
    for (const ast::SortKey& key : sort.keys) node.keys.push_back(resolver.ResolveSortKey(key));
    scope.Apply(std::move(node));
    return scope;
  }

  Scope AnalyzeNode(const ast::Limit& limit) {
    Scope scope = Analyze(*limit.input);
    Limit node;
    if (limit.count) node.count = Number(*limit.count, "LIMIT");
    if (limit.offset) node.offset = Number(*limit.offset, "OFFSET");
    if (node.count.value_or(0) < 0 || node.offset < 0) {
      FailAnalysis("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE",
                   "LIMIT and OFFSET cannot be negative.");
    }
    scope.Apply(node);
    return scope;
  }

  Scope AnalyzeNode(const ast::Deduplicate& dedup) {
    Scope scope = Analyze(*dedup.input);
    Columns keys = dedup.columns ? Columns() : scope.Visible();
    for (const std::string& name : dedup.columns.value_or(ast::Name())) {
      keys.push_back(scope.Get(name, settings_));
    }
    Deduplicate node;
    for (const Column& key : keys) RequireGroupable(*node.keys.emplace_back(key.Ref()));
    for (const Column& column : scope.columns) {
      if (!column.delay_micros) continue;
      if (node.time && node.time->id != column.id) {
        FailAnalysis("MULTIPLE_EVENT_TIME_COLUMNS",
                     "Both `{}` and `{}` are event times with a watermark. Drop one of them before "
                     "deduplicating.",
                     node.time->name, column.name);
      }
      node.time = column;
    }
    if (dedup.within_watermark) {
      if (!node.time) {
        FailAnalysis("_LEGACY_ERROR_TEMP_3102",
                     "dropDuplicatesWithinWatermark needs a streaming DataFrame with a watermark.");
      }
      node.expiry = Deduplicate::Expiry::kAfterDelay;
    } else if (node.time && std::ranges::contains(keys, node.time->id, &Column::id)) {
      node.expiry = Deduplicate::Expiry::kAtTime;
    }
    scope.Apply(std::move(node));
    scope.hidden = nullptr;
    return scope;
  }

  Scope AnalyzeNode(const ast::Watermark& watermark) {
    Scope scope = Analyze(*watermark.input);
    Resolver resolver(scope, settings_);
    const Resolved time = resolver.Resolve(*watermark.time);
    const int64_t delay =
        SpanMicros(resolver.Resolve(*watermark.delay).expr, "The watermark's delay", true);
    if (delay < 0) {
      Fail(ErrorKind::kIllegalArgument, "INVALID_WATERMARK_DELAY",
           "The watermark's delay cannot be negative.");
    }
    if (!IsTimestampLtz(*time.expr->type)) {
      FailAnalysis("EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE",
                   "The event time `{}` has the invalid type \"{}\", but expected \"TIMESTAMP\".",
                   time.name, SqlName(*time.expr->type));
    }
    if (!time.column && !std::holds_alternative<ast::Alias>(watermark.time->node)) {
      FailAnalysis("EVENT_TIME_MUST_BE_TOP_LEVEL_COLUMN",
                   "The event time `{}` must be a column of its own. Select it first.", time.text);
    }
    if (!time.column) scope.columns.push_back(scope.Compute(time.expr, time.name));
    if (!scope.plan->streaming) return scope;
    Column marked = time.column ? *time.column : scope.columns.back();
    marked.delay_micros = delay / kMicrosPerMilli * kMicrosPerMilli;
    for (Column& column : scope.columns) {
      column.delay_micros = column.id == marked.id ? marked.delay_micros : std::nullopt;
    }
    scope.Apply(Watermark{marked});
    return scope;
  }

  Scope AnalyzeNode(const ast::Rename& rename) {
    Scope scope = Analyze(*rename.input);
    if (rename.columns) {
      RequireArity(scope, rename.columns->size());
      std::vector<Resolved> items;
      for (const NamedColumn& column : scope.columns) {
        items.push_back(Renamed(column, (*rename.columns)[items.size()]));
      }
      Project(scope, items);
    }
    if (!rename.qualifier.empty()) {
      for (NamedColumn& column : scope.columns) column.qualifier = {rename.qualifier};
      scope.hidden = nullptr;
    }
    return scope;
  }

  Scope AnalyzeNode(const ast::WithColumns& with) {
    Scope scope = Analyze(*with.input);
    std::vector<Over> overs;
    Resolver resolver(scope, settings_);
    resolver.overs = &overs;
    std::vector<Resolved> items = resolver.ResolveItem({ast::Star{}});
    for (const ast::Alias& alias : with.columns) {
      const Resolved value = resolver.ResolveItem({alias})[0];
      resolver.aliases.push_back(value);
      bool replaced = false;
      for (Resolved& item : items) {
        if (!settings_.SameName(item.name, value.name)) continue;
        item = value;
        replaced = true;
      }
      if (!replaced) items.push_back(value);
    }
    for (const Over& over : overs) scope.Apply(over);
    Project(scope, items);
    return scope;
  }

  Scope AnalyzeNode(const ast::RenameColumns& rename) {
    Scope scope = Analyze(*rename.input);
    std::vector<Resolved> items;
    for (const NamedColumn& column : scope.columns) {
      Resolved& item = items.emplace_back(Resolved::Of(column));
      for (const auto& [from, to] : rename.renames) {
        if (settings_.SameName(item.name, from)) item = Renamed(column, to);
      }
    }
    Project(scope, items);
    return scope;
  }

  Scope AnalyzeNode(const ast::Drop& drop) {
    Scope scope = Analyze(*drop.input);
    NamedColumns kept = scope.columns;
    for (const std::string& name : drop.names) {
      std::erase_if(kept,
                    [&](const Column& column) { return settings_.SameName(column.name, name); });
    }
    for (const ast::ExprPtr& expr : drop.columns) {
      const auto* reference = std::get_if<ast::Column>(&expr->node);
      const auto match = reference != nullptr ? scope.Find(*reference, settings_) : std::nullopt;
      if (!match || !match->fields.empty()) continue;
      std::erase_if(kept, [&](const Column& column) { return column.id == match->column.id; });
    }
    scope.Select(std::move(kept));
    return scope;
  }

  Scope AnalyzeNode(const ast::LateralView& view) {
    Scope scope = Analyze(*view.input);
    const auto* call = std::get_if<ast::Call>(&view.generator->node);
    if (call == nullptr || !IsGenerator(call->name)) {
      Refuse("LATERAL VIEW of anything but a built-in generator");
    }
    for (NamedColumn column :
         Resolver(scope, settings_).ResolveGenerator(*call, view.outer, view.columns)) {
      if (!view.qualifier.empty()) column.qualifier = {view.qualifier};
      scope.columns.push_back(std::move(column));
    }
    return scope;
  }

  Scope AnalyzeNode(const ast::Observe& observe) {
    Scope scope = Analyze(*observe.input);
    Observe node{.name = observe.name};
    Resolver resolver(scope, settings_);
    resolver.calls = &node.calls;
    for (const ast::ExprPtr& metric : observe.metrics) {
      const Resolved value = resolver.Resolve(*metric);
      node.metrics.push_back({value.AsColumn(), value.expr});
      if (!ReadsOnly(*value.expr, NewColumns(Aggregate{.calls = node.calls})) ||
          std::ranges::contains(resolver.distinct_calls, true)) {
        FailAnalysis("INVALID_OBSERVED_METRICS.NON_AGGREGATE_FUNC_ARG_IS_ATTRIBUTE",
                     "The observed metric \"{}\" must be an aggregate, without DISTINCT.",
                     value.text);
      }
    }
    scope.Apply(std::move(node));
    return scope;
  }

  Scope AnalyzeNode(const ast::Hint& hint) {
    Scope scope = Analyze(*hint.input);
    if (hint.partitions == 0 && hint.partition_by.empty()) return scope;
    Scope::Spread spread{hint.partitions, hint.at_most};
    for (const ast::ExprPtr& key : hint.partition_by)
      spread.by.push_back(Resolver(scope, settings_).Resolve(*key).expr);
    if (hint.at_most && scope.spread.partitions > 0)
      spread = {std::min(hint.partitions, scope.spread.partitions), scope.spread.at_most};
    scope.spread = std::move(spread);
    return scope;
  }

  Scope AnalyzeNode(const ast::Changes& changes) {
    Scope target = Analyze(*changes.target);
    return AnalyzeChanges(changes, std::move(target),
                          changes.source ? std::optional(Analyze(*changes.source)) : std::nullopt,
                          settings_);
  }

  int64_t Number(const ast::Expr& expr, std::string_view what) const {
    return IntegerAt(*ResolveConstant(expr, arrow::int64(), what, settings_), 0);
  }

  static void RequireArity(const Scope& scope, size_t names) {
    if (names == scope.columns.size()) return;
    FailAnalysis("ASSIGNMENT_ARITY_MISMATCH", "There are {} columns, but {} names for them.",
                 scope.columns.size(), names);
  }

  std::shared_ptr<const Catalog> catalog_;
  const Settings& settings_;
  std::vector<std::pair<ReadSpec, SourcePtr>> sources_;
  int relations_ = 0;
  int depth_ = 0;
};

}  // namespace

Query Analyze(const ast::Relation& relation, const Catalog& catalog, const Settings& settings) {
  const Scope scope = Analyzer(catalog, settings).Analyze(relation);
  Query query{scope.plan, scope.Visible()};
  query.shape = {scope.spread.partitions, scope.spread.at_most};
  for (const ExprPtr& key : scope.spread.by) {
    const auto column = std::ranges::find(query.columns, key->column, &Column::id);
    if (column != query.columns.end())
      query.shape.by.push_back(static_cast<int>(column - query.columns.begin()));
  }
  return query;
}

}  // namespace tailrace::plan
