#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "log/line.h"

namespace troupe::detail {

// A ring of lines that any thread fills and one thread, in Run, writes to standard output.
//
// That thread allocates nothing for a queued line and shares no lock with Push. It therefore keeps going when another
// thread has crashed in malloc or in Push, and a signal handler need only wait for it.
class LogWriter {
 public:
  LogWriter(size_t capacity, LogFormat format);
  ~LogWriter();

  // Drops the line if the ring is full.
  void Push(std::string line);
  bool Flush(std::chrono::milliseconds limit);

  // Returns after Stop, once any write in progress has ended.
  void Run();
  // Drops what is still queued. Returns whether there was nothing.
  bool Stop();

 private:
  void Wake();
  void WriteBatch(uint64_t end);
  void ReportDrops();

  const LogFormat format_;
  std::vector<std::string> ring_;
  std::mutex push_mutex_;
  std::atomic<uint64_t> pushed_ = 0;
  std::atomic<uint64_t> written_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  std::atomic<uint64_t> reported_ = 0;  // Drops that the writer has tried to report.
  uint64_t announced_ = 0;              // Those whose report was written.

  sem_t wake_{};
  std::atomic<bool> woken_ = false;
  std::atomic<bool> stopped_ = false;

  std::string batch_;
  std::mutex progress_mutex_;
  std::condition_variable progress_;
};

}  // namespace troupe::detail
