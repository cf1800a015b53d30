# FindIconv picks the C library's, but the environment's <iconv.h> is GNU libiconv's.
find_library(ICONV_LIBRARY iconv REQUIRED)
find_package(OpenSSL REQUIRED)
tailrace_folder(functions USES tailrace_formats PkgConfig::pcre2 PkgConfig::utf8proc OpenSSL::Crypto
                               ${ICONV_LIBRARY})
