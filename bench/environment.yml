# Real Spark, for the benchmark and the differential test. scripts/setup installs it.
# Spark 4.1 and Flink 2.3 support no later Java, and Flink no later Python.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - python=3.12
  - pip
