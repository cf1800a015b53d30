#include "expr/expr.h"

#include <random>

#include <arrow/array/array_base.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "expr/evaluator.h"
#include "types/column_builder.h"
#include "types/ddl.h"
#include "types/text.h"

namespace tailrace {
namespace {

const Settings kSettings;

ExprPtr S(std::string_view text) { return MakeLiteral(StringConstant(text)); }
ExprPtr I(int value) { return MakeLiteral(IntegerConstant(value, arrow::int32())); }
ExprPtr As(std::string_view text, std::string_view type) {
  return MakeCast(S(text), ParseSchemaOrType(type), kSettings);
}
ExprPtr F(std::string_view name, std::vector<ExprPtr> args) {
  return MakeCall(name, std::move(args), kSettings);
}
ExprPtr Json(std::string_view text, std::string_view schema) {
  return F("from_json", {S(text), S(schema)});
}

// The value as text, or the error's class.
std::string Answer(const ExprPtr& expr) {
  try {
    std::string text;
    AppendText(*ConstantValue(expr), 0, kSettings.zone, TextStyle::kCast, text);
    return text;
  } catch (const Error& error) {
    return error.condition();
  }
}

TEST(Expr, GivesSparksAnswers) {
  const std::pair<ExprPtr, std::string_view> cases[] = {
      {As("1e7", "double"), "1.0E7"},
      {As("12.9", "int"), "CAST_INVALID_INPUT"},
      {As("2024-03-05 10:20:30+05:30", "timestamp"), "2024-03-05 04:50:30"},
      {F("+", {I(INT32_MAX), I(1)}), "ARITHMETIC_OVERFLOW"},
      {F("try_add", {I(INT32_MAX), I(1)}), "null"},
      {F("/", {As("19.99", "decimal(10,2)"), I(3)}), "6.663333"},
      {F("*", {As("1.0000000005", "decimal(38,10)"), As("1.5", "decimal(2,1)")}), "1.50000000"},
      {F("-", {As("2024-02-29", "date"), As("2024-01-31", "date")}), "INTERVAL '29' DAY"},
      {F("in", {I(2), I(3), I(2)}), "true"},
      {F("coalesce", {F("nullif", {I(1), I(1)}), I(5)}), "5"},
      {F("sort_array", {F("array", {I(3), I(1)})}), "[1, 3]"},
      {F("map", {I(1), I(2), I(1), I(3)}), "DUPLICATED_MAP_KEY"},
      {F("round", {As("1.005", "double"), I(2)}), "1.01"},
      {F("bround", {I(125), I(-1)}), "120"},
      {F("upper", {S("straße")}), "STRASSE"},
      {F("md5", {S("x")}), "9dd4e461268c8034f5c8564e155c67a6"},
      {F("lower", {S("ΟΔΟΣ")}), "οδος"},
      {F("substring", {S("streaming"), I(-12), I(5)}), "st"},
      {F("like", {S("a.b\n"), S("a.%")}), "true"},
      {F("split", {S("a,,c,"), S(",")}), "[a, , c, ]"},
      {F("regexp_replace", {S("k=v"), S("(.)=(.)"), S("$2:$1")}), "v:k"},
      {F("regexp_replace", {S("abab"), S("^a"), S("x"), I(3)}), "abxb"},
      {F("to_timestamp", {S("20240305 1:30 PM"), S("yyyyMMdd h:mm a")}), "2024-03-05 13:30:00"},
      {F("date_trunc", {S("WEEK"), S("2024-02-29 13:05:09")}), "2024-02-26 00:00:00"},
      {F("floor", {As("1.256", "double"), I(1)}), "1.2"},
      {F(">>>", {As("-8", "tinyint"), I(1)}), "2147483644"},
      {F("hash", {S("x"), MakeLiteral(NullArray(arrow::null(), 1))}), "-80340190"},
      {F("initcap", {S("ßa éÉ")}), "Ssa Éé"},
      {F("btrim", {S("éaéé"), S("é")}), "a"},
      {F("decode", {F("unhex", {S("FFFE6100")}), S("utf-16")}), "a"},
      {F("decode", {F("unhex", {S("FF")}), S("UTF-8")}), "MALFORMED_CHARACTER_CODING"},
      {F("extract", {S("MINUTE"), As("-1 02:03", "interval day to minute")}), "-3"},
      {F("timestampdiff", {S("MONTH"), S("2020-02-01 10:00"), S("2020-01-01 11:00")}), "0"},
      {F("timestampdiff", {S("MONTH"), S("2020-01-31 10:00"), S("2020-03-01 09:00")}), "0"},
      {F("cbrt", {I(27)}), "3.0"},
      {As("bad", "interval"), "null"},
      {F("get_json_object", {S("[[1,2],[3],4]"), S("$[*][*]")}), "[1,2,3,4]"},
      {F("get_json_object", {S(R"({"a,":["]\""],"b":"\u00e9\n"})"), S("$.b")}), "é\n"},
      {Json(R"({"a":["\u00e9😀"]})", "a STRING"), R"({["é\uD83D\uDE00"]})"},
      {Json(R"({"b":"y","a":2,"z":[1,{}]} tail)", "a INT, b STRING"), "{2, y}"},
      {Json(R"({"a":4,})", "a INT"), "{null}"},
      {Json(R"({"a":1,"a":2})", "a INT"), "{2}"},
      {Json(R"({"a":[1],"b":{"k": [1, 2.50]}})", "a INT, b STRING"), R"({null, {"k":[1,2.5]}})"},
      {Json(R"({"x":[3,"x"],"m":{"k":1}})", "x ARRAY<INT>, m MAP<STRING,INT>"), "{null, {k -> 1}}"},
      {Json("{'a':1}", "a INT"), "{1}"},
      {Json("42", "a INT, _corrupt_record STRING"), "{null, 42}"},
      {Json(" ", "a INT"), "null"},
  };
  for (const auto& [expr, expected] : cases) EXPECT_EQ(Answer(expr), expected) << ToString(*expr);
}

TEST(Expr, ValuesSurviveJsonAndText) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 200; ++i) {
    std::string text;
    for (int size = 0; size < i % 20; ++size) text += static_cast<char>(random() % 128);
    const ExprPtr number = MakeLiteral(DoubleConstant(std::bit_cast<double>(random())));
    const ExprPtr time =
        MakeLiteral(IntegerConstant(static_cast<int64_t>(random()) / 2, TimestampType()));
    const ExprPtr value = F("named_struct", {S("s"), S(text), S("x"), number});
    EXPECT_EQ(Answer(F("from_json", {F("to_json", {value}), S("s STRING, x DOUBLE")})),
              Answer(value));
    EXPECT_EQ(Answer(F("=", {As(Answer(time), "timestamp"), time})), "true");
  }
}

