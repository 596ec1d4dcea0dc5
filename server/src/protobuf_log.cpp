#include "protobuf_log.h"

#include <google/protobuf/stubs/common.h>

#include <mutex>

#include "throttle.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

namespace troupe::kernel {

void RouteProtobufLogs() {
#if GOOGLE_PROTOBUF_VERSION < 4022000  // Later versions log through Abseil, whose sinks are the program's to set.
  static std::once_flag once;
  std::call_once(once, [] {
    google::protobuf::SetLogHandler([](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
      if (level == google::protobuf::LOGLEVEL_FATAL) return spdlog::critical("protobuf: {}", message);
      thread_local Throttle throttle;
      throttle.Warn(std::chrono::steady_clock::now(), "protobuf: {}", message);
    });
  });
#endif
}

}  // namespace troupe::kernel
