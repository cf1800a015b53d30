// Functions on arrays.
#include <algorithm>

#include <arrow/array/array_primitive.h>

#include "functions/elements.h"
#include "functions/registry.h"
#include "types/coercion.h"
#include "types/compare.h"

namespace tailrace {
namespace {

Values ValuesOf(Value list) {
  Values values;
  AppendValues(Elements(list), values);
  return values;
}

// A function that gives an array of values chosen from its arguments.
Kernel Choose(const Binder& binder, const TypePtr& type, int strict,
              std::function<Values(Row&)> choose) {
  return EachRow(binder, type, strict, [choose = std::move(choose)](Row& row) {
    for (const Value value : choose(row)) AppendElement(row, value);
    row.out.EndList();
  });
}

const TypePtr& ExpectOrderableArray(Binder& binder) {
  const TypePtr& element = ExpectArray(binder, 0);
  if (!IsOrderable(*element))
    binder.FailTypes("INVALID_ORDERING_TYPE", "the elements have no order");
  return element;
}

// Brings the first argument's elements and the last argument to one type.
void UnifyWithElement(Binder& binder, int count) {
  binder.ExpectArguments(count, count);
  const TypePtr element = ExpectArray(binder, 0);
  const TypePtr common =
      CommonType(std::array{element, binder.type(count - 1)}, binder.settings.ansi);
  if (!common)
    binder.FailTypes("ARRAY_FUNCTION_DIFF_TYPES", "the value must have the elements' type");
  if (!SameType(*element, *common)) binder.Cast(0, ArrayType(common));
  binder.Cast(count - 1, common);
}

void UnifyArrays(Binder& binder) {
  binder.ExpectArguments(2, 2);
  binder.Unify();
  ExpectOrderableArray(binder);
  ExpectArray(binder, 1);
}

Kernel Array(Binder& binder) {
  const TypePtr element = binder.Unify();
  Kernel kernel = EachRow(binder, ArrayType(element, binder.AnyNullable()), 0, [](Row& row) {
    for (size_t arg = 0; arg < row.call.args.size(); ++arg) AppendElement(row, row.arg(arg));
    row.out.EndList();
  });
  kernel.nullable = false;
  return kernel;
}

Bind Size(bool null_is_legacy) {
  return [null_is_legacy](Binder& binder) {
    binder.ExpectArguments(1, 1);
    if (binder.id(0) != arrow::Type::MAP) ExpectArray(binder, 0);
    const bool minus_one = null_is_legacy && !binder.settings.ansi &&
                           binder.settings.conf.GetBool("spark.sql.legacy.sizeOfNull", true);
    return EachRow(binder, arrow::int32(), minus_one ? 0 : 1, [](Row& row) {
      row.out.AppendInteger(row.arg(0).null() ? -1 : Elements(row.arg(0)).size());
    });
  };
}

// `base` is the index of the first element. From 1, negative indexes count from the end.
Bind Index(int base, Text condition) {
  return [=](Binder& binder) {
    binder.ExpectArguments(2, 2);
    if (binder.id(0) == arrow::Type::MAP) return BindMapLookup(binder);
    const TypePtr element = ExpectArray(binder, 0);
    binder.Coerce(1, arrow::int64());
    return EachRow(binder, element, 2, [=](Row& row) {
      const Elements elements(row.arg(0));
      const int64_t index = row.arg(1).integer();
      if (base == 1 && index == 0) {
        Fail(ErrorKind::kRuntime, "INVALID_INDEX_OF_ZERO",
             "The index 0 is invalid. The first element has index 1.");
      }
      const int64_t at = base == 1 && index < 0 ? elements.size() + index : index - base;
      if (at >= 0 && at < elements.size()) return row.Copy(elements[at]);
      row.Reject(ErrorKind::kArrayIndex, condition,
                 "The index {} is out of bounds. The array has {} elements. Use `{}` to return "
                 "NULL instead.",
                 index, elements.size(), base == 0 ? "get" : "try_element_at");
      row.out.AppendNull();
    });
  };
}

Kernel Contains(Binder& binder) {
  UnifyWithElement(binder, 2);
  ExpectOrderableArray(binder);
  return Rows(binder, arrow::boolean(), [](Row&, Value list, Value wanted) -> std::optional<bool> {
    if (Elements(list).Find(wanted) >= 0) return true;
    return std::ranges::any_of(Elements(list).values(), &Value::null) ? std::nullopt
                                                                      : std::optional(false);
  });
}

Kernel Position(Binder& binder) {
  UnifyWithElement(binder, 2);
  ExpectOrderableArray(binder);
  return Rows(binder, arrow::int64(),
              [](Row&, Value list, Value wanted) { return Elements(list).Find(wanted) + 1; });
}

Kernel Remove(Binder& binder) {
  UnifyWithElement(binder, 2);
  ExpectOrderableArray(binder);
  return Choose(binder, binder.type(0), 2, [](Row& row) {
    Values values = ValuesOf(row.arg(0));
    values.erase(std::ranges::remove_if(
                     values, [&](Value value) { return CompareValues(value, row.arg(1)) == 0; })
                     .begin(),
                 values.end());
    return values;
  });
}

Kernel Compact(Binder& binder) {
  binder.ExpectArguments(1, 1);
  return Choose(binder, ArrayType(ExpectArray(binder, 0), false), 1, [](Row& row) {
    Values values = ValuesOf(row.arg(0));
    values.erase(std::ranges::remove_if(values, [](Value value) { return value.null(); }).begin(),
                 values.end());
    return values;
  });
}

Bind AddElement(bool at_end) {
  return [at_end](Binder& binder) {
    UnifyWithElement(binder, 2);
    return Choose(binder, ArrayType(binder.type(1)), 1, [at_end](Row& row) {
      Values values = ValuesOf(row.arg(0));
      values.insert(at_end ? values.end() : values.begin(), row.arg(1));
      return values;
    });
  };
}

Kernel Insert(Binder& binder) {
  UnifyWithElement(binder, 3);
  binder.Coerce(1, arrow::int32());
  return Choose(
      binder, ArrayType(binder.type(2)), 2, [null = NullArray(binder.type(2), 1)](Row& row) {
        Values values = ValuesOf(row.arg(0));
        const int64_t position = row.arg(1).integer();
        if (position == 0)
          Fail(ErrorKind::kRuntime, "INVALID_INDEX_OF_ZERO", "The index 0 is invalid.");
        CheckResultSize(std::abs(position), kMaxResultElements);
        const int64_t missing = std::max<int64_t>(std::abs(position) - 1 - std::ssize(values), 0);
        values.insert(position > 0 ? values.end() : values.begin(), missing, Value{null.get(), 0});
        values.insert(
            position > 0 ? values.begin() + (position - 1) : values.end() + (position + 1),
            row.arg(2));
        return values;
      });
}

enum class SetOperation : uint8_t { kUnion, kIntersect, kExcept };

Values Combine(SetOperation operation, Values values, const Values& right) {
  const size_t left_size = values.size();
  values.insert(values.end(), right.begin(), right.end());
  const Positions first = FirstEqualPositions(values);
  absl::InlinedVector<bool, 16> in_right(values.size());
  for (size_t i = left_size; i < values.size(); ++i) in_right[first[i]] = true;
  Values result;
  for (size_t i = 0; i < (operation == SetOperation::kUnion ? values.size() : left_size); ++i) {
    const bool wanted =
        operation == SetOperation::kUnion || in_right[i] == (operation == SetOperation::kIntersect);
    if (first[i] == i && wanted) result.push_back(values[i]);
  }
  return result;
}

Bind SetFunction(SetOperation operation) {
  return [operation](Binder& binder) {
    UnifyArrays(binder);
    return Choose(binder, binder.type(0), 2, [operation](Row& row) {
      return Combine(operation, ValuesOf(row.arg(0)), ValuesOf(row.arg(1)));
    });
  };
}

Kernel Distinct(Binder& binder) {
  binder.ExpectArguments(1, 1);
  ExpectOrderableArray(binder);
  return Choose(binder, binder.type(0), 1,
                [](Row& row) { return Combine(SetOperation::kUnion, ValuesOf(row.arg(0)), {}); });
}

Kernel Overlap(Binder& binder) {
  UnifyArrays(binder);
  return Rows(binder, arrow::boolean(), [](Row&, Value a, Value b) -> std::optional<bool> {
    const Values left = ValuesOf(a);
    const Values right = ValuesOf(b);
    if (!std::ranges::all_of(Combine(SetOperation::kIntersect, left, right), &Value::null))
      return true;
    const bool has_null =
        std::ranges::any_of(left, &Value::null) || std::ranges::any_of(right, &Value::null);
    return has_null && !left.empty() && !right.empty() ? std::nullopt : std::optional(false);
  });
}

Bind Sort(bool nulls_last) {
  return [nulls_last](Binder& binder) {
    binder.ExpectArguments(1, nulls_last ? 1 : 2);
    if (binder.size() == 2) binder.Coerce(1, arrow::boolean());
    ExpectOrderableArray(binder);
    return Choose(binder, binder.type(0), 2, [nulls_last, yes = BoolConstant(true)](Row& row) {
      const bool ascending =
          row.call.args.size() == 1 || CompareValues(row.arg(1), {yes.get(), 0}) == 0;
      Values values = ValuesOf(row.arg(0));
      std::ranges::sort(values, [=](Value a, Value b) {
        const bool forward = ascending && !(nulls_last && (a.null() || b.null()));
        const int order = forward ? CompareValues(a, b) : CompareValues(b, a);
        return order != 0 ? order < 0 : a.row < b.row;
      });
      return values;
    });
  };
}

// `sign` is 1 for the greatest and -1 for the least.
Bind ExtremeElement(int sign) {
  return [sign](Binder& binder) {
    binder.ExpectArguments(1, 1);
    return EachRow(binder, ExpectOrderableArray(binder), 1, [sign](Row& row) {
      std::optional<Value> best;
      for (const Value value : Elements(row.arg(0)).values()) {
        if (!value.null() && (!best || sign * CompareValues(value, *best) > 0)) best = value;
      }
      best ? row.Copy(*best) : row.out.AppendNull();
    });
  };
}

Kernel SliceArray(Binder& binder) {
  binder.ExpectArguments(3, 3);
  ExpectArray(binder, 0);
  for (const int arg : {1, 2}) binder.Coerce(arg, arrow::int32());
  return EachRow(binder, binder.type(0), 3, [](Row& row) {
    const Elements elements(row.arg(0));
    const int64_t start = row.arg(1).integer();
    const int64_t length = row.arg(2).integer();
    if (start == 0 || length < 0) {
      Fail(ErrorKind::kRuntime,
           start == 0 ? "INVALID_PARAMETER_VALUE.START" : "INVALID_PARAMETER_VALUE.LENGTH",
           "`slice` needs a start other than 0 and a length of at least 0, but got {} and {}.",
           start, length);
    }
    const int64_t first = start > 0 ? start - 1 : elements.size() + start;
    for (int64_t i = first; i >= 0 && i < std::min(first + length, elements.size()); ++i) {
      AppendElement(row, elements[i]);
    }
    row.out.EndList();
  });
}

Kernel Flatten(Binder& binder) {
  binder.ExpectArguments(1, 1);
  const TypePtr inner = ExpectArray(binder, 0);
  if (inner->id() != arrow::Type::LIST) binder.FailType(0, "ARRAY of ARRAY");
  return EachRow(binder, inner, 1, [](Row& row) {
    const Elements lists(row.arg(0));
    if (std::ranges::any_of(lists.values(), &Value::null)) return row.out.AppendNull();
    for (const Value list : lists.values()) {
      for (const Value value : Elements(list).values()) AppendElement(row, value);
    }
    row.out.EndList();
  });
}

Kernel RepeatElement(Binder& binder) {
  binder.ExpectArguments(2, 2);
  binder.Coerce(1, arrow::int32());
  return EachRow(binder, ArrayType(binder.type(0), binder.nullable(0)), 0, [](Row& row) {
    if (row.arg(1).null()) return row.out.AppendNull();
    CheckResultSize(row.arg(1).integer(), kMaxResultElements);
    for (int64_t left = row.arg(1).integer(); left > 0; --left) AppendElement(row, row.arg(0));
    row.out.EndList();
  });
}

Kernel Zip(Binder& binder) {
  Fields fields;
  for (int arg = 0; arg < binder.size(); ++arg)
    fields.push_back(arrow::field(std::to_string(arg), ExpectArray(binder, arg)));
  return EachRow(binder, ArrayType(arrow::struct_(fields), false), Binder::kMany, [](Row& row) {
    int64_t longest = 0;
    for (size_t arg = 0; arg < row.call.args.size(); ++arg)
      longest = std::max(longest, Elements(row.arg(arg)).size());
    ColumnBuilder& entries = row.out.child(0);
    for (int64_t i = 0; i < longest; ++i) {
      for (size_t arg = 0; arg < row.call.args.size(); ++arg) {
        const Elements elements(row.arg(arg));
        i < elements.size() ? entries.child(arg).AppendFrom(*elements[i].array, elements[i].row)
                            : entries.child(arg).AppendNull();
      }
      entries.EndStruct();
    }
    row.out.EndList();
  });
}

// The elements at whose places a second array, of the same length, is true.
Kernel KeepWhere(Binder& binder) {
  return EachRow(binder, binder.type(0), 2, [](Row& row) {
    const Elements elements(row.arg(0));
    const Elements flags(row.arg(1));
    for (int64_t i = 0; i < std::min(elements.size(), flags.size()); ++i) {
      if (!flags[i].null() &&
          static_cast<const arrow::BooleanArray&>(*flags[i].array).Value(flags[i].row))
        AppendElement(row, elements[i]);
    }
    row.out.EndList();
  });
}

Kernel Join(Binder& binder) {
  binder.ExpectArguments(2, 3);
  binder.Coerce(0, ArrayType(arrow::utf8()));
  for (int arg = 1; arg < binder.size(); ++arg) binder.Coerce(arg, arrow::utf8());
  return EachRow(binder, arrow::utf8(), 3, [](Row& row) {
    Text separator;
    for (const Value value : Elements(row.arg(0)).values()) {
      if (value.null() && row.call.args.size() == 2) continue;
      AppendToResult(row.text, separator, (value.null() ? row.arg(2) : value).text());
      separator = row.arg(1).text();
    }
    row.out.AppendString(row.text);
  });
}

}  // namespace

Functions ArrayFunctions() {
  const Bind subscript = Index(0, "INVALID_ARRAY_INDEX");
  const Bind element_at = Index(1, "INVALID_ARRAY_INDEX_IN_ELEMENT_AT");
  return {
      {"#keep", KeepWhere},
      {"array", Array},
      {"array_append", AddElement(true)},
      {"array_compact", Compact},
      {"array_contains", Contains},
      {"array_distinct", Distinct},
      {"array_except", SetFunction(SetOperation::kExcept)},
      {"array_insert", Insert},
      {"array_intersect", SetFunction(SetOperation::kIntersect)},
      {"array_join", Join},
      {"array_max", ExtremeElement(1)},
      {"array_min", ExtremeElement(-1)},
      {"array_position", Position},
      {"array_prepend", AddElement(false)},
      {"array_remove", Remove},
      {"array_repeat", RepeatElement},
      {"array_size", Size(false)},
      {"array_sort", Sort(true)},
      {"array_union", SetFunction(SetOperation::kUnion)},
      {"arrays_overlap", Overlap},
      {"arrays_zip", Zip},
      {"element_at", element_at},
      {"flatten", Flatten},
      {"get", Try(subscript)},
      {"get_item", subscript},
      {"size cardinality", Size(true)},
      {"slice", SliceArray},
      {"sort_array", Sort(false)},
      {"try_element_at", Try(element_at)},
  };
}

}  // namespace tailrace
