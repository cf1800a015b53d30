// simdjson reads standard JSON. A record that it rejects is rewritten from Spark's looser dialect
// and read again, so that leniency costs well-formed records nothing.

#include "formats/json_decoder.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <simdjson.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/short_bytes.h"
#include "formats/json_text.h"
#include "types/column_builder.h"
#include "types/datetime_pattern.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

namespace ondemand = simdjson::ondemand;
using enum arrow::Type::type;
using Text = std::string_view;

// After kMismatch the value has been consumed and nothing has been appended.
enum Outcome : uint8_t { kAppended, kMismatch, kBadSyntax };

// A column, with what reading it needs at hand.
struct Target {
  Target(ColumnBuilder& builder, Text field_name)
      : out(&builder), id(builder.type()->id()), name(field_name) {
    const arrow::DataType& type = *builder.type();
    if (id == DURATION || id == INTERVAL_MONTHS || id == INTERVAL_MONTH_DAY_NANO)
      Refuse("intervals in JSON input");
    if (id == DECIMAL128) shape = ShapeOf(type);
    if (IsIntegral(type)) unused_bits = 64 - type.bit_width();
    zoned = IsTimestampLtz(type);
    if (id == LIST || id == MAP) children.emplace_back(builder.child(id == MAP ? 1 : 0), name);
    if (id == MAP && builder.child(0).type()->id() != STRING) {
      FailAnalysis("DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE",
                   "A JSON map's keys must be strings.");
    }
    for (int i = 0; id == STRUCT && i < type.num_fields(); ++i) {
      children.emplace_back(builder.child(i), type.field(i)->name());
      by_name[type.field(i)->name()] = i;
      by_lower_name.emplace(absl::AsciiStrToLower(type.field(i)->name()), i);
    }
  }

  struct Key {
    std::string text;
    Target* field = nullptr;
    bool exact = false;
  };

  ColumnBuilder* out;
  arrow::Type::type id;
  std::string name;
  DecimalShape shape{};
  int unused_bits = 0;
  bool zoned = false;
  // The last object that had this field's exact name.
  int64_t exact_in = 0;
  std::vector<Target> children;
  absl::flat_hash_map<std::string, int> by_name;
  absl::flat_hash_map<std::string, int> by_lower_name;
  // The last object's keys in order, which the next one most likely repeats.
  std::vector<Key> keys;
};

template <typename T>
Outcome Put(Target& target, std::optional<T> value) {
  if (value) target.out->Append(*value);
  return value ? kAppended : kMismatch;
}

Outcome PutInteger(Target& target, int64_t value) {
  if ((value << target.unused_bits) >> target.unused_bits != value) return kMismatch;
  target.out->AppendInteger(value);
  return kAppended;
}

std::optional<DatetimePattern> PatternOption(const Options& options, Text key) {
  return options.Get(key).transform([](Text pattern) { return DatetimePattern(pattern); });
}

// Walks an object with the iterator that ondemand::object is built on. That class copies each field
// through several small structs, and the stalls on those copies cost a sixth of all parsing.
class Members : public ondemand::value {
 public:
  explicit Members(const ondemand::value& object) : ondemand::value(object) {}

  // Each returns false on bad syntax.
  bool Start(bool& more) { return !iter.start_object().get(more); }
  bool Next(bool& more) { return !iter.skip_child() && !iter.has_next_field().get(more); }
  bool Key(bool unescape, Text& key) {
    ondemand::raw_json_string raw;
    if (iter.field_key().get(raw) || iter.field_value()) return false;
    if (unescape) return !iter.json_iter().unescape(raw, true).get(key);
    const char* end = reinterpret_cast<const char*>(iter.json_iter().peek(-1));
    while (*end != '"') --end;
    key = {raw.raw(), end};
    return true;
  }
  Members Value() const { return Members(iter.child()); }

 private:
  explicit Members(const ondemand::value_iterator& at) : ondemand::value(at) {}
};

}  // namespace

