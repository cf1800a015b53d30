tailrace_folder(host USES tailrace_session)
if(TAILRACE_SANITIZE)
  return()
endif()

set(nanobind_version 3.1.0)
set(nanobind_folder $ENV{TAILRACE_CACHE}/nanobind-${nanobind_version})
set(Python_EXECUTABLE $ENV{TAILRACE_ENV}/bin/python)
find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
file(LOCK ${nanobind_folder}.lock GUARD FILE)
if(NOT EXISTS ${nanobind_folder})
  execute_process(
    COMMAND ${Python_EXECUTABLE} -m pip install --quiet --disable-pip-version-check --upgrade
            --root-user-action=ignore --target=${nanobind_folder}.partial nanobind==${nanobind_version}
    COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME ${nanobind_folder}.partial ${nanobind_folder})
endif()
find_package(nanobind CONFIG REQUIRED PATHS ${nanobind_folder}/nanobind/cmake NO_DEFAULT_PATH)

nanobind_add_module(host_module STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP module.cc)
target_link_libraries(host_module PRIVATE tailrace_host)
# Nothing of the engine is exported, so nothing that Ray has loaded can take its place.
target_link_options(host_module PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(host_module PROPERTIES OUTPUT_NAME tailrace_host
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
get_target_property(linked host_module LINK_LIBRARIES)
list(FILTER linked INCLUDE REGEX "^nanobind")
set_target_properties(${linked} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
