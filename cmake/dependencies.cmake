find_package(ZLIB REQUIRED)
find_package(AWSSDK CONFIG REQUIRED COMPONENTS s3)
foreach(package absl Arrow ArrowCompute azure-identity-cpp azure-storage-blobs-cpp CLI11 Crc32c fmt GTest
                mimalloc nlohmann_json Parquet Protobuf gRPC pugixml rapidcheck roaring RocksDB simdjson
                spdlog yaml-cpp)
  find_package(${package} CONFIG REQUIRED)
endforeach()

find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)

find_package(OpenSSL REQUIRED)
# FindIconv picks the C library's, but the environment's <iconv.h> is GNU libiconv's.
find_library(ICONV_LIBRARY iconv REQUIRED)
