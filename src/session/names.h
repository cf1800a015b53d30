#pragma once

#include <map>
#include <string>

#include "plan/catalog.h"
#include "session/warehouse.h"

namespace tailrace {

// What names mean in a session at one moment: its temporary views, then the warehouse's tables.
struct Names : plan::Catalog {
  using Views = std::map<std::string, plan::Definition, Options::KeyOrder>;
  static constexpr const char* kGlobalDatabase = "global_temp";
  // The format of a catalog entry that is a view.
  static constexpr const char* kViewFormat = "view";

  Names(const Warehouse& warehouse, Settings settings)
      : warehouse(warehouse), settings(std::move(settings)) {}

  plan::Definition Find(const ast::Table& table) const override;
  SourcePtr Open(const ReadSpec& spec) const override;
  const plan::Environment& environment() const override { return session; }

  const plan::Definition* FindView(const ast::Name& name) const;
  // The format, if the name is one and a path: delta.`/some/path`.
  std::optional<std::string> AsPath(const ast::Name& name) const;
  TableName Qualify(const ast::Name& name) const;
  std::string QualifyDatabase(const ast::Name& name) const;
  [[noreturn]] static void FailNotFound(const ast::Name& name);

  const Warehouse& warehouse;
  Settings settings;
  plan::Environment session{Warehouse::kDefaultDatabase};
  Views views;
  Views global_views;
};

// The table that a name means, where `database` is the current one.
TableName QualifyIn(const ast::Name& name, const std::string& database);

}  // namespace tailrace
