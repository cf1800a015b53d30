# Fetches uPlot into the user's cache folder, once, and sets uplot_folder.
set(uplot_version 1.6.32)
string(CONCAT uplot_sha512 2883159c6ebccefbb95d751b0b82d010f9e1c0ec41b8bc96d401eda66e882935
                           c89a46cb824332fa369b8cb8122cc6ac36e186cd09bf7a9ded3a4c93c6989023)
set(cache $ENV{TAILRACE_CACHE})
set(uplot_folder ${cache}/uplot-${uplot_version})

file(LOCK ${uplot_folder}.lock GUARD FILE)
if(NOT EXISTS ${uplot_folder})
  set(work ${uplot_folder}.partial)
  file(REMOVE_RECURSE ${work})
  file(MAKE_DIRECTORY ${work})
  execute_process(
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup ${cache}/node ${CMAKE_CURRENT_LIST_DIR}/node.yml
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${cache}/node/bin
            npm pack --ignore-scripts --no-update-notifier --loglevel=error uplot@${uplot_version}
    WORKING_DIRECTORY ${work} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(SHA512 ${work}/uplot-${uplot_version}.tgz fetched_sha512)
  if(NOT fetched_sha512 STREQUAL uplot_sha512)
    message(FATAL_ERROR "The uPlot ${uplot_version} that npm fetched does not have the pinned checksum.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${work}/uplot-${uplot_version}.tgz DESTINATION ${work})
  file(RENAME ${work}/package ${uplot_folder})
  file(REMOVE_RECURSE ${work})
endif()
