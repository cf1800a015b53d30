# Builds the current folder as the library tailrace_<name>, and tests/unit/<name> as <name>_test.
# USES lists what the library links; TESTS_USE lists what only its tests link.
function(tailrace_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;TESTS_USE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/(cli/main|cli/allocator|host/module)\\.cc$")
  if(NOT sources)
    add_library(tailrace_${name} INTERFACE)
    target_link_libraries(tailrace_${name} INTERFACE ${arg_USES})
    return()
  endif()
  add_library(tailrace_${name} STATIC ${sources})
  target_include_directories(tailrace_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tailrace_${name} PUBLIC ${arg_USES})
  tailrace_precompile(tailrace_${name})

  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${name}/*.cc)
  if(tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    # Tests take far longer to optimise than to run.
    target_compile_options(${name}_test PRIVATE -O0)
    target_link_libraries(${name}_test PRIVATE tailrace_${name} ${arg_TESTS_USE} GTest::gtest_main
                                               GTest::gmock rapidcheck)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()
