tailrace_folder(expr USES tailrace_functions)
