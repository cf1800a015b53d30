#include "expr/lambdas.h"

#include <arrow/type.h>

#include "expr/lambda_kernels.h"
#include "functions/rows.h"

namespace tailrace {
namespace {

using Exprs = std::vector<ExprPtr>;

// One call, and the pieces that its function is put together from.
struct Parts {
  ExprPtr Call(std::string_view function, Exprs operands) const {
    return MakeCall(function, std::move(operands), settings);
  }

  ExprPtr Expect(size_t arg, arrow::Type::type id) const {
    if (id == arrow::Type::LIST && args[arg]->type->id() == arrow::Type::NA)
      return MakeCast(args[arg], ArrayType(arrow::null()), settings);
    if (args[arg]->type->id() != id)
      FailType(id == arrow::Type::LIST ? "an array" : "a map", *args[arg]);
    return args[arg];
  }
  ExprPtr Array(size_t arg = 0) const { return Expect(arg, arrow::Type::LIST); }
  ExprPtr Map(size_t arg = 0) const { return Expect(arg, arrow::Type::MAP); }

  // Of `parameters`, the lambda must take at least the first `least`.
  ExprPtr Apply(Exprs parameters, size_t least, const TypePtr& type = nullptr,
                size_t which = 0) const {
    const Lambda& lambda = lambdas[which];
    if (lambda.arity < least || lambda.arity > parameters.size()) {
      FailAnalysis("INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
                   "The lambda of `{}` takes {} parameters, but {} are needed.", name, lambda.arity,
                   least);
    }
    parameters.resize(lambda.arity);
    const ExprPtr body = lambda.apply(parameters);
    if (!type) return body;
    if (body->type->id() != arrow::Type::NA && !SameShape(*body->type, *type))
      FailType("a lambda that gives " + SqlName(*type), *body);
    return MakeCast(body, type, settings);
  }

  ExprPtr EachElement(const TypePtr& type = nullptr) const {
    return MakeTransform(Array(),
                         {2, [&](const Exprs& parameters) { return Apply(parameters, 1, type); }});
  }

  // For an array of structs with two fields.
  ExprPtr EachPair(const ExprPtr& pairs, const TypePtr& type = nullptr) const {
    const auto field = [&](const ExprPtr& pair, int position) {
      return Call("get_field", {pair, MakeLiteral(IntConstant(position))});
    };
    return MakeTransform(pairs, {2, [&](const Exprs& parameters) {
                                   return Apply({field(parameters[0], 0), field(parameters[0], 1)},
                                                2, type);
                                 }});
  }
  ExprPtr Entries() const { return Call("map_entries", {Map()}); }

  // Null if no element gives `wanted` and some give null.
  ExprPtr AnyGives(bool wanted) const {
    return Call("array_contains",
                {EachElement(arrow::boolean()), MakeLiteral(BoolConstant(wanted))});
  }

  static bool SameShape(const arrow::DataType& a, const arrow::DataType& b) {
    if (a.num_fields() == 0 || a.id() != b.id()) return SameType(a, b);
    return std::ranges::equal(a.fields(), b.fields(), [](const auto& x, const auto& y) {
      return SameShape(*x->type(), *y->type());
    });
  }

  [[noreturn]] void FailType(const std::string& wanted, const Expr& given) const {
    FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "`{}` needs {}, not \"{}\".", name,
                 wanted, SqlName(*given.type));
  }

  std::string_view name;
  const Exprs& args;
  const std::vector<Lambda>& lambdas;
  const Settings& settings;
};

ExprPtr Aggregate(const Parts& p) {
  const ExprPtr initial = MakeCast(p.args[1], AsNullable(p.args[1]->type), p.settings);
  const ExprPtr folded =
      MakeFold(p.Array(), initial,
               {2, [&](const Exprs& parameters) { return p.Apply(parameters, 2, initial->type); }});
  if (p.lambdas.size() == 1) return folded;
  return p.Call("when", {p.Call("isnotnull", {p.args[0]}), p.Apply({folded}, 1, nullptr, 1)});
}

ExprPtr MapZipWith(const Parts& p) {
  const ExprPtr keys =
      p.Call("array_union", {p.Call("map_keys", {p.Map(0)}), p.Call("map_keys", {p.Map(1)})});
  const auto merge = [&](const Exprs& parameters) {
    const ExprPtr& key = parameters[0];
    return p.Apply(
        {key, p.Call("get_item", {p.args[0], key}), p.Call("get_item", {p.args[1], key})}, 3);
  };
  return p.Call("map_from_arrays", {keys, MakeTransform(keys, {2, merge})});
}

struct Entry {
  std::string_view name;
  size_t args;
  ExprPtr (*make)(const Parts&);
  size_t most_lambdas = 1;
};

constexpr Entry kEntries[] = {
    {"aggregate", 2, Aggregate, 2},
    {"array_sort", 1,
     [](const Parts& p) {
       return MakeSortBy(p.Array(),
                         {2, [&](const Exprs& pair) { return p.Apply(pair, 2, arrow::int32()); }});
     }},
    {"exists", 1, [](const Parts& p) { return p.AnyGives(true); }},
    {"filter", 1,
     [](const Parts& p) { return p.Call("#keep", {p.Array(), p.EachElement(arrow::boolean())}); }},
    {"forall", 1, [](const Parts& p) { return p.Call("not", {p.AnyGives(false)}); }},
    {"map_filter", 1,
     [](const Parts& p) {
       return p.Call("map_from_entries",
                     {p.Call("#keep", {p.Entries(), p.EachPair(p.Entries(), arrow::boolean())})});
     }},
    {"map_zip_with", 2, MapZipWith},
    {"reduce", 2, Aggregate, 2},
    {"transform", 1, [](const Parts& p) { return p.EachElement(); }},
    {"transform_keys", 1,
     [](const Parts& p) {
       return p.Call("map_from_arrays", {p.EachPair(p.Entries()), p.Call("map_values", p.args)});
     }},
    {"transform_values", 1,
     [](const Parts& p) {
       return p.Call("map_from_arrays", {p.Call("map_keys", p.args), p.EachPair(p.Entries())});
     }},
    {"zip_with", 2, [](const Parts& p) { return p.EachPair(p.Call("arrays_zip", p.args)); }},
};

}  // namespace

ExprPtr MakeLambdaCall(std::string_view name, const std::vector<ExprPtr>& args,
                       const std::vector<Lambda>& lambdas, const Settings& settings) {
  const Entry* entry = std::ranges::find(kEntries, name, &Entry::name);
  if (entry == std::end(kEntries))
    FailAnalysis("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "`{}` takes no lambda.",
                 name);
  if (args.size() != entry->args || lambdas.size() > entry->most_lambdas) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` takes {} values before its lambda.",
                 name, entry->args);
  }
  return entry->make({name, args, lambdas, settings});
}

std::vector<std::string_view> LambdaFunctionNames() {
  std::vector<std::string_view> names;
  for (const Entry& entry : kEntries) names.push_back(entry.name);
  return names;
}

}  // namespace tailrace
