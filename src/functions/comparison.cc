// Comparisons and the other predicates on values of any type.
#include <algorithm>
#include <cmath>

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/util/bitmap_ops.h>

#include "functions/registry.h"
#include "functions/rows.h"
#include "types/coercion.h"
#include "types/compare.h"

namespace tailrace {
namespace {

using enum arrow::Type::type;

// The outcomes that make a comparison true.
enum Outcomes : uint8_t { kLess = 1, kEqual = 2, kGreater = 4 };

constexpr bool Accepts(int outcomes, bool less, bool greater) {
  return ((outcomes >> (1 + static_cast<int>(greater) - static_cast<int>(less))) & 1) != 0;
}

void ExpectOrderable(const Binder& binder) {
  if (!IsOrderable(*binder.type(0)))
    binder.FailTypes("INVALID_ORDERING_TYPE", "the type has no order");
}

void CoerceOperands(Binder& binder) {
  binder.ExpectArguments(2, 2);
  for (const int arg : {0, 1}) {
    // Without ANSI a string takes the other side's type, where elsewhere the string would win.
    const TypePtr other = binder.type(1 - arg);
    if (binder.id(arg) == STRING && !binder.settings.ansi && other->id() != NA &&
        !arrow::is_nested(other->id())) {
      binder.Cast(arg, other->id() == DECIMAL128 ? arrow::float64() : other);
    }
  }
  const TypePtr type = CommonType(std::array{binder.type(0), binder.type(1)}, binder.settings.ansi);
  const bool same_fields = binder.id(0) == STRUCT && binder.id(1) == STRUCT &&
                           std::ranges::equal(binder.type(0)->fields(), binder.type(1)->fields(),
                                              [](const auto& a, const auto& b) {
                                                return SameType(*a->type(), *b->type());
                                              });
  if (type) {
    for (const int arg : {0, 1}) binder.Cast(arg, type);
  } else if (!same_fields) {
    binder.FailTypes("BINARY_OP_DIFF_TYPES", "the left and right operands have incompatible types");
  }
  ExpectOrderable(binder);
}

Kernel Compare(const Binder& binder, int outcomes) {
  const arrow::Type::type id = binder.id(0);
  const auto make = [&](auto body) { return Harmless(Rows(binder, arrow::boolean(), body)); };
  if (arrow::is_binary_like(id) && outcomes == kEqual) {
    return make([](Row&, Text a, Text b) { return a == b; });
  }
  if (arrow::is_floating(id)) {
    return make([outcomes](Row&, double a, double b) {
      return Accepts(outcomes, !(a >= b) && !std::isnan(a), !(a <= b) && !std::isnan(b));
    });
  }
  if (id == INT32 || id == DATE32) {
    return make(
        [outcomes](Row&, int32_t a, int32_t b) { return Accepts(outcomes, (a < b), (a > b)); });
  }
  if (IsIntegral(*binder.type(0)) || id == TIMESTAMP) {
    return make(
        [outcomes](Row&, int64_t a, int64_t b) { return Accepts(outcomes, (a < b), (a > b)); });
  }
  return make([outcomes, compare = ComparatorFor(*binder.type(0))](Row&, Value a, Value b) {
    const int order = compare(*a.array, a.row, *b.array, b.row);
    return Accepts(outcomes, (order < 0), (order > 0));
  });
}

Bind Comparison(int outcomes) {
  return [outcomes](Binder& binder) {
    CoerceOperands(binder);
    return Compare(binder, outcomes);
  };
}

Kernel NullSafeEqual(Binder& binder) {
  CoerceOperands(binder);
  Kernel kernel =
      EachRow(binder, arrow::boolean(), 0, [compare = ComparatorFor(*binder.type(0))](Row& row) {
        const Value a = row.arg(0);
        const Value b = row.arg(1);
        row.out.Append(a.null() || b.null() ? a.null() == b.null()
                                            : compare(*a.array, a.row, *b.array, b.row) == 0);
      });
  kernel.nullable = false;
  return Harmless(kernel);
}

Kernel In(Binder& binder) {
  binder.ExpectArguments(1, Binder::kMany);
  const Comparator compare = ComparatorFor(*binder.Unify());
  ExpectOrderable(binder);
  if (binder.size() == 1) return ConstantKernel(BoolConstant(false));
  // Constants are searched in sorted order, and only the rest one by one.
  std::vector<ArrayPtr> constants;
  std::vector<int> others;
  for (int arg = 1; arg < binder.size(); ++arg) {
    ArrayPtr constant;
    try {
      constant = binder.Constant(arg);
    } catch (const Error&) {
      constant = nullptr;  // It fails again when it runs, unless a guard excludes it.
    }
    if (constant && constant->IsValid(0)) {
      constants.push_back(constant);
    } else {
      others.push_back(arg);
    }
  }
  const auto less = [compare](Value a, Value b) {
    return compare(*a.array, a.row, *b.array, b.row) < 0;
  };
  const auto first_row = [](const ArrayPtr& constant) { return Value{constant.get(), 0}; };
  std::ranges::sort(constants, less, first_row);
  Kernel kernel = EachRow(binder, arrow::boolean(), 1, [=](Row& row) {
    const Value value = row.arg(0);
    bool found = std::ranges::binary_search(constants, value, less, first_row);
    bool unknown = false;
    for (const int arg : others) {
      const Value other = row.arg(arg);
      unknown |= other.null();
      found |= !other.null() && compare(*value.array, value.row, *other.array, other.row) == 0;
    }
    unknown && !found ? row.out.AppendNull() : row.out.Append(found);
  });
  kernel.nullable = binder.AnyNullable();
  return kernel;
}

Bind NullTest(bool wanted) {
  return [wanted](Binder& binder) {
    binder.ExpectArguments(1, 1);
    return Harmless({arrow::boolean(), false, [wanted](const Call& call) -> ArrayPtr {
                       const arrow::Array& values = *call.args[0];
                       if (values.null_count() == 0) return BoolConstant(!wanted);
                       if (values.null_count() == values.length()) return BoolConstant(wanted);
                       if (!wanted) {
                         return std::make_shared<arrow::BooleanArray>(
                             values.length(), values.null_bitmap(), nullptr, 0, values.offset());
                       }
                       return std::make_shared<arrow::BooleanArray>(
                           values.length(),
                           Unwrap(arrow::internal::InvertBitmap(arrow::default_memory_pool(),
                                                                values.null_bitmap_data(),
                                                                values.offset(), values.length())));
                     }});
  };
}

Kernel IsNan(Binder& binder) {
  binder.ExpectArguments(1, 1);
  binder.Coerce(0, arrow::float64());
  Kernel kernel = EachRow(binder, arrow::boolean(), 0, [](Row& row) {
    const Value value = row.arg(0);
    row.out.Append(!value.null() &&
                   std::isnan(value.array->data()->GetValues<double>(1)[value.row]));
  });
  kernel.nullable = false;
  return kernel;
}

// `sign` is 1 for the greatest and -1 for the least.
Bind Extreme(int sign) {
  return [sign](Binder& binder) {
    binder.ExpectArguments(2, Binder::kMany);
    const TypePtr type = binder.Unify();
    ExpectOrderable(binder);
    return EachRow(binder, type, 0, [sign, compare = ComparatorFor(*type)](Row& row) {
      Value best = row.arg(0);
      for (size_t arg = 1; arg < row.call.args.size(); ++arg) {
        const Value next = row.arg(arg);
        if (next.null()) continue;
        if (best.null() || sign * compare(*next.array, next.row, *best.array, best.row) > 0)
          best = next;
      }
      row.Copy(best);
    });
  };
}

}  // namespace

Functions ComparisonFunctions() {
  return {
      {"<", Comparison(kLess)},
      {"<=", Comparison(kLess | kEqual)},
      {"<=> equal_null eqnullsafe", NullSafeEqual},
      {"= ==", Comparison(kEqual)},
      {">", Comparison(kGreater)},
      {">=", Comparison(kGreater | kEqual)},
      {"greatest", Extreme(1)},
      {"in", In},
      {"isnan", IsNan},
      {"isnotnull", NullTest(false)},
      {"isnull", NullTest(true)},
      {"least", Extreme(-1)},
  };
}

}  // namespace tailrace
