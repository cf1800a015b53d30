#include "pipelines/flow_catalog.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <arrow/type.h>

#include "connectors/file/file_scan.h"
#include "plan/analyzer.h"
#include "plan/scope.h"

namespace tailrace::pipelines {
namespace {

constexpr const char* kPlannedFormat = "planned table";

// A table that is only analysed.
class PlannedTable : public Source {
 public:
  PlannedTable(std::string name, Fields fields)
      : name_(std::move(name)), fields_(std::move(fields)) {}

  const Fields& fields() const override { return fields_; }
  Fields hidden_fields() const override { return {FileMetadataField()}; }
  std::string Description() const override { return name_; }
  std::string Identity() const override { return name_; }
  std::vector<Split> Splits(const ScanRequest&) const override { RefuseRows(); }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override { RefuseRows(); }
  void Read(const Split&, const ScanRequest&, MalformedRecords&,
            const std::function<void(Chunk)>&) const override {
    RefuseRows();
  }

 private:
  [[noreturn]] void RefuseRows() const {
    Refuse("a query whose columns depend on the rows of the pipeline's own table " + name_ +
           ", such as a pivot that lists no values");
  }

  std::string name_;
  Fields fields_;
};

ast::RelationPtr Checked(const Flow& flow, const Output& target, Usage& usage) {
  Expectations all = target.expectations;
  all.append_range(flow.expectations);
  std::set<std::string, Options::KeyOrder> names;
  for (const sql::Expectation& expectation : all) {
    if (names.insert(expectation.name).second) continue;
    FailAnalysis("DUPLICATE_EXPECTATION", "{} has two expectations named `{}`.", target.Key(),
                 expectation.name);
  }
  if (!all.empty()) usage.expectations[target.Key()] = all;
  absl::StrAppend(&usage.recipe, flow.database, "\n", flow.definition, "\n");
  return Enforce(flow.query, target.Key(), all);
}

class FlowCatalog : public plan::Catalog {
 public:
  // `views` are those whose queries are being analysed, the outermost first.
  FlowCatalog(Names names, const FlowContext& context, Usage& usage, std::vector<std::string> views)
      : names_(std::move(names)), context_(context), usage_(usage), views_(std::move(views)) {}

  plan::Definition Find(const ast::Table& table) const override {
    const Output* output = context_.definitions.Find(table.name, names_.session.database);
    if (output == nullptr) return FindOutside(table);
    if (output->IsView()) return FindView(*output, table.streaming);
    if (output->kind == Kind::kSink)
      FailAnalysis("PIPELINE_SINK_READ", "{} is a sink, which cannot be read.", output->Key());
    usage_.tables.insert(output);
    ast::Table own{{output->table.database, output->table.table}, table.options, table.streaming};
    if (table.streaming) PrepareStream(*output, own.options);
    if (!context_.fields_of) return {names_.Find(own).relation};
    const ReadSpec planned{
        kPlannedFormat, {output->Key()}, context_.fields_of(*output), {}, table.streaming};
    return {ast::MakeRelation(ast::Read{planned})};
  }

  SourcePtr Open(const ReadSpec& spec) const override {
    if (spec.format == kPlannedFormat)
      return std::make_shared<PlannedTable>(spec.paths[0], *spec.schema);
    usage_.reads_outside = true;
    const SourcePtr source = usage_.sources.emplace_back(names_.Open(spec));
    absl::StrAppend(
        &usage_.recipe, spec.format, source->Identity(),
        SimpleName(*arrow::struct_(source->fields())),
        absl::StrJoin(spec.options.Redacted().entries(), ",", absl::PairFormatter("=")));
    return source;
  }

  const plan::Environment& environment() const override { return names_.session; }

 private:
  plan::Definition FindOutside(const ast::Table& table) const {
    plan::Definition found = names_.Find(table);
    if (names_.FindView(table.name) != nullptr) {
      usage_.opaque = usage_.reads_outside = true;
    } else if (found.catalog) {
      // A stored view, which may read this pipeline's tables.
      const TableName name = names_.Qualify(table.name);
      usage_.recipe += names_.warehouse.Find(name).value_or(TableEntry()).options.Get("query", "");
      found.catalog = Inside(KeyOf(name), found.catalog->environment().database);
    }
    return found;
  }

  plan::Definition FindView(const Output& view, bool as_stream) const {
    const Flow& flow = *context_.flows.at(view.Key())[0];
    usage_.view_conf = Overlay(usage_.view_conf, flow.conf);
    const auto check = [as_stream, key = view.Key()](std::vector<plan::Scope> inputs,
                                                     const Settings& settings) {
      if (inputs[0].plan->streaming && !as_stream &&
          settings.conf.GetBool("pipelines.incompatibleViewCheck.enabled", true))
        FailAnalysis("INCOMPATIBLE_STREAMING_VIEW_READ",
                     "{} is a stream. Read it with STREAM or readStream.", key);
      return std::move(inputs[0]);
    };
    const ast::RelationPtr rows = Checked(flow, view, usage_);
    return {ast::MakeRelation(ast::Derived{{rows}, check, std::tuple(rows)}),
            Inside(view.Key(), flow.database)};
  }

  std::shared_ptr<FlowCatalog> Inside(const std::string& view, const std::string& database) const {
    if (std::ranges::contains(views_, view)) {
      FailAnalysis("PIPELINE_CYCLE", "Views read each other in a circle: {} -> {}.",
                   absl::StrJoin(std::ranges::find(views_, view), views_.end(), " -> "), view);
    }
    const auto inner = std::make_shared<FlowCatalog>(names_, context_, usage_, views_);
    inner->names_.session.database = database;
    inner->views_.push_back(view);
    return inner;
  }

  void PrepareStream(const Output& table, Options& options) const {
    usage_.streamed.insert(&table);
    if (table.kind == Kind::kMaterializedView && !options.GetBool("ignoreChanges", false)) {
      FailAnalysis("STREAM_FROM_MATERIALIZED_VIEW",
                   "{} is a materialized view, whose rows are replaced at each refresh, so it "
                   "cannot be read as a stream.",
                   table.Key());
    }
    // The files of one commit are in no order of time, so a watermark would drop rows if a batch
    // took only some of them.
    const bool ordered = options.GetBool(
        "withEventTimeOrder",
        names_.settings.conf.GetBool("spark.databricks.delta.withEventTimeOrder.enabled", false));
    if (!ordered && !options.Has("maxFilesPerTrigger") && !options.Has("maxBytesPerTrigger"))
      options.Set("maxFilesPerTrigger", std::to_string(INT32_MAX));
  }

  Names names_;
  const FlowContext context_;
  Usage& usage_;
  std::vector<std::string> views_;
};

}  // namespace

plan::Definition DefineFlow(const Flow& flow, const Output& target, Names names,
                            const FlowContext& context, Usage& usage) {
  names.session.database = flow.database;
  std::vector<std::string> views;
  if (target.IsView()) views.push_back(target.Key());
  return {Checked(flow, target, usage),
          std::make_shared<FlowCatalog>(std::move(names), context, usage, views)};
}

plan::Query AnalyzeFlow(const Flow& flow, const Output& target, const Names& names,
                        const FlowContext& context, Usage& usage) {
  const plan::Definition defined = DefineFlow(flow, target, names, context, usage);
  return plan::Analyze(*defined.relation, *defined.catalog, names.settings);
}

}  // namespace tailrace::pipelines
