tailrace_folder(functions USES tailrace_formats PkgConfig::pcre2 OpenSSL::Crypto protobuf::libprotobuf)