class JsonDecoder::Impl {
 public:
  Impl(const TypePtr& type, Rules rules, const Options& options, const Settings& settings)
      : out(type),
        root_(out, ""),
        is_file_(rules == Rules::kFile),
        dialect_(options),
        zone_(options.Get("timeZone").transform(LoadTimeZone).value_or(settings.zone)),
        date_(PatternOption(options, "dateFormat")),
        timestamp_(PatternOption(options, "timestampFormat")),
        timestamp_ntz_(PatternOption(options, "timestampNTZFormat")) {
    options.RefuseAny("JSON input", {"singleVariantColumn"});
    RefuseVariants(*type, "a JSON schema. Read the text, and use parse_json");
    if (options.Get("locale", "en-US") != "en-US") options.RefuseAny("JSON input", {"locale"});
    const std::string name =
        options.Get("columnNameOfCorruptRecord",
                    settings.conf.Get("spark.sql.columnNameOfCorruptRecord", "_corrupt_record"));
    if (const auto entry = root_.by_name.extract(name)) {
      root_.by_lower_name.erase(absl::AsciiStrToLower(name));
      corrupt_ = &out.child(entry.mapped());
      if (corrupt_->type()->id() != STRING) {
        FailAnalysis("INVALID_CORRUPT_RECORD_TYPE",
                     "The column `{}` for corrupt records must have the type STRING.", name);
      }
    }
  }

  std::optional<std::string> Append(Text record, bool keep_malformed) {
    if (record.size() > kMaxRecordBytes) {
      Fail(ErrorKind::kExecution, "EXCEED_LIMIT_LENGTH",
           "A JSON record is longer than the limit of {} bytes.", kMaxRecordBytes);
    }
    const int64_t start = out.rows();
    Outcome outcome = ReadRecord(record);
    if (outcome == kBadSyntax) [[unlikely]] {
      out.Truncate(start);
      if (record.find_first_not_of(" \t\r\n") == Text::npos) {
        if (!is_file_) out.AppendNull();
        return std::nullopt;
      }
      std::string standard;
      if (NormalizeJson(record, dialect_, false, standard)) {
        standard.append(kPadding, ' ');
        outcome = ReadRecord(Text(standard).substr(0, standard.size() - kPadding));
      }
    }
    if (outcome == kAppended && mismatched_ == nullptr) return std::nullopt;
    if (outcome != kAppended || !keep_malformed) out.Truncate(start);
    if (outcome != kAppended && keep_malformed)
      root_.id == STRUCT ? EndStruct(root_) : out.AppendNull();
    if (corrupt_ != nullptr) {
      corrupt_->Truncate(start);
      while (corrupt_->rows() < out.rows()) corrupt_->AppendString(record);
    }
    if (outcome == kBadSyntax) return "it is not valid JSON";
    const Target& target = mismatched_ != nullptr ? *mismatched_ : root_;
    return fmt::format("{} is not of the type {}",
                       target.name.empty() ? "it" : "`" + target.name + "`",
                       SqlName(*target.out->type()));
  }

  ColumnBuilder out;
  bool matched_any_field = false;

 private:
  Outcome ReadRecord(Text record) {
    mismatched_ = nullptr;
    has_escapes_ = record.contains('\\');
    ondemand::document document;
    if (parser_.iterate(record.data(), record.size(), record.size() + kPadding).get(document))
      return kBadSyntax;
    ondemand::value value;
    if (const auto error = document.get_value().get(value)) {
      const bool scalar = error == simdjson::SCALAR_DOCUMENT_AS_VALUE &&
                          NormalizeJson(record, dialect_, false, scratch_ = "");
      return scalar ? kMismatch : kBadSyntax;
    }
    const bool is_array = value.raw_json_token()[0] == '[';
    if (is_array && is_file_) return ReadElements(value, root_, false);
    if (!is_array && root_.id == LIST && root_.children[0].id == STRUCT) {
      const Outcome outcome = Read(value, root_.children[0]);
      if (outcome == kAppended) out.EndList();
      return outcome;
    }
    return Read(value, root_);
  }

  [[gnu::always_inline]] Outcome Read(ondemand::value& value, Target& target) {
    Text token = value.raw_json_token();
    if (token.empty()) return kBadSyntax;
    if (token[0] == '"') {
      Text text;
      if (!ReadString(value, token, text)) return kBadSyntax;
      if (target.id != STRING) return FromString(text, target);
      target.out->AppendString(text);
      return kAppended;
    }
    if (token[0] == '{' || token[0] == '[') return ReadNested(value, token[0] == '{', target);
    if (target.id >= INT8 && target.id <= INT64) {
      if (int64_t number = 0; !value.get_int64().get(number)) return PutInteger(target, number);
    } else if (target.id == DOUBLE) {
      if (double number = 0; !value.get_double().get(number))
        return Put(target, std::optional(number));
    }
    return FromToken(absl::StripTrailingAsciiWhitespace(token), target);
  }

