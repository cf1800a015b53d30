// Three-valued logic, the guards, and functions that raise errors.
#include <arrow/array/array_primitive.h>
#include <arrow/util/bitmap_ops.h>

#include "functions/registry.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

using Words = std::vector<uint64_t>;

// A boolean column as two bitmaps. A null is in neither.
struct Truth {
  Truth(const arrow::Array& array, int64_t rows)
      : is_true((rows + 63) / 64), is_false(is_true.size()) {
    if (array.length() == 1) {
      if (array.IsNull(0)) return;
      std::ranges::fill(
          static_cast<const arrow::BooleanArray&>(array).Value(0) ? is_true : is_false,
          ~uint64_t{0});
      return;
    }
    const auto load = [&](const uint8_t* bits, Words& words) {
      arrow::internal::CopyBitmap(bits, array.offset(), rows,
                                  reinterpret_cast<uint8_t*>(words.data()), 0);
    };
    Words valid(is_true.size(), ~uint64_t{0});
    if (array.null_count() > 0) load(array.null_bitmap_data(), valid);
    load(array.data()->buffers[1]->data(), is_true);
    for (size_t i = 0; i < valid.size(); ++i) {
      is_false[i] = valid[i] & ~is_true[i];
      is_true[i] &= valid[i];
    }
  }

  ArrayPtr ToArray(int64_t rows) && {
    for (size_t i = 0; i < is_true.size(); ++i) is_false[i] |= is_true[i];
    return std::make_shared<arrow::BooleanArray>(rows,
                                                 arrow::Buffer::FromVector(std::move(is_true)),
                                                 arrow::Buffer::FromVector(std::move(is_false)));
  }

  Words is_true;
  Words is_false;
};

void ExpectBoolean(Binder& binder, int arg) {
  if (binder.id(arg) == arrow::Type::STRING && !binder.settings.ansi)
    binder.FailType(arg, "BOOLEAN");
  binder.Coerce(arg, arrow::boolean());
}

Bind Connective(Kernel::Guard guard) {
  return [guard](Binder& binder) {
    binder.ExpectArguments(2, 2);
    for (const int arg : {0, 1}) ExpectBoolean(binder, arg);
    const auto all = guard == Kernel::Guard::kAnd ? &Truth::is_true : &Truth::is_false;
    const auto any = guard == Kernel::Guard::kAnd ? &Truth::is_false : &Truth::is_true;
    return Harmless({arrow::boolean(), binder.AnyNullable(),
                     [=](const Call& call) {
                       Truth left(*call.args[0], call.rows);
                       const Truth right(*call.args[1], call.rows);
                       for (size_t i = 0; i < left.is_true.size(); ++i) {
                         (left.*all)[i] &= (right.*all)[i];
                         (left.*any)[i] |= (right.*any)[i];
                       }
                       return std::move(left).ToArray(call.rows);
                     },
                     guard});
  };
}

Kernel Not(Binder& binder) {
  binder.ExpectArguments(1, 1);
  ExpectBoolean(binder, 0);
  return Harmless({arrow::boolean(), binder.nullable(0), [](const Call& call) {
                     Truth truth(*call.args[0], call.rows);
                     std::swap(truth.is_true, truth.is_false);
                     return std::move(truth).ToArray(call.rows);
                   }});
}

Kernel When(Binder& binder) {
  binder.ExpectArguments(2, Binder::kMany);
  std::vector<int> values;
  for (int arg = 0; arg < binder.size(); ++arg) {
    if (arg % 2 == 1 || arg == binder.size() - 1) {
      values.push_back(arg);
    } else {
      ExpectBoolean(binder, arg);
    }
  }
  Kernel kernel{binder.Unify(values), binder.size() % 2 == 0, nullptr, Kernel::Guard::kWhen};
  for (const int arg : values) kernel.nullable |= binder.nullable(arg);
  return kernel;
}

Kernel Coalesce(Binder& binder) {
  binder.ExpectArguments(1, Binder::kMany);
  Kernel kernel{binder.Unify(), true, nullptr, Kernel::Guard::kCoalesce};
  for (int arg = 0; arg < binder.size(); ++arg) kernel.nullable &= binder.nullable(arg);
  return kernel;
}

Kernel RaiseError(Binder& binder) {
  binder.ExpectArguments(1, 1);
  binder.Coerce(0, arrow::utf8());
  return EachRow(binder, arrow::null(), 0, [](Row& row) {
    Fail(ErrorKind::kRuntime, "USER_RAISED_EXCEPTION", "{}",
         row.arg(0).null() ? "null" : row.arg(0).text());
  });
}

}  // namespace

Functions ConditionalFunctions() {
  return {
      {"and", Connective(Kernel::Guard::kAnd)}, {"coalesce", Coalesce},      {"not !", Not},
      {"or", Connective(Kernel::Guard::kOr)},   {"raise_error", RaiseError}, {"when", When},
  };
}

}  // namespace tailrace
