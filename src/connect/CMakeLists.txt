tailrace_folder(connect USES tailrace_session)
