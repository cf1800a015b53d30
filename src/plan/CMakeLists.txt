tailrace_folder(plan USES tailrace_expr)
