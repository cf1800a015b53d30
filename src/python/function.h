#pragma once

#include <string>

#include "plan/user_function.h"

namespace tailrace::python {

// A function as a client sends it.
struct Code {
  // PySpark's evaluation type, or one of the two below.
  int kind = 0;
  std::string pickled;
  std::string python_version;
};
inline constexpr int kForeach = 1;
inline constexpr int kForeachBatch = 2;

std::shared_ptr<UserFunction> MakeFunction(Code code);
// For a function that MakeFunction made.
const Code& CodeOf(const UserFunction& function);

}  // namespace tailrace::python
