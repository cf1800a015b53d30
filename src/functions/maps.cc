// Building maps and reading them.
#include <absl/strings/match.h>
#include <arrow/array/util.h>

#include "functions/elements.h"
#include "functions/registry.h"
#include "functions/split.h"
#include "types/coercion.h"
#include "types/compare.h"
#include "types/text.h"

namespace tailrace {
namespace {

struct Entries {
  void Add(Elements new_keys, Elements new_values) {
    AppendValues(new_keys, keys);
    AppendValues(new_values, values);
  }
  Values keys;
  Values values;
};

void AppendMap(Row& row, Entries& entries, bool last_wins) {
  const Positions first = FirstEqualPositions(entries.keys);
  for (size_t i = 0; i < first.size(); ++i) {
    const Value key = entries.keys[i];
    if (key.null()) Fail(ErrorKind::kRuntime, "NULL_MAP_KEY", "Cannot use null as map key.");
    if (first[i] != i && !last_wins) {
      AppendText(*key.array, key.row, row.zone, TextStyle::kCast, row.text);
      Fail(
          ErrorKind::kRuntime, "DUPLICATED_MAP_KEY",
          "Duplicate map key {} was found. Set spark.sql.mapKeyDedupPolicy to LAST_WIN to keep the "
          "last value.",
          row.text);
    }
    entries.values[first[i]] = entries.values[i];
  }
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i] != i) continue;
    AppendElement(row, entries.keys[i]);
    row.out.child(1).AppendFrom(*entries.values[i].array, entries.values[i].row);
  }
  row.out.EndList();
}

bool LastKeyWins(const Binder& binder) {
  return absl::EqualsIgnoreCase(binder.settings.conf.Get("spark.sql.mapKeyDedupPolicy", ""),
                                "LAST_WIN");
}

// `collect` returns false for a null map.
Kernel BuildMap(const Binder& binder, const TypePtr& type, int strict,
                bool (*collect)(Row&, Entries&)) {
  if (!IsOrderable(*type->field(0)->type()->field(0)->type())) {
    binder.FailTypes("INVALID_MAP_KEY_TYPE", "the key of a map cannot contain a map");
  }
  const bool last_wins = LastKeyWins(binder);
  return EachRow(binder, type, strict, [=](Row& row) {
    Entries entries;
    collect(row, entries) ? AppendMap(row, entries, last_wins) : row.out.AppendNull();
  });
}

Kernel Map(Binder& binder) {
  binder.ExpectArguments(binder.size() + (binder.size() % 2), Binder::kMany);
  const TypePtr key = binder.Unify(0, 2);
  const TypePtr value = binder.Unify(1, 2);
  bool contains_null = false;
  for (int arg = 1; arg < binder.size(); arg += 2) contains_null |= binder.nullable(arg);
  Kernel kernel =
      BuildMap(binder, MapType(key, value, contains_null), 0, [](Row& row, Entries& entries) {
        for (size_t arg = 0; arg < row.call.args.size(); ++arg) {
          (arg % 2 == 0 ? entries.keys : entries.values).push_back(row.arg(arg));
        }
        return true;
      });
  kernel.nullable = false;
  return kernel;
}

Kernel MapConcat(Binder& binder) {
  binder.ExpectArguments(1, Binder::kMany);
  const TypePtr type = binder.Unify();
  ExpectMap(binder, 0);
  return BuildMap(binder, type, Binder::kMany, [](Row& row, Entries& entries) {
    for (size_t arg = 0; arg < row.call.args.size(); ++arg) {
      const Elements map(row.arg(arg));
      entries.Add(map.Field(0), map.Field(1));
    }
    return true;
  });
}

Kernel MapFromArrays(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const TypePtr key = ExpectArray(binder, 0);
  return BuildMap(binder, MapType(key, ExpectArray(binder, 1)), 2, [](Row& row, Entries& entries) {
    entries.Add(Elements(row.arg(0)), Elements(row.arg(1)));
    if (entries.keys.size() == entries.values.size()) return true;
    Fail(ErrorKind::kRuntime, "_LEGACY_ERROR_TEMP_2128",
         "The key array and value array of a map must have the same length.");
  });
}

