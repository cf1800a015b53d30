add_library(fuzz_targets STATIC avro.cc delta_log.cc journal.cc patterns.cc sql.cc targets.cc)
target_include_directories(fuzz_targets PUBLIC .. ../unit)
target_compile_options(fuzz_targets PUBLIC -O0)
target_link_libraries(fuzz_targets PUBLIC tailrace_connectors tailrace_runtime tailrace_sql)

add_executable(fuzz_test seeds_test.cc)
target_link_libraries(fuzz_test PRIVATE fuzz_targets GTest::gtest_main GTest::gmock)
add_test(NAME fuzz COMMAND fuzz_test)

if(TAILRACE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer libfuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
