// Functions on JSON text.
#include <mutex>

#include <arrow/array/array_binary.h>
#include <arrow/type_traits.h>

#include "formats/json_decoder.h"
#include "formats/json_encoder.h"
#include "formats/json_path.h"
#include "formats/json_schema.h"
#include "formats/json_text.h"
#include "functions/compiled.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"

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
  const TypePtr type = SchemaArgument(binder, 1);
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

// Visits the members of the text, and returns true, if it is JSON that starts with `opening`.
bool VisitMembers(Row& row, Text json, char opening, bool respell_numbers,
                  const JsonMemberVisitor& visit) {
  static const JsonDialect kDialect(
      {{"allowUnquotedControlChars", "true"}, {"allowNonNumericNumbers", "false"}});
  row.text.clear();
  if (!NormalizeJson(json, kDialect, respell_numbers, row.text) || row.text[0] != opening)
    return false;
  ForEachJsonMember(row.text, visit);
  return true;
}

std::optional<int32_t> ArrayLength(Row& row, Text json) {
  int32_t length = 0;
  return VisitMembers(row, json, '[', false, [&](Text, Text) { ++length; }) ? std::optional(length)
                                                                            : std::nullopt;
}

void ObjectKeys(Row& row, Text json) {
  const bool valid = VisitMembers(row, json, '{', false,
                                  [&](Text key, Text) { row.out.child(0).AppendString(key); });
  valid ? row.out.EndList() : row.out.AppendNull();
}

// The one row that json_tuple generates.
Kernel Tuple(Binder& binder) {
  binder.ExpectArguments(2, Binder::kMany);
  Fields fields;
  for (int arg = 0; arg < binder.size(); ++arg) {
    binder.Coerce(arg, arrow::utf8());
    if (arg > 0) fields.push_back(arrow::field("c" + std::to_string(arg - 1), arrow::utf8()));
  }
  return EachRow(binder, ArrayType(arrow::struct_(fields)), 0, [](Row& row) {
    std::vector<Text> found(row.call.args.size() - 1);
    VisitMembers(row, row.arg(0).null() ? "" : row.arg(0).text(), '{', true,
                 [&](Text key, Text value) {
                   for (size_t i = 0; i < found.size() && value != "null"; ++i) {
                     if (!row.arg(i + 1).null() && row.arg(i + 1).text() == key) found[i] = value;
                   }
                 });
    ColumnBuilder& tuple = row.out.child(0);
    for (size_t i = 0; i < found.size(); ++i) {
      std::string text;
      found[i].starts_with('"') ? AppendUnescaped(found[i].substr(1, found[i].size() - 2), text)
                                : AppendWithSurrogates(found[i], text);
      found[i].empty() ? tuple.child(i).AppendNull() : tuple.child(i).AppendString(text);
    }
    tuple.EndStruct();
    row.out.EndList();
  });
}

Kernel SchemaOfJson(Binder& binder) {
  binder.ExpectArguments(1, 2);
  const Options options = OptionsArgument(binder, 1);
  std::string json;
  if (!NormalizeJson(binder.ConstantString(0), JsonDialect(options), false, json)) {
    FailAnalysis("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
                 "The example given to `schema_of_json` is not JSON.");
  }
  return ConstantKernel(StringConstant(SqlName(*JsonSchemaInference(options).TypeOf(json))));
}

}  // namespace

Functions JsonFunctions() {
  return {
      {"#json_tuple", Tuple},
      {"from_json", FromJson},
      {"get_json_object", Simple<GetJsonObject>()},
      {"json_array_length", Simple<ArrayLength>()},
      {"json_object_keys", Simple<ObjectKeys>({}, ArrayType(arrow::utf8()))},
      {"schema_of_json", SchemaOfJson},
      {"to_json", ToJson},
  };
}

}  // namespace tailrace
