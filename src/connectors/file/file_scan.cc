#include "connectors/file/file_scan.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "formats/path_text.h"
#include "types/column_builder.h"
#include "types/ddl.h"

namespace tailrace {
namespace {

ArrayPtr MetadataOf(const DataFile& file, const FileSlice& slice) {
  const std::string uri = UriEncode(file.uri);
  ColumnBuilder metadata(FileMetadataField()->type());
  metadata.child(0).AppendString(uri);
  metadata.child(1).AppendString(std::string_view(uri).substr(uri.rfind('/') + 1));
  int index = 2;
  for (const int64_t number :
       {file.size, slice.begin, slice.end - slice.begin, file.modified_micros / 1000 * 1000})
    metadata.child(index++).Append(number);
  metadata.EndStruct();
  return metadata.Finish();
}

}  // namespace

const FieldPtr& FileMetadataField() {
  static const FieldPtr kField = arrow::field(
      "_metadata",
      ParseSchemaOrType(
          "file_path STRING NOT NULL, file_name STRING NOT NULL, file_size LONG NOT NULL, "
          "file_block_start LONG NOT NULL, "
          "file_block_length LONG NOT NULL, file_modification_time TIMESTAMP NOT NULL"),
      false);
  return kField;
}

void DataFile::Write(std::string& out) const {
  PutSized(out, uri);
  PutVarint(out, size);
  PutVarint(out, partition.size());
  for (const auto& [column, value] : partition) {
    PutSized(out, column);
    PutVarint(out, value ? 1 : 0);
    if (value) PutSized(out, *value);
  }
  PutVarint(out, modified_micros);
  PutSized(out, note);
}

DataFile DataFile::Read(ByteReader& in) {
  DataFile file{std::string(in.Sized()), static_cast<int64_t>(in.Varint())};
  file.partition.resize(in.Varint());
  for (auto& [column, value] : file.partition) {
    column = in.Sized();
    if (in.Varint() != 0) value = in.Sized();
  }
  file.modified_micros = static_cast<int64_t>(in.Varint());
  file.note = in.Sized();
  return file;
}

FileScan::FileScan(FileFormatPtr format, const Fields& fields, const Options& options,
                   Settings settings)
    : format_(std::move(format)),
      fields_(AsNullable(arrow::struct_(fields))->fields()),
      settings_(std::move(settings)),
      ignores_missing_(
          options.GetBool("ignoreMissingFiles",
                          settings_.conf.GetBool("spark.sql.files.ignoreMissingFiles", false))),
      ignores_corrupt_(
          options.GetBool("ignoreCorruptFiles",
                          settings_.conf.GetBool("spark.sql.files.ignoreCorruptFiles", false))) {}

std::map<int, ArrayPtr> FileScan::Constants(const DataFile& file) const {
  std::map<int, ArrayPtr> constants;
  for (const auto& [column, text] : file.partition) {
    const int position = FindField(fields_, column);
    if (position < 0) continue;
    const TypePtr& type = fields_[position]->type();
    constants[position] =
        text ? ConstantValue(MakeCast(MakeLiteral(StringConstant(*text)), type, settings_, true))
             : NullArray(type, 1);
    if (text && !text->empty() && constants[position]->IsNull(0)) {
      Fail(ErrorKind::kRuntime, "INVALID_PARTITION_VALUE",
           "The partition {}={} of {} is not of the type \"{}\".", column, *text, file.uri,
           SqlName(*type));
    }
  }
  return constants;
}

bool FileScan::MayMatch(const DataFile& file, const ScanRequest& request) const {
  if (file.partition.empty() || request.filters.empty()) return true;
  const std::map<int, ArrayPtr> constants = Constants(file);
  return std::ranges::all_of(request.filters, [&](const ExprPtr& filter) {
    const ExprPtr known = Fold(Rewrite(filter, [&](const ExprPtr& part) -> ExprPtr {
      const auto id = std::ranges::find(request.ids, part->column);
      if (part->kind != Expr::Kind::kColumn || id == request.ids.end()) return nullptr;
      const auto constant = constants.find(request.columns[id - request.ids.begin()]);
      return constant == constants.end() ? nullptr : MakeLiteral(constant->second);
    }));
    return known->kind != Expr::Kind::kLiteral || !TrueRows(*known->value).empty();
  });
}

std::vector<Split> FileScan::Splits(const std::vector<DataFile>& files,
                                    const ScanRequest& request) const {
  constexpr int64_t kCostOfOpening = 64 << 10;
  std::vector<const DataFile*> chosen;
  std::map<PartitionValues, bool> matches;
  int64_t total = 0;
  for (const DataFile& file : files) {
    const auto [match, is_new] = matches.try_emplace(file.partition);
    if (is_new) match->second = MayMatch(file, request);
    if (!match->second || file.size == 0) continue;
    chosen.push_back(&file);
    total += file.size + kCostOfOpening;
  }
  const int64_t target = std::clamp<int64_t>(total / request.workers / format_->SlicesPerWorker(),
                                             256 << 10, 128 << 20);

  std::vector<Split> splits;
  int64_t room = 0;
  for (const DataFile* file : chosen) {
    const int64_t slices =
        format_->CanSplit(file->uri) ? std::max<int64_t>(1, (file->size + target / 2) / target) : 1;
    for (int64_t i = 0; i < slices; ++i) {
      const int64_t begin = file->size / slices * i;
      const int64_t end = i + 1 == slices ? file->size : begin + file->size / slices;
      if (room <= (end - begin) / 2) {
        splits.emplace_back();
        room = target;
      }
      room -= end - begin + kCostOfOpening;
      file->Write(splits.back());
      PutVarint(splits.back(), begin);
      PutVarint(splits.back(), end);
    }
  }
  return splits;
}

void FileScan::Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
                    const std::function<Rows(const DataFile&)>& open) const {
  for (ByteReader in(split); !in.done();) {
    const DataFile file = DataFile::Read(in);
    const FileSlice slice{Locate(file.uri, settings_.conf), file.size,
                          static_cast<int64_t>(in.Varint()), static_cast<int64_t>(in.Varint())};
    const Rows emit = open(file);
    bool emitting = false;
    try {
      ReadSlice(file, slice, request, malformed, [&](Chunk chunk, int64_t first_row) {
        emitting = true;
        emit(std::move(chunk), first_row);
        emitting = false;
      });
    } catch (...) {
      if (emitting) throw;
      const Error error = CurrentError();
      const bool missing = !slice.file->Stat(slice.file.path);
      // A store that fails says nothing about the file.
      if (missing ? !ignores_missing_ : !ignores_corrupt_ || error.condition() == "IO_ERROR") {
        Fail(ErrorKind::kExecution,
             missing ? "FAILED_READ_FILE.FILE_NOT_EXIST" : "FAILED_READ_FILE.NO_HINT",
             "Cannot read {}. {}", file.uri, error.what());
      }
      malformed.Report(file.uri, "",
                       fmt::format("the rest of the file is skipped: {}", error.what()));
    }
  }
}

