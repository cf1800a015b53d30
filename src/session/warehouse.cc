#include "session/warehouse.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "connectors/connectors.h"

namespace tailrace {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kDatabaseMarker = "database";

}  // namespace

std::string ValidCatalogName(const std::string& name) {
  const auto allowed = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  if (name.empty() || name.size() > 200 || !std::ranges::all_of(name, allowed) ||
      absl::AsciiStrToLower(name) == "_catalog") {
    FailAnalysis(
        "INVALID_SCHEMA_OR_RELATION_NAME",
        "`{}` is not a valid name for a table or schema. Use up to 200 letters, digits and "
        "underscores.",
        name);
  }
  return absl::AsciiStrToLower(name);
}

std::vector<std::string> Warehouse::Databases() const {
  std::vector<std::string> names = root_->List((root_ / "_catalog").path);
  std::erase_if(names,
                [&](const auto& name) { return name == kDefaultDatabase || !HasDatabase(name); });
  names.emplace_back(kDefaultDatabase);
  std::ranges::sort(names);
  return names;
}

bool Warehouse::HasDatabase(const std::string& database) const {
  return database == kDefaultDatabase || root_->Stat((Entries(database) / kDatabaseMarker).path);
}

void Warehouse::RequireDatabase(const std::string& database) const {
  if (!HasDatabase(database))
    FailAnalysis("SCHEMA_NOT_FOUND", "There is no schema `{}`.", database);
}

bool Warehouse::CreateDatabase(const std::string& database) const {
  return database != kDefaultDatabase &&
         root_->PutIfAbsent((Entries(database) / kDatabaseMarker).path, "");
}

void Warehouse::DropDatabase(const std::string& database, bool cascade) const {
  if (database == kDefaultDatabase) Refuse("dropping the default schema");
  for (const std::string& table : Tables(database)) {
    if (!cascade) {
      FailAnalysis("SCHEMA_NOT_EMPTY", "The schema `{}` has tables. Add CASCADE to drop them too.",
                   database);
    }
    Drop({database, table});
  }
  root_->DeleteFolder(Entries(database).path);
}

Location Warehouse::DatabaseFolder(const std::string& database) const {
  return database == kDefaultDatabase ? root_ : root_ / (database + ".db");
}

std::vector<std::string> Warehouse::Tables(const std::string& database) const {
  RequireDatabase(database);
  std::vector<std::string> names;
  for (const std::string& file : root_->List(Entries(database).path)) {
    if (file.ends_with(".json") && !file.starts_with('.'))
      names.push_back(file.substr(0, file.find('.')));
  }
  std::ranges::sort(names);
  return names;
}

std::optional<TableEntry> Warehouse::Find(const TableName& name) const {
  const auto text = root_->ReadIfExists(EntryOf(name).path);
  if (!text) return std::nullopt;
  try {
    const Json json = Json::parse(*text);
    if (json.at("version") != kFormatVersion) Refuse("the catalog entries of a later release");
    TableEntry entry{json.at("format"), json.at("location"),
                     TypeFromJson(json.at("schema"))->fields(), json.at("partition_by")};
    for (const auto& [key, value] : json.at("options").items()) entry.options.Set(key, value);
    return entry;
  } catch (const Json::exception& error) {
    Fail(ErrorKind::kExecution, "CATALOG_DAMAGED", "The catalog entry {} is damaged: {}",
         EntryOf(name).path, error.what());
  }
}

std::string Warehouse::PathOf(const TableName& name, const TableEntry& entry) const {
  return entry.location.empty() ? (DatabaseFolder(name.database) / name.table).Name()
                                : entry.location;
}

bool Warehouse::Put(const TableName& name, const TableEntry& entry, bool replace) const {
  const std::string text = ToText({{"version", kFormatVersion},
                                   {"format", entry.format},
                                   {"location", entry.location},
                                   {"schema", TypeToJson(*arrow::struct_(entry.fields))},
                                   {"partition_by", entry.partition_by},
                                   {"options", entry.options.entries()}});
  if (!replace) return root_->PutIfAbsent(EntryOf(name).path, text);
  root_->Put(EntryOf(name).path, text);
  return true;
}

bool Warehouse::Drop(const TableName& name) const {
  const auto entry = Find(name);
  if (!entry) return false;
  FinishBackgroundWork();
  if (entry->location.empty() && IsStoredFormat(entry->format))
    root_->DeleteFolder((DatabaseFolder(name.database) / name.table).path);
  root_->Delete(EntryOf(name).path);
  return true;
}

}  // namespace tailrace
