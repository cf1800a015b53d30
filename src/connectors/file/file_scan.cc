#include "connectors/file/file_scan.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

namespace tailrace {

void DataFile::Write(std::string& out) const {
  PutSized(out, uri);
  PutVarint(out, size);
  PutVarint(out, partition.size());
  for (const auto& [column, value] : partition) {
    PutSized(out, column);
    PutVarint(out, value ? 1 : 0);
    if (value) PutSized(out, *value);
  }
}

DataFile DataFile::Read(ByteReader& in) {
  DataFile file{std::string(in.Sized()), static_cast<int64_t>(in.Varint())};
  file.partition.resize(in.Varint());
  for (auto& [column, value] : file.partition) {
    column = in.Sized();
    if (in.Varint() != 0) value = in.Sized();
  }
  return file;
}

FileScan::FileScan(FileFormatPtr format, const Fields& fields, Settings settings)
    : format_(std::move(format)),
      fields_(AsNullable(arrow::struct_(fields))->fields()),
      settings_(std::move(settings)) {}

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
                    const std::function<void(Chunk)>& emit) const {
  for (ByteReader in(split); !in.done();) {
    const DataFile file = DataFile::Read(in);
    const FileSlice slice{Locate(file.uri, {}), file.size, static_cast<int64_t>(in.Varint()),
                          static_cast<int64_t>(in.Varint())};
    bool emitting = false;
    try {
      ReadSlice(file, slice, request, malformed, [&](Chunk chunk) {
        emitting = true;
        emit(std::move(chunk));
        emitting = false;
      });
    } catch (...) {
      if (emitting) throw;
      Fail(ErrorKind::kExecution, "FAILED_READ_FILE.NO_HINT", "Cannot read {}. {}", file.uri,
           CurrentError().what());
    }
  }
}

void FileScan::ReadSlice(const DataFile& file, const FileSlice& slice, const ScanRequest& request,
                         MalformedRecords& malformed,
                         const std::function<void(Chunk)>& emit) const {
  const std::map<int, ArrayPtr> constants = Constants(file);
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
  format_->Read({slice, stored, columns, malformed, [&](Chunk chunk) {
                   for (int i = 0; i < std::ssize(request.columns); ++i) {
                     if (const auto constant = constants.find(request.columns[i]);
                         constant != constants.end()) {
                       chunk.columns.insert(chunk.columns.begin() + i,
                                            Repeat(constant->second, chunk.rows));
                     }
                   }
                   emit(std::move(chunk));
                 }});
}

}  // namespace tailrace
