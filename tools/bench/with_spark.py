"""Mine a FIMI file with Spark's FPGrowth, under spark-submit: TARGET CONFIDENCE FILE MIN_COUNT [OUTPUT]."""

import sys

from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession

LOCAL = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


def main(target: str, confidence: str, path: str, min_count: str, output: str | None = None) -> None:
    spark = SparkSession.builder.master("local[*]").config(map=LOCAL).getOrCreate()
    baskets = spark.read.text(path).selectExpr("split(trim(value), ' +') AS items").cache()
    transactions = baskets.count()
    # Spark can lose itemsets that lie exactly on a threshold, so aim between two counts.
    miner = FPGrowth(minSupport=(int(min_count) - 0.5) / transactions, minConfidence=float(confidence))
    model = miner.setNumPartitions(4 * spark.sparkContext.defaultParallelism).fit(baskets)
    if target == "rules":
        found = model.associationRules
        line = (
            f"concat_ws(' ', antecedent, '->', consequent, concat('(', bigint(round(support * {transactions})), ')'))"
        )
    else:
        found, line = model.freqItemsets, "concat_ws(' ', items, concat('(', freq, ')'))"
    if output:
        found = found.cache()
        found.selectExpr(line).write.text(output)
    print(f"total\t{found.count()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
