#include "formats/csv_layout.h"

#include <algorithm>
#include <map>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "formats/bad_rows.h"
#include "formats/csv_tokenizer.h"

namespace tailrace {
namespace {

using Record = std::vector<std::string>;

constexpr size_t kHeadRecords = 24;

std::vector<std::string> Separators(const CsvOptions& options) {
  std::vector<std::string> separators = {options.separator};
  for (const char* common : {",", ";", "\t", "|"}) {
    if (common != options.separator) separators.emplace_back(common);
  }
  return separators;
}

std::vector<Record> FirstRecords(std::string_view head, const std::string& separator,
                                 const CsvOptions& options, size_t count = kHeadRecords) {
  CsvTokenizer tokenizer(options, separator);
  tokenizer.Reset(head, true);
  std::vector<Record> records;
  while (records.size() < count && tokenizer.Next()) {
    records.emplace_back(tokenizer.cells().begin(), tokenizer.cells().end());
  }
  return records;
}

bool IsBlank(std::string_view cell) { return absl::StripAsciiWhitespace(cell).empty(); }

size_t FilledCells(const Record& record) {
  return record.size() - std::ranges::count_if(record, IsBlank);
}

// "Unit Price" and "unit_price" are the same name.
std::string Loose(std::string_view name) {
  std::string loose = absl::AsciiStrToLower(name);
  std::erase_if(loose, [](char c) { return absl::ascii_isspace(c) || c == '_' || c == '-'; });
  return loose;
}

// Exact names claim their cells first.
std::vector<int> MatchNames(const Record& header, const Record& columns) {
  std::vector<int> cells(columns.size(), -1);
  std::vector<bool> taken(header.size());
  for (const bool exact : {true, false}) {
    absl::flat_hash_map<std::string, int> free;
    for (int cell = 0; cell < header.size(); ++cell) {
      if (!taken[cell]) free.emplace(exact ? header[cell] : Loose(header[cell]), cell);
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (cells[i] >= 0) continue;
      if (const auto found = free.extract(exact ? columns[i] : Loose(columns[i]))) {
        cells[i] = found.mapped();
        taken[cells[i]] = true;
      }
    }
  }
  return cells;
}

CsvLayout InOrder(const std::string& separator, int skipped_records, size_t width, size_t columns) {
  CsvLayout layout{separator, skipped_records, static_cast<int>(width), std::vector<int>(columns)};
  std::ranges::iota(layout.cells, 0);
  return layout;
}

// A schema may rename some columns, as long as the others stay where they are.
void PlaceUnnamedColumns(const Record& header, const Record& columns, CsvLayout& layout) {
  size_t named = 0;
  bool in_order = header.size() >= columns.size();
  for (int i = 0; i < columns.size(); ++i) {
    named += layout.cells[i] >= 0 ? 1 : 0;
    in_order &= layout.cells[i] < 0 || layout.cells[i] == i;
  }
  if (in_order) {
    std::ranges::iota(layout.cells, 0);
  } else if (named < columns.size() && named < FilledCells(header)) {
    const size_t missing = std::ranges::find(layout.cells, -1) - layout.cells.begin();
    layout.misfit = fmt::format("the column `{}` is not in the header ({})", columns[missing],
                                Excerpt(fmt::format("{}", fmt::join(header, ", "))));
  }
}

std::optional<CsvLayout> FindNamedHeader(std::string_view head, const Record& columns,
                                         const CsvOptions& options) {
  std::optional<CsvLayout> best;
  Record best_header;
  size_t most = 0;
  // The first look settles it for a clean file.
  for (const size_t depth : {size_t{1}, kHeadRecords}) {
    for (const std::string& separator : Separators(options)) {
      int position = 0;
      for (const Record& record : FirstRecords(head, separator, options, depth)) {
        std::vector<int> cells = MatchNames(record, columns);
        const size_t named = columns.size() - std::ranges::count(cells, -1);
        // Further down, a value that happens to be a column's name is no header.
        if (++position > 1 && named * 2 <= columns.size()) continue;
        if (named <= most) continue;
        most = named;
        best = {separator, position, static_cast<int>(record.size()), std::move(cells)};
        best_header = record;
        if (named == columns.size()) return best;
      }
    }
  }
  if (best) PlaceUnnamedColumns(best_header, columns, *best);
  return best;
}

}  // namespace

CsvLayout MatchCsvLayout(std::string_view head, const Record& columns, bool by_name,
                         const CsvOptions& options) {
  if (options.header && by_name) {
    if (auto layout = FindNamedHeader(head, columns, options)) return *layout;
  }
  for (const std::string& separator : Separators(options)) {
    int position = 0;
    for (const Record& record : FirstRecords(head, separator, options)) {
      ++position;
      if (record.size() < columns.size()) continue;
      if (!options.header) return InOrder(separator, 0, columns.size(), columns.size());
      if (FilledCells(record) * 2 >= columns.size()) {
        return InOrder(separator, position, record.size(), columns.size());
      }
    }
  }
  CsvLayout layout =
      InOrder(options.separator, options.header ? 1 : 0, columns.size(), columns.size());
  if (const auto first = FirstRecords(head, options.separator, options, 1); !first.empty()) {
    layout.misfit = fmt::format(
        "the schema has {} columns, but the first record has {} with the separator '{}' ({})",
        columns.size(), first[0].size(), options.separator,
        Excerpt(fmt::format("{}", fmt::join(first[0], options.separator))));
  }
  return layout;
}

Record CsvColumnNames(std::string_view head, const CsvOptions& options) {
  const std::vector<Record> first = FirstRecords(head, options.separator, options, 1);
  if (first.empty()) return {};
  Record names = options.header ? first[0] : Record(first[0].size());

  // The separator is the one that gives the most records of one width.
  int most = 0;
  for (const std::string& separator : Separators(options)) {
    if (!options.header) break;
    const std::vector<Record> records = FirstRecords(head, separator, options);
    std::map<size_t, int> widths;
    for (const Record& record : records) ++widths[record.size()];
    for (const auto [width, count] : widths) {
      if (width < 2 || count <= most || count * 2 <= records.size()) continue;
      const auto header = std::ranges::find_if(records, [&](const Record& record) {
        return record.size() == width && FilledCells(record) * 2 >= width &&
               (FilledCells(record) > 1 || IsBlank(record[0]));
      });
      if (header == records.end()) continue;
      most = count;
      names = *header;
    }
  }

  std::map<std::string, int> uses;
  for (const std::string& name : names) ++uses[absl::AsciiStrToLower(name)];
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) {
      names[i] = fmt::format("_c{}", i);
    } else if (uses[absl::AsciiStrToLower(names[i])] > 1) {
      names[i] += std::to_string(i);
    }
  }
  return names;
}

}  // namespace tailrace
