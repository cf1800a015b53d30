#include "connect/data.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include "base/error.h"
#include "formats/arrow_stream.h"
#include "types/ddl.h"
#include "types/text.h"

namespace tailrace::connect {
namespace {

using Literal = pb::Expression::Literal;
constexpr int kDay = static_cast<int>(IntervalUnit::kDay);

// The message counts units from the first of their kind.
template <typename Interval>
TypePtr IntervalFromProto(const Interval& type, IntervalUnit first, IntervalUnit last) {
  const auto unit = [&](int field) {
    return static_cast<IntervalUnit>(std::clamp(static_cast<int>(first) + (field & 7),
                                                static_cast<int>(first), static_cast<int>(last)));
  };
  return IntervalType(
      {unit(type.start_field()), type.has_end_field() ? unit(type.end_field()) : last});
}

TypePtr Decimal(int precision, int scale) {
  if (precision < 1 || precision > 38 || scale < 0 || scale > precision) {
    FailAnalysis("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "DECIMAL({},{}) is not a valid type.",
                 precision, scale);
  }
  return arrow::decimal128(precision, scale);
}

ast::ExprPtr Constant(ArrayPtr value) { return ast::MakeExpr(ast::Literal{std::move(value)}); }

ArrayPtr CastConstant(const ArrayPtr& value, const TypePtr& type, const Settings& settings) {
  return ConstantValue(MakeCast(MakeLiteral(value), type, settings));
}

}  // namespace

TypePtr FromProto(const pb::DataType& type) {
  using enum pb::DataType::KindCase;
  switch (type.kind_case()) {
    case kNull:
      return arrow::null();
    case kBinary:
      return arrow::binary();
    case kBoolean:
      return arrow::boolean();
    case kByte:
      return arrow::int8();
    case kShort:
      return arrow::int16();
    case kInteger:
      return arrow::int32();
    case kLong:
      return arrow::int64();
    case kFloat:
      return arrow::float32();
    case kDouble:
      return arrow::float64();
    case kDecimal:
      return Decimal(type.decimal().has_precision() ? type.decimal().precision() : 10,
                     type.decimal().scale());
    case kString:
      if (const std::string& name = type.string().collation();
          !name.empty() && name != "UTF8_BINARY") {
        Refuse("collations");
      }
      return arrow::utf8();
    case kChar:
    case kVarChar:
      return arrow::utf8();
    case kDate:
      return arrow::date32();
    case kTimestamp:
      return TimestampType();
    case kTimestampNtz:
      return TimestampNtzType();
    case kCalendarInterval:
      return arrow::month_day_nano_interval();
    case kYearMonthInterval:
      return IntervalFromProto(type.year_month_interval(), IntervalUnit::kYear,
                               IntervalUnit::kMonth);
    case kDayTimeInterval:
      return IntervalFromProto(type.day_time_interval(), IntervalUnit::kDay, IntervalUnit::kSecond);
    case kArray:
      return ArrayType(FromProto(type.array().element_type()), type.array().contains_null());
    case kMap:
      return MapType(FromProto(type.map().key_type()), FromProto(type.map().value_type()),
                     type.map().value_contains_null());
    case kStruct: {
      Fields fields;
      for (const auto& field : type.struct_().fields()) {
        fields.push_back(
            arrow::field(field.name(), FromProto(field.data_type()), field.nullable()));
      }
      return arrow::struct_(fields);
    }
    case kVariant:
      return VariantType();
    case kUnparsed:
      return ParseSchemaOrType(type.unparsed().data_type_string());
    default:
      RefuseCase(type, "kind");
  }
}

void ToProto(const arrow::DataType& type, pb::DataType& out) {
  using arrow::Type;
  switch (type.id()) {
    case Type::NA:
      out.mutable_null();
      break;
    case Type::BINARY:
      out.mutable_binary();
      break;
    case Type::BOOL:
      out.mutable_boolean();
      break;
    case Type::INT8:
      out.mutable_byte();
      break;
    case Type::INT16:
      out.mutable_short_();
      break;
    case Type::INT32:
      out.mutable_integer();
      break;
    case Type::INT64:
      out.mutable_long_();
      break;
    case Type::FLOAT:
      out.mutable_float_();
      break;
    case Type::DOUBLE:
      out.mutable_double_();
      break;
    case Type::STRING:
      out.mutable_string()->set_collation("UTF8_BINARY");
      break;
    case Type::DATE32:
      out.mutable_date();
      break;
    case Type::INTERVAL_MONTH_DAY_NANO:
      out.mutable_calendar_interval();
      break;
    case Type::TIMESTAMP:
      IsTimestampLtz(type) ? void(out.mutable_timestamp()) : void(out.mutable_timestamp_ntz());
      break;
    case Type::DECIMAL128:
      out.mutable_decimal()->set_precision(
          static_cast<const arrow::DecimalType&>(type).precision());
      out.mutable_decimal()->set_scale(static_cast<const arrow::DecimalType&>(type).scale());
      break;
    case Type::INTERVAL_MONTHS:
      out.mutable_year_month_interval()->set_start_field(static_cast<int>(UnitsOf(type).first));
      out.mutable_year_month_interval()->set_end_field(static_cast<int>(UnitsOf(type).last));
      break;
    case Type::DURATION:
      out.mutable_day_time_interval()->set_start_field(static_cast<int>(UnitsOf(type).first) -
                                                       kDay);
      out.mutable_day_time_interval()->set_end_field(static_cast<int>(UnitsOf(type).last) - kDay);
      break;
    case Type::LIST:
      ToProto(*type.field(0)->type(), *out.mutable_array()->mutable_element_type());
      out.mutable_array()->set_contains_null(type.field(0)->nullable());
      break;
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      ToProto(*map.key_type(), *out.mutable_map()->mutable_key_type());
      ToProto(*map.item_type(), *out.mutable_map()->mutable_value_type());
      out.mutable_map()->set_value_contains_null(map.item_field()->nullable());
      break;
    }
    default:
      TAILRACE_CHECK(type.id() == Type::STRUCT);
      if (IsVariant(type)) return void(out.mutable_variant());
      out.mutable_struct_();
      for (const FieldPtr& field : type.fields()) {
        auto& described = *out.mutable_struct_()->add_fields();
        described.set_name(field->name());
        described.set_nullable(field->nullable());
        if (field->metadata() && field->metadata()->Contains(kFieldMetadataKey))
          described.set_metadata(Unwrap(field->metadata()->Get(kFieldMetadataKey)));
        ToProto(*field->type(), *described.mutable_data_type());
      }
  }
}

