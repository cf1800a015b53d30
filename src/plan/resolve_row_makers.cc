// The calls that change the number of rows: time windows and generators.
#include <array>

#include <arrow/array/array_primitive.h>
#include <arrow/type.h>

#include "base/clock.h"
#include "base/error.h"
#include "plan/resolver.h"
#include "types/text.h"

namespace tailrace::plan {
namespace {

constexpr int64_t kMaxWindowsPerRow = 100'000;
// Far enough from overflow that sums of times and spans are safe.
constexpr int64_t kMaxSpanDays = 1'000'000;

WindowSpec ResolveSpec(const std::vector<Resolved>& args) {
  WindowSpec spec;
  spec.size = SpanMicros(args[1].expr, "The window's duration", false);
  spec.slide = args.size() > 2 ? SpanMicros(args[2].expr, "The window's slide", false) : spec.size;
  if (args.size() > 3) spec.offset = SpanMicros(args[3].expr, "The window's start time", false);
  if (spec.size <= 0 || spec.slide <= 0) {
    FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                 "A window's duration and slide must be above zero.");
  }
  if (spec.slide > spec.size || std::abs(spec.offset) >= spec.slide) {
    FailAnalysis("DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION",
                 "A window's slide must be at most its duration, and above its start time.");
  }
  if (spec.size / spec.slide > kMaxWindowsPerRow) {
    FailAnalysis("TOO_MANY_WINDOWS", "Each row would be in {} windows. The limit is {}.",
                 spec.size / spec.slide, kMaxWindowsPerRow);
  }
  return spec;
}

}  // namespace

int64_t SpanMicros(const ExprPtr& span, std::string_view what, bool allow_months) {
  const ArrayPtr value = ConstantValue(span);
  if (!value || value->IsNull(0)) {
    FailAnalysis("NON_FOLDABLE_ARGUMENT", "{} must be a constant, and not null.", what);
  }
  std::optional<CalendarInterval> interval;
  if (value->type_id() == arrow::Type::STRING) {
    interval = ParseCalendarInterval(StringAt(*value, 0));
  } else if (value->type_id() == arrow::Type::INTERVAL_MONTHS) {
    interval = {.months = static_cast<int32_t>(IntegerAt(*value, 0))};
  } else if (value->type_id() == arrow::Type::DURATION || IsIntegral(*value->type())) {
    interval = {.micros = IntegerAt(*value, 0)};
  } else if (value->type_id() == arrow::Type::INTERVAL_MONTH_DAY_NANO) {
    const auto parts = static_cast<const arrow::MonthDayNanoIntervalArray&>(*value).Value(0);
    interval = {parts.months, parts.days, parts.nanoseconds / 1000};
  }
  if (!interval) {
    FailAnalysis("CANNOT_PARSE_INTERVAL", "{} is not an interval such as '10 minutes': {}.", what,
                 ToString(*span));
  }
  if (interval->months != 0 && !allow_months) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_INTERVAL_WITH_MONTHS",
         "{} cannot count months or years, since they differ in length.", what);
  }
  const int64_t days = interval->months * int64_t{31} + interval->days;
  if (std::abs(days) + std::abs(interval->micros / kMicrosPerDay) > kMaxSpanDays) {
    FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "{} is over the limit of {} days.", what,
                 kMaxSpanDays);
  }
  return days * kMicrosPerDay + interval->micros;
}

