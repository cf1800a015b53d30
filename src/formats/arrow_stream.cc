#include "formats/arrow_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "base/error.h"

namespace tailrace {

Fields ReadArrowStream(std::string_view bytes, std::vector<Chunk>& chunks) {
  // A copy, so that the columns are aligned and outlive the bytes.
  const std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer(std::ssize(bytes)));
  bytes.copy(buffer->mutable_data_as<char>(), bytes.size());
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto reader = Unwrap(arrow::ipc::RecordBatchStreamReader::Open(
      std::make_shared<arrow::io::BufferReader>(buffer), options));
  Fields fields;
  for (const FieldPtr& field : reader->schema()->fields()) {
    fields.push_back(arrow::field(field->name(), FromArrowType(field->type()), field->nullable()));
  }
  while (const auto batch = Unwrap(reader->Next())) {
    Check(batch->ValidateFull());
    Chunk& chunk = chunks.emplace_back(Chunk{.rows = batch->num_rows()});
    for (int i = 0; i < batch->num_columns(); ++i) {
      chunk.columns.push_back(Conform(batch->column(i), fields[i]->type()));
    }
  }
  return fields;
}

std::string WriteArrowStream(const Fields& fields, const Chunk& rows) {
  const auto schema = arrow::schema(fields);
  const auto out = Unwrap(arrow::io::BufferOutputStream::Create());
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  const auto writer = Unwrap(arrow::ipc::MakeStreamWriter(out, schema, options));
  Check(writer->WriteRecordBatch(*arrow::RecordBatch::Make(schema, rows.rows, rows.columns)));
  Check(writer->Close());
  return Unwrap(out->Finish())->ToString();
}

}  // namespace tailrace
