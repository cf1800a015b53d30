tailrace_folder(formats USES tailrace_storage tailrace_types Parquet::parquet_shared simdjson::simdjson
                             PkgConfig::utf8proc ${ICONV_LIBRARY})
# Vectorised copies of simdjson's small iterators stall on the narrow stores just before them.
set_source_files_properties(json_decoder.cc PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
