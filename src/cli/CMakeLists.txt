tailrace_folder(cli USES tailrace_connect)
target_compile_definitions(tailrace_cli PRIVATE TAILRACE_OWN_PYTHON="$ENV{TAILRACE_ENV}/bin/python")
set_source_files_properties(run.cc PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/launch_job.py)

add_executable(tailrace main.cc)
target_compile_definitions(tailrace PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
if(NOT TAILRACE_SANITIZE)
  # First, and kept although nothing names it, so that it replaces malloc.
  target_link_libraries(tailrace PRIVATE "-Wl,--no-as-needed" mimalloc "-Wl,--as-needed")
endif()
target_link_libraries(tailrace PRIVATE tailrace_cli CLI11::CLI11)
