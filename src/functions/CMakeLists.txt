find_package(OpenSSL REQUIRED)
tailrace_folder(functions USES tailrace_formats PkgConfig::pcre2 PkgConfig::utf8proc OpenSSL::Crypto)
