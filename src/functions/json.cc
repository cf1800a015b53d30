// from_json, to_json and get_json_object.
#include <mutex>

#include <absl/strings/ascii.h>
#include <arrow/array/array_binary.h>
#include <arrow/type_traits.h>

#include "formats/json_decoder.h"
#include "formats/json_encoder.h"
#include "formats/json_path.h"
#include "functions/compiled.h"
#include "functions/elements.h"
#include "functions/registry.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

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

// Lends each thread a decoder, whose buffers have grown to fit earlier chunks.
class JsonColumnParser {
 public:
  JsonColumnParser(TypePtr type, Options options, Settings settings, bool fail_fast)
      : type_(std::move(type)),
        options_(std::move(options)),
        settings_(std::move(settings)),
        fail_fast_(fail_fast) {
    // Making the first now reports bad options before any data moves.
    idle_.push_back(Borrow());
  }

  ArrayPtr Parse(const Call& call) {
    std::unique_ptr<JsonDecoder> decoder = Borrow();
    const auto& texts = static_cast<const arrow::BinaryArray&>(*call.args[0]);
    const char* end = texts.value_data()
                          ? texts.value_data()->data_as<char>() + texts.value_data()->size()
                          : nullptr;
    std::string padded;
    for (int64_t row = 0; row < texts.length(); ++row) {
      if (texts.IsNull(row)) {
        decoder->AppendNull();
        continue;
      }
      Text record = texts.GetView(row);
      // The records that follow serve as padding for all but the last few.
      if (end - record.end() < JsonDecoder::kPadding) {
        record =
            Text(padded.assign(record).append(JsonDecoder::kPadding, ' ')).substr(0, record.size());
      }
      if (const auto cause = decoder->Append(record)) Report(call, record, *cause);
    }
    ArrayPtr result = decoder->Finish();
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(decoder));
    return result;
  }

 private:
  std::unique_ptr<JsonDecoder> Borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty())
      return std::make_unique<JsonDecoder>(type_, JsonDecoder::Rules::kFromJson, options_,
                                           settings_);
    std::unique_ptr<JsonDecoder> decoder = std::move(idle_.back());
    idle_.pop_back();
    return decoder;
  }

  void Report(const Call& call, Text record, Text cause) const {
    if (fail_fast_) {
      Fail(ErrorKind::kExecution, "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
           "from_json met a malformed record in FAILFAST mode: {}. Set the option 'mode' to "
           "'PERMISSIVE' to get nulls instead.",
           cause);
    }
    if (call.batch.malformed != nullptr) call.batch.malformed->Report("from_json", record, cause);
  }

  const TypePtr type_;
  const Options options_;
  const Settings settings_;
  const bool fail_fast_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<JsonDecoder>> idle_;
};

Kernel FromJson(Binder& binder) {
  binder.ExpectArguments(2, 3);
  binder.Coerce(0, arrow::utf8());
  if (binder.id(1) != arrow::Type::STRING || !binder.Constant(1)) {
    FailAnalysis("INVALID_SCHEMA.NON_STRING_LITERAL",
                 "The schema of from_json must be a constant string.");
  }
  const TypePtr type = AsNullable(ParseSchemaOrType(binder.ConstantString(1)));
  if (!arrow::is_nested(type->id()))
    binder.FailTypes("INVALID_JSON_SCHEMA", "the schema must be a struct, an array or a map");
  const Options options = OptionsArgument(binder, 2);
  const std::string mode = absl::AsciiStrToUpper(options.Get("mode", "PERMISSIVE"));
  if (mode != "PERMISSIVE" && mode != "FAILFAST") {
    FailAnalysis("PARSE_MODE_UNSUPPORTED",
                 "from_json does not support the {} mode. Use PERMISSIVE or FAILFAST.", mode);
  }
  const auto parser =
      std::make_shared<JsonColumnParser>(type, options, binder.settings, mode == "FAILFAST");
  return {type, true, [parser](const Call& call) { return parser->Parse(call); }};
}

Kernel ToJson(Binder& binder) {
  binder.ExpectArguments(1, 2);
  if (!arrow::is_nested(binder.id(0)))
    binder.FailTypes("INVALID_JSON_SCHEMA", "the input must be a struct, an array or a map");
  return EachRow(binder, arrow::utf8(), 1,
                 [encoder = JsonEncoder(OptionsArgument(binder, 1), binder.settings)](Row& row) {
                   encoder.Append(*row.arg(0).array, row.arg(0).row, row.text);
                   row.out.AppendString(row.text);
                 });
}

std::optional<Text> GetJsonObject(Row& row, Text json, Text path) {
  if (!Compiled<JsonPath>(path).Extract(json, row.text)) return std::nullopt;
  return row.text;
}

}  // namespace

Functions JsonFunctions() {
  return {
      {"from_json", FromJson},
      {"get_json_object", Simple<GetJsonObject>()},
      {"to_json", ToJson},
  };
}

}  // namespace tailrace
