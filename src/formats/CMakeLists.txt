tailrace_folder(formats USES tailrace_storage tailrace_types Parquet::parquet_shared simdjson::simdjson
                             PkgConfig::curl PkgConfig::utf8proc pugixml::pugixml ${ICONV_LIBRARY})
