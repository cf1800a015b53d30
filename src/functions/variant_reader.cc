#include "functions/variant_reader.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type_traits.h>

#include "functions/cast.h"
#include "functions/rows.h"

namespace tailrace {

VariantReader::VariantReader(Binder& binder, TypePtr type)
    : type_(std::move(type)), fails_(binder.mode != ErrorMode::kTry), zone_(binder.zone) {
  if (IsVariant(*type_)) return;
  const bool is_map = type_->id() == arrow::Type::MAP;
  if (is_map && type_->field(0)->type()->field(0)->type()->id() != arrow::Type::STRING) {
    binder.FailTypes("CAST_WITHOUT_SUGGESTION", "a variant's keys are strings");
  }
  for (const FieldPtr& field : type_->fields())
    children_.emplace_back(binder, is_map ? field->type()->field(1)->type() : field->type());
  if (arrow::is_nested(type_->id())) return;
  std::vector<TypePtr> scalars = {arrow::boolean(), arrow::int64(),  arrow::float32(),
                                  arrow::float64(), arrow::utf8(),   arrow::binary(),
                                  arrow::date32(),  TimestampType(), TimestampNtzType()};
  for (int scale = 0; scale <= kMaxDecimalPrecision; ++scale)
    scalars.push_back(DecimalType({kMaxDecimalPrecision, scale}));
  for (const TypePtr& from : scalars) {
    Kernel cast = PlanCast(binder, from, type_, ErrorMode::kTry);
    if (cast.run) casts_[from->fingerprint()] = std::move(cast);
  }
}

void VariantReader::Reject(const Variant& value) const {
  if (!fails_ || value.is_null()) return;
  std::string json;
  value.AppendJson(zone_, json);
  Fail(ErrorKind::kRuntime, "INVALID_VARIANT_CAST",
       "The variant `{:.200}` cannot be cast to \"{}\". Use `try_variant_get` to get NULL instead.",
       json, SqlName(*type_));
}

ArrayPtr VariantReader::Read(const Variants& values, const BatchInputs& batch) const {
  if (!arrow::is_nested(type_->id())) return ReadScalars(values, batch);
  if (!IsVariant(*type_)) return ReadNested(values, batch);
  ColumnBuilder out(type_);
  for (const auto& value : values) value ? value->AppendTo(out) : out.AppendNull();
  return out.Finish();
}

ArrayPtr VariantReader::ReadNested(const Variants& values, const BatchInputs& batch) const {
  const bool is_struct = type_->id() == arrow::Type::STRUCT;
  const bool is_map = type_->id() == arrow::Type::MAP;
  std::vector<Variants> inner(children_.size());
  ColumnBuilder keys(arrow::utf8());
  std::vector<uint8_t> valid;
  std::vector<int32_t> offsets{0};
  for (const auto& value : values) {
    const bool fits = value && (is_struct || is_map ? value->is_object() : value->is_array());
    if (value && !fits) Reject(*value);
    valid.push_back(fits);
    for (int i = 0; is_struct && i < inner.size(); ++i)
      inner[i].push_back(fits ? value->Find(type_->field(i)->name()) : std::nullopt);
    for (int64_t i = 0; !is_struct && fits && i < value->size(); ++i) {
      inner[0].emplace_back(value->at(i));
      if (is_map) keys.AppendString(value->key(i));
    }
    if (!is_struct) offsets.push_back(static_cast<int32_t>(inner[0].size()));
  }
  const auto data = arrow::ArrayData::Make(type_, std::ssize(values),
                                           {PackBits(valid.data(), std::ssize(values))});
  if (!is_struct) data->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
  for (size_t i = 0; i < inner.size(); ++i) {
    ArrayPtr child = children_[i].Read(inner[i], batch);
    if (is_map)
      child = std::make_shared<arrow::StructArray>(type_->field(0)->type(), child->length(),
                                                   std::vector{keys.Finish(), child});
    data->child_data.push_back(child->data());
  }
  return arrow::MakeArray(data);
}

// The values of each type become a column, which an ordinary cast then converts.
ArrayPtr VariantReader::ReadScalars(const Variants& values, const BatchInputs& batch) const {
  struct Group {
    ColumnBuilder scalars;
    std::vector<int32_t> rows;
  };
  std::vector<Group> groups;
  for (int32_t row = 0; row < std::ssize(values); ++row) {
    if (!values[row] || values[row]->is_null()) continue;
    const Variant& value = *values[row];
    const bool nested = value.is_object() || value.is_array();
    if (nested && type_->id() != arrow::Type::STRING) {
      Reject(value);
      continue;
    }
    const TypePtr from = nested ? arrow::utf8() : value.ScalarType();
    auto group = std::ranges::find_if(
        groups, [&](const Group& other) { return other.scalars.type()->Equals(*from); });
    if (group == groups.end()) group = groups.emplace(group, ColumnBuilder(from));
    group->rows.push_back(row);
    std::string json;
    if (nested) value.AppendJson(zone_, json);
    nested ? group->scalars.AppendString(json) : value.AppendScalar(group->scalars);
  }
  std::vector<Chunk> parts;
  std::vector<int32_t> sources(values.size(), -1);
  int32_t next = 0;
  for (Group& group : groups) {
    const ArrayPtr scalars = group.scalars.Finish();
    const auto cast = casts_.find(scalars->type()->fingerprint());
    const int64_t rows = scalars->length();
    parts.push_back({{cast == casts_.end() ? NullArray(type_, rows)
                                           : cast->second.run({{&scalars, 1}, rows, batch})},
                     rows});
    for (int64_t i = 0; i < rows; ++i) {
      if (parts.back().columns[0]->IsNull(i)) Reject(*values[group.rows[i]]);
      sources[group.rows[i]] = next++;
    }
  }
  return Take(Concatenate(parts, {&type_, 1}).columns[0], sources);
}

}  // namespace tailrace
