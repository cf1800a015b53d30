#include <mutex>
#include <spanstream>

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/platform/Environment.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CopyObjectRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <fmt/format.h>

#include "base/error.h"
#include "storage/bucket.h"

namespace tailrace {
namespace {

namespace model = Aws::S3::Model;
using Status = Aws::Http::HttpResponseCode;

constexpr const char* kToken = "tailrace-token";

// fs.s3a.<name>, unless fs.s3a.bucket.<bucket>.<name> is set.
Options SettingsOf(const std::string& bucket, const Options& keys) {
  Options own;
  for (const std::string& prefix : {std::string("fs.s3a."), "fs.s3a.bucket." + bucket + "."}) {
    for (const auto& [key, value] : keys.entries()) {
      if (key.starts_with(prefix)) own.Set(key.substr(prefix.size()), value);
    }
  }
  return own;
}

std::shared_ptr<Aws::Auth::AWSCredentialsProvider> CredentialsOf(const Options& settings) {
  const std::string provider = settings.Get("aws.credentials.provider", "");
  if (provider.contains("AssumedRole"))
    Refuse("AssumedRoleCredentialProvider. Name the role in an AWS profile instead");
  if (provider.contains("Anonymous") && !provider.contains(','))
    return std::make_shared<Aws::Auth::AnonymousAWSCredentialsProvider>();
  if (!settings.Has("access.key"))
    return std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  return std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
      *settings.Get("access.key"), settings.Get("secret.key", ""),
      settings.Get("session.token", ""));
}

Aws::S3::S3ClientConfiguration ConfigurationOf(const Options& settings) {
  const auto variable = [](const char* name) { return Aws::Environment::GetEnv(name); };
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  std::string endpoint = settings.Get("endpoint", variable("AWS_ENDPOINT_URL_S3").empty()
                                                      ? variable("AWS_ENDPOINT_URL")
                                                      : variable("AWS_ENDPOINT_URL_S3"));
  if (!endpoint.empty() && !endpoint.contains("://"))
    endpoint.insert(0, settings.GetBool("connection.ssl.enabled", true) ? "https://" : "http://");
  if (!endpoint.empty()) config.endpointOverride = endpoint;
  // With this region, the client follows S3's redirect to the bucket's own.
  config.region =
      settings.Get("endpoint.region",
                   endpoint.empty() && config.region == "us-east-1" ? "aws-global" : config.region);
  config.useVirtualAddressing = !settings.GetBool(
      "path.style.access", !endpoint.empty() && !endpoint.contains("amazonaws.com"));
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  config.disableExpectHeader = true;
  config.connectTimeoutMs = 5000;
  config.requestTimeoutMs = 60'000;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(
      settings.GetInt("attempts.maximum", 0).value_or(10));
  return config;
}

// The SDK only reads from it.
std::shared_ptr<std::iostream> BodyOf(std::string_view bytes) {
  return std::make_shared<std::spanstream>(std::span(const_cast<char*>(bytes.data()), bytes.size()),
                                           std::ios::in);
}

class S3Bucket final : public Bucket {
 public:
  S3Bucket(std::string root, std::string name, const Options& settings)
      : root_(std::move(root)),
        name_(std::move(name)),
        kms_key_(settings.Get("encryption.key", "")),
        client_(CredentialsOf(settings), nullptr, ConfigurationOf(settings)) {
    const std::string encryption =
        settings.Get("encryption.algorithm", settings.Get("server-side-encryption-algorithm", ""));
    if (encryption == "AES256") encryption_ = model::ServerSideEncryption::AES256;
    if (encryption == "SSE-KMS") encryption_ = model::ServerSideEncryption::aws_kms;
    if (!encryption.empty() && !encryption_) Refuse("the S3 encryption " + encryption);
  }

  std::optional<Object> Head(const std::string& key) override {
    const auto outcome = client_.HeadObject(For<model::HeadObjectRequest>(key));
    if (StatusOf(outcome) == Status::NOT_FOUND) return std::nullopt;
    const auto& result = Require(outcome, "look up", key);
    const auto token = result.GetMetadata().find(kToken);
    return Object{
        FileInfo{key, result.GetContentLength(), result.GetLastModified().Millis() * 1000},
        token == result.GetMetadata().end() ? "" : token->second};
  }

  std::optional<std::string> Get(const std::string& key, int64_t offset, int64_t size) override {
    auto request = For<model::GetObjectRequest>(key);
    if (size > 0) request.SetRange(fmt::format("bytes={}-{}", offset, offset + size - 1));
    const auto outcome = client_.GetObject(request);
    if (!outcome.IsSuccess() && outcome.GetError().GetErrorType() == Aws::S3::S3Errors::NO_SUCH_KEY)
      return std::nullopt;
    const auto& result = Require(outcome, "read", key);
    std::string bytes(result.GetContentLength(), '\0');
    if (!result.GetBody().read(bytes.data(), std::ssize(bytes)))
      FailObject("read", root_, key, "the answer is cut short");
    return bytes;
  }

