// abfss://container@account.dfs.core.windows.net, through the account's blob endpoint.
#include <algorithm>
#include <chrono>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <azure/core/http/curl_transport.hpp>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>

#include "base/error.h"
#include "storage/bucket.h"

namespace tailrace {
namespace {

namespace blobs = Azure::Storage::Blobs;
using Status = Azure::Core::Http::HttpStatusCode;

constexpr const char* kToken = "tailrace_token";

// With its cache of TLS sessions, the SDK leaks some kilobytes for each connection.
template <typename ClientOptions>
ClientOptions WithoutTlsCache() {
  Azure::Core::Http::CurlTransportOptions curl;
  curl.EnableCurlSslCaching = false;
  ClientOptions options;
  options.Transport.Transport = std::make_shared<Azure::Core::Http::CurlTransport>(curl);
  return options;
}

blobs::BlobContainerClient Connect(const std::string& container, const std::string& host,
                                   const Options& keys) {
  // A key for this account comes first, then one for all, and then the environment.
  const auto setting = [&](const std::string& name, const char* variable = "") -> std::string {
    const char* value = std::getenv(variable);
    return keys.Get("fs.azure." + name + "." + host,
                    keys.Get("fs.azure." + name, value == nullptr ? "" : value));
  };
  auto options = WithoutTlsCache<blobs::BlobClientOptions>();
  options.Retry.MaxRetries =
      static_cast<int32_t>(keys.GetInt("fs.azure.io.retry.max.retries", 0).value_or(8));
  options.Retry.RetryDelay = std::chrono::milliseconds(100);
  options.ApiVersion = "2023-11-03";
  std::string endpoint = setting("blob.endpoint");
  if (endpoint.empty()) endpoint = "https://" + absl::StrReplaceAll(host, {{".dfs.", ".blob."}});
  const std::string url = endpoint + "/" + container;

  const std::string kind = absl::AsciiStrToLower(setting("account.auth.type"));
  if (kind == "custom") Refuse("fs.azure.account.auth.type=Custom, which names a Java class");
  if (const std::string key = setting("account.key", "AZURE_STORAGE_KEY");
      !key.empty() && (kind.empty() || kind == "sharedkey")) {
    if (std::string bytes; !absl::Base64Unescape(key, &bytes))
      keys.FailValue("fs.azure.account.key", "Base64 text");
    return blobs::BlobContainerClient{url,
                                      std::make_shared<Azure::Storage::StorageSharedKeyCredential>(
                                          host.substr(0, host.find('.')), key),
                                      options};
  }
  if (const std::string sas = setting("sas.fixed.token", "AZURE_STORAGE_SAS_TOKEN");
      !sas.empty() && kind != "oauth") {
    return blobs::BlobContainerClient(url + (sas.starts_with('?') ? "" : "?") + sas, options);
  }
  if (const std::string secret = setting("account.oauth2.client.secret"); !secret.empty()) {
    // https://login.microsoftonline.com/<tenant>/oauth2/token
    const std::vector<std::string> parts =
        absl::StrSplit(setting("account.oauth2.client.endpoint"), '/');
    if (parts.size() < 4)
      keys.FailValue("fs.azure.account.oauth2.client.endpoint", "the tenant's token address");
    auto login = WithoutTlsCache<Azure::Identity::ClientSecretCredentialOptions>();
    login.AuthorityHost = parts[0] + "//" + parts[2];
    return blobs::BlobContainerClient{
        url,
        std::make_shared<Azure::Identity::ClientSecretCredential>(
            parts[3], setting("account.oauth2.client.id"), secret, login),
        options};
  }
  const auto login = WithoutTlsCache<Azure::Core::Credentials::TokenCredentialOptions>();
  return blobs::BlobContainerClient{
      url, std::make_shared<Azure::Identity::DefaultAzureCredential>(login), options};
}

FileInfo InfoOf(const std::string& key, int64_t size, Azure::DateTime modified,
                const Azure::Storage::Metadata& metadata) {
  const auto since_epoch =
      static_cast<std::chrono::system_clock::time_point>(modified).time_since_epoch();
  // An account with a hierarchical namespace has a blob for each folder.
  return {key, size, std::chrono::duration_cast<std::chrono::microseconds>(since_epoch).count(),
          metadata.contains("hdi_isfolder")};
}

Azure::Core::IO::MemoryBodyStream BodyOf(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                           bytes.size());
}

class AzureContainer final : public Bucket {
 public:
  AzureContainer(std::string root, blobs::BlobContainerClient client)
      : root_(std::move(root)), client_(std::move(client)) {}

  std::optional<Object> Head(const std::string& key) override {
    std::optional<Object> object;
    Try("look up", key, {Status::NotFound}, [&] {
      auto found = client_.GetBlobClient(key).GetProperties().Value;
      object = Object{InfoOf(key, found.BlobSize, found.LastModified, found.Metadata),
                      found.Metadata[kToken]};
    });
    return object;
  }

