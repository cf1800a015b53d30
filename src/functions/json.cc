// from_json, to_json and get_json_object.
#include <mutex>

#include <arrow/array/array_binary.h>
#include <arrow/type_traits.h>

#include "formats/json_decoder.h"
#include "formats/json_encoder.h"
#include "formats/json_path.h"
#include "functions/compiled.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

// Lends each thread a decoder, whose buffers have grown to fit earlier chunks.
class JsonColumnParser {
 public:
  JsonColumnParser(TypePtr type, Options options, Settings settings, ParseFailures mode)
      : type_(std::move(type)),
        options_(std::move(options)),
        settings_(std::move(settings)),
        mode_(std::move(mode)) {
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
      if (const auto cause = decoder->Append(record)) mode_.Report(call, record, *cause);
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

  const TypePtr type_;
  const Options options_;
  const Settings settings_;
  const ParseFailures mode_;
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
  const auto parser = std::make_shared<JsonColumnParser>(
      type, options, binder.settings, ParseFailures(binder, options, "PERMISSIVE"));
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
