#include "functions/parse_options.h"

#include <absl/strings/ascii.h>
#include <arrow/type.h>

#include "functions/elements.h"
#include "types/ddl.h"

namespace tailrace {

Options OptionsArgument(Binder& binder, int arg) {
  Options options;
  if (arg >= binder.size()) return options;
  const ArrayPtr map = binder.id(arg) == arrow::Type::MAP ? binder.Constant(arg) : nullptr;
  if (!map || map->IsNull(0)) {
    FailAnalysis("INVALID_OPTIONS.NON_MAP_FUNCTION", "The options of `{}` must be a constant map.",
                 binder.name);
  }
  const Elements entries({map.get(), 0});
  if (entries.size() > 0 && !SameType(*map->type(), *MapType(arrow::utf8(), arrow::utf8()))) {
    FailAnalysis("INVALID_OPTIONS.NON_STRING_TYPE", "The options of `{}` must be strings.",
                 binder.name);
  }
  for (int64_t i = 0; i < entries.size(); ++i) {
    options.Set(std::string(entries.Field(0)[i].text()), std::string(entries.Field(1)[i].text()));
  }
  return options;
}

TypePtr SchemaArgument(Binder& binder, int arg) {
  if (binder.id(arg) != arrow::Type::STRING || !binder.Constant(arg)) {
    FailAnalysis("INVALID_SCHEMA.NON_STRING_LITERAL", "The schema of {} must be a constant string.",
                 binder.name);
  }
  return AsNullable(ParseSchemaOrType(binder.ConstantString(arg)));
}

ParseFailures::ParseFailures(const Binder& binder, const Options& options,
                             std::string_view otherwise)
    : function_(binder.name) {
  const std::string mode = absl::AsciiStrToUpper(options.Get("mode", otherwise));
  if (mode != "PERMISSIVE" && mode != "FAILFAST") {
    FailAnalysis("PARSE_MODE_UNSUPPORTED",
                 "{} does not support the {} mode. Use PERMISSIVE or FAILFAST.", function_, mode);
  }
  fails_fast_ = mode == "FAILFAST";
}

void ParseFailures::Report(const Call& call, std::string_view record,
                           std::string_view cause) const {
  if (fails_fast_) {
    Fail(ErrorKind::kExecution,
         function_ == "from_avro"       ? "MALFORMED_AVRO_MESSAGE"
         : function_ == "from_protobuf" ? "MALFORMED_PROTOBUF_MESSAGE"
                                        : "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
         "{} met a malformed record in FAILFAST mode: {}. Set the option 'mode' to 'PERMISSIVE' to "
         "get nulls instead.",
         function_, cause);
  }
  if (call.batch.malformed != nullptr) call.batch.malformed->Report(function_, record, cause);
}

}  // namespace tailrace
