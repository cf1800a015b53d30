#include "connectors/memory/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/type.h>

#include "base/error.h"
#include "formats/arrow_stream.h"
#include "formats/file_writer.h"
#include "plan/inline_sources.h"

namespace tailrace {

struct Spool::Rows {
  // The rows themselves, or where in the file they are.
  struct Part {
    Chunk chunk;
    int64_t offset = 0;
    int64_t size = 0;
  };

  Rows(Fields fields, MemoryBudget& budget) : fields(std::move(fields)), reservation(budget) {}

  Part Spill(const Chunk& chunk) {
    if (!writer) {
      const int file = open(std::filesystem::temp_directory_path().c_str(),
                            O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
      if (file < 0)
        throw std::system_error(errno, std::generic_category(), "Cannot make a temporary file");
      writer = Unwrap(arrow::io::FileOutputStream::Open(file));
      reader = Unwrap(arrow::io::ReadableFile::Open(fcntl(file, F_DUPFD_CLOEXEC, 0)));
    }
    const std::string bytes = WriteArrowStream(fields, chunk);
    Check(writer->Write(bytes));
    return {.offset = std::exchange(written, written + std::ssize(bytes)),
            .size = std::ssize(bytes)};
  }

  Chunk Read(int64_t index) const {
    const Part& part = parts[index];
    if (part.size == 0) return part.chunk;
    std::vector<Chunk> chunks;
    ReadArrowStream(std::string_view(*Unwrap(reader->ReadAt(part.offset, part.size))), chunks);
    for (size_t i = 0; i < fields.size(); ++i)
      chunks[0].columns[i] = Conform(chunks[0].columns[i], fields[i]->type());
    return chunks[0];
  }

  const Fields fields;
  std::mutex mutex;
  Reservation reservation;
  std::vector<Part> parts;
  std::shared_ptr<arrow::io::FileOutputStream> writer;
  std::shared_ptr<arrow::io::ReadableFile> reader;
  int64_t written = 0;
};

Spool::Spool(Fields fields, MemoryBudget& budget)
    : rows_(std::make_shared<Rows>(std::move(fields), budget)) {}

void Spool::Add(const Chunk& chunk) {
  const std::scoped_lock lock(rows_->mutex);
  const bool fits =
      !rows_->writer && rows_->reservation.Resize(rows_->reservation.bytes() + ChunkBytes(chunk));
  rows_->parts.push_back(fits ? Rows::Part{chunk} : rows_->Spill(chunk));
}

std::unique_ptr<SinkWriter> Spool::NewWriter() {
  struct Writer : SinkWriter {
    explicit Writer(Spool& spool) : spool(spool) {}
    void Write(const Chunk& chunk) override { spool.Add(chunk); }
    std::string Finish() override { return ""; }
    Spool& spool;
  };
  return std::make_unique<Writer>(*this);
}

SourcePtr Spool::AsSource() const {
  return plan::MakeChunkSource("KeptRows", rows_->fields, std::ssize(rows_->parts),
                               std::bind_front(&Rows::Read, rows_));
}

}  // namespace tailrace
