#include "connectors/kafka/staged_records.h"

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "base/uuid.h"
#include "state/segment.h"

namespace tailrace::kafka {
namespace {

constexpr size_t kBlockBytes = 1 << 20;
constexpr size_t kLargestInline = 32 << 10;
constexpr std::string_view kInFile = "file:";

struct BlockHeader {
  uint32_t size;  // 0 ends the file.
  uint32_t checksum;
};

void VisitBlock(std::string_view block, const std::function<void(const Outgoing&)>& visit) {
  Outgoing record;
  for (ByteReader in(block); !in.done();) {
    record.Decode(in);
    visit(record);
  }
}

}  // namespace

void RecordStager::Add(const Outgoing& record) {
  record.Encode(block_);
  if (block_.size() >= kBlockBytes) WriteBlock();
}

void RecordStager::WriteBlock() {
  if (!file_) {
    name_ = NewUuid();
    file_ = folder_->Create((folder_ / name_).path);
  }
  Check(file_->Write(BytesOf(BlockHeader{static_cast<uint32_t>(block_.size()), Checksum(block_)})));
  Check(file_->Write(block_));
  block_.clear();
}

std::string RecordStager::Finish() {
  if (!file_ && block_.size() <= kLargestInline) return absl::Base64Escape(block_);
  if (!block_.empty()) WriteBlock();
  WriteBlock();
  Check(file_->Close());
  return std::string(kInFile) + name_;
}

void ReadStaged(const Location& folder, std::string_view staged,
                const std::function<void(const Outgoing&)>& visit) {
  if (!absl::ConsumePrefix(&staged, kInFile)) {
    std::string block;
    TAILRACE_CHECK(absl::Base64Unescape(staged, &block));
    return VisitBlock(block, visit);
  }
  const std::string path = (folder / staged).path;
  if (!folder->Stat(path))
    FailDamagedCheckpoint(path, "these records, which are still to be sent, are missing");
  const auto file = folder->Open(path);
  const auto read = [&](int64_t size) {
    auto bytes = Unwrap(file->Read(size));
    if (bytes->size() != size) FailDamagedCheckpoint(path, "it is cut short");
    return bytes;
  };
  while (true) {
    const auto header = LoadUnaligned<BlockHeader>(read(sizeof(BlockHeader))->data_as<char>());
    const auto block = read(header.size);
    if (Checksum(std::string_view(*block)) != header.checksum)
      FailDamagedCheckpoint(path, "its checksum does not match");
    if (header.size == 0) return;
    VisitBlock(std::string_view(*block), visit);
  }
}

void DeleteStaged(const Location& folder, std::string_view staged) {
  if (absl::ConsumePrefix(&staged, kInFile)) folder->Delete((folder / staged).path);
}

}  // namespace tailrace::kafka
