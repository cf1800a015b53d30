tailrace_folder(storage USES tailrace_base)
