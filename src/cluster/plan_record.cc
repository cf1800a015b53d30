#include "cluster/plan_record.h"

#include <absl/strings/str_cat.h>

#include "cluster/function_wire.h"
#include "connectors/connectors.h"
#include "plan/analyzer.h"
#include "plan/reshape.h"
#include "plan/scope.h"
#include "plan/user_calls.h"

namespace tailrace {
namespace {

struct CannotTravel {};

ast::RelationPtr Unchanged(ast::RelationPtr relation) { return relation; }

// Everything that makes an ast::Derived. No two take the same arguments.
constexpr std::tuple kDerivations{
    Unchanged,       plan::CompareSets, plan::Pivot,    plan::Unpivot,       plan::FillNulls,
    plan::DropNulls, plan::Summarize,   plan::ToSchema, plan::ReplaceValues, plan::ApplyFunction};

template <typename... Parameters>
std::tuple<std::decay_t<Parameters>...> ArgumentsOf(ast::RelationPtr (*)(Parameters...));

// What one catalog has answered.
struct Answers {
  struct Table {
    ast::RelationPtr relation;
    std::shared_ptr<Answers> catalog;
  };

  std::string database;
  decltype(plan::Environment::functions) functions;
  // Each by the bytes of the question.
  std::map<std::string, Table> tables;
  std::map<std::string, std::optional<SourceRecipe>> sources;
};

}  // namespace

template <>
struct Wire<ast::Opened> {
  static void Write(WireWriter&, const ast::Opened&) { throw CannotTravel(); }
  static void Read(WireReader&, ast::Opened&) { TAILRACE_CHECK(false); }
};

template <>
struct Wire<ast::Derived> {
  static void Write(WireWriter& out, const ast::Derived& derived);
  static void Read(WireReader& in, ast::Derived& derived);
};

void Wire<ast::Derived>::Write(WireWriter& out, const ast::Derived& derived) {
  const auto put_if_made_by = [&](auto derive) {
    const auto* arguments = std::any_cast<decltype(ArgumentsOf(derive))>(&derived.arguments);
    out.Put(arguments != nullptr);
    if (arguments != nullptr) out.Put(*arguments);
    return arguments != nullptr;
  };
  if (!std::apply([&](auto... each) { return (put_if_made_by(each) || ...); }, kDerivations))
    throw CannotTravel();
}

void Wire<ast::Derived>::Read(WireReader& in, ast::Derived& derived) {
  const auto take_if_made_by = [&](auto derive) {
    if (!in.Take<bool>()) return false;
    derived.inputs = {std::apply(derive, in.Take<decltype(ArgumentsOf(derive))>())};
    return true;
  };
  std::apply([&](auto... each) { std::ignore = (take_if_made_by(each) || ...); }, kDerivations);
  derived.analyze = [](std::vector<plan::Scope> made, const Settings&) {
    return std::move(made[0]);
  };
}

namespace cluster {
namespace {

// The same for a schema before it has travelled and after.
std::string KeyOf(const ReadSpec& spec) { return ToWire(FromWire<ReadSpec>(ToWire(spec))); }

class Recorder : public plan::Catalog {
 public:
  Recorder(std::shared_ptr<const Catalog> asked, std::shared_ptr<Answers> answers)
      : asked_(std::move(asked)), answers_(std::move(answers)) {
    answers_->database = environment().database;
    answers_->functions = environment().functions;
  }

  plan::Definition Find(const ast::Table& table) const override {
    plan::Definition found = asked_->Find(table);
    const Answers::Table fresh{found.relation,
                               found.catalog ? std::make_shared<Answers>() : nullptr};
    const Answers::Table& noted = answers_->tables.try_emplace(ToWire(table), fresh).first->second;
    if (found.catalog) found.catalog = std::make_shared<Recorder>(found.catalog, noted.catalog);
    return found;
  }

  SourcePtr Open(const ReadSpec& spec) const override {
    const SourcePtr source = asked_->Open(spec);
    answers_->sources.try_emplace(KeyOf(spec), source->recipe);
    return source;
  }

  const plan::Environment& environment() const final { return asked_->environment(); }

 private:
  const std::shared_ptr<const Catalog> asked_;
  const std::shared_ptr<Answers> answers_;
};

class Replayer : public plan::Catalog {
 public:
  Replayer(std::shared_ptr<const Answers> answers, decltype(plan::Environment::run) run)
      : answers_(std::move(answers)),
        environment_{answers_->database, answers_->functions, std::move(run)} {}

  plan::Definition Find(const ast::Table& table) const override {
    const auto& [relation, catalog] = answers_->tables.at(ToWire(table));
    return {relation, catalog ? std::make_shared<Replayer>(catalog, environment_.run) : nullptr};
  }

  SourcePtr Open(const ReadSpec& spec) const override {
    const SourceRecipe& recipe = answers_->sources.at(KeyOf(spec)).value();
    return OpenSource(recipe.spec, Settings(recipe.conf));
  }

  const plan::Environment& environment() const override { return environment_; }

 private:
  const std::shared_ptr<const Answers> answers_;
  const plan::Environment environment_;
};

std::string OutlineOf(const plan::Node& node) {
  std::string outline = absl::StrCat(node.operation.index(), "(");
  for (const plan::Column& column : node.output)
    absl::StrAppend(&outline, column.name, ":", SimpleName(*column.type), " ");
  for (const plan::NodePtr& input : node.inputs) outline += OutlineOf(*input);
  return outline + ")";
}

}  // namespace

RecordedAnalysis AnalyzeAndRecord(const ast::RelationPtr& relation, const plan::Catalog& catalog,
                                  const Settings& settings) {
  const auto answers = std::make_shared<Answers>();
  const Recorder recorder({std::shared_ptr<void>(), &catalog}, answers);
  const plan::Query query = plan::Analyze(*relation, recorder, settings);
  try {
    WireWriter out;
    out.Put(relation, answers);
    return {query, PlanRecord{out.bytes, out.HasShared<UserFunction>()}};
  } catch (const CannotTravel&) {
    return {query, std::nullopt};
  }
}

plan::Query AnalyzeRecord(std::string_view bytes, const Settings& settings,
                          const std::function<std::vector<Chunk>(const plan::Query&)>& run) {
  const auto [relation, answers] =
      FromWire<std::pair<ast::RelationPtr, std::shared_ptr<Answers>>>(bytes);
  return plan::Analyze(*relation, Replayer(answers, run), settings);
}

std::string OutlineOf(const QueryParts& parts) {
  return OutlineOf(*parts.query.root) + ToWire(parts.states.CountKeys());
}

}  // namespace cluster
}  // namespace tailrace
