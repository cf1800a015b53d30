#include "sql/parser.h"

#include <random>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <arrow/array/array_base.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "plan/resolver.h"

namespace tailrace::sql {
namespace {

plan::Resolved Resolve(std::string_view text) {
  const Settings settings;
  plan::Scope empty(plan::MakeNode(plan::Extend{}, {}), {});
  return plan::Resolver(empty, settings).Resolve(*ParseExpression(text, settings));
}

TEST(Parser, OperatorsBindAsInSpark) {
  EXPECT_EQ(Resolve("1 + 2 * 3 - 4").text, "((1 + (2 * 3)) - 4)");
  EXPECT_EQ(Resolve("NOT 1 = 2 AND true OR false").text, "(((NOT (1 = 2)) AND true) OR false)");
  EXPECT_EQ(Resolve("1 < 2 IS NULL").text, "((1 < 2) IS NULL)");
  EXPECT_EQ(Resolve("1 -2").text, "(1 - 2)");
}

TEST(Parser, LiteralsGetSparksTypes) {
  for (const auto& [text, type] :
       std::map<std::string, std::string>{{"-2147483648", "int"},
                                          {"2147483648", "bigint"},
                                          {"9223372036854775808", "decimal(19,0)"},
                                          {"0.050", "decimal(3,3)"},
                                          {"1e2", "double"},
                                          {"1Y", "tinyint"},
                                          {"1BD", "decimal(1,0)"},
                                          {"INTERVAL 1 HOUR 30 MINUTES", "interval hour to minute"},
                                          {"INTERVAL '2 years'", "interval year"},
                                          {"X'0a'", "binary"},
                                          {"DATE '2024-03-01'", "date"}}) {
    EXPECT_EQ(SimpleName(*Resolve(text).expr->type), type) << text;
  }
}

TEST(Parser, StringsAreUnescapedAndJoined) {
  EXPECT_EQ(StringAt(*Resolve(R"('a\'\n' "\u00e9\ud83d\ude00" r'\d' '\%')").expr->value, 0),
            "a'\né😀\\d\\%");
}

TEST(Parser, ColumnNamesKnowOnlyDotsAndBackticks) {
  EXPECT_THAT(ParseColumnName("sum(v).`a.b``c`"), testing::ElementsAre("sum(v)", "a.b`c"));
}

TEST(Parser, ShuffledStatementsParseOrFailCleanly) {
  const std::vector<std::string> words = absl::StrSplit(
      "WITH t ( a ) AS ( VALUES ( 1 , 'x' ) ) SELECT DISTINCT CASE a WHEN - 1.5 THEN b [ 0 ] . c "
      "END "
      ", CAST ( * AS ARRAY < INT > ) , rank ( ) OVER ( ORDER BY a DESC ) FROM STREAM ( t ) "
      "WATERMARK "
      "ts DELAY OF INTERVAL '1' DAY TO HOUR x LEFT JOIN u USING ( a ) WHERE a NOT IN ( :p , ? ) /* "
      "*/ "
      "GROUP BY ALL UNION TABLE `v` LIMIT 1 ;",
      ' ');
  std::mt19937 random(1);
  int failures = 0;
  for (int round = 0; round < 3000; ++round) {
    std::vector<std::string> changed = words;
    for (int i = 0; i < 2; ++i) changed[random() % words.size()] = words[random() % words.size()];
    const std::string text = absl::StrJoin(changed, " ");
    try {
      ParseStatement(text.substr(0, random() % (2 * text.size())), {});
    } catch (const Error& error) {
      ++failures;
      EXPECT_NE(error.condition(), "INTERNAL_ERROR") << text;
    }
  }
  EXPECT_GT(failures, 1000);
}

}  // namespace
}  // namespace tailrace::sql