void FileScan::ReadSlice(const DataFile& file, const FileSlice& slice, const ScanRequest& request,
                         MalformedRecords& malformed, const Rows& emit) const {
  std::map<int, ArrayPtr> constants = Constants(file);
  if (std::ranges::contains(request.columns, std::ssize(fields_)))
    constants[static_cast<int>(fields_.size())] = MetadataOf(file, slice);
  Fields stored;
  std::vector<int> stored_position;
  for (int i = 0; i < std::ssize(fields_); ++i) {
    stored_position.push_back(static_cast<int>(stored.size()));
    if (!constants.contains(i)) stored.push_back(fields_[i]);
  }
  std::vector<int> columns;
  for (const int column : request.columns) {
    if (!constants.contains(column)) columns.push_back(stored_position[column]);
  }
  int64_t first_row = 0;
  format_->Read({slice, stored, columns, malformed,
                 [&](Chunk chunk) {
                   for (int i = 0; i < std::ssize(request.columns); ++i) {
                     if (const auto constant = constants.find(request.columns[i]);
                         constant != constants.end()) {
                       chunk.columns.insert(chunk.columns.begin() + i,
                                            Repeat(constant->second, chunk.rows));
                     }
                   }
                   emit(std::move(chunk), first_row);
                 },
                 &first_row});
}

}  // namespace tailrace
