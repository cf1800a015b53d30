// Gives the whole process, its libraries included, mimalloc for malloc. conda-forge builds mimalloc
// without that override.
#include <cstddef>

#include <mimalloc-new-delete.h>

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
