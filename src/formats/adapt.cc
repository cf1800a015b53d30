#include "formats/adapt.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/type_traits.h>

#include "base/error.h"
#include "formats/file_format.h"

namespace tailrace {
namespace {

// The cast itself still fails on a value that does not fit.
bool CanWiden(const arrow::DataType& from, const arrow::DataType& to) {
  using arrow::Type;
  if (IsIntegral(from)) return IsNumeric(to);
  if (from.id() == Type::FLOAT) return to.id() == Type::DOUBLE;
  if (from.id() == Type::DECIMAL128) return to.id() == Type::DECIMAL128;
  return from.id() == Type::DATE32 && to.Equals(TimestampNtzType());
}

// Files do not always say what their bytes mean: INT96 has no zone, and old strings are binary.
bool HasSameBytes(const arrow::DataType& from, const arrow::DataType& to) {
  using arrow::Type;
  return (from.id() == Type::TIMESTAMP && to.id() == Type::TIMESTAMP) ||
         (arrow::is_binary_like(from.id()) && arrow::is_binary_like(to.id())) ||
         (from.id() == Type::INT64 &&
          (to.id() == Type::DURATION || to.Equals(TimestampNtzType()))) ||
         (from.id() == Type::INT32 && to.id() == Type::INTERVAL_MONTHS);
}

ArrayPtr Adapt(const ArrayPtr& array, const TypePtr& type, std::string_view column) {
  const arrow::DataType& from = *array->type();
  if (SameType(from, *type)) return Conform(array, type);
  if (from.id() == arrow::Type::NA) return NullArray(type, array->length());
  if (CanWiden(from, *type)) return Unwrap(arrow::compute::Cast(*array, type));

  const auto data = array->data()->Copy();
  data->type = type;
  if (HasSameBytes(from, *type)) return arrow::MakeArray(data);
  if (from.id() != type->id() || !arrow::is_nested(from.id())) {
    Fail(ErrorKind::kExecution, "PARQUET_COLUMN_DATA_TYPE_MISMATCH",
         "The column `{}` should hold {}, but the file has {}.", column, SqlName(*type),
         SqlName(from));
  }
  data->child_data.clear();
  for (const FieldPtr& field : type->fields()) {
    const int child = from.id() == arrow::Type::STRUCT ? MatchField(from.fields(), *field) : 0;
    const ArrayPtr adapted = child < 0 ? NullArray(field->type(), data->offset + data->length)
                                       : Adapt(arrow::MakeArray(array->data()->child_data[child]),
                                               field->type(), column);
    data->child_data.push_back(adapted->data());
  }
  return arrow::MakeArray(data);
}

TypePtr MergeTypes(const TypePtr& type, const TypePtr& added) {
  if (type->id() != added->id() || !arrow::is_nested(type->id())) return type;
  return WithChildren(type, MergeFields(type->fields(), added->fields()));
}

}  // namespace

TypePtr WithChildren(const TypePtr& type, const Fields& children) {
  if (type->id() == arrow::Type::STRUCT) return arrow::struct_(children);
  if (type->id() == arrow::Type::LIST) return arrow::list(children[0]);
  return type->id() == arrow::Type::MAP ? Unwrap(arrow::MapType::Make(children[0])) : type;
}

ArrayPtr Relabel(const ArrayPtr& array, const TypePtr& type) {
  if (array->type() == type) return array;
  const auto data = array->data()->Copy();
  data->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    data->child_data[i] =
        Relabel(arrow::MakeArray(data->child_data[i]), type->field(i)->type())->data();
  }
  return arrow::MakeArray(data);
}

ArrayPtr AdaptColumn(const ArrayPtr& array, const TypePtr& type, std::string_view column) {
  if (array->type()->Equals(type, /*check_metadata=*/true)) return array;
  return Adapt(Conform(array, FromArrowType(array->type())), type, column);
}

Fields MergeFields(Fields fields, const Fields& added) {
  for (const FieldPtr& field : added) {
    if (const int found = FindField(fields, field->name()); found >= 0) {
      fields[found] = fields[found]->WithType(MergeTypes(fields[found]->type(), field->type()));
    } else {
      fields.push_back(field->WithType(AsNullable(field->type()))->WithNullable(true));
    }
  }
  return fields;
}

}  // namespace tailrace
