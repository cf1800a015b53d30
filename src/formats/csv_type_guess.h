#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "formats/csv_column.h"

namespace tailrace {

// The narrowest type that holds every cell of a column.
class CsvTypeGuess {
 public:
  explicit CsvTypeGuess(const CsvOptions& options);

  void Add(std::string_view cell);
  TypePtr type() const;

 private:
  struct Candidate {
    TypePtr type;
    std::unique_ptr<CsvColumn> column;
  };
  std::vector<Candidate> candidates_;
  int64_t rows_ = 0;
};

}  // namespace tailrace
