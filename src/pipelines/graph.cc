#include "pipelines/graph.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/overloaded.h"

namespace tailrace::pipelines {
namespace {

constexpr size_t kMaxFlows = 2000;

// Replaces each ${key} that the conf has.
std::string Substitute(std::string_view text, const Options& conf) {
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const auto& [key, value] : conf.entries())
    replacements.emplace_back("${" + key + "}", value);
  return absl::StrReplaceAll(text, replacements);
}

}  // namespace

std::string PlainName(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  return ValidCatalogName(text.substr(0, 200));
}

Options Overlay(Options base, const Options& changes) {
  for (const auto& [key, value] : changes.entries()) base.Set(key, value);
  return base;
}

std::string KeyOf(const TableName& name) {
  return name.database.empty() ? name.table : name.database + "." + name.table;
}

std::string KeyOf(const ast::Name& name, const std::string& database) {
  return KeyOf(QualifyIn(name, database));
}

std::string Output::Key() const { return KeyOf(table); }

const char* Output::KindName() const {
  constexpr std::array kNames = {"streaming table", "materialized view", "temporary view", "view",
                                 "sink"};
  return kNames.at(static_cast<size_t>(kind));
}

const Output* Definitions::Find(const ast::Name& name, const std::string& database) const {
  std::string key = absl::AsciiStrToLower(absl::StrJoin(name, "."));
  if (name.size() == 1 && !outputs.contains(key)) key = database + "." + key;
  if (name.size() == 3 && key.starts_with("spark_catalog.")) key.erase(0, key.find('.') + 1);
  const auto found = outputs.find(key);
  return found == outputs.end() ? nullptr : &found->second;
}

Graph::Graph(Options conf, const std::string& catalog, const std::string& database)
    : conf_(std::move(conf)),
      database_(database.empty() ? Warehouse::kDefaultDatabase : ValidCatalogName(database)) {
  if (!catalog.empty() && !absl::EqualsIgnoreCase(catalog, "spark_catalog"))
    Refuse("any catalog but `spark_catalog`");
  Conf(conf_).settings();
}

void Graph::AddSql(const std::string& file, std::string text) {
  text = Substitute(absl::StripPrefix(text, "\xEF\xBB\xBF"), conf_);
  sql::PipelineParser parser(text);
  // SET and USE last to the end of their file.
  Options conf;
  Settings settings = Conf(conf_).settings();
  std::string database = database_;
  const auto add = [&](const sql::PipelineParser::Parsed& parsed) {
    const Origin origin{file, parsed.line};
    const auto add_flow = [&](const ast::Name& name, const ast::Name& target,
                              const ast::RelationPtr& query) {
      definitions_.flows.push_back({name, target, query, parsed.text, {}, conf, database, origin});
    };
    std::visit(
        Overloaded{
            [&](const sql::CreateDataset& create) {
              Define({create.dataset, {}, origin, parsed.text}, database);
              if (create.query) add_flow(create.dataset.name, create.dataset.name, create.query);
            },
            [&](const sql::CreateFlow& flow) { add_flow(flow.name, flow.target, flow.query); },
            [&](const sql::Set& set) {
              if (!set.value) return;
              settings = Conf(Overlay(settings.conf, {{set.key, *set.value}})).settings();
              conf.Set(set.key, *set.value);
            },
            [&](const sql::Use& use) { database = ValidCatalogName(use.database.back()); }},
        parsed.statement);
  };
  const std::scoped_lock lock(mutex_);
  Problems& problems = definitions_.problems;
  while (!problems.full()) {
    try {
      const auto parsed = parser.Next(settings);
      if (!parsed) return;
      problems.Check({file, parsed->line}, [&] { add(*parsed); });
    } catch (...) {
      problems.Add({file, parser.line()}, CurrentError());
    }
  }
}

void Graph::AddOutput(sql::Dataset dataset, const Origin& origin) {
  const std::scoped_lock lock(mutex_);
  definitions_.problems.Check(origin, [&] {
    dataset.expectations = TakeExpectations(dataset.properties, Conf(conf_).settings());
    Define({std::move(dataset), {}, origin}, database_);
  });
}

void Graph::Define(Output output, const std::string& database) {
  const bool is_stored = output.kind != Kind::kTemporaryView && output.kind != Kind::kSink;
  if (!is_stored && output.name.size() > 1) {
    FailAnalysis(output.kind == Kind::kSink ? "MULTIPART_SINK_NAME_NOT_SUPPORTED"
                                            : "MULTIPART_TEMPORARY_VIEW_NAME_NOT_SUPPORTED",
                 "The name of a {} has one part.", output.KindName());
  }
  output.table = QualifyIn(output.name, is_stored ? database : "");
  absl::AsciiStrToLower(&output.format);
  if (output.IsTable() && !output.format.empty() && output.format != "delta")
    Refuse("a pipeline's table in any format but Delta");
  if (output.IsView() && (output.schema || !output.partition_by.empty()))
    Refuse("column types or partitions on a view that is not materialized");
  if (definitions_.outputs.size() >= kMaxFlows || definitions_.flows.size() > 2 * kMaxFlows) {
    FailAnalysis("PIPELINE_TOO_LARGE", "A pipeline may have {} datasets at most.", kMaxFlows);
  }
  const auto [entry, is_new] = definitions_.outputs.try_emplace(output.Key(), output);
  if (!is_new) {
    FailAnalysis("PIPELINE_DUPLICATE_IDENTIFIERS.OUTPUT", "{} is already defined, at {}.",
                 entry->first, entry->second.origin.Text());
  }
}

void Graph::AddFlow(Flow flow) {
  const std::scoped_lock lock(mutex_);
  definitions_.problems.Check(Origin(flow.origin), [&] {
    const Settings settings = Conf(Overlay(conf_, flow.conf)).settings();
    flow.database = database_;
    flow.definition += flow.conf.Get(kExpectationsKey, "");
    flow.expectations = TakeExpectations(flow.conf, settings);
    definitions_.flows.push_back(std::move(flow));
  });
}

void Graph::AddProblem(const Origin& origin, const Error& error) {
  const std::scoped_lock lock(mutex_);
  definitions_.problems.Add(origin, error);
}

Definitions Graph::definitions() const {
  const std::scoped_lock lock(mutex_);
  return definitions_;
}

void Graph::ThrowIfInvalid() const {
  const std::scoped_lock lock(mutex_);
  definitions_.problems.ThrowIfAny();
}

}  // namespace tailrace::pipelines
