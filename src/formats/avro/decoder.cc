#include <algorithm>
#include <vector>

#include <arrow/type.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "formats/avro/codec.h"

namespace tailrace::avro {

// After a failure it gives zeros, so that readers need check only where they loop.
struct Input {
  void Fail(const char* cause) {
    if (failure == nullptr) failure = cause;
    rest = {};
  }

  std::string_view Take(int64_t size) {
    if (size < 0 || size > std::ssize(rest)) {
      Fail("it ends too soon");
      return {};
    }
    const std::string_view taken(rest.data(), size);
    rest.remove_prefix(size);
    return taken;
  }

  int64_t Long() {
    uint64_t value = 0;
    for (size_t i = 0; i < std::min(rest.size(), kLongestVarint); ++i) {
      value |= uint64_t{rest[i] & 0x7fU} << (7 * i);
      if ((rest[i] & 0x80) != 0) continue;
      rest.remove_prefix(i + 1);
      return static_cast<int64_t>((value >> 1) ^ -(value & 1));
    }
    Fail("it ends too soon, or a number is too long");
    return 0;
  }

  template <typename T>
  T Fixed() {
    const std::string_view bytes = Take(sizeof(T));
    return bytes.empty() ? T() : LoadUnaligned<T>(bytes.data());
  }

  // An index below `count`, or -1.
  int64_t Choice(size_t count) {
    const int64_t index = Long();
    if (index < 0 || index >= count) Fail("a union's branch or an enum's symbol is out of range");
    return failure == nullptr ? index : -1;
  }

  void EachItem(const auto& read) {
    for (int64_t count = 0; failure == nullptr && (count = Long()) != 0;) {
      if (count < 0) Long();  // The block's size.
      if (count == INT64_MIN || (items_left -= std::abs(count)) < 0)
        Fail("an array or map claims more items than it can have");
      for (count = failure == nullptr ? std::abs(count) : 0; count > 0 && failure == nullptr;
           --count)
        read();
    }
  }

  std::string_view rest;
  // Nulls take no bytes, so without a limit a few bytes could stand for billions of them.
  int64_t items_left = std::ssize(rest) + 100'000;
  const char* failure = nullptr;
};

namespace {

using Kind = Schema::Kind;
using Reader = std::function<void(Input&, ColumnBuilder&)>;

std::string_view BytesOf(const Schema& schema, Input& in) {
  return in.Take(schema.kind == Kind::kFixed ? schema.size : in.Long());
}

void Skip(const Schema& schema, Input& in) {
  switch (schema.kind) {
    case Kind::kNull:
      break;
    case Kind::kBoolean:
      in.Take(1);
      break;
    case Kind::kInt:
    case Kind::kLong:
    case Kind::kEnum:
      in.Long();
      break;
    case Kind::kFloat:
      in.Take(4);
      break;
    case Kind::kDouble:
      in.Take(8);
      break;
    case Kind::kBytes:
    case Kind::kString:
    case Kind::kFixed:
      BytesOf(schema, in);
      break;
    case Kind::kRecord:
      for (const Schema::Member& field : schema.members) Skip(*field.schema, in);
      break;
    case Kind::kUnion:
      if (const int64_t branch = in.Choice(schema.members.size()); branch >= 0)
        Skip(*schema.members[branch].schema, in);
      break;
    default:
      in.EachItem([&] {
        if (schema.kind == Kind::kMap) in.Take(in.Long());
        Skip(*schema.members[0].schema, in);
      });
  }
}

bool Promotes(Kind from, Kind to) {
  const auto is_text = [](Kind kind) { return kind == Kind::kBytes || kind == Kind::kString; };
  return from == to || (from >= Kind::kInt && from < to && to <= Kind::kDouble) ||
         (is_text(from) && is_text(to));
}

Reader Compile(const Schema& writer, const Schema& reader);

Reader CompileRecord(const Schema& writer, const Schema& reader) {
  std::vector<Reader> steps;
  std::vector<bool> given(reader.members.size());
  for (const Schema::Member& field : writer.members) {
    auto target = std::ranges::find(reader.members, field.name, &Schema::Member::name);
    if (target == reader.members.end()) {
      target = std::ranges::find_if(reader.members, [&](const auto& other) {
        return std::ranges::contains(other.aliases, field.name);
      });
    }
    const size_t index = target - reader.members.begin();
    if (index == given.size() || given[index]) {
      steps.emplace_back([&field](Input& in, ColumnBuilder&) { Skip(*field.schema, in); });
      continue;
    }
    given[index] = true;
    steps.emplace_back([index, read = Compile(*field.schema, *target->schema)](
                           Input& in, ColumnBuilder& out) { read(in, out.child(index)); });
  }
  for (size_t index = 0; index < given.size(); ++index) {
    if (given[index]) continue;
    const Schema::Member& field = reader.members[index];
    steps.emplace_back([index, bytes = EncodeDefault(field),
                        read = Compile(*field.schema, *field.schema)](Input&, ColumnBuilder& out) {
      Input in{bytes};
      read(in, out.child(index));
    });
  }
  return [steps = std::move(steps)](Input& in, ColumnBuilder& out) {
    for (const Reader& step : steps) step(in, out);
    out.EndStruct();
  };
}

Reader CompileNumber(const Schema& writer, const arrow::DataType& type, int64_t micros_each) {
  if (writer.kind == Kind::kDouble)
    return [](Input& in, ColumnBuilder& out) { out.Append(in.Fixed<double>()); };
  if (type.id() == arrow::Type::FLOAT || type.id() == arrow::Type::DOUBLE) {
    return [whole = writer.kind != Kind::kFloat, wide = type.id() == arrow::Type::DOUBLE](
               Input& in, ColumnBuilder& out) {
      const double value = whole ? static_cast<double>(in.Long()) : in.Fixed<float>();
      wide ? out.Append(value) : out.Append(static_cast<float>(value));
    };
  }
  return [micros_each, narrow = writer.kind == Kind::kInt](Input& in, ColumnBuilder& out) {
    int64_t value = in.Long();
    if ((narrow && !std::in_range<int32_t>(value)) ||
        __builtin_mul_overflow(value, micros_each, &value))
      in.Fail("a number is out of range");
    out.AppendInteger(value);
  };
}

Reader CompileBytes(const Schema& writer, const Schema& reader) {
  if (writer.size != reader.size)
    FailSchema(fmt::format("the fixed {} has changed its size", reader.name));
  if (reader.type->id() != arrow::Type::DECIMAL128)
    return [&writer](Input& in, ColumnBuilder& out) { out.AppendString(BytesOf(writer, in)); };
  const DecimalShape shape = ShapeOf(*reader.type);
  const int scale =
      writer.type->id() == arrow::Type::DECIMAL128 ? ShapeOf(*writer.type).scale : shape.scale;
  return [&writer, shape, scale](Input& in, ColumnBuilder& out) {
    const std::string_view bytes = BytesOf(writer, in);
    Int128 value = !bytes.empty() && bytes[0] < 0 ? -1 : 0;
    bool fits = true;
    for (const char byte : bytes) {
      fits = fits && (value << 8) >> 8 == value;
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    const auto scaled = fits && FitsPrecision(value, kMaxDecimalPrecision)
                            ? Rescale(value, scale, shape)
                            : std::nullopt;
    if (!scaled) in.Fail("a decimal has too many digits");
    out.Append(scaled.value_or(0));
  };
}

Reader CompileEnum(const Schema& writer, const Schema& reader) {
  std::vector<std::optional<std::string>> symbols;
  for (const std::string& symbol : writer.symbols) {
    symbols.push_back(&writer == &reader || std::ranges::contains(reader.symbols, symbol)
                          ? symbol
                          : reader.default_symbol);
  }
  return [symbols = std::move(symbols)](Input& in, ColumnBuilder& out) {
    const int64_t index = in.Choice(symbols.size());
    index >= 0 && symbols[index] ? out.AppendString(*symbols[index])
                                 : in.Fail("an enum's symbol is not in the reader's schema");
  };
}

// The branch of a union that takes a value: one of its own kind and name, else the first that will
// do.
const Schema::Member* BranchFor(const Schema& writer, const Schema& reader) {
  for (const int strictness : {2, 1, 0}) {
    for (const Schema::Member& branch : reader.members) {
      const Schema& schema = *branch.schema;
      if (strictness == 0
              ? Promotes(writer.kind, schema.kind)
              : schema.kind == writer.kind && (strictness == 1 || schema.name == writer.name))
        return &branch;
    }
  }
  return nullptr;
}

Reader CompileIntoUnion(const Schema& writer, const Schema& reader) {
  const Schema::Member* branch = BranchFor(writer, reader);
  if (branch == nullptr)
    FailSchema(fmt::format("the reader's union has no branch for {}", writer.KindName()));
  const Schema& schema = *branch->schema;
  if (schema.kind == Kind::kNull) return Compile(writer, schema);
  if (!reader.is_choice)
    return reader.type == schema.type ? Compile(writer, schema)
                                      : CompileNumber(writer, *reader.type, 1);
  const int index =
      static_cast<int>(std::count_if(reader.members.data(), branch, [](const auto& other) {
        return other.schema->kind != Kind::kNull;
      }));
  return [index, read = Compile(writer, schema)](Input& in, ColumnBuilder& out) {
    for (int i = 0; i < out.type()->num_fields(); ++i)
      i == index ? read(in, out.child(i)) : out.child(i).AppendNull();
    out.EndStruct();
  };
}

Reader CompileFromUnion(const Schema& writer, const Schema& reader) {
  std::vector<Reader> branches;
  for (const Schema::Member& branch : writer.members) {
    // As in Avro, a branch that the reader cannot take is an error only for values that use it.
    const bool fits = reader.kind == Kind::kUnion ? BranchFor(*branch.schema, reader) != nullptr
                                                  : Promotes(branch.schema->kind, reader.kind);
    branches.push_back(fits ? Compile(*branch.schema, reader) : [](Input& in, ColumnBuilder&) {
      in.Fail("a union's branch is not in the reader's schema");
    });
  }
  return [branches = std::move(branches)](Input& in, ColumnBuilder& out) {
    if (const int64_t index = in.Choice(branches.size()); index >= 0) branches[index](in, out);
  };
}

Reader Compile(const Schema& writer, const Schema& reader) {
  if (writer.kind == Kind::kUnion) return CompileFromUnion(writer, reader);
  if (reader.kind == Kind::kUnion) return CompileIntoUnion(writer, reader);
  if (!Promotes(writer.kind, reader.kind))
    FailSchema(fmt::format("{} cannot be read as {}", writer.KindName(), reader.KindName()));
  switch (writer.kind) {
    case Kind::kNull:
      return [](Input&, ColumnBuilder& out) { out.AppendNull(); };
    case Kind::kBoolean:
      return [](Input& in, ColumnBuilder& out) { out.Append(in.Fixed<uint8_t>() != 0); };
    case Kind::kBytes:
    case Kind::kString:
    case Kind::kFixed:
      return CompileBytes(writer, reader);
    case Kind::kRecord:
      return CompileRecord(writer, reader);
    case Kind::kEnum:
      return CompileEnum(writer, reader);
    case Kind::kArray:
    case Kind::kMap:
      return [is_map = writer.kind == Kind::kMap,
              read = Compile(*writer.members[0].schema, *reader.members[0].schema)](
                 Input& in, ColumnBuilder& out) {
        in.EachItem([&] {
          if (is_map) out.child(0).AppendString(in.Take(in.Long()));
          read(in, out.child(is_map ? 1 : 0));
        });
        out.EndList();
      };
    default: {
      const bool both_times = writer.type->id() == arrow::Type::TIMESTAMP &&
                              reader.type->id() == arrow::Type::TIMESTAMP;
      return CompileNumber(writer, *reader.type, (both_times ? writer : reader).micros_each);
    }
  }
}

}  // namespace

Decoder::Decoder(SchemaPtr writer, SchemaPtr reader)
    : writer_(std::move(writer)), reader_(std::move(reader)), read_(Compile(*writer_, *reader_)) {}

std::optional<std::string> Decoder::Append(std::string_view bytes, ColumnBuilder& out) const {
  const int64_t rows = out.rows();
  Input in{bytes};
  read_(in, out);
  // Spark ignores what is left, and so reads a record with Confluent's prefix as other values.
  if (!in.rest.empty()) {
    in.Fail(bytes[0] == 0 ? "bytes are left over. If it has Confluent's framing, set the option "
                            "schemaRegistryAddress or confluentFraming"
                          : "bytes are left over, so it was written with another schema");
  }
  if (in.failure == nullptr) return std::nullopt;
  out.Truncate(rows);
  return in.failure;
}

}  // namespace tailrace::avro
