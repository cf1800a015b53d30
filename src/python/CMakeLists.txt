tailrace_folder(python USES tailrace_plan)
target_compile_definitions(tailrace_python PRIVATE TAILRACE_OWN_PYTHON="$ENV{TAILRACE_ENV}/bin/python")
file(GLOB worker_modules CONFIGURE_DEPENDS *.py)
set_source_files_properties(worker.cc PROPERTIES OBJECT_DEPENDS "${worker_modules}")
