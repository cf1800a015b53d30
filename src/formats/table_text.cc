#include "formats/table_text.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_replace.h>
#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "types/text.h"

namespace tailrace {
namespace {

using Row = std::vector<std::string>;

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// Java counts a character outside the basic plane twice.
int64_t Length(std::string_view text) {
  int64_t length = 0;
  for (const char byte : text) length += StartsCharacter(byte) + ((byte & 0xF8) == 0xF0);
  return length;
}

// The ranges that Spark takes to fill two cells of a terminal.
bool IsFullWidth(uint32_t c) {
  return (c >= 0x1100 && c <= 0x115F) || (c >= 0x2E80 && c <= 0xA4CF) ||
         (c >= 0xAC00 && c <= 0xD7A3) || (c >= 0xF900 && c <= 0xFAFF) ||
         (c >= 0xFE10 && c <= 0xFE19) || (c >= 0xFE30 && c <= 0xFE6F) ||
         (c >= 0xFF00 && c <= 0xFF60) || (c >= 0xFFE0 && c <= 0xFFE6);
}

int64_t Width(std::string_view text) {
  int64_t width = Length(text);
  for (size_t i = 0; i + 2 < text.size(); ++i) {
    if ((text[i] & 0xF0) != 0xE0) continue;
    width += IsFullWidth((text[i] & 0x0F) << 12 | (text[i + 1] & 0x3F) << 6 | (text[i + 2] & 0x3F));
  }
  return width;
}

std::string Escape(std::string_view text) {
  return absl::StrReplaceAll(text, {{"\n", "\\n"},
                                    {"\r", "\\r"},
                                    {"\t", "\\t"},
                                    {"\f", "\\f"},
                                    {"\b", "\\b"},
                                    {"\v", "\\v"},
                                    {"\a", "\\a"}});
}

std::string Truncate(std::string text, int64_t limit) {
  if (limit <= 0 || Length(text) <= limit) return text;
  const std::string_view dots = limit < 4 ? "" : "...";
  size_t size = 0;
  for (int64_t room = limit - dots.size(); size < text.size(); ++size) {
    room -= Length(std::string_view(&text[size], 1));
    if (room < 0) break;
  }
  return text.substr(0, size).append(dots);
}

std::string Pad(const std::string& text, int64_t width, bool align_right = false) {
  const std::string spaces(width - Width(text), ' ');
  return align_right ? spaces + text : text + spaces;
}

constexpr int64_t kNarrowest = 3;

int64_t Widest(const Row& cells, int64_t width = kNarrowest) {
  for (const std::string& cell : cells) width = std::max(width, Width(cell));
  return width;
}

std::string Horizontal(const Row& names, const std::vector<Row>& rows, bool align_right) {
  std::vector<int64_t> widths;
  std::string rule = "+";
  for (size_t i = 0; i < names.size(); ++i) {
    int64_t width = std::max(kNarrowest, Width(names[i]));
    for (const Row& row : rows) width = std::max(width, Width(row[i]));
    widths.push_back(width);
    rule.append(width, '-').append("+");
  }
  rule += names.empty() ? "+\n" : "\n";
  const auto line = [&](const Row& row) {
    std::string text = "|";
    for (size_t i = 0; i < row.size(); ++i) text += Pad(row[i], widths[i], align_right) + "|";
    return text + (row.empty() ? "|\n" : "\n");
  };
  std::string text = rule + line(names) + rule;
  for (const Row& row : rows) text += line(row);
  return text + rule;
}

std::string Vertical(const Row& names, const std::vector<Row>& rows) {
  const int64_t name_width = Widest(names);
  int64_t value_width = kNarrowest;
  for (const Row& row : rows) value_width = Widest(row, value_width);
  std::string text;
  for (size_t i = 0; i < rows.size(); ++i) {
    text += fmt::format("{:-<{}}\n", fmt::format("-RECORD {}", i), name_width + value_width + 5);
    for (size_t j = 0; j < names.size(); ++j) {
      text += fmt::format(" {} | {} \n", Pad(names[j], name_width), Pad(rows[i][j], value_width));
    }
  }
  return text;
}

}  // namespace

std::string TableText(const Fields& fields, const Chunk& rows, const TableTextOptions& options,
                      const Settings& settings) {
  Row names;
  for (const FieldPtr& field : fields) names.push_back(Escape(field->name()));
  const int64_t limit = std::max<int64_t>(options.max_rows, 0);
  std::vector<Row> cells(std::min(rows.rows, limit));
  for (size_t row = 0; row < cells.size(); ++row) {
    for (const ArrayPtr& column : rows.columns) {
      std::string text;
      AppendText(*column, row, settings.zone, TextStyle::kShow, text);
      cells[row].push_back(Truncate(Escape(text), options.truncate));
    }
  }
  if (options.vertical && cells.empty()) return "(0 rows)";
  std::string text =
      options.vertical ? Vertical(names, cells) : Horizontal(names, cells, options.truncate > 0);
  if (rows.rows > limit) {
    text += fmt::format("only showing top {} {}", limit, limit == 1 ? "row" : "rows");
  }
  return text;
}

}  // namespace tailrace