  std::vector<FileInfo> List(const std::string& prefix, bool just_one) override {
    model::ListObjectsV2Request request;
    request.WithBucket(name_).WithPrefix(prefix).WithDelimiter("/").SetMaxKeys(just_one ? 1 : 1000);
    std::vector<FileInfo> entries;
    while (true) {
      const auto outcome = client_.ListObjectsV2(request);
      const auto& page = Require(outcome, "list", prefix);
      for (const auto& object : page.GetContents())
        entries.push_back(
            {object.GetKey(), object.GetSize(), object.GetLastModified().Millis() * 1000});
      for (const auto& folder : page.GetCommonPrefixes())
        entries.push_back({.name = folder.GetPrefix(), .is_folder = true});
      if (!page.GetIsTruncated() || (just_one && !entries.empty())) return entries;
      request.SetContinuationToken(page.GetNextContinuationToken());
    }
  }

  bool Put(const std::string& key, std::string_view bytes, const std::string& token) override {
    auto request = Encrypted(For<model::PutObjectRequest>(key));
    if (!token.empty()) request.WithIfNoneMatch("*").AddMetadata(kToken, token);
    for (int attempt = 0;; ++attempt) {
      request.SetBody(BodyOf(bytes));
      const auto outcome = client_.PutObject(request);
      if (StatusOf(outcome) == Status::PRECONDITION_FAILED) return false;
      // Another put of this key was in flight, and may yet fail.
      if (StatusOf(outcome) == Status::CONFLICT && attempt < 10) continue;
      Require(outcome, "write", key);
      return true;
    }
  }

  std::unique_ptr<Upload> BeginUpload(const std::string& key) override {
    return std::make_unique<Parts>(*this, key);
  }

  void Copy(const std::string& from, const std::string& to) override {
    Require(client_.CopyObject(
                Encrypted(For<model::CopyObjectRequest>(to)).WithCopySource(name_ + "/" + from)),
            "copy", from);
  }

  void Delete(const std::string& key) override {
    Require(client_.DeleteObject(For<model::DeleteObjectRequest>(key)), "delete", key);
  }

 private:
  class Parts final : public Upload {
   public:
    Parts(S3Bucket& bucket, std::string key) : bucket_(bucket), key_(std::move(key)) {
      const auto outcome = bucket_.client_.CreateMultipartUpload(
          bucket_.Encrypted(bucket_.For<model::CreateMultipartUploadRequest>(key_)));
      id_ = bucket_.Require(outcome, "write", key_).GetUploadId();
    }
    ~Parts() override {
      if (!id_.empty())
        bucket_.client_.AbortMultipartUpload(For<model::AbortMultipartUploadRequest>());
    }

    void Add(std::string_view part) override {
      const int number = static_cast<int>(parts_.GetParts().size()) + 1;
      auto request = For<model::UploadPartRequest>();
      request.WithPartNumber(number).SetBody(BodyOf(part));
      const auto outcome = bucket_.client_.UploadPart(request);
      parts_.AddParts(model::CompletedPart().WithPartNumber(number).WithETag(
          bucket_.Require(outcome, "write", key_).GetETag()));
    }

    void Complete() override {
      bucket_.Require(bucket_.client_.CompleteMultipartUpload(
                          For<model::CompleteMultipartUploadRequest>().WithMultipartUpload(parts_)),
                      "write", key_);
      id_.clear();
    }

   private:
    template <typename Request>
    Request For() const {
      return bucket_.For<Request>(key_).WithUploadId(id_);
    }

    S3Bucket& bucket_;
    const std::string key_;
    std::string id_;
    model::CompletedMultipartUpload parts_;
  };

  template <typename Request>
  Request For(const std::string& key) const {
    return Request().WithBucket(name_).WithKey(key);
  }

  template <typename Request>
  Request Encrypted(Request request) const {
    if (encryption_) request.SetServerSideEncryption(*encryption_);
    if (encryption_ && !kms_key_.empty()) request.SetSSEKMSKeyId(kms_key_);
    return request;
  }

  template <typename Outcome>
  static Status StatusOf(const Outcome& outcome) {
    return outcome.IsSuccess() ? Status::OK : outcome.GetError().GetResponseCode();
  }

  template <typename Outcome>
  auto Require(const Outcome& outcome, std::string_view action, const std::string& key) const
      -> decltype(outcome.GetResult()) {
    if (outcome.IsSuccess()) return outcome.GetResult();
    const auto& error = outcome.GetError();
    FailObject(action, root_, key,
               error.GetResponseCode() == Status::FORBIDDEN && error.GetExceptionName().empty()
                   ? "access is denied (HTTP 403). Check the credentials."
                   : error.GetExceptionName() + " " + error.GetMessage());
  }

  const std::string root_;
  const std::string name_;
  const std::string kms_key_;
  std::optional<model::ServerSideEncryption> encryption_;
  Aws::S3::S3Client client_;
};

}  // namespace

std::unique_ptr<Bucket> OpenS3Bucket(const std::string& root, const Options& keys) {
  static std::once_flag initialised;
  std::call_once(initialised, [] { Aws::InitAPI({}); });
  const std::string name = root.substr(root.find("://") + 3);
  if (name.empty() || name.contains('@'))
    Refuse("an S3 path with no bucket, or with credentials in it");
  return std::make_unique<S3Bucket>(root, name, SettingsOf(name, keys));
}

}  // namespace tailrace