Resolved Resolver::ResolveTimeWindow(const ast::Call& call) {
  const bool is_session = call.name == "session_window";
  const std::vector<Resolved> args = ResolveArgs(call.args);
  if (args.size() < 2 || args.size() > (is_session ? 2 : 4)) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` cannot take {} arguments.", call.name,
                 args.size());
  }
  TimeWindow window{.time = args[0].expr};
  const arrow::Type::type given = window.time->type->id();
  if (given == arrow::Type::STRUCT) {
    window.time = MakeCall("window_time", {window.time}, settings_);
  } else if (given == arrow::Type::STRING || given == arrow::Type::DATE32) {
    window.time = MakeCast(window.time, TimestampType(), settings_);
  } else if (given != arrow::Type::TIMESTAMP) {
    FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                 "`{}` needs a timestamp, but \"{}\" has the type \"{}\".", call.name, args[0].text,
                 SqlName(*window.time->type));
  }
  if (is_session) {
    ExprPtr gap = args[1].expr;
    if (gap->type->id() == arrow::Type::STRING) {
      if (ConstantValue(gap)) SpanMicros(gap, "The session's gap", true);
      gap = MakeCast(gap, arrow::month_day_nano_interval(), settings_);
    }
    window.session_end =
        MakeCast(MakeCall("+", {window.time, gap}, settings_), window.time->type, settings_);
  } else {
    window.spec = ResolveSpec(args);
  }

  if (!window_) {
    const TypePtr& time = window.time->type;
    const TypePtr type = arrow::struct_({arrow::field("start", time), arrow::field("end", time)});
    window.window = {NewColumnId(), call.name, type, false, args[0].delay_micros, is_session};
    window_ = window;
    scope_.Apply(window);
    scope_.Hide({{window.window}}, false);
  } else if (window.spec != window_->spec || !SameExpr(*window.time, *window_->time) ||
             (is_session && !SameExpr(*window.session_end, *window_->session_end))) {
    FailAnalysis("MULTIPLE_TIME_WINDOWS",
                 "One select or grouping can use only one time or session window.");
  }
  return Resolved::Of({window_->window});
}

bool IsGenerator(std::string_view name) {
  if (name.ends_with("_outer")) name.remove_suffix(std::string_view("_outer").size());
  return name == "explode" || name == "posexplode" || name == "inline" ||
         name == "variant_explode" || name == "stack" || name == "json_tuple";
}

NamedColumns Resolver::ResolveGenerator(const ast::Call& call, bool outer,
                                        const std::vector<std::string>& names) {
  const std::vector<ExprPtr> args = Each(ResolveArgs(call.args), &Resolved::expr);
  // These make an array of their rows first.
  const bool builds_rows = !call.name.contains("explode") ? !call.name.starts_with("inline")
                                                          : call.name.starts_with("variant");
  if (!builds_rows && args.size() != 1) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` takes one argument.", call.name);
  }
  const bool is_inline = builds_rows || call.name.starts_with("inline");
  Generate generate{
      .collection = builds_rows ? MakeCall("#" + call.name.substr(0, call.name.find("_outer")),
                                           args, settings_)
                                : args[0],
      .outer = outer || call.name.ends_with("_outer"),
      .position = call.name.starts_with("pos") || call.name.starts_with("variant")};
  const arrow::DataType& type = *generate.collection->type;
  const bool is_list = type.id() == arrow::Type::LIST;
  if (is_inline ? !is_list || type.field(0)->type()->id() != arrow::Type::STRUCT
                : !is_list && type.id() != arrow::Type::MAP) {
    FailAnalysis("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "`{}` needs {}, not \"{}\".", call.name,
                 is_inline ? "an array of structs" : "an array or a map", SqlName(type));
  }
  const FieldPtr& element = type.field(0);
  generate.flatten = is_inline || !is_list;
  if (generate.position) {
    generate.columns.push_back({NewColumnId(), "pos", arrow::int32(), generate.outer});
  }
  for (const FieldPtr& field :
       generate.flatten ? element->type()->fields() : Fields{element->WithName("col")}) {
    generate.columns.push_back({NewColumnId(), field->name(), field->type(),
                                generate.outer || element->nullable() || field->nullable()});
  }
  if (!names.empty() && names.size() != generate.columns.size()) {
    FailAnalysis("UDTF_ALIAS_NUMBER_MISMATCH", "`{}` gives {} columns, but {} names were given.",
                 call.name, generate.columns.size(), names.size());
  }
  for (size_t i = 0; i < names.size(); ++i) generate.columns[i].name = names[i];
  has_generator = true;
  scope_.Apply(generate);
  return Scope(nullptr, generate.columns).columns;
}

}  // namespace tailrace::plan
