#include "connectors/delta/compaction.h"

#include <algorithm>
#include <map>

#include "connectors/delta/table_scan.h"
#include "connectors/delta/table_writer.h"

namespace tailrace {
namespace {

// The most of the smallest files whose largest is at most a quarter of them all. Rows measure that
// better than bytes, which in a tiny file are mostly its footer.
Bin WorthMerging(const Bin& files) {
  std::vector<std::pair<int64_t, size_t>> weights;
  for (size_t i = 0; i < files.size(); ++i)
    weights.emplace_back(files[i]->Rows().value_or(files[i]->size / 100), i);
  std::ranges::sort(weights);
  size_t count = 0;
  int64_t total = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (4 * weights[i].first <= (total += weights[i].first)) count = i + 1;
  }
  weights.resize(count);
  std::ranges::sort(weights, {}, &std::pair<int64_t, size_t>::second);
  Bin chosen;
  for (const auto& [weight, index] : weights) chosen.push_back(files[index]);
  return chosen;
}

}  // namespace

std::vector<Bin> PlanCompaction(const std::vector<delta::FilePtr>& files, int64_t target_bytes,
                                int64_t least_files) {
  std::map<decltype(delta::File::partition_values), Bin> small;
  for (const delta::FilePtr& file : files) {
    if (file->size < target_bytes / (least_files > 0 ? 4 : 2) ||
        (least_files == 0 && file->deletion_vector))
      small[file->partition_values].push_back(file);
  }
  std::vector<Bin> bins;
  for (const auto& [partition, candidates] : small) {
    if (std::ssize(candidates) < least_files) continue;
    int64_t room = 0;
    for (const delta::FilePtr& file : least_files > 0 ? WorthMerging(candidates) : candidates) {
      if (room < file->size) {
        bins.emplace_back();
        room = target_bytes;
      }
      room -= file->size;
      bins.back().push_back(file);
    }
  }
  std::erase_if(bins, [&](const Bin& bin) {
    return least_files > 0 ? bin.size() < 4 : bin.size() < 2 && !bin[0]->deletion_vector;
  });
  return bins;
}

int64_t TargetFileBytes(const delta::Definition& table, const Settings& settings) {
  return table.properties.GetBytes("delta.targetFileSize")
      .value_or(settings.conf.GetBytes("spark.databricks.delta.autoCompact.maxFileSize")
                    .value_or(128 << 20));
}

std::optional<std::vector<delta::FilePtr>> Compact(delta::Table& table,
                                                   const delta::Table::Version& version,
                                                   const std::vector<Bin>& bins,
                                                   const Settings& settings, MemoryBudget& budget,
                                                   const ForEach& for_each,
                                                   const std::atomic<bool>& cancelled) {
  const delta::Definition& definition = *version.definition;
  definition.RequireWritable(delta::Definition::Change::kRearrange);
  const delta::Table::Pin pin = table.PinFromNow();
  const TableScan scan(table.folder(), version.definition, definition.fields, settings);
  const ScanRequest request = scan.Everything(1);
  std::vector<std::string> results(bins.size());
  for_each(static_cast<int>(bins.size()), [&](int index) {
    TableWriter files(table.folder(), definition,
                      {.fields = scan.fields(), .options = {{"maxRecordsPerFile", "0"}}}, settings,
                      false);
    files.Begin("", budget);
    const auto writer = files.NewWriter(0);
    IgnoredRecords none;
    for (const Split& split : scan.Splits(scan.Choose(bins[index], request), request)) {
      scan.Read(split, request, none, [&](const Chunk& chunk) {
        if (cancelled) FailCancelled();
        if (chunk.rows > 0) writer->Write(chunk);
      });
    }
    results[index] = writer->Finish();
  });

  delta::Transaction transaction{.read_version = version.number,
                                 .read_definition = version.definition,
                                 .definition = version.definition,
                                 .adds = ResultLines(results),
                                 .data_change = false};
  for (const Bin& bin : bins) transaction.removes.append_range(bin);
  transaction.operation = {"OPTIMIZE",
                           {},
                           {{"numAddedFiles", std::ssize(transaction.adds)},
                            {"numRemovedFiles", std::ssize(transaction.removes)}}};
  delta::Commit added;
  for (const std::string& add : transaction.adds) added.Add(add);
  const std::scoped_lock rewriting(table.rewriting);
  if (bins.empty() || table.Commit(transaction) == delta::Table::Outcome::kCommitted)
    return added.adds;
  DeleteUncommitted(table.folder(), transaction.adds);
  return std::nullopt;
}

}  // namespace tailrace
