// Making variants, and reading from them.

#include <map>

#include <absl/strings/str_join.h>
#include <arrow/type_traits.h>

#include "formats/json_text.h"
#include "functions/cast.h"
#include "functions/compiled.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"
#include "functions/variant_reader.h"
#include "types/coercion.h"
#include "types/text.h"
#include "types/text_scanner.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

// From normalized JSON. Nullopt if an object repeats a key.
std::optional<std::string> Encode(VariantBuilder& builder, Text json) {
  if (json[0] == '{' || json[0] == '[') {
    VariantBuilder::Members members;
    bool valid = true;
    ForEachJsonMember(json, [&](Text key, Text value) {
      std::optional<std::string> encoded = Encode(builder, value);
      valid &= encoded.has_value();
      if (encoded) members.emplace_back(key, std::move(*encoded));
    });
    if (!valid) return std::nullopt;
    return json[0] == '[' ? VariantBuilder::Array(members) : builder.Object(std::move(members));
  }
  if (json[0] == '"') {
    std::string text;
    AppendUnescaped(json.substr(1, json.size() - 2), text);
    return VariantBuilder::String(text);
  }
  if (json[0] == 'n') return VariantBuilder::Null();
  if (json[0] == 't' || json[0] == 'f') return VariantBuilder::Boolean(json[0] == 't');
  if (const auto whole = ParseLong(json)) return VariantBuilder::Integer(*whole);
  const int scale = json.contains('.') ? static_cast<int>(json.size() - json.find('.') - 1) : 0;
  if (json.find_first_of("eE") == Text::npos && scale <= kMaxDecimalPrecision) {
    if (const auto exact = ParseDecimal(json, kMaxDecimalPrecision, scale))
      return VariantBuilder::Decimal(*exact, scale);
  }
  return VariantBuilder::Double(*ParseDouble(json));
}

void ParseJson(Row& row, Text json) {
  static const JsonDialect kStrict(
      {{"allowSingleQuotes", "false"}, {"allowNonNumericNumbers", "false"}});
  VariantBuilder builder;
  const auto value =
      NormalizeJson(json, kStrict, false, row.text) ? Encode(builder, row.text) : std::nullopt;
  if (value) return builder.Finish(*value, row.out);
  if (row.mode != ErrorMode::kTry) {
    Fail(ErrorKind::kExecution, "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
         "`parse_json` met text that is not JSON, or that repeats a key. Use `try_parse_json` to "
         "get NULL instead.");
  }
  row.out.AppendNull();
}

Kernel ToVariant(const Binder& binder) {
  return Rows(binder, VariantType(), [](Row& row, Value value) {
    VariantBuilder builder;
    builder.Finish(builder.From(*value.array, value.row), row.out);
  });
}

bool CanBeVariant(const arrow::DataType& type, bool with_objects) {
  if (IsVariant(type)) return true;
  if (type.id() == arrow::Type::MAP &&
      type.field(0)->type()->field(0)->type()->id() != arrow::Type::STRING)
    return false;
  if (type.id() == arrow::Type::STRUCT && !with_objects) return false;
  return type.id() != arrow::Type::DURATION && !arrow::is_interval(type.id()) &&
         std::ranges::all_of(type.fields(), [&](const FieldPtr& field) {
           return CanBeVariant(*field->type(), with_objects);
         });
}

Kernel ToVariantObject(Binder& binder) {
  binder.ExpectArguments(1, 1);
  if (!arrow::is_nested(binder.id(0)) || !CanBeVariant(*binder.type(0), true)) {
    binder.FailTypes("CAST_WITHOUT_SUGGESTION",
                     "it takes a struct, an array, or a map with string keys");
  }
  return ToVariant(binder);
}

// $.name, $['name'], $["name"] and $[0]
class Path {
 public:
  explicit Path(Text path) {
    TextScanner in(path);
    bool valid = in.Accept('$');
    while (valid && !in.done()) {
      Step& step = steps_.emplace_back();
      if (in.Accept('.')) {
        step.key = in.TakeWhile([](char c) { return c != '.' && c != '['; });
        valid = !step.key.empty();
      } else if (in.rest().starts_with("['") || in.rest().starts_with("[\"")) {
        const char quote = in.Take(2)[1];
        step.key = in.TakeWhile([&](char c) { return c != quote; });
        valid = in.Accept(quote) && in.Accept(']');
      } else {
        valid = in.Accept('[') && in.Number(1, 9, step.index) && in.Accept(']');
      }
    }
    if (!valid)
      Fail(ErrorKind::kRuntime, "INVALID_VARIANT_GET_PATH",
           "'{}' is not a path such as $.a[0]['b'].", path);
  }