ast::ExprPtr FromProto(const Literal& literal, const Settings& settings) {
  const auto whole = [](int64_t value, const TypePtr& type) {
    return Constant(IntegerConstant(value, type));
  };
  const auto cast = [&](const ArrayPtr& value, const TypePtr& type) {
    return Constant(CastConstant(value, type, settings));
  };
  using enum Literal::LiteralTypeCase;
  switch (literal.literal_type_case()) {
    case kNull:
      return Constant(NullArray(FromProto(literal.null()), 1));
    case kBoolean:
      return Constant(BoolConstant(literal.boolean()));
    case kByte:
      return whole(literal.byte(), arrow::int8());
    case kShort:
      return whole(literal.short_(), arrow::int16());
    case kInteger:
      return whole(literal.integer(), arrow::int32());
    case kLong:
      return whole(literal.long_(), arrow::int64());
    case kDate:
      return whole(literal.date(), arrow::date32());
    case kTimestamp:
      return whole(literal.timestamp(), TimestampType());
    case kTimestampNtz:
      return whole(literal.timestamp_ntz(), TimestampNtzType());
    case kDayTimeInterval:
      return whole(literal.day_time_interval(),
                   IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond}));
    case kYearMonthInterval:
      return whole(literal.year_month_interval(),
                   IntervalType({IntervalUnit::kYear, IntervalUnit::kMonth}));
    case kDouble:
      return Constant(DoubleConstant(literal.double_()));
    case kFloat:
      return cast(DoubleConstant(literal.float_()), arrow::float32());
    case kString:
      return Constant(StringConstant(literal.string()));
    case kBinary:
      return cast(StringConstant(literal.binary()), arrow::binary());
    case kDecimal: {
      // As in Spark, the type is the narrowest for the value or the one given, whichever is wider.
      arrow::Decimal256 value;
      int32_t precision = 0;
      int32_t scale = 0;
      Check(arrow::Decimal256::FromString(literal.decimal().value(), &value, &precision, &scale));
      scale = std::max(scale, literal.decimal().scale());
      return cast(StringConstant(literal.decimal().value()),
                  Decimal(std::max({precision, scale, literal.decimal().precision()}), scale));
    }
    case kArray: {
      ast::Call array{"array"};
      for (const Literal& element : literal.array().elements()) {
        array.args.push_back(FromProto(element, settings));
      }
      return ast::MakeExpr(std::move(array));
    }
    default:
      RefuseCase(literal, "literal_type");
  }
}

void ToProto(const ArrayPtr& array, int64_t row, Literal& out) {
  using arrow::Type;
  if (array->IsNull(row)) {
    out.mutable_null()->mutable_null();
    return;
  }
  switch (array->type_id()) {
    case Type::BOOL:
      return out.set_boolean(static_cast<const arrow::BooleanArray&>(*array).Value(row));
    case Type::FLOAT:
      return out.set_float_(array->data()->GetValues<float>(1)[row]);
    case Type::DOUBLE:
      return out.set_double_(array->data()->GetValues<double>(1)[row]);
    case Type::STRING:
      return out.set_string(StringAt(*array, row));
    case Type::BINARY:
      return out.set_binary(StringAt(*array, row));
    case Type::DATE32:
      return out.set_date(static_cast<int32_t>(IntegerAt(*array, row)));
    case Type::DURATION:
      return out.set_day_time_interval(IntegerAt(*array, row));
    case Type::TIMESTAMP:
      return IsTimestampLtz(*array->type()) ? out.set_timestamp(IntegerAt(*array, row))
                                            : out.set_timestamp_ntz(IntegerAt(*array, row));
    case Type::DECIMAL128:
      return AppendText(*array, row, absl::UTCTimeZone(), TextStyle::kCast,
                        *out.mutable_decimal()->mutable_value());
    case Type::LIST: {
      const ArrayPtr elements = static_cast<const arrow::ListArray&>(*array).value_slice(row);
      ToProto(*array->type(), *out.mutable_data_type());
      out.mutable_array();
      for (int64_t i = 0; i < elements->length(); ++i) {
        ToProto(elements, i, *out.mutable_array()->add_elements());
      }
      return;
    }
    default:
      if (IsIntegral(*array->type())) return out.set_long_(IntegerAt(*array, row));
      Refuse(fmt::format("an Observation of the type \"{}\"", SqlName(*array->type())));
  }
}

void AppendArrowStream(const std::string& bytes, ast::LocalData& data) {
  const bool is_first = data.chunks.empty();
  Fields fields = ReadArrowStream(bytes, data.chunks);
  if (!is_first && !arrow::struct_(fields)->Equals(arrow::struct_(data.fields))) {
    FailAnalysis("INVALID_LOCAL_RELATION", "The parts of a local relation have different schemas.");
  }
  data.fields = std::move(fields);
}

}  // namespace tailrace::connect