  [[gnu::always_inline]] bool ReadString(ondemand::value& value, Text token, Text& text) {
    if (has_escapes_ || token.back() != '"') return !value.get_string(true).get(text);
    text = token.substr(1, token.size() - 2);
    return !value.get_raw_json_string().error();
  }

  Outcome ReadNested(ondemand::value& value, bool is_object, Target& target) {
    if (is_object && target.id == STRUCT) return ReadStruct(value, target);
    if (target.id == (is_object ? MAP : LIST)) {
      const Outcome outcome =
          is_object ? ReadEntries(value, target) : ReadElements(value, target.children[0], true);
      outcome == kAppended ? target.out->EndList() : target.out->Truncate(target.out->rows());
      return outcome;
    }
    Text raw;
    if (value.raw_json().get(raw)) return kBadSyntax;
    return AsText(absl::StripTrailingAsciiWhitespace(raw), target);
  }

  // Checks a value's syntax, and gives it to a string column. Files keep it as it was written.
  Outcome AsText(Text raw, Target& target) {
    scratch_.clear();
    if (!NormalizeJson(raw, dialect_, target.id == STRING && !is_file_, scratch_))
      return kBadSyntax;
    if (target.id != STRING) return kMismatch;
    std::string copy;
    if (!is_file_) AppendWithSurrogates(scratch_, copy);
    target.out->AppendString(is_file_ ? raw : copy);
    return kAppended;
  }

  Outcome ReadElements(ondemand::value& value, Target& element, bool allow_null) {
    ondemand::array array;
    if (value.get_array().get(array)) return kBadSyntax;
    Outcome worst = kAppended;
    for (auto item : array) {
      if (item.error()) return kBadSyntax;
      if (!allow_null && item.value_unsafe().raw_json_token().starts_with('n')) worst = kMismatch;
      worst = std::max(worst, Read(item.value_unsafe(), element));
      if (worst == kBadSyntax) break;
    }
    return worst;
  }

  // `visit` is given each key and its value. Returns the worst of its outcomes.
  template <typename Visit>
  [[gnu::always_inline]] Outcome ForEachMember(const ondemand::value& object, Visit visit) {
    Members members(object);
    Outcome worst = kAppended;
    bool more = false;
    for (bool valid = members.Start(more); more || !valid; valid = members.Next(more)) {
      Text key;
      if (!valid || !members.Key(has_escapes_, key)) return kBadSyntax;
      Members value = members.Value();
      worst = std::max(worst, visit(key, value));
      if (worst == kBadSyntax) break;
    }
    return worst;
  }

  Outcome ReadEntries(ondemand::value& object, Target& map) {
    return ForEachMember(object, [&](Text key, ondemand::value& value) {
      map.out->child(0).AppendString(key);
      return Read(value, map.children[0]);
    });
  }

  [[gnu::always_inline]] const Target::Key& Match(Target& parent, size_t position, Text text) {
    constexpr size_t kMaxRemembered = 4096;
    position = std::min(position, kMaxRemembered);
    if (position == parent.keys.size()) {
      parent.keys.emplace_back();
    } else if (SameBytes(parent.keys[position].text, text)) {
      return parent.keys[position];
    }
    Target::Key& key = parent.keys[position];
    key.text = text;
    key.field = nullptr;
    const auto exact = parent.by_name.find(text);
    key.exact = exact != parent.by_name.end();
    if (key.exact) {
      key.field = &parent.children[exact->second];
    } else if (is_file_) {
      const auto loose = parent.by_lower_name.find(absl::AsciiStrToLower(text));
      if (loose != parent.by_lower_name.end()) key.field = &parent.children[loose->second];
    }
    matched_any_field |= key.field != nullptr;
    return key;
  }

  [[gnu::flatten]] Outcome ReadStruct(ondemand::value& object, Target& parent) {
    const int64_t row = parent.out->rows();
    const int64_t serial = ++objects_;
    size_t position = 0;
    const Outcome worst = ForEachMember(object, [&](Text text, ondemand::value& value) {
      const Target::Key& key = Match(parent, position++, text);
      const bool wanted = key.field != nullptr && (key.exact || key.field->exact_in != serial);
      Target& target = wanted ? *key.field : skipped_;
      if (key.exact) target.exact_in = serial;
      // Of repeated keys the last wins.
      if (wanted && target.out->rows() > row) target.out->Truncate(row);
      const Outcome outcome = Read(value, target);
      if (outcome == kMismatch && wanted && mismatched_ == nullptr) mismatched_ = &target;
      return outcome;
    });
    if (worst == kBadSyntax) return worst;
    EndStruct(parent);
    return kAppended;
  }

