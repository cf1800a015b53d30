// Gives the whole process, its libraries included, mimalloc for malloc. conda-forge builds mimalloc
// without that override. Its own `new` is not used, since it aborts where it should throw.
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include <arrow/memory_pool.h>
#include <mimalloc.h>

namespace {

// Arrow has a copy of mimalloc, whose free memory this one could not use. It reads the variable
// once, and users' Python processes should not inherit it.
[[gnu::constructor]] void ShareWithArrow() {
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1);
  arrow::default_memory_pool();
  unsetenv("ARROW_DEFAULT_MEMORY_POOL");
  mi_option_set_default(mi_option_purge_delay, 400);  // Milliseconds. Less costs speed.
}

// mimalloc asks for huge pages, which speed a large state up but leave some 50 MB half used. It
// fills its memory from the start, so this gives them only to jobs that are large anyway.
[[gnu::constructor]] void BeginWithSmallPages() {
  constexpr uintptr_t kHugePage = 2 << 20;
  constexpr size_t kSmallJobBytes = 256 << 20;
  auto* first = static_cast<char*>(mi_malloc(kHugePage));  // Smaller blocks can be from elsewhere.
  madvise(first - (reinterpret_cast<uintptr_t>(first) % kHugePage), kSmallJobBytes,
          MADV_NOHUGEPAGE);
  mi_free(first);
}

}  // namespace

extern "C" {
void* malloc(size_t size) noexcept { return mi_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return mi_calloc(count, size); }
void* realloc(void* old, size_t size) noexcept { return mi_realloc(old, size); }
void free(void* block) noexcept { mi_free(block); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return mi_aligned_alloc(alignment, size);
}
void* memalign(size_t alignment, size_t size) noexcept { return mi_memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return mi_posix_memalign(block, alignment, size);
}
size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }
}
