// Records that wait, with the checkpoint, to be sent. The format is in docs/checkpoint-format.md.
#pragma once

#include <functional>
#include <string>

#include "connectors/kafka/producer.h"
#include "storage/storage.h"

namespace tailrace::kafka {

class RecordStager {
 public:
  explicit RecordStager(Location folder) : folder_(std::move(folder)) {}

  void Add(const Outgoing& record);
  // Makes the records durable, and returns text that stands for them. A few are in the text itself.
  std::string Finish();

 private:
  void WriteBlock();

  const Location folder_;
  std::string name_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::string block_;
};

void ReadStaged(const Location& folder, std::string_view staged,
                const std::function<void(const Outgoing&)>& visit);
void DeleteStaged(const Location& folder, std::string_view staged);

}  // namespace tailrace::kafka
