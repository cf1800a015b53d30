tailrace_folder(types USES tailrace_base ArrowCompute::arrow_compute_shared)
