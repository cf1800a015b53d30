tailrace_folder(cli USES tailrace_connect CLI11::CLI11)
