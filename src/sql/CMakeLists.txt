tailrace_folder(sql USES tailrace_plan)
