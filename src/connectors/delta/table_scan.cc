#include "connectors/delta/table_scan.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <roaring/roaring64.h>
#include <roaring/roaring64map.hh>

#include "delta/deletion_vector.h"
#include "delta/skipping.h"
#include "formats/adapt.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

// Without the notes that Delta keeps on each field.
TypePtr Plain(const TypePtr& type) {
  Fields children;
  for (const FieldPtr& field : type->fields()) {
    const bool has_notes = field->metadata() && field->metadata()->ToString().contains("delta.");
    children.push_back(
        (has_notes ? field->RemoveMetadata() : field)->WithType(Plain(field->type())));
  }
  return WithChildren(type, children);
}

roaring::Roaring64Map ParseBitmap(std::string_view bytes) {
  if (bytes.empty()) return {};
  // readSafe checks only lengths, and the C++ class cannot check the rest.
  const std::unique_ptr<roaring64_bitmap_t, void (*)(roaring64_bitmap_t*)> trial(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()),
      roaring64_bitmap_free);
  const char* cause = "it is cut short";
  if (!trial || !roaring64_bitmap_internal_validate(trial.get(), &cause)) {
    Fail(ErrorKind::kExecution, "DELTA_DELETION_VECTOR_DAMAGED",
         "A deletion vector is not a valid Roaring bitmap: {}.", cause);
  }
  return roaring::Roaring64Map::readSafe(bytes.data(), bytes.size());
}

}  // namespace

TableScan::TableScan(Location table, delta::DefinitionPtr definition, const Fields& fields,
                     Settings settings)
    : table_(std::move(table)),
      definition_(std::move(definition)),
      conf_(settings.conf),
      fields_(Plain(AsNullable(arrow::struct_(fields)))->fields()),
      stored_(definition_->Stored(fields)),
      stored_partition_by_(definition_->StoredPartitionBy()),
      // A file may have none of the columns, if all were added later.
      scan_(ParquetFormat({{"mode", "PERMISSIVE"}}, settings), stored_,
            {{"ignoreMissingFiles", "false"}, {"ignoreCorruptFiles", "false"}}, settings) {}

// The note is the index, the deletion vector if there is one, and the rows to leave out.
DataFile TableScan::Describe(const delta::File& file, int64_t index,
                             std::string_view left_out) const {
  DataFile data{delta::UriOf(table_, file.path), file.size, {}, file.millis * 1000};
  for (const std::string& column : stored_partition_by_) {
    const auto value = std::ranges::find_if(file.partition_values, [&](const auto& entry) {
      return absl::EqualsIgnoreCase(entry.first, column);
    });
    data.partition.emplace_back(
        column, value == file.partition_values.end() ? std::nullopt : value->second);
  }
  const delta::DeletionVector vector = file.deletion_vector.value_or(delta::DeletionVector());
  PutVarint(data.note, index);
  PutSized(data.note, vector.storage_type);
  PutSized(data.note, vector.path_or_inline);
  PutVarint(data.note, vector.offset);
  PutVarint(data.note, vector.size);
  data.note.append(left_out);
  return data;
}

std::vector<DataFile> TableScan::Choose(const std::vector<delta::FilePtr>& files,
                                        const ScanRequest& request) const {
  std::map<ColumnId, FieldPtr> columns;
  for (size_t i = 0; i < request.ids.size(); ++i) {
    const int column = request.columns[i];
    if (column < stored_.size() &&
        !std::ranges::contains(stored_partition_by_, stored_[column]->name()))
      columns[request.ids[i]] = stored_[column];
  }
  const std::vector<bool> skipped = delta::SkipByStatistics(files, request.filters, columns);
  std::vector<DataFile> chosen;
  for (int64_t index = 0; index < std::ssize(files); ++index) {
    if (!skipped[index]) chosen.push_back(Describe(*files[index], index));
  }
  return chosen;
}

void TableScan::Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
                     const std::function<void(Chunk)>& emit) const {
  ScanRequest stored = request;
  const bool numbers_rows = std::erase(stored.columns, fields_.size() + 1) > 0;
  scan_.Read(split, stored, malformed, [&](const DataFile& file) -> FileScan::Rows {
    ByteReader note(file.note);
    const auto index = static_cast<int64_t>(note.Varint());
    const delta::DeletionVector vector{std::string(note.Sized()), std::string(note.Sized()),
                                       static_cast<int64_t>(note.Varint()),
                                       static_cast<int64_t>(note.Varint())};
    roaring::Roaring64Map deleted = ParseBitmap(note.rest());
    if (!vector.storage_type.empty())
      deleted |= ParseBitmap(delta::LoadDeletionVector(table_, vector, conf_));

    return [&, index, deleted = std::move(deleted)](Chunk chunk, int64_t first_row) {
      for (size_t i = 0; i < stored.columns.size(); ++i) {
        if (stored.columns[i] < fields_.size())
          chunk.columns[i] = Relabel(chunk.columns[i], fields_[stored.columns[i]]->type());
      }
      if (numbers_rows) {
        ColumnBuilder numbers(arrow::int64());
        for (int64_t row = 0; row < chunk.rows; ++row)
          numbers.Append((index << kRowBits) + first_row + row);
        chunk.columns.push_back(numbers.Finish());
      }
      if (deleted.isEmpty()) return emit(std::move(chunk));
      std::vector<int32_t> kept;
      auto next = deleted.begin();
      bool more = next.move_equalorlarger(first_row);
      for (int32_t row = 0; row < chunk.rows; ++row) {
        more && *next == first_row + row ? void(more = ++next != deleted.end())
                                         : kept.push_back(row);
      }
      emit(std::ssize(kept) == chunk.rows ? std::move(chunk) : Take(chunk, kept));
    };
  });
}

ScanRequest TableScan::Everything(int workers) const {
  return {.columns = {std::from_range, std::views::iota(0, static_cast<int>(fields_.size()))},
          .workers = workers};
}

}  // namespace tailrace
