#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "state/state_table.h"

namespace tailrace {

// A row that waits for matches, followed in memory by its encoded columns.
struct __attribute__((packed)) StoredRow {
  int64_t time;
  uint32_t size;
  bool matched;

  const char* columns() const { return reinterpret_cast<const char*>(this + 1); }
};

// The rows of both sides of a join, by key, in a state table.
//
// A key's record holds its newest rows. Older ones are sealed into pages, records of their own that
// it lists with their range of times. So a hot key costs a checkpoint only its new rows, and a
// probe only the pages in its range.
class JoinStore {
 public:
  static constexpr ValueLayout kLayout{.fixed_bytes = 8, .blobs = 4};

  // A side's rows expire this long after their time, or never if absent.
  explicit JoinStore(std::array<std::optional<int64_t>, 2> keep_micros) : keep_(keep_micros) {}

  void Add(StateTable& table, Record* record, int side, int64_t time, bool matched,
           std::string_view columns) const;

  // Calls visit(row, the record that holds it) for a key's rows with a time in [first, last].
  template <typename Visit>
  void ForEachRow(StateTable& table, Record* record, int side, int64_t first, int64_t last,
                  Visit visit) const {
    const auto visit_rows = [&](Record* holder) {
      ForEachOwnRow(holder, side, [&](StoredRow& row) {
        if (row.time >= first && row.time <= last) visit(row, holder);
      });
    };
    if (!ValueOf(record).pages[side].empty()) {
      for (Record* page : PagesIn(table, record, side, first, last)) visit_rows(page);
    }
    visit_rows(record);
  }

  // The rows in this very record, be it a key's or a page.
  template <typename Visit>
  static void ForEachOwnRow(Record* record, int side, Visit visit) {
    const Blob& rows = ValueOf(record).rows[side];
    for (size_t offset = 0; offset < rows.size();) {
      auto& row = *reinterpret_cast<StoredRow*>(rows.data() + offset);
      offset += sizeof(StoredRow) + row.size;
      visit(row);
    }
  }

  static bool IsEmpty(Record* record) {
    return ValueOf(record).rows[0].empty() && ValueOf(record).rows[1].empty() &&
           ValueOf(record).pages_sealed == 0;
  }
  int64_t ExpiryOf(int side, int64_t time) const;
  // Removes a due record's expired rows and sets when it is next due. Returns how many went.
  int64_t Evict(StateTable& table, Record* record, int64_t watermark) const;

 private:
  struct Value {
    uint64_t pages_sealed;
    std::array<Blob, 2> rows;
    std::array<Blob, 2> pages;
  };
  struct Page;

  static Value& ValueOf(Record* record) { return *reinterpret_cast<Value*>(record->value()); }
  static std::span<Page> PagesOf(Record* record, int side);
  static std::vector<Record*> PagesIn(StateTable& table, Record* record, int side, int64_t first,
                                      int64_t last);
  void Seal(StateTable& table, Record* record, int side) const;

  std::array<std::optional<int64_t>, 2> keep_;
};

}  // namespace tailrace
