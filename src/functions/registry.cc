#include "functions/registry.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include "base/error.h"

namespace tailrace {
namespace {

const absl::flat_hash_map<std::string_view, Function>& Registry() {
  static const auto kRegistry = [] {
    absl::flat_hash_map<std::string_view, Function> registry;
    for (const auto family :
         {ArithmeticFunctions,   ArrayFunctions,       AvroFunctions,     BitwiseFunctions,
          ComparisonFunctions,   ConditionalFunctions, DatetimeFunctions, DatetimeFieldFunctions,
          DatetimeStepFunctions, EncodingFunctions,    HashFunctions,     JsonFunctions,
          DigestFunctions,       MathFunctions,        RandomFunctions,   RegexFunctions,
          StringFunctions,       MapFunctions,         StructFunctions,   CharacterFunctions,
          CipherFunctions,       CsvFunctions,         XmlFunctions,      NumberPatternFunctions,
          NumberTextFunctions,   ProtobufFunctions,    SequenceFunctions, UrlFunctions,
          VariantFunctions}) {
      for (const Function& function : family()) {
        for (const std::string_view name : absl::StrSplit(function.names, ' ')) {
          TAILRACE_CHECK(registry.emplace(name, function).second);
        }
      }
    }
    return registry;
  }();
  return kRegistry;
}

}  // namespace

const Function* FindFunction(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : &found->second;
}

std::vector<std::string_view> RegisteredFunctionNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, function] : Registry()) names.push_back(name);
  return names;
}

}  // namespace tailrace
