#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/sink.h"
#include "storage/storage.h"

namespace tailrace {

// Both parts are in lower case, and safe to use in a path.
struct TableName {
  std::string database;
  std::string table;

  std::string Quoted() const { return "`" + database + "`.`" + table + "`"; }
};

struct TableEntry {
  std::string format;
  std::string location;  // Empty for a managed table, whose files the warehouse owns.
  Fields fields;         // A Delta table's own log overrides these.
  std::vector<std::string> partition_by;
  Options options;
};

// Lower-cases the name of a table or database, and refuses any but letters, digits and underscores.
std::string ValidCatalogName(const std::string& name);

// The catalog: one file for each table, in the warehouse folder, so that several engines can share
// it. The format is in docs/checkpoint-format.md. Thread-safe.
class Warehouse {
 public:
  explicit Warehouse(Location root) : root_(std::move(root)) {}

  static constexpr const char* kDefaultDatabase = "default";

  std::vector<std::string> Databases() const;
  bool HasDatabase(const std::string& database) const;
  void RequireDatabase(const std::string& database) const;
  // Returns false if it exists.
  bool CreateDatabase(const std::string& database) const;
  void DropDatabase(const std::string& database, bool cascade) const;
  Location DatabaseFolder(const std::string& database) const;

  std::vector<std::string> Tables(const std::string& database) const;
  std::optional<TableEntry> Find(const TableName& name) const;
  // Where its files are.
  std::string PathOf(const TableName& name, const TableEntry& entry) const;
  // Returns false if it exists, unless `replace`.
  bool Put(const TableName& name, const TableEntry& entry, bool replace) const;
  // Deletes a managed table's files too. Returns false if there is no such table.
  bool Drop(const TableName& name) const;

 private:
  Location Entries(const std::string& database) const { return root_ / "_catalog" / database; }
  Location EntryOf(const TableName& name) const {
    return Entries(name.database) / (name.table + ".json");
  }

  Location root_;
};

}  // namespace tailrace
