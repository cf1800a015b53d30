tailrace_folder(state USES tailrace_storage RocksDB::rocksdb-shared)
