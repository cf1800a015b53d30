#include <arrow/array/array_nested.h>

#include "base/error.h"
#include "formats/bad_rows.h"
#include "formats/file_format.h"
#include "formats/text_input.h"
#include "formats/xml_records.h"

namespace tailrace {
namespace {

// The node after this one and all that is in it.
pugi::xml_node Past(pugi::xml_node node) {
  while (!node.empty() && node.next_sibling().empty()) node = node.parent();
  return node.next_sibling();
}

class XmlFiles final : public FileFormat {
 public:
  XmlFiles(const Options& options, const Settings& settings)
      : text_(options, "XML files"), bad_rows_(options, settings), options_(options, settings) {
    if (!options.Get("rowTag"))
      FailAnalysis("XML_ROW_TAG_MISSING", "The option `rowTag` is required for XML files.");
  }

  Fields InferSchema(std::span<const FileSlice> files) const override {
    TypePtr type = arrow::struct_(Fields());
    for (const FileSlice& file : files)
      ForEachRow(file, [&](pugi::xml_node row) { type = InferXml(row, type, options_); });
    return FinishXmlType(type)->fields();
  }

  void CheckFields(const Fields& fields) const override {
    bad_rows_.CorruptColumn(fields);
    const XmlDecoder checked(arrow::struct_(fields), options_);
  }

  bool CanSplit(std::string_view) const override { return false; }

  void Read(const FileRead& read) const override {
    BadRows bad_rows(bad_rows_, read);
    XmlDecoder decoder(arrow::struct_(read.fields), options_);
    const auto flush = [&] {
      const ArrayPtr records = decoder.Finish();
      Chunk chunk{.rows = records->length()};
      for (const int column : read.columns) chunk.columns.push_back(StructField(records, column));
      EmitInPieces(chunk, read.emit);
    };
    ForEachRow(read.slice, [&](pugi::xml_node row) {
      if (const auto cause = decoder.Append(row, bad_rows.keeps()))
        bad_rows.Report(XmlText(row), *cause);
      if (decoder.rows() == kChunkRows) flush();
    });
    flush();
  }

 private:
  void ForEachRow(const FileSlice& slice, const std::function<void(pugi::xml_node)>& visit) const {
    TextInput input(slice, text_);
    const std::string_view text = input.All();
    if (text.empty()) return;
    pugi::xml_document document;
    if (const auto cause = ParseXml(text, document)) FailMisfit(*cause);
    bool found = false;
    for (pugi::xml_node node = document.first_child(); !node.empty();) {
      const bool is_row = node.type() == pugi::node_element && node.name() == options_.row_tag;
      if (is_row) visit(node);
      found |= is_row;
      node = is_row || node.first_child().empty() ? Past(node) : node.first_child();
    }
    if (!found && !bad_rows_.mode && !document.document_element().first_child().empty())
      FailMisfit("no element has the name in the option `rowTag`, " + options_.row_tag);
  }

  const TextOptions text_;
  const BadRowOptions bad_rows_;
  const XmlOptions options_;
};

}  // namespace

FileFormatPtr XmlFormat(const Options& options, const Settings& settings) {
  return std::make_shared<XmlFiles>(options, settings);
}

}  // namespace tailrace
