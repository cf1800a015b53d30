#include "session/session.h"

#include "plan/analyzer.h"
#include "plan/optimizer.h"

namespace tailrace {
namespace {

// Copies the views that an analysis uses, so that a new view holds on to those alone.
class ViewRecorder : public plan::Catalog {
 public:
  ViewRecorder(const Names& all, Names& used) : all_(all), used_(used) {}

  plan::Definition Find(const ast::Table& table) const override {
    if (const plan::Definition* view = all_.FindView(table.name))
      used_.views[table.name[0]] = *view;
    return all_.Find(table);
  }
  SourcePtr Open(const ReadSpec& spec) const override { return all_.Open(spec); }

 private:
  const Names& all_;
  Names& used_;
};

}  // namespace

Names Session::names() const {
  Names names(engine_.warehouse(), conf_.settings());
  const std::scoped_lock lock(mutex_);
  names.database = database_;
  names.views = views_;
  return names;
}

plan::Query Session::Analyze(const ast::Relation& relation) const {
  const Names now = names();
  return plan::Analyze(relation, now, now.settings);
}

std::string Session::Explain(const ast::Relation& relation) const {
  return "== Physical Plan ==\n" +
         plan::Explain(*plan::Optimize(Analyze(relation), conf_.settings(), false).root);
}

BatchResult Session::Run(const ast::Relation& relation, const std::atomic<bool>& cancelled) {
  return RunBatchQuery(Analyze(relation), conf_.settings(), engine_.resources(), cancelled);
}

void Session::CreateView(const std::string& name, ast::RelationPtr relation, bool replace,
                         bool late_binding) {
  const Names now = names();
  const auto used = std::make_shared<Names>(now);
  used->views.clear();
  plan::Analyze(*relation, ViewRecorder(now, *used), now.settings);
  if (late_binding && used->views.contains(name)) {
    FailAnalysis("RECURSIVE_VIEW", "The view `{}` refers to itself.", name);
  }
  const std::scoped_lock lock(mutex_);
  if (!replace && views_.contains(name)) {
    FailAnalysis("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "The temporary view `{}` already exists.",
                 name);
  }
  views_[name] = {std::move(relation), late_binding ? nullptr : used};
}

bool Session::DropView(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return views_.erase(name) > 0;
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
