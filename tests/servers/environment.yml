# What runs the servers that tests and benchmarks start. tests/servers/install.py installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven=3.9
  - minio-server=2025
  - nodejs=22
