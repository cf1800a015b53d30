// Reading one data file. Finding files, and what their folders' names mean, is the connectors' job.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/malformed.h"
#include "base/settings.h"
#include "storage/storage.h"
#include "types/chunk.h"

namespace tailrace {

// Slices that together cover a file's bytes give each of its rows exactly once.
struct FileSlice {
  Location file;
  int64_t size = 0;  // Of the whole file, when it was listed.
  int64_t begin = 0;
  int64_t end = size;
};

struct FileRead {
  const FileSlice& slice;
  const Fields& fields;          // All that the file should hold. They are nullable.
  std::span<const int> columns;  // The positions in `fields` to decode.
  MalformedRecords& malformed;
  const std::function<void(Chunk)>& emit;
  // If given, Parquet sets it to the position in the file of each chunk that it emits.
  int64_t* first_row = nullptr;
};

// Immutable and thread-safe.
class FileFormat {
 public:
  virtual ~FileFormat() = default;

  // No fields if the files do not tell.
  virtual Fields InferSchema(std::span<const FileSlice> files) const = 0;
  // Fails if this format cannot hold these columns.
  virtual void CheckFields(const Fields& fields) const = 0;
  virtual bool CanSplit(std::string_view path) const = 0;
  // More slices even out the workers' loads, but each has a cost to start.
  virtual int SlicesPerWorker() const { return 4; }
  virtual void Read(const FileRead& read) const = 0;
};

using FileFormatPtr = std::shared_ptr<const FileFormat>;

// Each refuses the options that it does not implement.
FileFormatPtr CsvFormat(const Options& options, const Settings& settings);
FileFormatPtr JsonFormat(const Options& options, const Settings& settings);
FileFormatPtr OrcFormat(const Options& options, const Settings& settings);
FileFormatPtr ParquetFormat(const Options& options, const Settings& settings);
FileFormatPtr TextFormat(const Options& options, const Settings& settings);
FileFormatPtr XmlFormat(const Options& options, const Settings& settings);

// The position of the field with exactly this name, else with this name in another case, else -1.
int FindField(const Fields& fields, std::string_view name);

// In a field's metadata: Parquet's id for it, and "id" if that is what finds it in a file.
inline constexpr std::string_view kFieldIdKey = "PARQUET:field_id";
inline constexpr std::string_view kMatchByKey = "tailrace:match_by";
// The position of a field among a file's, or -1.
int MatchField(const Fields& in_file, const arrow::Field& wanted);
// Fails if a file has none of the fields.
void RequireSomeField(const Fields& wanted, const Fields& in_file);

// Emits a chunk of any length in pieces of at most kChunkRows.
void EmitInPieces(const Chunk& chunk, const std::function<void(Chunk)>& emit);

[[noreturn]] void FailColumnType(std::string_view format, const arrow::Field& column);

}  // namespace tailrace
