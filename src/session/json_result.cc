#include "session/json_result.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "formats/json_decoder.h"
#include "types/ddl.h"

namespace tailrace {

ast::RelationPtr JsonResult(std::string_view columns, std::span<const Json> rows) {
  const TypePtr type = ParseSchemaOrType(columns);
  JsonDecoder decoder(type, JsonDecoder::Rules::kFromJson, {}, {});
  for (const Json& row : rows) decoder.AppendCopy(ToText(row));
  return ast::MakeRelation(ast::LocalData{type->fields(), {FieldsAsChunk(decoder.Finish())}});
}

}  // namespace tailrace
