#pragma once

#include <troupe/net/signal_stack.h>

namespace troupe::kernel {

// While one exists, a fatal signal on any thread lets queued log lines out and is explained on standard error. It then
// takes the course that it would have had: to an earlier handler, or to the end of the process and a core dump.
// Make one at a time, on the main thread.
class CrashReporter {
 public:
  CrashReporter();
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();

 private:
  net::SignalStack stack_;
};

}  // namespace troupe::kernel
