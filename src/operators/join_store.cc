#include "operators/join_store.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/bytes.h"
#include "operators/event_time.h"

namespace tailrace {
namespace {

constexpr size_t kPageBytes = 2048;

// No encoded key starts with a zero byte.
std::string PageKey(Record* record, uint64_t number) {
  return std::string(1, '\0').append(record->key()).append(BytesOf(number));
}

}  // namespace

struct JoinStore::Page {
  uint64_t number;
  int64_t earliest;
  int64_t latest;
  // Both rise along the list, so that a range of times can be found by bisection.
  int64_t latest_so_far;
  int64_t earliest_from_here;
};

std::span<JoinStore::Page> JoinStore::PagesOf(Record* record, int side) {
  const Blob& pages = ValueOf(record).pages[side];
  return {reinterpret_cast<Page*>(pages.data()), pages.size() / sizeof(Page)};
}

int64_t JoinStore::ExpiryOf(int side, int64_t time) const {
  return keep_[side] ? AddSpan(time, *keep_[side]) : kNever;
}

void JoinStore::Add(StateTable& table, Record* record, int side, int64_t time, bool matched,
                    std::string_view columns) const {
  Blob& rows = ValueOf(record).rows[side];
  if (!rows.empty() && rows.size() + sizeof(StoredRow) + columns.size() > kPageBytes) {
    Seal(table, record, side);
  }
  const StoredRow row{time, static_cast<uint32_t>(columns.size()), matched};
  char* space = rows.Extend(sizeof(row) + columns.size(), table.arena());
  std::memcpy(space, &row, sizeof(row));
  columns.copy(space + sizeof(row), columns.size());
  table.MarkChanged(record);
  if (const int64_t expiry = ExpiryOf(side, time); expiry < record->expiry) {
    table.SetExpiry(record, expiry);
  }
}

void JoinStore::Seal(StateTable& table, Record* record, int side) const {
  Value& value = ValueOf(record);
  Page page{.number = value.pages_sealed++, .earliest = kNever, .latest = kBeforeAll};
  ForEachOwnRow(record, side, [&](const StoredRow& row) {
    page.earliest = std::min<int64_t>(page.earliest, +row.time);
    page.latest = std::max<int64_t>(page.latest, +row.time);
  });
  const std::span<Page> older = PagesOf(record, side);
  page.latest_so_far =
      std::max(page.latest, older.empty() ? kBeforeAll : older.back().latest_so_far);
  page.earliest_from_here = page.earliest;
  for (auto i = older.rbegin(); i != older.rend() && i->earliest_from_here > page.earliest; ++i) {
    i->earliest_from_here = page.earliest;
  }
  value.pages[side].Append(BytesOf(page), table.arena());

  Record* sealed = table.Add(PageKey(record, page.number), record->group);
  std::swap(ValueOf(sealed).rows[side], value.rows[side]);
  table.SetExpiry(sealed, ExpiryOf(side, page.earliest));
}

std::vector<Record*> JoinStore::PagesIn(StateTable& table, Record* record, int side, int64_t first,
                                        int64_t last) {
  const std::span<Page> pages = PagesOf(record, side);
  std::vector<Record*> found;
  for (auto page = std::ranges::lower_bound(pages, first, {}, &Page::latest_so_far);
       page != pages.end() && page->earliest_from_here <= last; ++page) {
    if (page->latest < first || page->earliest > last) continue;
    found.push_back(table.Find(PageKey(record, page->number)));
    TAILRACE_CHECK(found.back() != nullptr);
  }
  return found;
}

int64_t JoinStore::Evict(StateTable& table, Record* record, int64_t watermark) const {
  Value& value = ValueOf(record);
  int64_t evicted = 0;
  std::optional<int64_t> next;
  const auto stays = [&](int64_t expiry) {
    if (expiry > watermark) next = std::min(expiry, next.value_or(expiry));
    return expiry > watermark;
  };
  for (int side = 0; side < 2; ++side) {
    size_t kept = 0;
    ForEachOwnRow(record, side, [&](const StoredRow& row) {
      if (!stays(ExpiryOf(side, row.time))) {
        ++evicted;
        return;
      }
      const size_t size = sizeof(row) + row.size;
      std::memmove(value.rows[side].data() + kept, &row, size);
      kept += size;
    });
    value.rows[side].Truncate(kept);

    // A page evicts its own rows, and is gone by the time its latest has expired.
    const std::span<Page> pages = PagesOf(record, side);
    const auto gone = std::ranges::remove_if(
        pages, [&](const Page& page) { return !stays(ExpiryOf(side, page.latest)); });
    value.pages[side].Truncate((pages.size() - gone.size()) * sizeof(Page));
  }
  if (next) table.SetExpiry(record, *next);
  return evicted;
}

}  // namespace tailrace
