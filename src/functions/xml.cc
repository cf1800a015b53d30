// Functions on XML text.

#include <cmath>

#include <arrow/type.h>

#include "formats/xml_records.h"
#include "functions/parse_options.h"
#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

Kernel FromXml(Binder& binder) {
  binder.ExpectArguments(2, 3);
  binder.Coerce(0, arrow::utf8());
  const TypePtr type = SchemaArgument(binder, 1);
  if (type->id() != arrow::Type::STRUCT)
    FailAnalysis("INVALID_SCHEMA.NON_STRUCT_TYPE", "The schema of from_xml must be a struct.");
  RefuseVariants(*type, "XML");
  const Options given = OptionsArgument(binder, 2);
  const auto parse = [type, options = XmlOptions(given, binder.settings),
                      failures = ParseFailures(binder, given, "PERMISSIVE")](const Call& call) {
    const arrow::Array& records = *call.args[0];
    XmlDecoder decoder(type, options);
    pugi::xml_document document;
    for (int64_t row = 0; row < records.length(); ++row) {
      if (records.IsNull(row)) {
        decoder.AppendNull();
        continue;
      }
      const Text record = StringAt(records, row);
      auto cause = ParseXml(record, document);
      if (cause) {
        decoder.AppendMalformed(record);
      } else {
        cause = decoder.Append(document.document_element());
      }
      if (cause) failures.Report(call, record, *cause);
    }
    return decoder.Finish();
  };
  return {type, true, parse};
}

Kernel ToXml(Binder& binder) {
  binder.ExpectArguments(1, 2);
  if (binder.id(0) != arrow::Type::STRUCT) binder.FailType(0, "STRUCT");
  RefuseVariants(*binder.type(0), "XML");
  const XmlEncoder encoder(XmlOptions(OptionsArgument(binder, 1), binder.settings));
  return EachRow(binder, arrow::utf8(), 1, [encoder](Row& row) {
    encoder.Append(*row.arg(0).array, row.arg(0).row, 0, row.text);
    row.out.AppendString(row.text);
  });
}

void Load(Text xml, pugi::xml_document& document) {
  if (const auto cause = ParseXml(xml, document))
    Fail(ErrorKind::kRuntime, "INVALID_XML", "Cannot read the text: {}.", *cause);
}

Kernel SchemaOfXml(Binder& binder) {
  binder.ExpectArguments(1, 2);
  const XmlOptions options(OptionsArgument(binder, 1), binder.settings);
  pugi::xml_document document;
  Load(binder.ConstantString(0), document);
  const TypePtr type = FinishXmlType(InferXml(document.document_element(), nullptr, options));
  return ConstantKernel(StringConstant(SqlName(*type)));
}

void AppendMatches(const pugi::xpath_query& path, pugi::xml_node document, ColumnBuilder& out) {
  pugi::xpath_node_set matches = path.evaluate_node_set(document);
  matches.sort();
  for (const pugi::xpath_node& match : matches) {
    if (match.node().type() == pugi::node_element) {
      out.child(0).AppendNull();
    } else {
      out.child(0).AppendString(match.node().empty() ? match.attribute().value()
                                                     : match.node().value());
    }
  }
  out.EndList();
}

// As Java narrows a double: first to a long or an int, then to the low bits.
int64_t Narrow(double number, bool to_long) {
  if (std::isnan(number)) return 0;
  if (!to_long) return static_cast<int64_t>(std::clamp<double>(number, INT32_MIN, INT32_MAX));
  return number >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(number, -0x1p63));
}

void AppendResult(const pugi::xpath_query& path, pugi::xml_node document, ColumnBuilder& out) {
  switch (out.type()->id()) {
    case arrow::Type::LIST:
      return AppendMatches(path, document, out);
    case arrow::Type::STRING:
      return out.AppendString(path.evaluate_string(document));
    case arrow::Type::BOOL:
      return out.Append(path.evaluate_boolean(document));
    case arrow::Type::DOUBLE:
      return out.Append(path.evaluate_number(document));
    case arrow::Type::FLOAT:
      return out.Append(static_cast<float>(path.evaluate_number(document)));
    default:
      out.AppendInteger(Narrow(path.evaluate_number(document), out.type()->bit_width() == 64));
  }
}

auto XPath(const TypePtr& type) {
  return [type](Binder& binder) {
    binder.ExpectArguments(2, 2);
    for (const int arg : {0, 1}) binder.Coerce(arg, arrow::utf8());
    const std::string text = binder.ConstantString(1);
    std::shared_ptr<const pugi::xpath_query> path;
    try {
      if (!text.empty()) path = std::make_shared<pugi::xpath_query>(text.c_str());
    } catch (const pugi::xpath_exception& error) {
      FailAnalysis("INVALID_XPATH", "'{}' is not an XPath: {}.", text, error.what());
    }
    if (path && type->id() == arrow::Type::LIST && path->return_type() != pugi::xpath_type_node_set)
      FailAnalysis("INVALID_XPATH", "'{}' does not select nodes.", text);
    return Rows(binder, type, [path](Row& row, Text xml, Text) {
      if (xml.empty() || !path) return row.out.AppendNull();
      pugi::xml_document document;
      Load(xml, document);
      AppendResult(*path, document, row.out);
    });
  };
}

}  // namespace

Functions XmlFunctions() {
  return {
      {"from_xml", FromXml},
      {"schema_of_xml", SchemaOfXml},
      {"to_xml", ToXml},
      {"xpath", XPath(ArrayType(arrow::utf8()))},
      {"xpath_boolean", XPath(arrow::boolean())},
      {"xpath_double xpath_number", XPath(arrow::float64())},
      {"xpath_float", XPath(arrow::float32())},
      {"xpath_int", XPath(arrow::int32())},
      {"xpath_long", XPath(arrow::int64())},
      {"xpath_short", XPath(arrow::int16())},
      {"xpath_string", XPath(arrow::utf8())},
  };
}

}  // namespace tailrace
