#pragma once

#include "formats/arrow_wire.h"
#include "plan/user_function.h"
#include "python/function.h"

namespace tailrace {

template <>
struct Wire<UserFunction> {
  static void Write(WireWriter& out, const UserFunction& function) {
    out.Put(python::CodeOf(function), function.name, function.type, function.deterministic,
            function.aggregates);
  }

  static std::shared_ptr<UserFunction> Make(WireReader& in) {
    const auto function = python::MakeFunction(in.Take<python::Code>());
    in.Fill(function->name, function->type, function->deterministic, function->aggregates);
    return function;
  }
};

}  // namespace tailrace
