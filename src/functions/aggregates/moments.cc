// Variance and its relatives, from central moments merged by the pairwise formulas, which lose no
// precision when the mean is large.
#include <cmath>

#include <arrow/type.h>

#include "functions/aggregates/families.h"

namespace tailrace::aggregates {
namespace {

using Result = std::optional<double>;

struct Central {
  double n, mean, m2, m3, m4;

  static Central Of(double value) { return {1, value, std::isfinite(value) ? 0 : NAN, 0, 0}; }
  void Merge(const Central& b) {
    if (b.n == 0) return;
    const Central a = *this;
    n = a.n + b.n;
    const double delta = b.mean - a.mean;
    const double step = delta / n;
    const double cross = delta * step * a.n * b.n;
    mean = a.mean + step * b.n;
    m2 = a.m2 + b.m2 + cross;
    m3 = a.m3 + b.m3 + cross * step * (a.n - b.n) + 3 * step * (a.n * b.m2 - b.n * a.m2);
    m4 = a.m4 + b.m4 + cross * step * step * (a.n * a.n - a.n * b.n + b.n * b.n) +
         6 * step * step * (a.n * a.n * b.m2 + b.n * b.n * a.m2) +
         4 * step * (a.n * b.m3 - b.n * a.m3);
  }
};

struct Paired {
  Central x, y;
  double comoment;

  void Merge(const Paired& other) {
    if (other.x.n == 0) return;
    const double weight = x.n * other.x.n / (x.n + other.x.n);
    comoment += other.comoment + (other.x.mean - x.mean) * (other.y.mean - y.mean) * weight;
    x.Merge(other.x);
    y.Merge(other.y);
  }
};

template <typename State>
class Statistic : public PlainAccumulator<State> {
 public:
  Statistic(const AggregateSignature& signature, Result (*result)(const State&))
      : PlainAccumulator<State>(std::vector(signature.types.size(), arrow::float64()),
                                arrow::float64()),
        result_(result) {
    for (int i = 0; i < signature.types.size(); ++i) RequireNumber(signature, i);
  }

  void Update(const Cells& cells, std::span<const ArrayPtr> args, Arena&) const override {
    if constexpr (!std::is_same_v<State, Paired>) {
      this->template UpdateFrom<double>(cells, args);
    } else {
      const auto* x = args[0]->data()->GetValues<double>(1);
      const auto* y = args[1]->data()->GetValues<double>(1);
      ForEachValidRow(args, cells.size(), [&](int64_t row) {
        cells.fixed<Paired>(row).Merge({Central::Of(x[row]), Central::Of(y[row]), 0});
      });
    }
  }
  ArrayPtr Finish(const Cells& cells) const override {
    return this->template FinishAs<double>(cells, result_);
  }

 private:
  Result (*result_)(const State&);
};

Result Ratio(double dividend, double divisor) {
  return divisor <= 0 ? Result() : dividend / divisor;
}
Result Root(Result value) { return value ? std::sqrt(*value) : Result(); }

Result VarPop(const Central& s) { return Ratio(s.m2, s.n); }
Result VarSamp(const Central& s) { return Ratio(s.m2, s.n - 1); }
Result StddevPop(const Central& s) { return Root(VarPop(s)); }
Result StddevSamp(const Central& s) { return Root(VarSamp(s)); }
Result Skewness(const Central& s) {
  return Ratio(std::sqrt(s.n) * s.m3, std::sqrt(s.m2 * s.m2 * s.m2));
}
Result Kurtosis(const Central& s) {
  return Ratio(s.n * s.m4, s.m2 * s.m2).transform([](double ratio) { return ratio - 3; });
}
Result CovarPop(const Paired& s) { return Ratio(s.comoment, s.x.n); }
Result CovarSamp(const Paired& s) { return Ratio(s.comoment, s.x.n - 1); }
Result Corr(const Paired& s) { return Ratio(s.comoment, std::sqrt(s.x.m2 * s.y.m2)); }

// The regression functions take the dependent value first, so here `x` depends on `y`.
Result IfAny(const Paired& s, double value) { return s.x.n == 0 ? Result() : value; }
Result Slope(const Paired& s) { return Ratio(s.comoment, s.y.m2); }
Result Intercept(const Paired& s) {
  return Slope(s).transform([&](double slope) { return s.x.mean - (slope * s.y.mean); });
}
Result Determination(const Paired& s) {
  return s.x.m2 == 0 && s.y.m2 != 0 ? 1 : Ratio(s.comoment * s.comoment, s.x.m2 * s.y.m2);
}

struct Product {
  double value, present;

  static Product Of(double value) { return {value, 1}; }
  void Merge(const Product& other) {
    if (other.present != 0) *this = Of(present == 0 ? other.value : value * other.value);
  }
};

template <typename State, Result (*kResult)(const State&)>
AccumulatorPtr Of(const AggregateSignature& signature) {
  return std::make_shared<Statistic<State>>(signature, kResult);
}

}  // namespace

std::vector<Entry> Moments() {
  return {
      {"corr", 2, 2, Of<Paired, Corr>},
      {"covar_pop", 2, 2, Of<Paired, CovarPop>},
      {"covar_samp", 2, 2, Of<Paired, CovarSamp>},
      {"kurtosis", 1, 1, Of<Central, Kurtosis>},
      {"product", 1, 1,
       Of<Product, [](const Product& s) { return s.present == 0 ? Result() : s.value; }>},
      {"regr_avgx", 2, 2, Of<Paired, [](const Paired& s) { return IfAny(s, s.y.mean); }>},
      {"regr_avgy", 2, 2, Of<Paired, [](const Paired& s) { return IfAny(s, s.x.mean); }>},
      {"regr_intercept", 2, 2, Of<Paired, Intercept>},
      {"regr_r2", 2, 2, Of<Paired, Determination>},
      {"regr_slope", 2, 2, Of<Paired, Slope>},
      {"regr_sxx", 2, 2, Of<Paired, [](const Paired& s) { return IfAny(s, s.y.m2); }>},
      {"regr_sxy", 2, 2, Of<Paired, [](const Paired& s) { return IfAny(s, s.comoment); }>},
      {"regr_syy", 2, 2, Of<Paired, [](const Paired& s) { return IfAny(s, s.x.m2); }>},
      {"skewness", 1, 1, Of<Central, Skewness>},
      {"std", 1, 1, Of<Central, StddevSamp>},
      {"stddev", 1, 1, Of<Central, StddevSamp>},
      {"stddev_pop", 1, 1, Of<Central, StddevPop>},
      {"stddev_samp", 1, 1, Of<Central, StddevSamp>},
      {"var_pop", 1, 1, Of<Central, VarPop>},
      {"var_samp", 1, 1, Of<Central, VarSamp>},
      {"variance", 1, 1, Of<Central, VarSamp>},
  };
}

}  // namespace tailrace::aggregates
