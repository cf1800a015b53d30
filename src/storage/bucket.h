// What Storage needs of an object store.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace tailrace {

// One large object being put in parts. Destroying it before Complete leaves nothing.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual void Add(std::string_view part) = 0;
  virtual void Complete() = 0;
};

// Thread-safe. Keys have no leading slash. Each call retries what may pass, and then throws.
class Bucket {
 public:
  struct Object {
    FileInfo info;      // Its name is the whole key.
    std::string token;  // As given to Put.
  };

  virtual ~Bucket() = default;

  virtual std::optional<Object> Head(const std::string& key) = 0;
  // The whole object, if `size` is 0.
  virtual std::optional<std::string> Get(const std::string& key, int64_t offset, int64_t size) = 0;
  // The objects and folders directly under a prefix; with `just_one`, the first page of them.
  virtual std::vector<FileInfo> List(const std::string& prefix, bool just_one) = 0;
  // With a token, only if the key is absent: returns false if it is not.
  virtual bool Put(const std::string& key, std::string_view bytes, const std::string& token) = 0;
  virtual std::unique_ptr<Upload> BeginUpload(const std::string& key) = 0;
  virtual void Copy(const std::string& from, const std::string& to) = 0;
  virtual void Delete(const std::string& key) = 0;
};

// `root` is "scheme://authority". `keys` are the store's `fs.*` settings.
std::unique_ptr<Bucket> OpenS3Bucket(const std::string& root, const Options& keys);
std::unique_ptr<Bucket> OpenAzureContainer(const std::string& root, const Options& keys);

std::shared_ptr<Storage> MakeObjectStorage(std::string root, std::unique_ptr<Bucket> bucket);

[[noreturn]] void FailObject(std::string_view action, std::string_view root, std::string_view key,
                             std::string_view cause);

}  // namespace tailrace
