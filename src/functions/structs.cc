// Building structs and reading their fields.
#include <arrow/array/util.h>

#include "functions/elements.h"
#include "functions/registry.h"

namespace tailrace {
namespace {

Kernel NamedStruct(Binder& binder) {
  binder.ExpectArguments(binder.size() + (binder.size() % 2), Binder::kMany);
  Fields fields;
  for (int arg = 0; arg < binder.size(); arg += 2) {
    fields.push_back(
        arrow::field(binder.ConstantString(arg), binder.type(arg + 1), binder.nullable(arg + 1)));
  }
  const TypePtr type = arrow::struct_(fields);
  return Harmless(
      {type, false, [type](const Call& call) {
         auto data = arrow::ArrayData::Make(type, call.rows, {nullptr}, 0);
         for (size_t arg = 1; arg < call.args.size(); arg += 2) {
           const ArrayPtr& field = call.args[arg];
           data->child_data.push_back(
               (field->length() == call.rows ? field : Repeat(field, call.rows))->data());
         }
         return arrow::MakeArray(data);
       }});
}

int FieldPosition(Binder& binder, const arrow::DataType& parent) {
  if (parent.id() != arrow::Type::STRUCT) binder.FailType(0, "STRUCT");
  binder.Coerce(1, arrow::int32());
  const ArrayPtr constant = binder.Constant(1);
  const int64_t position = constant && constant->IsValid(0) ? IntegerAt(*constant, 0) : -1;
  if (position < 0 || position >= parent.num_fields()) {
    binder.FailTypes("VALUE_OUT_OF_RANGE", "parameter 2 must be the position of a field");
  }
  return static_cast<int>(position);
}

Kernel GetField(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const int position = FieldPosition(binder, *binder.type(0));
  const arrow::Field& field = *binder.type(0)->field(position);
  return Harmless({field.type(), field.nullable() || binder.nullable(0),
                   [position](const Call& call) { return StructField(call.args[0], position); }});
}

// One field of each struct in an array.
Kernel GetFields(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const TypePtr element = ExpectArray(binder, 0);
  const int position = FieldPosition(binder, *element);
  const TypePtr type =
      ArrayType(element->field(position)->type(),
                element->field(position)->nullable() || binder.type(0)->field(0)->nullable());
  return Harmless({type, binder.nullable(0), [=](const Call& call) {
                     const auto data = call.args[0]->data()->Copy();
                     data->type = type;
                     data->child_data[0] =
                         StructField(arrow::MakeArray(data->child_data[0]), position)->data();
                     return arrow::MakeArray(data);
                   }});
}

}  // namespace

Functions StructFunctions() {
  return {
      {"get_field", GetField},
      {"get_fields", GetFields},
      {"named_struct", NamedStruct},
  };
}

}  // namespace tailrace
