# Everything that the build needs from conda-forge. scripts/setup installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=16.2
  - cmake=4.4
  - ninja=1
  - ccache=4
  - lld=22.1
  - pkg-config=0.29
  - clang-22=22.1  # For its headers, which clang-tidy needs.
  - clang-format=22.1
  - clang-tools=22.1
  - python=3.14  # Ray has no build for 3.15.
  - pip
  # Engine
  - libarrow=25.0
  - libarrow-compute=25.0
  - libparquet=25.0
  - simdjson=4
  - libgrpc=1.82  # The newest that libarrow takes.
  - libprotobuf=7.35
  - libabseil=20260526
  - libutf8proc=2.11
  - rocksdb=11.8
  - xxhash=0.8
  - pcre2=10.47
  - cli11=2.7
  - spdlog=1.17
  - nlohmann_json=3.12
  - mimalloc=3.4
  - fmt=12
  - libcrc32c=1
  - libiconv=1
  - openssl=3
  - librdkafka=2.14
  - libcurl=8
  - croaring=4
  - pugixml=1.15
  - aws-sdk-cpp=1.11
  - azure-identity-cpp=1
  - azure-storage-blobs-cpp=12
  - yaml-cpp=0.8
  - cpp-httplib=0.43
  # Tests
  - gtest=1.17  # The newest that rapidcheck takes.
  - rapidcheck=2023.4.13
