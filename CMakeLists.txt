cmake_minimum_required(VERSION 4.4)
project(tailrace VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The same libraries make the program and the Python module that Ray's workers load.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# conda-forge builds Abseil with NDEBUG, and code compiled without it does not link.
add_compile_definitions(NDEBUG)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
add_link_options(LINKER:--as-needed)

include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/folder.cmake)
enable_testing()

# Each folder may use only the folders before it.
foreach(folder base storage types formats functions expr plan sql delta state operators runtime
               connectors python cluster session host pipelines connect monitor cli)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(tests/fuzz)
