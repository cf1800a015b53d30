include(uplot.cmake)

tailrace_folder(monitor USES tailrace_pipelines OpenSSL::SSL)
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_source_files_properties(assets.cc PROPERTIES OBJECT_DEPENDS "${page_files}"
                                                 COMPILE_OPTIONS --embed-dir=${uplot_folder})
