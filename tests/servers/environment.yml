# What runs the servers that tests and benchmarks start. tests/servers/install.py installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=25
  - maven=3.9  # The newest on conda-forge.
  - minio-server=2025
  - nodejs=26