  std::optional<Variant> Follow(std::optional<Variant> value) const {
    for (const Step& step : steps_) {
      if (!value || (step.index < 0 ? !value->is_object()
                                    : !value->is_array() || step.index >= value->size()))
        return {};
      value = step.index < 0 ? value->Find(step.key) : value->at(step.index);
    }
    return value;
  }

 private:
  struct Step {
    std::string key;
    int64_t index = -1;
  };
  std::vector<Step> steps_;
};

// The second argument, if there is one, is a path.
Kernel ReadAs(Binder& binder, const TypePtr& type) {
  return {type, true, [reader = VariantReader(binder, type)](const Call& call) {
            Variants values(call.rows);
            const rows_internal::Reader<Value> variants(*call.args[0]);
            for (int64_t row = 0; row < call.rows; ++row) {
              if (!variants[row].null()) values[row].emplace(*call.args[0], variants[row].row);
              if (call.args.size() == 1) continue;
              const Value path = rows_internal::Reader<Value>(*call.args[1])[row];
              values[row] =
                  path.null() ? std::nullopt : Compiled<Path>(path.text()).Follow(values[row]);
            }
            return reader.Read(values, call.batch);
          }};
}

void ExpectVariant(Binder& binder, int most) {
  binder.ExpectArguments(std::min(most, 2), most);
  binder.Coerce(0, VariantType());
}

Kernel Get(Binder& binder) {
  ExpectVariant(binder, 3);
  binder.Coerce(1, arrow::utf8());
  return ReadAs(binder, binder.size() == 3 ? SchemaArgument(binder, 2) : VariantType());
}

Kernel IsNull(Binder& binder) {
  ExpectVariant(binder, 1);
  return EachRow(binder, arrow::boolean(), 0, [](Row& row) {
    row.out.Append(!row.arg(0).null() && Variant(*row.arg(0).array, row.arg(0).row).is_null());
  });
}

// The one type that holds all of these.
std::string SchemaOf(std::vector<Variant> values) {
  std::erase_if(values, [](const Variant& value) { return value.is_null(); });
  if (values.empty()) return "VOID";
  const bool objects = std::ranges::all_of(values, &Variant::is_object);
  if (objects || std::ranges::all_of(values, &Variant::is_array)) {
    std::map<Text, std::vector<Variant>> members;
    for (const Variant& value : values) {
      for (int64_t i = 0; i < value.size(); ++i)
        members[objects ? value.key(i) : ""].push_back(value.at(i));
    }
    if (!objects) return "ARRAY<" + SchemaOf(members[""]) + ">";
    return "OBJECT<" +
           absl::StrJoin(members, ", ",
                         [](std::string* out, const auto& member) {
                           absl::StrAppend(out, QuoteIfNeeded(member.first), ": ",
                                           SchemaOf(member.second));
                         }) +
           ">";
  }
  TypePtr common;
  for (const Variant& value : values) {
    if (value.is_object() || value.is_array()) return "VARIANT";
    TypePtr type = value.ScalarType();
    if (type->id() == arrow::Type::DECIMAL128) {
      std::string digits;
      value.AppendJson(absl::UTCTimeZone(), digits);
      const int scale = ShapeOf(*type).scale;
      digits.erase(0, digits.find_first_not_of("-0"));
      type =
          DecimalType({std::max(1, static_cast<int>(digits.size()) - digits.contains('.')), scale});
    }
    if (common && !common->Equals(*type) && !(IsNumeric(*common) && IsNumeric(*type)))
      return "VARIANT";
    common = common ? CommonType(std::array{common, type}, true) : type;
  }
  return SqlName(*common);
}

Kernel Schema(Binder& binder) {
  ExpectVariant(binder, 1);
  return Rows(binder, arrow::utf8(), [](Row& row, Value value) -> Text {
    return row.text = SchemaOf({Variant(*value.array, value.row)});
  });
}

}  // namespace

Kernel PlanVariantCast(Binder& binder, const TypePtr& from, const TypePtr& to) {
  if (!IsVariant(*from)) return CanBeVariant(*from, false) ? ToVariant(binder) : Kernel();
  const ErrorMode mode = binder.mode;
  if (mode == ErrorMode::kLegacy) binder.mode = ErrorMode::kTry;
  Kernel kernel = ReadAs(binder, to);
  binder.mode = mode;
  return kernel;
}

Functions VariantFunctions() {
  return {
      {"is_variant_null", IsNull},
      {"parse_json", Simple<ParseJson>({}, VariantType())},
      {"schema_of_variant", Schema},
      {"to_variant_object", ToVariantObject},
      {"try_parse_json", Try(Simple<ParseJson>({}, VariantType()))},
      {"try_variant_get", Try(Get)},
      {"variant_get", Get},
  };
}

}  // namespace tailrace
