// Preloaded into a program that has AddressSanitizer, it tells each client of the Unix socket $HEAP_PROBE how many
// bytes are allocated. Resident memory cannot tell that, since the sanitizer keeps freed blocks in quarantine.
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

extern "C" size_t __sanitizer_get_current_allocated_bytes();
extern "C" [[gnu::weak]] int64_t sqlite3_soft_heap_limit64(int64_t bytes);

namespace {

void* Answer(void* /*nothing*/) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (const char* path = getenv("HEAP_PROBE")) strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  const int door = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(door, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 || listen(door, 1) != 0) abort();
  for (int asker = 0; (asker = accept(door, nullptr, nullptr)) >= 0; close(asker)) {
    dprintf(asker, "%zu", __sanitizer_get_current_allocated_bytes());
  }
  return nullptr;
}

[[gnu::constructor]] void Start() {
  unsetenv("LD_PRELOAD");  // The symbolizer, which a report starts, has no sanitizer.
  // SQLite's caches would take hours to fill, and look like a leak meanwhile.
  if (sqlite3_soft_heap_limit64 != nullptr) sqlite3_soft_heap_limit64(1);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // Signals are for the program's own threads.
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, Answer, nullptr) != 0) abort();
  pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace
