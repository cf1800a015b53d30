// Protocol Buffers messages to and from structs, by a binary descriptor set.

#include <arrow/array/array_primitive.h>
#include <fmt/format.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/dynamic_message.h>

#include "base/clock.h"
#include "functions/elements.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

namespace proto = google::protobuf;
using Field = proto::FieldDescriptor;

bool IsTime(const proto::Descriptor& message) {
  return (message.full_name() == "google.protobuf.Timestamp" ||
          message.full_name() == "google.protobuf.Duration") &&
         message.field_count() == 2;
}

// One message type, from a call's name, descriptor set and options. Thread-safe.
class Codec {
 public:
  explicit Codec(Binder& binder) {
    binder.ExpectArguments(2, 4);
    const ArrayPtr bytes =
        binder.size() > 2 && binder.id(2) == arrow::Type::BINARY ? binder.Constant(2) : nullptr;
    if (!bytes || bytes->IsNull(0))
      Refuse("Protobuf classes by their Java name. Give a descriptor set");
    options = OptionsArgument(binder, 3);
    options.RefuseAny(binder.name, {"recursive.fields.max.depth", "convert.any.fields.to.json",
                                    "upcast.unsigned.ints", "unwrap.primitive.wrapper.types",
                                    "retain.empty.message.types"});
    defaults_ = options.GetBool("emit.default.values", false);
    enum_numbers_ = options.GetBool("enums.as.ints", false);
    proto::FileDescriptorSet files;
    if (!files.ParseFromString(StringAt(*bytes, 0)))
      FailAnalysis("CANNOT_PARSE_PROTOBUF_DESCRIPTOR", "The descriptor set is damaged.");
    for (const auto& file : files.file()) database_.Add(file);
    const std::string name = binder.ConstantString(1);
    const proto::Descriptor* found = pool_.FindMessageTypeByName(name);
    for (const auto& file : files.file()) {
      if (found == nullptr) found = pool_.FindMessageTypeByName(file.package() + "." + name);
    }
    if (found == nullptr) {
      FailAnalysis("PROTOBUF_MESSAGE_NOT_FOUND",
                   "The descriptor set has no message `{}`, or lacks a file that it imports.",
                   name);
    }
    prototype = factory_.GetPrototype(found);
    std::vector<const proto::Descriptor*> open;
    type = StructOf(*found, open);
  }

  void Read(const proto::Message& message, ColumnBuilder& out) const {
    const proto::Reflection& access = *message.GetReflection();
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const Field* field = message.GetDescriptor()->field(i);
      ColumnBuilder& column = out.child(i);
      if (field->is_repeated()) {
        for (int at = 0; at < access.FieldSize(message, field); ++at) {
          if (!field->is_map()) ReadValue(message, field, at, column.child(0));
          for (int part = 0; field->is_map() && part < 2; ++part) {
            ReadValue(access.GetRepeatedMessage(message, field, at),
                      field->message_type()->field(part), -1, column.child(part));
          }
        }
        column.EndList();
      } else if (access.HasField(message, field) || field->has_default_value() ||
                 (defaults_ && !field->has_presence())) {
        ReadValue(message, field, -1, column);
      } else {
        column.AppendNull();
      }
    }
    out.EndStruct();
  }

  // `value` has exactly the message's type.
  void Write(Value value, proto::Message& message) const {
    for (int i = 0; i < value.array->num_fields(); ++i) {
      const Field* field = message.GetDescriptor()->field(i);
      const Value part{static_cast<const arrow::StructArray&>(*value.array).field(i).get(),
                       value.row};
      if (part.null()) continue;
      if (!field->is_repeated()) {
        WriteValue(part, field, message);
        continue;
      }
      for (const Value element : Elements(part).values()) {
        if (element.null())
          Fail(ErrorKind::kRuntime, "NOT_NULL_ASSERT_VIOLATION",
               "The repeated field `{}` cannot hold a null.", field->name());
        WriteValue(element, field, message);
      }
    }
  }

  Options options;
  TypePtr type;
  const proto::Message* prototype;

 private:
  TypePtr StructOf(const proto::Descriptor& message, std::vector<const proto::Descriptor*>& open) {
    if (std::ranges::contains(open, &message))
      FailAnalysis("RECURSIVE_PROTOBUF_SCHEMA", "The message `{}` holds itself.",
                   message.full_name());
    open.push_back(&message);
    CheckTypeDepth(static_cast<int>(open.size()));
    Fields fields;
    for (int i = 0; i < message.field_count(); ++i) {
      constexpr int kMostFields = 100'000;
      if (++fields_ > kMostFields)
        Refuse(fmt::format("messages with more than {} fields in all", kMostFields));
      const Field& field = *message.field(i);
      TypePtr one = TypeOf(field, open);
      if (field.is_repeated())
        one =
            field.is_map() ? MapType(one->field(0)->type(), one->field(1)->type()) : ArrayType(one);
      fields.push_back(arrow::field(std::string(field.name()), one));
    }
    open.pop_back();
    return arrow::struct_(fields);
  }

  TypePtr TypeOf(const Field& field, std::vector<const proto::Descriptor*>& open) {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32:
      case Field::CPPTYPE_UINT32:
        return arrow::int32();
      case Field::CPPTYPE_INT64:
      case Field::CPPTYPE_UINT64:
        return arrow::int64();
      case Field::CPPTYPE_FLOAT:
        return arrow::float32();
      case Field::CPPTYPE_DOUBLE:
        return arrow::float64();
      case Field::CPPTYPE_BOOL:
        return arrow::boolean();
      case Field::CPPTYPE_ENUM:
        return enum_numbers_ ? arrow::int32() : arrow::utf8();
      case Field::CPPTYPE_STRING:
        return field.type() == Field::TYPE_BYTES ? arrow::binary() : arrow::utf8();
      default:
        if (!IsTime(*field.message_type())) return StructOf(*field.message_type(), open);
        return field.message_type()->name() == "Timestamp"
                   ? TimestampType()
                   : IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond});
    }
  }

  // `at` is -1 for a field that is not repeated.
  void ReadValue(const proto::Message& message, const Field* field, int at,
                 ColumnBuilder& out) const {
    const proto::Reflection& access = *message.GetReflection();
#define TAILRACE_GET(Kind) \
  (at < 0 ? access.Get##Kind(message, field) : access.GetRepeated##Kind(message, field, at))
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return out.Append(TAILRACE_GET(Int32));
      case Field::CPPTYPE_UINT32:
        return out.Append(TAILRACE_GET(UInt32));
      case Field::CPPTYPE_INT64:
        return out.Append(TAILRACE_GET(Int64));
      case Field::CPPTYPE_UINT64:
        return out.Append(TAILRACE_GET(UInt64));
      case Field::CPPTYPE_FLOAT:
        return out.Append(TAILRACE_GET(Float));
      case Field::CPPTYPE_DOUBLE:
        return out.Append(TAILRACE_GET(Double));
      case Field::CPPTYPE_BOOL:
        return out.Append(TAILRACE_GET(Bool));
      case Field::CPPTYPE_ENUM:
        return enum_numbers_ ? out.Append(TAILRACE_GET(EnumValue))
                             : out.AppendString(TAILRACE_GET(Enum)->name());
      case Field::CPPTYPE_STRING:
        return out.AppendString(TAILRACE_GET(String));
      default:
        break;
    }
    const proto::Message& inner = TAILRACE_GET(Message);
#undef TAILRACE_GET
    if (!IsTime(*field->message_type())) return Read(inner, out);
    const uint64_t seconds =
        inner.GetReflection()->GetInt64(inner, field->message_type()->field(0));
    const int32_t nanos = inner.GetReflection()->GetInt32(inner, field->message_type()->field(1));
    out.Append((seconds * kMicrosPerSecond) + (nanos / 1000));
  }

  void WriteValue(Value value, const Field* field, proto::Message& message) const {
    const proto::Reflection& access = *message.GetReflection();
#define TAILRACE_PUT(Kind, given)                                  \
  (field->is_repeated() ? access.Add##Kind(&message, field, given) \
                        : access.Set##Kind(&message, field, given))
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return TAILRACE_PUT(Int32, static_cast<int32_t>(value.integer()));
      case Field::CPPTYPE_UINT32:
        return TAILRACE_PUT(UInt32, static_cast<uint32_t>(value.integer()));
      case Field::CPPTYPE_INT64:
        return TAILRACE_PUT(Int64, value.integer());
      case Field::CPPTYPE_UINT64:
        return TAILRACE_PUT(UInt64, value.integer());
      case Field::CPPTYPE_FLOAT:
        return TAILRACE_PUT(Float, value.array->data()->GetValues<float>(1)[value.row]);
      case Field::CPPTYPE_DOUBLE:
        return TAILRACE_PUT(Double, value.array->data()->GetValues<double>(1)[value.row]);
      case Field::CPPTYPE_BOOL:
        return TAILRACE_PUT(Bool,
                            static_cast<const arrow::BooleanArray&>(*value.array).Value(value.row));
      case Field::CPPTYPE_STRING:
        return TAILRACE_PUT(String, std::string(value.text()));
      case Field::CPPTYPE_ENUM: {
        const auto* choice =
            enum_numbers_ ? field->enum_type()->FindValueByNumber(static_cast<int>(value.integer()))
                          : field->enum_type()->FindValueByName(value.text());
        if (choice == nullptr)
          Fail(ErrorKind::kRuntime, "CANNOT_CONVERT_SQL_VALUE_TO_PROTOBUF_ENUM_TYPE",
               "A value of `{}` is not in its enum.", field->name());
        return TAILRACE_PUT(Enum, choice);
      }
      default:
        break;
    }
#undef TAILRACE_PUT
    proto::Message& inner = *(field->is_repeated() ? access.AddMessage(&message, field)
                                                   : access.MutableMessage(&message, field));
    if (!IsTime(*field->message_type())) return Write(value, inner);
    const int64_t micros = value.integer();
    const int64_t seconds = IsTimestampLtz(*value.array->type())
                                ? FloorDivide(micros, kMicrosPerSecond)
                                : micros / kMicrosPerSecond;
    inner.GetReflection()->SetInt64(&inner, field->message_type()->field(0), seconds);
    inner.GetReflection()->SetInt32(
        &inner, field->message_type()->field(1),
        static_cast<int32_t>(micros - (seconds * kMicrosPerSecond)) * 1000);
  }

  proto::SimpleDescriptorDatabase database_;
  proto::DescriptorPool pool_{&database_};
  proto::DynamicMessageFactory factory_;
  bool defaults_;
  bool enum_numbers_;
  int fields_ = 0;
};

Kernel FromProtobuf(Binder& binder) {
  const auto codec = std::make_shared<const Codec>(binder);
  binder.Coerce(0, arrow::binary());
  return {codec->type, true,
          [codec, failures = ParseFailures(binder, codec->options, "FAILFAST")](const Call& call) {
            const std::unique_ptr<proto::Message> message(codec->prototype->New());
            const arrow::Array& records = *call.args[0];
            ColumnBuilder out(codec->type);
            for (int64_t row = 0; row < records.length(); ++row) {
              if (records.IsValid(row) && message->ParseFromString(StringAt(records, row))) {
                codec->Read(*message, out);
                continue;
              }
              if (records.IsValid(row))
                failures.Report(call, StringAt(records, row), "it is not a message of that type");
              out.AppendNull();
            }
            return out.Finish();
          }};
}

// Whether the data names its fields as the message does, at every depth.
bool SameNames(const arrow::DataType& a, const arrow::DataType& b) {
  return a.id() == arrow::Type::NA ||
         std::ranges::equal(a.fields(), b.fields(), [&](const FieldPtr& x, const FieldPtr& y) {
           return (a.id() != arrow::Type::STRUCT || x->name() == y->name()) &&
                  SameNames(*x->type(), *y->type());
         });
}

Kernel ToProtobuf(Binder& binder) {
  const auto codec = std::make_shared<const Codec>(binder);
  if (!SameNames(*binder.type(0), *codec->type)) {
    Refuse(fmt::format("`to_protobuf` of a struct whose fields are not exactly the message's: {}",
                       SqlName(*codec->type)));
  }
  binder.Cast(0, codec->type);
  return EachRow(binder, arrow::binary(), 1, [codec](Row& row) {
    const std::unique_ptr<proto::Message> message(codec->prototype->New());
    codec->Write(row.arg(0), *message);
    if (!message->IsInitialized())
      Fail(ErrorKind::kRuntime, "NOT_NULL_ASSERT_VIOLATION", "A required field is null: {}.",
           message->InitializationErrorString());
    row.out.AppendString(message->SerializeAsString());
  });
}

}  // namespace

Functions ProtobufFunctions() {
  return {
      {"from_protobuf", FromProtobuf},
      {"to_protobuf", ToProtobuf},
  };
}

}  // namespace tailrace
