// from_avro and to_avro. Confluent's framing is a zero byte and a big-endian schema id.
#include <bit>
#include <map>
#include <mutex>

#include <absl/strings/escaping.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "formats/avro/codec.h"
#include "formats/avro/schema_registry.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

constexpr size_t kFrameBytes = 5;
constexpr const char* kSubject = "schemaRegistrySubject";

std::string SchemaArgument(Binder& binder) {
  const ArrayPtr constant = binder.size() < 2 ? nullptr : binder.Constant(1);
  return binder.size() < 2 || (constant && constant->IsNull(0)) ? "" : binder.ConstantString(1);
}

std::optional<avro::SchemaRegistry> RegistryOf(const Options& options) {
  return options.Has("schemaRegistryAddress") ? std::optional(avro::SchemaRegistry(options))
                                              : std::nullopt;
}

class AvroColumnParser {
 public:
  AvroColumnParser(Binder& binder, const Options& options)
      : mode_(binder, options, "FAILFAST"),
        registry_(RegistryOf(options)),
        framed_(registry_ || options.GetBool("confluentFraming", false)) {
    options.RefuseAny("from_avro", {"recursiveFieldMaxDepth", "enableStableIdentifiersForUnionType",
                                    "positionalFieldMatching"});
    std::string given = SchemaArgument(binder);
    if (given.empty() && registry_ && options.Has(kSubject)) {
      const auto latest = registry_->Latest(*options.Get(kSubject));
      if (!latest) options.FailValue(kSubject, "a subject that the registry has");
      given = latest->schema;
    }
    reader_ = avro::ParseSchema(options.Get("avroSchema", given));
    if (!registry_) only_.emplace(avro::ParseSchema(given), reader_);
    type = mode_.fails_fast() ? reader_->type : AsNullable(reader_->type);
  }

  void Parse(Row& row, Bytes record) {
    const auto cause = Decode(record, row.out);
    if (!cause) return;
    mode_.Report(row.call, absl::Base64Escape(record), *cause);
    if (reader_->kind != avro::Schema::Kind::kRecord) return row.out.AppendNull();
    for (int i = 0; i < type->num_fields(); ++i) row.out.child(i).AppendNull();
    row.out.EndStruct();
  }

  TypePtr type;

 private:
  std::optional<std::string> Decode(Text record, ColumnBuilder& out) {
    if (!framed_) return only_->Append(record, out);
    if (record.size() < kFrameBytes || record[0] != 0)
      return "it does not start with Confluent's framing";
    const int32_t id = std::byteswap(LoadUnaligned<int32_t>(&record[1]));
    const std::optional<avro::Decoder>& decoder = registry_ ? DecoderFor(id) : only_;
    if (!decoder) return fmt::format("the registry has no schema {}", id);
    return decoder->Append(record.substr(kFrameBytes), out);
  }

  const std::optional<avro::Decoder>& DecoderFor(int32_t id) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = decoders_.find(id); known != decoders_.end()) return known->second;
    // Not kept, since the id may be given out later.
    const auto schema = registry_->ById(id);
    return schema ? decoders_[id] = avro::Decoder(avro::ParseSchema(*schema), reader_) : only_;
  }

  const ParseFailures mode_;
  const std::optional<avro::SchemaRegistry> registry_;
  const bool framed_;
  avro::SchemaPtr reader_;
  std::optional<avro::Decoder> only_;  // Absent with a registry.
  std::mutex mutex_;
  std::map<int32_t, std::optional<avro::Decoder>> decoders_;
};

Kernel FromAvro(Binder& binder) {
  binder.ExpectArguments(2, 3);
  binder.Coerce(0, arrow::binary());
  const auto parser = std::make_shared<AvroColumnParser>(binder, OptionsArgument(binder, 2));
  return EachRow(binder, parser->type, 1,
                 [parser](Row& row) { parser->Parse(row, {row.arg(0).text()}); });
}

Kernel ToAvro(Binder& binder) {
  binder.ExpectArguments(1, 3);
  const Options options = OptionsArgument(binder, 2);
  const auto registry = RegistryOf(options);
  if (registry && !options.Has(kSubject)) options.FailValue(kSubject, "the subject to write under");
  std::string schema = SchemaArgument(binder);
  struct Frame {
    std::once_flag registered;
    std::optional<int64_t> id;
  };
  const auto frame = std::make_shared<Frame>();
  frame->id = options.GetInt("schemaId", 0);
  if (const auto latest =
          registry && schema.empty() ? registry->Latest(*options.Get(kSubject)) : std::nullopt) {
    schema = latest->schema;
    frame->id = latest->id;
  }
  if (schema.empty()) schema = avro::SchemaFor(binder.type(0), binder.nullable(0));
  const avro::Encoder encode = avro::MakeEncoder(*binder.type(0), avro::ParseSchema(schema));
  return EachRow(binder, arrow::binary(), 1, [=](Row& row) {
    // Not while planning, which a mere look at the columns does too.
    std::call_once(frame->registered, [&] {
      if (registry && !frame->id) frame->id = registry->Register(*options.Get(kSubject), schema);
    });
    if (frame->id)
      row.text.append(1, '\0').append(BytesOf(std::byteswap(static_cast<int32_t>(*frame->id))));
    encode(*row.arg(0).array, row.arg(0).row, row.text);
    row.out.AppendString(row.text);
  });
}

}  // namespace

Functions AvroFunctions() {
  return {
      {"from_avro", FromAvro},
      {"to_avro", ToAvro},
  };
}

}  // namespace tailrace