TEST(Expr, TextSurvivesEncodingsAndJsonPaths) {
  constexpr std::string_view kPieces[] = {"a", "\"", "\\", "\n", "\x01", ",", "}", "é", "€", "😀"};
  std::mt19937 random(3);
  for (int size = 0; size < 100; ++size) {
    std::string text;
    for (int i = 0; i < size; ++i) text += kPieces[random() % std::size(kPieces)];
    const ExprPtr value = S(text);
    EXPECT_EQ(Answer(F("unbase64", {F("base64", {value})})), text);
    EXPECT_EQ(Answer(F("unhex", {F("hex", {value})})), text);
    for (const char* charset : {"UTF-8", "UTF-16", "UTF-16LE", "UTF-32"}) {
      EXPECT_EQ(Answer(F("decode", {F("encode", {value, S(charset)}), S(charset)})), text);
    }
    const ExprPtr json =
        F("to_json", {F("named_struct", {S("a"), value, S("b"), F("array", {value, value})})});
    EXPECT_EQ(Answer(F("get_json_object", {json, S("$.b[1]")})), text);
  }
}

TEST(Expr, CountsOfUnitsMustBeWhole) {
  EXPECT_THROW(F("timestamp_millis", {As("1.5", "double")}), Error);
  EXPECT_THROW(F("date_add", {S("2020-01-01"), As("1.5", "decimal(2,1)")}), Error);
}

TEST(Expr, ASeedGivesSparksSequenceOrIsRefused) {
  const ArrayPtr drawn = Evaluator({F("rand", {I(42)})}, {}).Evaluate({.rows = 2}, {}).columns[0];
  EXPECT_EQ(drawn->data()->GetValues<double>(1)[0], 0.619189370225301);
  EXPECT_THROW(F("uuid", {I(42)}), Error);
}

TEST(Expr, UuidsDifferByRowAndRepeatWithTheBatch) {
  const Evaluator evaluator({F("uuid", {})}, {});
  const ArrayPtr ids = evaluator.Evaluate({.rows = 2}, {.random_seed = 7}).columns[0];
  EXPECT_NE(StringAt(*ids, 0), StringAt(*ids, 1));
  EXPECT_EQ(Answer(F("like", {S(StringAt(*ids, 0)), S("________-____-4___-____-____________")})),
            "true");
  EXPECT_TRUE(ids->Equals(evaluator.Evaluate({.rows = 2}, {.random_seed = 7}).columns[0]));
}

TEST(Expr, GuardsProtectTheRowsThatTheyExclude) {
  std::mt19937 random(2);
  ColumnBuilder builder(arrow::int32());
  for (int i = 0; i < 500; ++i)
    random() % 5 == 0 ? builder.AppendNull() : builder.AppendInteger(random() % 4);
  const Chunk input = Slice({{builder.Finish()}, 500}, 3, 490);
  const ExprPtr x = MakeColumn(NewColumnId(), "x", arrow::int32(), true);
  const ExprPtr safe = F("!=", {x, I(0)});
  const ExprPtr quotient = F("div", {I(6), x});
  const Chunk output =
      Evaluator({F("when", {safe, quotient, I(-1)}), F("and", {safe, F(">", {quotient, I(2)})})},
                {x->column})
          .Evaluate(input, {});
  std::vector<int32_t> above_two;
  for (int row = 0; row < input.rows; ++row) {
    const int64_t divisor = input.columns[0]->IsNull(row) ? 0 : IntegerAt(*input.columns[0], row);
    EXPECT_EQ(IntegerAt(*output.columns[0], row), divisor == 0 ? -1 : 6 / divisor);
    if (divisor == 1 || divisor == 2) above_two.push_back(row);
  }
  EXPECT_EQ(TrueRows(*output.columns[1]), above_two);
}

}  // namespace
}  // namespace tailrace
