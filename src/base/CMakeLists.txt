tailrace_folder(base USES Arrow::arrow_shared fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json absl::strings absl::time absl::flat_hash_map absl::flat_hash_set absl::btree)
