#include "delta/commit.h"

#include <simdjson.h>

namespace tailrace::delta {
namespace {

using Element = simdjson::dom::element;

template <typename T>
T Or(Element object, std::string_view key, T fallback) {
  T value{};
  return object[key].get(value) == simdjson::SUCCESS ? value : fallback;
}

std::string Text(Element object, std::string_view key) {
  return std::string(Or<std::string_view>(object, key, ""));
}

FilePtr ReadFile(Element body, std::string_view time_key, std::string_view action) {
  File file{.path = std::string(std::string_view(body["path"])),
            .size = Or<int64_t>(body, "size", 0),
            .millis = Or<int64_t>(body, time_key, 0),
            .data_change = Or(body, "dataChange", true),
            .statistics = Text(body, "stats"),
            .action = std::string(action)};
  if (simdjson::dom::object values; body["partitionValues"].get(values) == simdjson::SUCCESS) {
    for (const auto [column, value] : values) {
      const std::string_view text = value.is_null() ? "" : std::string_view(value);
      file.partition_values.emplace(column,
                                    text.empty() ? std::nullopt : std::optional<std::string>(text));
    }
  }
  if (Element vector;
      body["deletionVector"].get(vector) == simdjson::SUCCESS && !vector.is_null()) {
    file.deletion_vector = {Text(vector, "storageType"), Text(vector, "pathOrInlineDv"),
                            Or<int64_t>(vector, "offset", 0), int64_t(vector["sizeInBytes"]),
                            Or<int64_t>(vector, "cardinality", 0)};
  }
  return std::make_shared<const File>(std::move(file));
}

}  // namespace

std::optional<int64_t> File::Rows() const {
  thread_local simdjson::dom::parser parser;
  int64_t rows = 0;
  return parser.parse(statistics)["numRecords"].get(rows) == simdjson::SUCCESS ? std::optional(rows)
                                                                               : std::nullopt;
}

bool Commit::Add(std::string_view action) try {
  thread_local simdjson::dom::parser parser;
  for (const auto [kind, body] :
       simdjson::dom::object(parser.parse(action.data(), action.size()))) {
    if (body.is_null()) continue;
    if (kind == "add") {
      if (!body["size"].is_int64()) return false;
      adds.push_back(ReadFile(body, "modificationTime", action));
    } else if (kind == "remove") {
      removes.push_back(ReadFile(body, "deletionTimestamp", action));
    } else if (kind == "txn") {
      transactions.push_back(
          {Text(body, "appId"), int64_t(body["version"]), false, std::string(action)});
    } else if (kind == "domainMetadata") {
      domains.push_back({Text(body, "domain"), 0, Or(body, "removed", false), std::string(action)});
    } else if (kind == "sidecar") {
      sidecars.push_back(Text(body, "path"));
    } else if (kind == "protocol") {
      protocol = action;
    } else if (kind == "metaData") {
      metadata = action;
    } else if (kind == "commitInfo") {
      info = action;
      const std::string operation = Text(body, "operation");
      is_blind_append =
          Or(body, "isBlindAppend", operation == "WRITE" || operation == "STREAMING UPDATE");
      if (const auto millis = Or<int64_t>(body, "inCommitTimestamp", 0); millis > 0)
        own_millis = millis;
    }
  }
  return true;
} catch (const simdjson::simdjson_error&) {
  return false;
}

}  // namespace tailrace::delta
