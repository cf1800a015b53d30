#include "state/cold_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include "base/error.h"

namespace tailrace {
namespace {

namespace fs = std::filesystem;

// A private temporary folder, locked while in use so that what a killed engine left can be told
// from what a live one needs.
class SpillFolder {
 public:
  SpillFolder() {
    const fs::path parent = fs::temp_directory_path();
    // It gets a name that others sweep only once it is locked.
    std::string unlocked = parent / "tailrace-new-XXXXXX";
    if (mkdtemp(unlocked.data()) == nullptr) {
      Fail(ErrorKind::kExecution, "STATE_SPILL_FAILED",
           "State does not fit in memory, and no folder could be made for it in {}: {}.",
           parent.string(), std::generic_category().message(errno));
    }
    lock_ = TryLock(unlocked);
    path_ = parent / (kPrefix + unlocked.substr(unlocked.size() - 6));
    fs::rename(unlocked, path_);
    for (const auto& entry : fs::directory_iterator(parent)) {
      if (entry.path().filename().string().starts_with(kPrefix)) {
        Remove(entry.path(), TryLock(entry.path()));
      }
    }
  }
  ~SpillFolder() { Remove(path_, lock_); }

  const fs::path& path() const { return path_; }

 private:
  static constexpr const char* kPrefix = "tailrace-spill-";

  // Returns -1 if the folder is in use or is someone else's.
  static int TryLock(const fs::path& folder) {
    const int descriptor = open(folder.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return -1;
    struct stat status{};
    if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
      return descriptor;
    }
    close(descriptor);
    return -1;
  }

  static void Remove(const fs::path& folder, int lock) {
    if (lock < 0) return;
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    close(lock);
  }

  fs::path path_;
  int lock_ = -1;
};

rocksdb::Options MakeOptions() {
  static const auto kBlockCache = rocksdb::NewLRUCache(16 << 20);
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = kBlockCache;
  // Most lookups are for new keys, which the filters answer without reading a block.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));

  rocksdb::Options options;
  options.create_if_missing = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 12;
  options.compaction_options_universal.max_size_amplification_percent = 1500;
  options.compression = rocksdb::kNoCompression;
  options.write_buffer_size = 4 << 20;
  options.avoid_flush_during_shutdown = true;
  options.info_log_level = rocksdb::FATAL_LEVEL;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::WriteOptions Unlogged() {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return options;
}

}  // namespace

struct ColdStore::Database {
  SpillFolder folder;
  rocksdb::Options options = MakeOptions();
  std::unique_ptr<rocksdb::DB> db;
};

ColdStore::ColdStore() : database_(std::make_unique<Database>()) {
  Check(rocksdb::DB::Open(database_->options, database_->folder.path(), &database_->db));
}

ColdStore::~ColdStore() = default;

void ColdStore::PutSorted(const std::function<void(const Put&)>& produce) {
  const std::string path = database_->folder.path() / "incoming";
  rocksdb::SstFileWriter writer({}, database_->options, nullptr, /*invalidate_page_cache=*/false);
  bool opened = false;
  produce([&](std::string_view key, std::string_view value) {
    if (!std::exchange(opened, true)) Check(writer.Open(path));
    Check(writer.Put(key, value));
  });
  if (!opened) return;
  Check(writer.Finish());
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  Check(database_->db->IngestExternalFile({path}, options));
}

void ColdStore::Delete(const ByteRows& keys) {
  rocksdb::WriteBatch batch;
  for (int64_t row = 0; row < keys.size(); ++row) Check(batch.Delete(keys[row]));
  Check(database_->db->Write(Unlogged(), &batch));
}

void ColdStore::DeleteRange(std::string_view begin, std::string_view end) {
  Check(database_->db->DeleteRange(Unlogged(), database_->db->DefaultColumnFamily(), begin, end));
}

void ColdStore::Get(const ByteRows& keys,
                    const std::function<void(int64_t, std::string_view)>& found) {
  // Each value pins its block, so a few are fetched at a time.
  constexpr int64_t kStep = 32;
  rocksdb::DB& db = *database_->db;
  for (int64_t first = 0; first < keys.size(); first += kStep) {
    const int64_t count = std::min(kStep, keys.size() - first);
    rocksdb::Slice slices[kStep];
    rocksdb::PinnableSlice values[kStep];
    rocksdb::Status statuses[kStep];
    for (int64_t i = 0; i < count; ++i) slices[i] = keys[first + i];
    db.MultiGet({}, db.DefaultColumnFamily(), count, slices, values, statuses);
    for (int64_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      Check(statuses[i]);
      found(first + i, values[i].ToStringView());
    }
  }
}

void ColdStore::ScanKeys(std::string_view begin, std::string_view end,
                         const std::function<void(const ByteRows&)>& visit) {
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->db->NewIterator(options));
  ByteRows keys;
  for (cursor->Seek(begin); cursor->Valid();) {
    keys.Clear();
    for (; cursor->Valid() && keys.size() < kChunkRows; cursor->Next()) {
      keys.Add(cursor->key().ToStringView());
    }
    visit(keys);
  }
  Check(cursor->status());
}

int64_t ColdStore::resident_bytes() const {
  uint64_t bytes = 0;
  database_->db->GetIntProperty(rocksdb::DB::Properties::kEstimateTableReadersMem, &bytes);
  return static_cast<int64_t>(bytes);
}

}  // namespace tailrace
