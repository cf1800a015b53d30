#include "types/size_limits.h"

#include <vector>

#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

void CountParts(const arrow::DataType& type, int depth, int64_t& parts) {
  constexpr int64_t kMaxParts = 1'000'000;
  CheckTypeDepth(depth);
  if (++parts > kMaxParts)
    FailAnalysis("TYPE_TOO_LARGE", "A type has more than the limit of {} parts.", kMaxParts);
  // A map's entries are no level of their own.
  const arrow::DataType& parent = type.id() == arrow::Type::MAP ? *type.field(0)->type() : type;
  for (const auto& field : parent.fields()) CountParts(*field->type(), depth + 1, parts);
}

class JsonShape final : public Json::json_sax_t {
 public:
  bool start_object(size_t) override { return Open(); }
  bool start_array(size_t) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }
  bool key(string_t&) override { return ++keys_.back() <= kMaxColumns || FailLimit(); }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

 private:
  static constexpr size_t kMaxDepth = 1000;

  [[noreturn]] static bool FailLimit() {
    FailAnalysis("JSON_TOO_COMPLEX",
                 "The JSON of a schema, option or log is over the limit of {} levels, or of {} "
                 "keys in one object.",
                 kMaxDepth, kMaxColumns);
  }
  bool Open() {
    keys_.push_back(0);
    return keys_.size() <= kMaxDepth || FailLimit();
  }
  bool Close() {
    keys_.pop_back();
    return true;
  }

  std::vector<size_t> keys_;  // So far, in each value that is open.
};

}  // namespace

void CheckColumnCount(size_t columns, std::string_view what) {
  if (columns > kMaxColumns)
    FailAnalysis("TOO_MANY_COLUMNS", "{} has more than the limit of {} columns.", what,
                 kMaxColumns);
}

void CheckTypeSize(const arrow::DataType& type) {
  int64_t parts = 0;
  CountParts(type, 0, parts);
}

std::string_view WithinJsonLimits(std::string_view text) {
  JsonShape shape;
  Json::sax_parse(text, &shape);
  return text;
}

}  // namespace tailrace
