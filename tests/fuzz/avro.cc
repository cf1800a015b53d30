// A writer's schema and a reader's on a line each, and then a value. An empty line repeats the
// first.
#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "formats/avro/codec.h"
#include "fuzz/targets.h"

namespace tailrace::fuzz {
namespace {

using namespace std::string_literals;

void Run(std::string_view value) {
  const avro::SchemaPtr writer = avro::ParseSchema(TakeLine(value));
  const std::string_view second = TakeLine(value);
  const avro::SchemaPtr reader = second.empty() ? writer : avro::ParseSchema(second);
  ColumnBuilder out(reader->type);
  const bool failed = avro::Decoder(writer, reader).Append(value, out).has_value();
  const ArrayPtr decoded = out.Finish();
  TAILRACE_CHECK(decoded->length() == (failed ? 0 : 1) && decoded->Validate().ok());
  if (failed) return;

  // What has been read can be written, and read again.
  std::string encoded;
  avro::MakeEncoder(*reader->type, reader)(*decoded, 0, encoded);
  TAILRACE_CHECK(!avro::Decoder(reader, reader).Append(encoded, out));
}

std::string Record(std::initializer_list<std::string_view> types) {
  std::string fields;
  for (char name = 'a'; const std::string_view type : types)
    fields +=
        fmt::format(R"({}{{"name":"{}","type":{}}})", fields.empty() ? "" : ",", name++, type);
  return fmt::format(R"({{"type":"record","name":"r","fields":[{}]}})", fields);
}

}  // namespace

Target AvroTarget() {
  return {
      Run,
      {Record({R"("int")", R"(["null","string"])", R"({"type":"array","items":"long"})"}) +
           "\n\n\x02\x02\x04hi\x03\x04\x02\x04\0"s,
       Record({R"({"type":"map","values":["int","boolean","null"]})", R"("float")"}) +
           "\n\n\x02\x02k\x02\x01\0\0\0\x80\x3f"s,
       Record({R"({"type":"bytes","logicalType":"decimal","precision":9,"scale":2})",
               R"({"type":"fixed","name":"f","size":2})", R"("f")",
               R"({"type":"long","logicalType":"timestamp-millis"})",
               R"({"type":"int","logicalType":"date"})"}) +
           "\n\n\x04\x01\x02wxyz\x10\x10",
       Record({R"("int")", R"({"type":"enum","name":"e","symbols":["X","Y"]})"}) + "\n" +
           Record({R"("double")", R"({"type":"enum","name":"e","symbols":["X"],"default":"X"})",
                   R"({"type":"array","items":"bytes"},"default":["\u00ff"],"aliases":["z"])"}) +
           "\n\x08\x02",
       R"({"type":"array","items":"null"})" + "\n\n\x06\0"s}};
}

}  // namespace tailrace::fuzz