  std::optional<std::string> Get(const std::string& key, int64_t offset, int64_t size) override {
    blobs::DownloadBlobOptions options;
    if (size > 0) options.Range = Azure::Core::Http::HttpRange{offset, size};
    std::optional<std::string> bytes;
    Try("read", key, {Status::NotFound}, [&] {
      const auto body = client_.GetBlobClient(key).Download(options).Value.BodyStream->ReadToEnd();
      bytes.emplace(body.begin(), body.end());
    });
    return bytes;
  }

  std::vector<FileInfo> List(const std::string& prefix, bool just_one) override {
    blobs::ListBlobsOptions options;
    if (!prefix.empty()) options.Prefix = prefix;
    options.Include = blobs::Models::ListBlobsIncludeFlags::Metadata;
    if (just_one) options.PageSizeHint = 1;
    std::vector<FileInfo> entries;
    Try("list", prefix, {}, [&] {
      for (auto page = client_.ListBlobsByHierarchy("/", options); page.HasPage();
           page.MoveToNextPage()) {
        for (const auto& blob : page.Blobs)
          entries.push_back(
              InfoOf(blob.Name, blob.BlobSize, blob.Details.LastModified, blob.Details.Metadata));
        for (const std::string& folder : page.BlobPrefixes)
          entries.push_back({.name = folder, .is_folder = true});
        if (just_one && !entries.empty()) return;
      }
    });
    return entries;
  }

  bool Put(const std::string& key, std::string_view bytes, const std::string& token) override {
    blobs::UploadBlockBlobOptions options;
    auto body = BodyOf(bytes);
    const auto put = [&] { client_.GetBlockBlobClient(key).Upload(body, options); };
    if (token.empty()) return Try("write", key, {}, put);
    options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    options.Metadata[kToken] = token;
    return Try("write", key, {Status::Conflict, Status::PreconditionFailed}, put);
  }

  std::unique_ptr<Upload> BeginUpload(const std::string& key) override {
    return std::make_unique<Blocks>(*this, key);
  }

  void Copy(const std::string& from, const std::string& to) override {
    Try("copy", from, {}, [&] {
      auto copy = client_.GetBlobClient(to).StartCopyFromUri(client_.GetBlobClient(from).GetUrl());
      const auto status = copy.PollUntilDone(std::chrono::milliseconds(50)).Value.CopyStatus;
      if (status.HasValue() && status.Value() != blobs::Models::CopyStatus::Success)
        throw std::runtime_error("the copy failed");
    });
  }

  void Delete(const std::string& key) override {
    Try("delete", key, {Status::NotFound}, [&] { client_.GetBlobClient(key).Delete(); });
  }

 private:
  // Azure drops blocks that are never committed.
  class Blocks final : public Upload {
   public:
    Blocks(const AzureContainer& container, std::string key)
        : container_(container),
          key_(std::move(key)),
          blob_(container.client_.GetBlockBlobClient(key_)) {}

    void Add(std::string_view part) override {
      ids_.push_back(absl::Base64Escape(fmt::format("{:09}", ids_.size())));
      auto body = BodyOf(part);
      container_.Try("write", key_, {}, [&] { blob_.StageBlock(ids_.back(), body); });
    }
    void Complete() override {
      container_.Try("write", key_, {}, [&] { blob_.CommitBlockList(ids_); });
    }

   private:
    const AzureContainer& container_;
    const std::string key_;
    const blobs::BlockBlobClient blob_;
    std::vector<std::string> ids_;
  };

  // Returns false on one of the `expected` answers.
  bool Try(std::string_view action, const std::string& key, std::initializer_list<Status> expected,
           const std::function<void()>& call) const {
    try {
      call();
      return true;
    } catch (const Azure::Core::RequestFailedException& error) {
      if (std::ranges::contains(expected, error.StatusCode) &&
          error.ErrorCode != "ContainerNotFound")
        return false;
      // Its full text can quote the request's signature.
      FailObject(action, root_, key,
                 fmt::format("HTTP {} {} {}", static_cast<int>(error.StatusCode), error.ErrorCode,
                             error.ReasonPhrase));
    } catch (const std::exception& error) {
      FailObject(action, root_, key, error.what());
    }
  }

  const std::string root_;
  const blobs::BlobContainerClient client_;
};

}  // namespace

std::unique_ptr<Bucket> OpenAzureContainer(const std::string& root, const Options& keys) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(root.substr(root.find("://") + 3), '@');
  if (parts.first.empty() || parts.second.empty()) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_PATH",
         "An Azure path starts with abfss://<container>@<account>.dfs.core.windows.net.");
  }
  return std::make_unique<AzureContainer>(root, Connect(parts.first, parts.second, keys));
}

}  // namespace tailrace
