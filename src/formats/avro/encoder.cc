#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/clock.h"
#include "formats/avro/codec.h"
#include "formats/file_format.h"
#include "formats/file_writer.h"

namespace tailrace::avro {
namespace {

using Kind = Schema::Kind;
using Array = arrow::Array;

void PutLong(int64_t value, std::string& out) {
  PutVarint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

[[noreturn]] void FailValue(std::string_view cause) {
  Fail(ErrorKind::kExecution, "AVRO_CANNOT_WRITE_VALUE",
       "A value does not fit the Avro schema: {}.", cause);
}

void PutBytes(const Schema& schema, std::string_view bytes, std::string& out) {
  if (schema.kind == Kind::kEnum) {
    const auto symbol = std::ranges::find(schema.symbols, bytes);
    if (symbol == schema.symbols.end())
      FailValue(fmt::format("it is not a symbol of the enum {}", schema.name));
    return PutLong(symbol - schema.symbols.begin(), out);
  }
  if (schema.kind != Kind::kFixed) PutLong(std::ssize(bytes), out);
  if (schema.kind == Kind::kFixed && std::ssize(bytes) != schema.size)
    FailValue(fmt::format("{} has {} bytes", schema.name, schema.size));
  out.append(bytes);
}

void PutDecimal(const Schema& schema, Int128 value, int scale, std::string& out) {
  const auto scaled = Rescale(value, scale, ShapeOf(*schema.type));
  if (!scaled) FailValue("a decimal has too many digits");
  std::string bytes;
  for (value = *scaled;
       bytes.empty() || std::ssize(bytes) < schema.size || value != (bytes.back() < 0 ? -1 : 0);
       value >>= 8) {
    bytes.push_back(static_cast<char>(value));
  }
  std::ranges::reverse(bytes);
  PutBytes(schema, bytes, out);
}

bool Fits(const arrow::DataType& type, const Schema& schema) {
  switch (type.id()) {
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::INTERVAL_MONTHS:
      return schema.kind == Kind::kInt || schema.type->id() == arrow::Type::INT64;
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
    case arrow::Type::DURATION:
      return schema.kind == Kind::kLong;
    case arrow::Type::MAP:
      return schema.kind == Kind::kMap &&
             type.field(0)->type()->field(0)->type()->id() == arrow::Type::STRING;
    default:
      return type.id() == schema.type->id();
  }
}

Encoder Sequence(std::vector<Encoder> steps) {
  return [steps = std::move(steps)](const Array& array, int64_t row, std::string& out) {
    for (const Encoder& step : steps) step(array, row, out);
  };
}

Encoder OfField(int index, Encoder encode) {
  return [index, encode = std::move(encode)](const Array& array, int64_t row, std::string& out) {
    encode(*static_cast<const arrow::StructArray&>(array).field(index), row, out);
  };
}

Encoder RecordEncoder(const arrow::DataType& type, const Schema& schema) {
  std::vector<Encoder> steps;
  int matched = 0;
  for (const Schema::Member& field : schema.members) {
    if (const int index = FindField(type.fields(), field.name); index >= 0) {
      ++matched;
      steps.push_back(OfField(index, MakeEncoder(*type.field(index)->type(), field.schema)));
    } else if (field.schema->nullable && !field.default_json) {
      steps.emplace_back(
          [encode = MakeEncoder(*arrow::null(), field.schema), null = NullArray(arrow::null(), 1)](
              const Array&, int64_t, std::string& out) { encode(*null, 0, out); });
    } else {
      steps.emplace_back([bytes = EncodeDefault(field)](const Array&, int64_t, std::string& out) {
        out.append(bytes);
      });
    }
  }
  if (matched < type.num_fields())
    FailSchema(fmt::format("the record {} lacks some field of {}", schema.name, SqlName(type)));
  return Sequence(std::move(steps));
}

Encoder ListEncoder(const arrow::DataType& type, const Schema& schema) {
  const arrow::DataType& item = *type.field(0)->type();
  const SchemaPtr& held = schema.members[0].schema;
  const Encoder encode =
      schema.kind == Kind::kArray
          ? MakeEncoder(item, held)
          : Sequence({OfField(0, MakeEncoder(*arrow::utf8(), ParseSchema(R"("string")"))),
                      OfField(1, MakeEncoder(*item.field(1)->type(), held))});
  return [encode](const Array& array, int64_t row, std::string& out) {
    const auto& lists = static_cast<const arrow::ListArray&>(array);
    if (lists.value_length(row) > 0) PutLong(lists.value_length(row), out);
    for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i)
      encode(*lists.values(), i, out);
    PutLong(0, out);
  };
}

Encoder UnionEncoder(const arrow::DataType& type, const Schema& schema) {
  const bool chooses = schema.is_choice && type.id() == arrow::Type::STRUCT &&
                       FindField(type.fields(), "member0") == 0;
  if (chooses && type.num_fields() != schema.type->num_fields())
    FailSchema("a union needs one member for each branch");
  int null_branch = -1;
  std::vector<std::pair<int, Encoder>> branches;
  for (int i = 0; i < std::ssize(schema.members); ++i) {
    const SchemaPtr& branch = schema.members[i].schema;
    if (branch->kind == Kind::kNull) {
      null_branch = i;
    } else if (chooses || (branches.empty() && Fits(type, *branch))) {
      branches.emplace_back(
          i, MakeEncoder(chooses ? *type.field(static_cast<int>(branches.size()))->type() : type,
                         branch));
    }
  }
  if (branches.empty() && type.id() != arrow::Type::NA)
    FailSchema(fmt::format("a union has no branch for {}", SqlName(type)));
  return [=](const Array& array, int64_t row, std::string& out) {
    for (int i = 0; i < std::ssize(branches) && array.IsValid(row); ++i) {
      const Array& value =
          chooses ? *static_cast<const arrow::StructArray&>(array).field(i) : array;
      if (value.IsNull(row)) continue;
      PutLong(branches[i].first, out);
      return branches[i].second(value, row, out);
    }
    if (null_branch < 0) FailValue("it is null");
    PutLong(null_branch, out);
  };
}

Encoder PresentEncoder(const arrow::DataType& type, const SchemaPtr& schema) {
  if (type.id() == arrow::Type::STRUCT) return RecordEncoder(type, *schema);
  if (arrow::is_nested(type.id())) return ListEncoder(type, *schema);
  if (type.id() == arrow::Type::DECIMAL128) {
    return
        [schema, scale = ShapeOf(type).scale](const Array& array, int64_t row, std::string& out) {
          PutDecimal(*schema, DecimalAt(array, row), scale, out);
        };
  }
  if (arrow::is_binary_like(type.id()))
    return [schema](const Array& array, int64_t row, std::string& out) {
      PutBytes(*schema, StringAt(array, row), out);
    };
  if (type.id() == arrow::Type::BOOL) {
    return [](const Array& array, int64_t row, std::string& out) {
      out.push_back(static_cast<const arrow::BooleanArray&>(array).Value(row) ? 1 : 0);
    };
  }
  if (arrow::is_floating(type.id()))
    return [](const Array& array, int64_t row, std::string& out) {
      out.append(ValueBytes(array, row));
    };
  // As in Spark, a timestamp in a plain long counts milliseconds.
  const int64_t divisor = type.id() != arrow::Type::TIMESTAMP            ? 1
                          : schema->type->id() == arrow::Type::TIMESTAMP ? schema->micros_each
                                                                         : kMicrosPerMilli;
  return [divisor](const Array& array, int64_t row, std::string& out) {
    PutLong(FloorDivide(IntegerAt(array, row), divisor), out);
  };
}

// Each character of a default for bytes stands for the byte with its code.
std::string Latin1(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto first = static_cast<uint8_t>(text[i]);
    if (first > 0xc3) FailSchema("a default for bytes has a character above U+00FF");
    bytes.push_back(static_cast<char>(first < 0x80 ? first : first << 6 | (text.at(++i) & 0x3f)));
  }
  return bytes;
}

void PutJson(const Schema& schema, const Json& value, std::string& out) {
  switch (schema.kind) {
    case Kind::kNull:
      return;
    case Kind::kBoolean:
      return out.push_back(value.get<bool>() ? 1 : 0);
    case Kind::kInt:
    case Kind::kLong:
      return PutLong(value, out);
    case Kind::kFloat:
      out.append(BytesOf(value.get<float>()));
      return;
    case Kind::kDouble:
      out.append(BytesOf(value.get<double>()));
      return;
    case Kind::kString:
    case Kind::kEnum:
      return PutBytes(schema, value.get<std::string>(), out);
    case Kind::kBytes:
    case Kind::kFixed:
      return PutBytes(schema, Latin1(value.get<std::string>()), out);
    case Kind::kRecord:
      for (const Schema::Member& field : schema.members) {
        value.contains(field.name) ? PutJson(*field.schema, value[field.name], out)
                                   : void(out.append(EncodeDefault(field)));
      }
      return;
    case Kind::kUnion: {
      const auto branch = std::ranges::find_if(schema.members, [&](const auto& member) {
        return (member.schema->kind == Kind::kNull) == value.is_null();
      });
      if (branch == schema.members.end()) FailSchema("a default does not fit its union");
      PutLong(branch - schema.members.begin(), out);
      return PutJson(*branch->schema, value, out);
    }
    default:
      if (!value.empty()) PutLong(std::ssize(value), out);
      for (const auto& [key, item] : value.items()) {
        if (schema.kind == Kind::kMap) PutBytes(schema, key, out);
        PutJson(*schema.members[0].schema, item, out);
      }
      PutLong(0, out);
  }
}

}  // namespace

Encoder MakeEncoder(const arrow::DataType& type, const SchemaPtr& schema) {
  if (schema->kind == Kind::kUnion) return UnionEncoder(type, *schema);
  if (!Fits(type, *schema))
    FailSchema(fmt::format("{} cannot be written as {}", SqlName(type), schema->KindName()));
  if (schema->kind == Kind::kNull) return [](const Array&, int64_t, std::string&) {};
  return
      [encode = PresentEncoder(type, schema)](const Array& array, int64_t row, std::string& out) {
        if (array.IsNull(row)) FailValue("it is null");
        encode(array, row, out);
      };
}

std::string EncodeDefault(const Schema::Member& field) {
  if (!field.default_json)
    FailSchema(fmt::format("the field {} has no value and no default", field.name));
  std::string bytes;
  try {
    PutJson(*field.schema, Json::parse(*field.default_json), bytes);
  } catch (const Json::exception&) {
    FailSchema(fmt::format("the default of the field {} is not of its type", field.name));
  }
  return bytes;
}

}  // namespace tailrace::avro
