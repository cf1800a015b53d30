#pragma once

#include <string_view>
#include <vector>

#include "functions/kernel.h"

namespace tailrace {

struct Function {
  // Separated by spaces. The first is the one that expressions carry.
  std::string_view names;
  Bind bind;

  std::string_view name() const { return names.substr(0, names.find(' ')); }
};
using Functions = std::vector<Function>;

// Null if there is no scalar function of that lower-case name.
const Function* FindFunction(std::string_view name);
// Every name and alias, in no order.
std::vector<std::string_view> RegisteredFunctionNames();

// The families, one to a file.
Functions ArithmeticFunctions();
Functions AvroFunctions();
Functions BitwiseFunctions();
Functions CharacterFunctions();
Functions CipherFunctions();
Functions ComparisonFunctions();
Functions CsvFunctions();
Functions XmlFunctions();
Functions ConditionalFunctions();
Functions JsonFunctions();
Functions MapFunctions();
Functions ArrayFunctions();
Functions DatetimeFunctions();
Functions DatetimeFieldFunctions();
Functions DatetimeStepFunctions();
Functions DigestFunctions();
Functions EncodingFunctions();
Functions HashFunctions();
Functions MathFunctions();
Functions NumberPatternFunctions();
Functions NumberTextFunctions();
Functions ProtobufFunctions();
Functions RandomFunctions();
Functions SequenceFunctions();
Functions RegexFunctions();
Functions StringFunctions();
Functions StructFunctions();
Functions UrlFunctions();
Functions VariantFunctions();

}  // namespace tailrace
