tailrace_folder(state USES tailrace_storage tailrace_types RocksDB::rocksdb-shared Crc32c::crc32c)
