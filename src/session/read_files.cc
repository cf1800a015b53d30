#include "session/read_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arrow/type.h>

#include "base/error.h"
#include "connectors/connectors.h"
#include "connectors/file/listing.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

// By the ending of the first file's name, before any that says how it is compressed.
std::string FormatOfFiles(const ReadSpec& spec, const Settings& settings) {
  std::string name;
  Listing(spec.paths, spec.options, settings).ForEach({[&](const DataFile& file) {
    name = absl::AsciiStrToLower(file.uri.substr(file.uri.rfind('/') + 1));
    return false;
  }});
  std::string format;
  for (const std::string_view part : absl::StrSplit(name, '.')) {
    if (IsStoredFormat(part) && part != "delta") format = part;
    if (part == "jsonl" || part == "ndjson") format = "json";
    if (part == "tsv") format = "csv";
    if (part == "txt") format = "text";
  }
  if (format.empty()) {
    FailAnalysis("UNABLE_TO_INFER_FORMAT",
                 "No file name in {} tells its format. Add one, as in format => 'json'.",
                 spec.paths[0]);
  }
  return format;
}

Fields ColumnsIn(const Options& options, std::string_view key) {
  const TypePtr type = ParseSchemaOrType(options.Get(key, ""));
  if (type->id() != arrow::Type::STRUCT) options.FailValue(key, "a list of columns and types");
  return type->fields();
}

}  // namespace

ReadSpec ResolveReadFiles(ReadSpec call, const Settings& settings) {
  const Options given = call.options;
  if (call.paths.empty()) FailAnalysis("PATH_NOT_SPECIFIED", "read_files needs a path.");
  given.RefuseAny("read_files", {"rescuedDataColumn", "partitionColumns", "allowOverwrites"});
  if (!given.GetBool("includeExistingFiles", true))
    given.RefuseAny("read_files", {"includeExistingFiles"});
  if (const auto pattern = given.Get("fileNamePattern"))
    call.options.Set("pathGlobFilter", *pattern);
  call.format = given.Has("format") ? absl::AsciiStrToLower(*given.Get("format"))
                                    : FormatOfFiles(call, settings);
  if (call.format == "csv" && !given.Has("header")) call.options.Set("header", "true");
  if (given.Has("schema")) {
    call.schema = ColumnsIn(given, "schema");
  } else if (call.format != "delta" &&
             (call.streaming || given.Has("schemaHints") || call.format == "csv")) {
    ReadSpec sample = call;
    sample.streaming = false;
    if (!given.Has("inferSchema"))
      sample.options.Set("inferSchema", given.Get("inferColumnTypes", "true"));
    Fields& fields = call.schema.emplace(OpenSource(sample, settings)->fields());
    for (const FieldPtr& hint :
         given.Has("schemaHints") ? ColumnsIn(given, "schemaHints") : Fields()) {
      const int position = FindField(fields, hint->name());
      (position < 0 ? fields.emplace_back() : fields[position]) = hint;
    }
  }
  return call;
}

}  // namespace tailrace
