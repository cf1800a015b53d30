#include <filesystem>
#include <iostream>

#include <fmt/format.h>

#include "cli/commands.h"
#include "pipelines/graph.h"

namespace tailrace::cli {
namespace {

constexpr const char* kSpec = R"(name: {0}
database: {0}
libraries:
  - glob:
      include: transformations/**
)";

constexpr const char* kOrders = R"(-- Each run reads only the files that are new.
CREATE OR REFRESH STREAMING TABLE orders (
  CONSTRAINT positive_amount EXPECT (amount > 0) ON VIOLATION DROP ROW
) AS
SELECT * FROM STREAM read_files(
  '${pipelines.root}/data',
  format => 'json',
  schema => 'id BIGINT, product STRING, amount DECIMAL(9, 2)'
);
)";

constexpr const char* kRevenue = R"(from pyspark import pipelines as dp
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.active()


@dp.materialized_view
def revenue():
    return spark.read.table("orders").groupBy("product").agg(F.sum("amount").alias("revenue"))
)";

constexpr const char* kData = R"({"id": 1, "product": "tea", "amount": 4.50}
{"id": 2, "product": "coffee", "amount": 3.20}
{"id": 3, "product": "tea", "amount": 4.50}
{"id": 4, "product": "coffee", "amount": -1}
)";

}  // namespace

int InitPipeline(const std::string& folder) {
  if (std::filesystem::exists(folder) && !std::filesystem::is_empty(folder))
    FailAnalysis("PATH_ALREADY_EXISTS", "{} exists and is not empty.", folder);
  const Location root = Locate(folder, {});
  const std::string name = pipelines::PlainName(std::filesystem::path(root.path).filename());
  root->Put((root / "spark-pipeline.yaml").path, fmt::format(kSpec, name));
  root->Put((root / "transformations/orders.sql").path, kOrders);
  root->Put((root / "transformations/revenue.py").path, kRevenue);
  root->Put((root / "data/orders-1.json").path, kData);
  std::cout << fmt::format(
      "Wrote a pipeline to {0}. Try:\n  tailrace run {0}\n  tailrace sql -e \"SELECT * FROM "
      "{1}.revenue\"\n",
      folder, name);
  return 0;
}

}  // namespace tailrace::cli