  static void EndStruct(Target& parent) {
    for (Target& field : parent.children) {
      if (field.out->rows() == parent.out->rows()) field.out->AppendNull();
    }
    parent.out->EndStruct();
  }

  // A number, true, false or null.
  Outcome FromToken(Text token, Target& target) {
    if (token == "null") {
      if (&target != &skipped_) target.out->AppendNull();
      return kAppended;
    }
    const JsonNumber kind = ClassifyJsonNumber(token);
    const bool is_bool = token == "true" || token == "false";
    if ((kind == JsonNumber::kInvalid && !is_bool) ||
        (kind == JsonNumber::kNonNumeric && !dialect_.non_numeric))
      return kBadSyntax;
    if (target.id == STRING) return AsText(token, target);
    if (is_bool) return target.id == BOOL ? Put(target, std::optional(token == "true")) : kMismatch;
    if (target.zoned) {
      int64_t micros = 0;
      const auto seconds = ParseLong(token);
      if (!seconds || __builtin_mul_overflow(*seconds, kMicrosPerSecond, &micros)) return kMismatch;
      return PutInteger(target, micros);
    }
    return FromNumber(token, target);
  }

  static Outcome FromNumber(Text text, Target& target) {
    if (target.id == FLOAT) return Put(target, ParseFloat(text));
    if (target.id == DOUBLE) return Put(target, ParseDouble(text));
    if (target.id != DECIMAL128) return kMismatch;
    return Put(target, ParseDecimal(text, target.shape.precision, target.shape.scale));
  }

  Outcome FromString(Text text, Target& target) {
    switch (target.id) {
      case TIMESTAMP:
        if (target.zoned)
          return Put(target,
                     timestamp_ ? timestamp_->Parse(text, zone_) : ParseTimestamp(text, zone_));
        return Put(target, timestamp_ntz_ ? timestamp_ntz_->Parse(text, absl::UTCTimeZone())
                                          : ParseTimestampNtz(text, false));
      case DATE32: {
        if (!date_) return Put(target, ParseDate(text));
        const auto micros = date_->Parse(text, absl::UTCTimeZone());
        return micros ? PutInteger(target, FloorDivide(*micros, kMicrosPerDay)) : kMismatch;
      }
      case FLOAT:
      case DOUBLE:
        return dialect_.non_numeric && ClassifyJsonNumber(text) == JsonNumber::kNonNumeric
                   ? FromNumber(text, target)
                   : kMismatch;
      case DECIMAL128:
        return FromNumber(absl::StrReplaceAll(text, {{",", ""}}), target);
      case BINARY:
        if (!absl::Base64Unescape(text, &scratch_)) return kMismatch;
        target.out->AppendString(scratch_);
        return kAppended;
      default:
        return kMismatch;
    }
  }

  Target root_;
  // Unwanted values are read into a column that nothing matches, which checks their syntax.
  ColumnBuilder nothing_{arrow::null()};
  Target skipped_{nothing_, ""};
  const bool is_file_;
  const JsonDialect dialect_;
  const absl::TimeZone zone_;
  const std::optional<DatetimePattern> date_;
  const std::optional<DatetimePattern> timestamp_;
  const std::optional<DatetimePattern> timestamp_ntz_;
  ColumnBuilder* corrupt_ = nullptr;
  ondemand::parser parser_;
  std::string scratch_;
  int64_t objects_ = 0;
  bool has_escapes_ = false;
  // The current record's first field that held another type.
  const Target* mismatched_ = nullptr;
};

JsonDecoder::JsonDecoder(const TypePtr& type, Rules rules, const Options& options,
                         const Settings& settings)
    : impl_(std::make_unique<Impl>(type, rules, options, settings)) {}

JsonDecoder::~JsonDecoder() = default;

std::optional<std::string> JsonDecoder::Append(Text record, bool keep_malformed) {
  return impl_->Append(record, keep_malformed);
}

std::optional<std::string> JsonDecoder::AppendCopy(std::string record) {
  const size_t size = record.size();
  return Append(std::string_view(record.append(kPadding, ' ')).substr(0, size));
}

void JsonDecoder::AppendNull() { impl_->out.AppendNull(); }
int64_t JsonDecoder::rows() const { return impl_->out.rows(); }
bool JsonDecoder::matched_any_field() const { return impl_->matched_any_field; }
ArrayPtr JsonDecoder::Finish() { return impl_->out.Finish(); }

}  // namespace tailrace
