#include "formats/arrow_wire.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "formats/adapt.h"

namespace tailrace {
namespace {

constexpr int kMostNesting = 4096;

void PutBuffer(WireWriter& out, const arrow::Result<std::shared_ptr<arrow::Buffer>>& buffer) {
  Check(buffer.status());
  PutSized(out.bytes, std::string_view(**buffer));
}

// A copy, so that the columns are aligned and outlive the bytes.
std::shared_ptr<arrow::Buffer> TakeBuffer(WireReader& in) {
  const std::string_view bytes = in.bytes.Sized();
  const std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer(std::ssize(bytes)));
  bytes.copy(buffer->mutable_data_as<char>(), bytes.size());
  return buffer;
}

bool IsInterval(const arrow::DataType& type) {
  return type.id() == arrow::Type::DURATION || type.id() == arrow::Type::INTERVAL_MONTHS;
}

// Arrow knows nothing of an interval's units, so they follow its schema.
void PutUnits(WireWriter& out, const Fields& fields) {
  for (const FieldPtr& field : fields) {
    if (IsInterval(*field->type())) out.Put(UnitsOf(*field->type()));
    PutUnits(out, field->type()->fields());
  }
}

Fields WithUnits(WireReader& in, Fields fields) {
  for (FieldPtr& field : fields) {
    const TypePtr type = field->type();
    field = field->WithType(IsInterval(*type) ? IntervalType(in.Take<IntervalUnits>())
                                              : WithChildren(type, WithUnits(in, type->fields())));
  }
  return fields;
}

}  // namespace

void Wire<Fields>::Write(WireWriter& out, const Fields& value) {
  out.Put(value.empty());
  if (!value.empty()) PutBuffer(out, arrow::ipc::SerializeSchema(arrow::Schema(value)));
  PutUnits(out, value);
}

void Wire<Fields>::Read(WireReader& in, Fields& value) {
  if (in.Take<bool>()) return;
  arrow::io::BufferReader reader(TakeBuffer(in));
  arrow::ipc::DictionaryMemo none;
  value = WithUnits(in, Unwrap(arrow::ipc::ReadSchema(&reader, &none))->fields());
}

void Wire<TypePtr>::Write(WireWriter& out, const TypePtr& value) {
  out.Put(value ? Fields{arrow::field("", value)} : Fields());
}

void Wire<TypePtr>::Read(WireReader& in, TypePtr& value) {
  for (const FieldPtr& field : in.Take<Fields>()) value = field->type();
}

void Wire<ArrayPtr>::Write(WireWriter& out, const ArrayPtr& value) {
  out.Put(value ? Chunk{{value}, value->length()} : Chunk());
}

void Wire<ArrayPtr>::Read(WireReader& in, ArrayPtr& value) {
  for (const Chunk chunk = in.Take<Chunk>(); const ArrayPtr& column : chunk.columns) value = column;
}

void Wire<Chunk>::Write(WireWriter& out, const Chunk& value) {
  Fields fields;
  for (const ArrayPtr& column : value.columns) fields.push_back(arrow::field("", column->type()));
  out.Put(value.rows, fields);
  if (fields.empty()) return;
  const auto rows = arrow::RecordBatch::Make(arrow::schema(fields), value.rows, value.columns);
  PutBuffer(out, arrow::ipc::SerializeRecordBatch(
                     *rows, {.max_recursion_depth = kMostNesting, .use_threads = false}));
}

void Wire<Chunk>::Read(WireReader& in, Chunk& value) {
  Fields fields;
  in.Fill(value.rows, fields);
  if (fields.empty()) return;
  arrow::io::BufferReader reader(TakeBuffer(in));
  const arrow::ipc::DictionaryMemo none;
  value.columns = Unwrap(arrow::ipc::ReadRecordBatch(
                             arrow::schema(fields), &none,
                             {.max_recursion_depth = kMostNesting, .use_threads = false}, &reader))
                      ->columns();
}

void Wire<ByteRows>::Write(WireWriter& out, const ByteRows& value) {
  PutVarint(out.bytes, value.size());
  if (value.size() == 0) return;
  PutSized(out.bytes, {value[0].data(), value.bytes()});
  for (int64_t row = 0; row < value.size(); ++row) PutVarint(out.bytes, value[row].size());
}

void Wire<ByteRows>::Read(WireReader& in, ByteRows& value) {
  const uint64_t rows = in.bytes.Varint();
  if (rows == 0) return;
  ByteReader all(in.bytes.Sized());
  value.tail().reserve(all.rest().size());
  for (uint64_t row = 0; row < rows; ++row) value.Add(all.Take(in.bytes.Varint()));
}

}  // namespace tailrace
