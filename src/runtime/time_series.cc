#include "runtime/time_series.h"

#include <algorithm>

namespace tailrace {
namespace {

std::optional<double> PerSecond(int64_t rows, int64_t micros) {
  if (micros <= 0) return std::nullopt;
  return static_cast<double>(rows) * kMicrosPerSecond / static_cast<double>(micros);
}

}  // namespace

void Tally::Add(const Tally& other) {
  for (const auto sum : {&Tally::batches, &Tally::input_rows, &Tally::output_rows,
                         &Tally::arrived_rows, &Tally::elapsed, &Tally::busy, &Tally::late_rows,
                         &Tally::null_time_rows, &Tally::malformed_rows, &Tally::future_rows})
    this->*sum += other.*sum;
  for (size_t i = 0; i < phases.size(); ++i) phases[i] += other.phases[i];

  longest_batch = std::max(longest_batch, other.longest_batch);
  for (const auto level : {&Tally::watermark_lag, &Tally::state_rows, &Tally::state_bytes})
    this->*level = std::max(this->*level, other.*level);
  for (size_t i = 0; i < backlog.size(); ++i) backlog[i] = std::max(backlog[i], other.backlog[i]);
}

std::optional<double> Tally::InputRate() const { return PerSecond(arrived_rows, elapsed); }

std::optional<double> Tally::ProcessRate() const { return PerSecond(input_rows, busy); }

void TimeSeries::Add(int64_t time, const Tally& tally) {
  for (auto& [step, reach, points] : tiers_) {
    // If the clock has been set back, the latest point takes what comes until it has caught up.
    if (points.empty() || time >= points.back().time + step) {
      points.push_back({FloorDivide(time, step) * step});
      while (points.front().time + step <= time - reach) points.pop_front();
    }
    points.back().tally.Add(tally);
  }
}

TimeSeries::Excerpt TimeSeries::Last(int64_t span, int64_t now) const {
  const Tier& tier = *std::find_if(tiers_.begin(), tiers_.end() - 1,
                                   [&](const Tier& finer) { return finer.reach >= span; });
  const auto first =
      std::ranges::upper_bound(tier.points, now - span - tier.step, {}, &Point::time);
  return {tier.step, std::vector<Point>(first, tier.points.end())};
}

}  // namespace tailrace