Kernel MapFromEntries(Binder& binder) {
  binder.ExpectArguments(1, 1);
  const TypePtr entry = ExpectArray(binder, 0);
  if (entry->id() != arrow::Type::STRUCT || entry->num_fields() != 2)
    binder.FailType(0, "ARRAY of pair STRUCT");
  return BuildMap(binder, MapType(entry->field(0)->type(), entry->field(1)->type()), 1,
                  [](Row& row, Entries& entries) {
                    const Elements pairs(row.arg(0));
                    entries.Add(pairs.Field(0), pairs.Field(1));
                    return std::ranges::none_of(pairs.values(), &Value::null);
                  });
}

Kernel StringToMap(Binder& binder) {
  binder.ExpectArguments(1, 3);
  if (binder.size() == 1) binder.AddArgument(StringConstant(","));
  if (binder.size() == 2) binder.AddArgument(StringConstant(":"));
  for (const int arg : {0, 1, 2}) binder.Coerce(arg, arrow::utf8());
  return Rows(binder, MapType(arrow::utf8(), arrow::utf8()),
              [last_wins = LastKeyWins(binder)](Row& row, Text text, Text between, Text within) {
                std::vector<Text> pairs;
                SplitByPattern(text, between, -1, [&](Text pair) { pairs.push_back(pair); });
                ColumnBuilder halves(arrow::utf8());
                for (const Text pair : pairs) {
                  SplitByPattern(pair, within, 2, [&](Text half) { halves.AppendString(half); });
                  if (halves.rows() % 2 == 1) halves.AppendNull();
                }
                const ArrayPtr strings = halves.Finish();
                Entries entries;
                for (int64_t i = 0; i < strings->length(); ++i) {
                  (i % 2 == 0 ? entries.keys : entries.values).push_back({strings.get(), i});
                }
                AppendMap(row, entries, last_wins);
              });
}

// An array that shares the map's buffers: its keys (0), its values (1) or its entries (-1).
Bind MapPart(int part) {
  return [part](Binder& binder) {
    binder.ExpectArguments(1, 1);
    const Fields& entry = ExpectMap(binder, 0);
    const TypePtr type =
        part < 0 ? ArrayType(arrow::struct_(entry), false) : ArrayType(entry[part]->type());
    return Kernel{type, binder.nullable(0), [=](const Call& call) {
                    const auto data = call.args[0]->data()->Copy();
                    data->type = type;
                    if (part >= 0)
                      data->child_data[0] =
                          StructField(arrow::MakeArray(data->child_data[0]), part)->data();
                    return arrow::MakeArray(data);
                  }};
  };
}

// Brings a map's keys and the second argument to one type, and returns the values' type.
TypePtr CoerceKey(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const Fields entry = ExpectMap(binder, 0);
  TypePtr key = entry[0]->type();
  if (key->id() == arrow::Type::NA || (IsNumeric(*key) && IsNumeric(*binder.type(1)))) {
    key = CommonType(std::array{key, binder.type(1)}, binder.settings.ansi);
    binder.Cast(0, MapType(key, entry[1]->type(), entry[1]->nullable()));
  }
  binder.Coerce(1, key);
  return entry[1]->type();
}

Kernel MapContainsKey(Binder& binder) {
  CoerceKey(binder);
  return Rows(binder, arrow::boolean(),
              [](Row&, Value map, Value key) { return Elements(map).Field(0).Find(key) >= 0; });
}

}  // namespace

Kernel BindMapLookup(Binder& binder) {
  return EachRow(binder, CoerceKey(binder), 2, [](Row& row) {
    const Elements map(row.arg(0));
    const int64_t found = map.Field(0).Find(row.arg(1));
    found < 0 ? row.out.AppendNull() : row.Copy(map.Field(1)[found]);
  });
}

Functions MapFunctions() {
  return {
      {"map create_map", Map},
      {"map_concat", MapConcat},
      {"map_contains_key", MapContainsKey},
      {"map_entries", MapPart(-1)},
      {"map_from_arrays", MapFromArrays},
      {"map_from_entries", MapFromEntries},
      {"map_keys", MapPart(0)},
      {"map_values", MapPart(1)},
      {"str_to_map", StringToMap},
  };
}

}  // namespace tailrace
