// Preloaded into the engine to stand for slow storage: each file that is put takes 50 ms longer.
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int renameat2(int from_folder, const char* from, int to_folder, const char* to,
                         unsigned flags) {
  usleep(50'000);
  return static_cast<int>(syscall(SYS_renameat2, from_folder, from, to_folder, to, flags));
}
