// The DataFrame calls that are shorthands for others: na, stat, sample, unpivot and their like.

#include <cmath>

#include <arrow/type.h>

#include "connect/data.h"
#include "connect/translator.h"
#include "plan/reshape.h"
#include "sql/parser.h"

namespace tailrace::connect {
namespace {

using ast::MakeCallOf;
using ast::MakeExpr;
using ast::MakeRelation;
using ast::RelationPtr;

ast::ExprPtr Real(double value) { return MakeExpr(ast::Literal{DoubleConstant(value)}); }
ast::ExprPtr Named(const std::string& name) {
  return MakeExpr(ast::Column{sql::ParseColumnName(name)});
}
ast::ExprPtr AsReal(const std::string& name) {
  return MakeExpr(ast::Cast{Named(name), arrow::float64()});
}

RelationPtr OneValue(RelationPtr input, ast::ExprPtr value) {
  return MakeRelation(ast::Select{std::move(input), {std::move(value)}});
}

RelationPtr Quantiles(RelationPtr input, const pb::StatApproxQuantile& call) {
  ast::Exprs fractions;
  for (const double fraction : call.probabilities()) fractions.push_back(Real(fraction));
  const ast::ExprPtr accuracy = Real(std::ceil(1 / std::max(call.relative_error(), 1e-15)));
  ast::Exprs lists;
  for (const std::string& name : call.cols()) {
    const ast::ExprPtr value = MakeCallOf("nullif", {AsReal(name), Real(NAN)});
    lists.push_back(MakeCallOf(
        "coalesce",
        {MakeCallOf("percentile_approx", {value, MakeCallOf("array", fractions), accuracy}),
         MakeCallOf("array", {})}));
  }
  return OneValue(std::move(input), MakeCallOf("array", lists));
}

RelationPtr Crosstab(RelationPtr input, const pb::StatCrosstab& call) {
  const auto label = [](const std::string& name) {
    return MakeCallOf("coalesce",
                      {MakeExpr(ast::Cast{Named(name), arrow::utf8()}), ast::MakeText("null")});
  };
  plan::PivotSpec pivot{.column = label(call.col2()),
                        .aggregates = {MakeCallOf("count", {Long(1)})}};
  pivot.group_by = {MakeExpr(ast::Alias{label(call.col1()), {call.col1() + "_" + call.col2()}})};
  return plan::FillNulls(plan::Pivot(std::move(input), std::move(pivot)), {}, {Long(0)});
}

RelationPtr Sample(RelationPtr input, int64_t seed, const ast::ExprPtr& from,
                   const ast::ExprPtr& to) {
  constexpr const char* kDraw = "#draw";
  const RelationPtr drawn = MakeRelation(
      ast::WithColumns{std::move(input), {ast::Alias{MakeCallOf("rand", {Long(seed)}), {kDraw}}}});
  const ast::ExprPtr chosen = MakeCallOf(
      "and", {MakeCallOf(">=", {Named(kDraw), from}), MakeCallOf("<", {Named(kDraw), to})});
  return MakeRelation(ast::Drop{MakeRelation(ast::Filter{drawn, chosen}), {kDraw}});
}

}  // namespace

RelationPtr Translator::Reshaping(const pb::Relation& relation) {
  const auto input = [&](const auto& message) { return Translate(message.input()); };
  using enum pb::Relation::RelTypeCase;
  switch (relation.rel_type_case()) {
    case kFillNa: {
      ast::Exprs values;
      for (const auto& value : relation.fill_na().values())
        values.push_back(FromProto(value, settings_));
      return plan::FillNulls(input(relation.fill_na()), Strings(relation.fill_na().cols()), values);
    }
    case kDropNa: {
      const pb::NADrop& drop = relation.drop_na();
      return plan::DropNulls(
          input(drop), Strings(drop.cols()),
          drop.has_min_non_nulls() ? std::optional(drop.min_non_nulls()) : std::nullopt);
    }
    case kReplace: {
      std::vector<std::pair<ast::ExprPtr, ast::ExprPtr>> pairs;
      for (const auto& pair : relation.replace().replacements())
        pairs.emplace_back(FromProto(pair.old_value(), settings_),
                           FromProto(pair.new_value(), settings_));
      return plan::ReplaceValues(input(relation.replace()), Strings(relation.replace().cols()),
                                 pairs);
    }
    case kUnpivot: {
      const pb::Unpivot& unpivot = relation.unpivot();
      return plan::Unpivot(
          input(unpivot),
          {Translate(unpivot.ids()),
           unpivot.has_values() ? std::optional(Translate(unpivot.values().values()))
                                : std::nullopt,
           unpivot.variable_column_name(), unpivot.value_column_name()});
    }
    case kToSchema:
      return plan::ToSchema(input(relation.to_schema()),
                            FromProto(relation.to_schema().schema())->fields());
    case kDescribe:
      return plan::Summarize(input(relation.describe()), Strings(relation.describe().cols()),
                             {"count", "mean", "stddev", "min", "max"});
    case kSummary: {
      std::vector<std::string> statistics = Strings(relation.summary().statistics());
      if (statistics.empty())
        statistics = {"count", "mean", "stddev", "min", "25%", "50%", "75%", "max"};
      return plan::Summarize(input(relation.summary()), {}, statistics);
    }
    case kCov:
    case kCorr: {
      // Unlike the functions of those names, these count a null as 0.
      const auto statistic = [&](const auto& call, const char* name, double otherwise) {
        const auto value = [](const std::string& column) {
          return MakeCallOf("coalesce", {AsReal(column), Real(0)});
        };
        return OneValue(
            input(call),
            MakeCallOf("coalesce", {MakeCallOf(name, {value(call.col1()), value(call.col2())}),
                                    Real(otherwise)}));
      };
      return relation.has_cov() ? statistic(relation.cov(), "covar_samp", 0)
                                : statistic(relation.corr(), "corr", NAN);
    }
    case kApproxQuantile:
      return Quantiles(input(relation.approx_quantile()), relation.approx_quantile());
    case kCrosstab:
      return Crosstab(input(relation.crosstab()), relation.crosstab());
    case kSample: {
      const pb::Sample& sample = relation.sample();
      if (sample.with_replacement()) Refuse("sampling with replacement");
      return Sample(input(sample), sample.seed(), Real(sample.lower_bound()),
                    Real(sample.upper_bound()));
    }
    case kSampleBy: {
      const pb::StatSampleBy& sample = relation.sample_by();
      ast::Exprs branches{MakeExpr(ast::Literal{BoolConstant(false)}), Real(0)};
      for (const auto& share : sample.fractions()) {
        branches.insert(
            branches.end(),
            {MakeCallOf("<=>", {Translate(sample.col()), FromProto(share.stratum(), settings_)}),
             Real(share.fraction())});
      }
      return Sample(input(sample), sample.seed(), Real(0), MakeCallOf("when", branches));
    }
    case kTail: {
      const BatchResult all = Run(input(relation.tail()));
      int64_t rows = 0;
      for (const Chunk& chunk : all.chunks) rows += chunk.rows;
      return MakeRelation(ast::Limit{MakeRelation(ast::LocalData{all.fields, all.chunks}), nullptr,
                                     Long(std::max<int64_t>(rows - relation.tail().limit(), 0))});
    }
    default:
      return nullptr;
  }
}

}  // namespace tailrace::connect
