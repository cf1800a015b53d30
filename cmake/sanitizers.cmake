# The asan and tsan presets. They use Clang, which has libFuzzer; nor can GCC compile Abseil's hash
# map under UBSan.
set(TAILRACE_SANITIZE "" CACHE STRING "Value for -fsanitize")
if(TAILRACE_SANITIZE)
  add_compile_options(-fsanitize=${TAILRACE_SANITIZE} -fno-sanitize-recover=all -w)
  add_link_options(-fsanitize=${TAILRACE_SANITIZE})
  # The libraries are built by GCC with no sanitizer. These keep their layouts and their names.
  add_compile_definitions(NDEBUG_SANITIZER)
  add_compile_options(-fclang-abi-compat=17)
  # Bounds inside a vector's capacity, and empty optionals, which ASan cannot see.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# Unoptimised code spends most of its compile time in these headers.
function(tailrace_precompile target)
  if(TAILRACE_SANITIZE)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <chrono> <filesystem> <functional> <future> <map> <ranges> <set> <variant>
      <absl/strings/str_join.h> <absl/strings/str_split.h> <absl/time/time.h> <arrow/array.h>
      <arrow/type.h> <fmt/format.h> <nlohmann/json.hpp>)
  endif()
endfunction()
