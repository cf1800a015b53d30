#include "session/session.h"

#include "base/secrets.h"
#include "plan/analyzer.h"
#include "plan/explain_stages.h"
#include "plan/optimizer.h"

namespace tailrace {
namespace {

// Copies the views that an analysis uses, so that a new view holds on to those alone.
class ViewRecorder : public plan::Catalog {
 public:
  ViewRecorder(const Names& all, Names& used) : all_(all), used_(used) {}

  plan::Definition Find(const ast::Table& table) const override {
    if (const plan::Definition* view = all_.FindView(table.name))
      (table.name.size() == 1 ? used_.views : used_.global_views)[table.name.back()] = *view;
    return all_.Find(table);
  }
  SourcePtr Open(const ReadSpec& spec) const override { return all_.Open(spec); }
  const plan::Environment& environment() const override { return all_.session; }

 private:
  const Names& all_;
  Names& used_;
};

[[noreturn]] void FailViewExists(const std::string& name) {
  FailAnalysis("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "The temporary view `{}` already exists.",
               name);
}

}  // namespace

Names Session::names() const {
  Names names(engine_.warehouse(), conf_.settings());
  names.global_views = engine_.global_views();
  names.session.run = [settings = names.settings,
                       resources = engine_.resources()](const plan::Query& query) {
    return RunBatchQuery(query, settings, resources, false).chunks;
  };
  const std::scoped_lock lock(mutex_);
  names.session.database = database_;
  names.session.functions = functions_;
  names.views = views_;
  names.views.insert_range(inherited_views_);
  return names;
}

plan::Query Session::Analyze(const ast::Relation& relation) const {
  const Names now = names();
  return plan::Analyze(relation, now, now.settings);
}

std::string Session::Explain(const ast::Relation& relation) const {
  const plan::Query analyzed = Analyze(relation);
  return Redact(
      plan::ExplainStages(*analyzed.root, *plan::Optimize(analyzed, conf_.settings(), false).root));
}

BatchResult Session::Run(const ast::Relation& relation, const std::atomic<bool>& cancelled) {
  return RunBatchQuery(Analyze(relation), conf_.settings(), engine_.resources(), cancelled);
}

plan::Definition Session::Bind(ast::RelationPtr relation) const {
  const Names now = names();
  const auto used = std::make_shared<Names>(now.warehouse, now.settings);
  used->session = now.session;
  plan::Analyze(*relation, ViewRecorder(now, *used), now.settings);
  return {std::move(relation), used};
}

void Session::CreateView(const std::string& name, ast::RelationPtr relation, bool replace,
                         bool late_binding) {
  plan::Definition view = Bind(std::move(relation));
  if (late_binding &&
      static_cast<const Names&>(*std::exchange(view.catalog, nullptr)).views.contains(name)) {
    FailAnalysis("RECURSIVE_VIEW", "The view `{}` refers to itself.", name);
  }
  const std::scoped_lock lock(mutex_);
  if (!replace && views_.contains(name)) FailViewExists(name);
  views_[name] = std::move(view);
}

void Session::CreateGlobalView(const std::string& name, ast::RelationPtr relation, bool replace) {
  if (engine_.PutGlobalView(name, Bind(std::move(relation)), replace) && !replace)
    FailViewExists(name);
}

bool Session::DropView(const ast::Name& name) {
  if (name.size() > 1)
    return names().FindView(name) != nullptr && engine_.PutGlobalView(name[1], {}, true);
  const std::scoped_lock lock(mutex_);
  return views_.erase(name[0]) > 0;
}

void Session::RegisterFunction(const UserFunctionPtr& function) {
  const std::scoped_lock lock(mutex_);
  functions_[function->name] = function;
}

void Session::Inherit(const Session& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  inherited_views_ = other.views_;
  functions_.insert_range(other.functions_);
}

void Session::Keep(const std::string& id, SourcePtr rows) {
  const std::scoped_lock lock(mutex_);
  kept_.erase(id);
  if (rows) kept_[id] = std::move(rows);
}

SourcePtr Session::Kept(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = kept_.find(id);
  if (found == kept_.end())
    FailAnalysis("CONNECT_INVALID_PLAN.DATAFRAME_NOT_FOUND",
                 "The DataFrame {} is gone. A batch lasts only for its call of foreachBatch.", id);
  return found->second;
}

void Session::UseDatabase(const ast::Name& name) {
  const std::string database = names().QualifyDatabase(name);
  engine_.warehouse().RequireDatabase(database);
  const std::scoped_lock lock(mutex_);
  database_ = database;
}

ast::RelationPtr ResultTable(Fields fields, const std::vector<std::vector<ArrayPtr>>& rows) {
  ast::LocalData data{std::move(fields)};
  for (const std::vector<ArrayPtr>& row : rows) data.chunks.push_back({row, 1});
  return ast::MakeRelation(std::move(data));
}

}  // namespace tailrace
