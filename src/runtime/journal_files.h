// Reads a checkpoint's files without claiming it. The format is in docs/checkpoint-format.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/journal_record.h"
#include "storage/storage.h"

namespace tailrace {

// Spark keeps its query id in this file. It cannot parse ours, so it will not start afresh here.
inline constexpr std::string_view kMarkerName = "metadata";
inline constexpr std::string_view kMarker =
    "This is a Tailrace checkpoint. Spark cannot resume from it.\n";

// The names in a folder that are numbers, in rising order.
std::vector<int64_t> NumbersIn(const Location& folder);
bool IsMarked(const Location& checkpoint);

Location RecordAt(const Location& checkpoint, int64_t number);
// A record's file: its header, then the payload.
std::string FrameRecord(int64_t number, std::string_view payload);
JournalRecord ReadRecord(const Location& checkpoint, int64_t number);
// The newest record, but with the changes of all the records that it needs.
JournalRecord ReplayJournal(const Location& checkpoint, int64_t newest);

}  // namespace tailrace
