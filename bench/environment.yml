# Real Spark, for the benchmark and the differential test. scripts/setup installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - python=3.12
  - pip
