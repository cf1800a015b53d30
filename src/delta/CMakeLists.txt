tailrace_folder(delta USES tailrace_expr ZLIB::ZLIB)
