// The fixture of tests that talk to a Server over loopback.
#pragma once

#include <gmock/gmock.h>
#include <troupe/client.h>

#include "support/test_server.h"

namespace troupe::test {

using namespace fixture;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class ServerTest : public ::testing::Test, public TestServer {
 protected:
  // A handler that adds "start N", waits for latch N unless N is 0, and adds "end N".
  template <class Request, class Sender = Session>
  auto Latched() {
    return [this](Sender, const Request& request) -> FlowTask<Receipt> {
      events.Add("start", request.n());
      if (request.n() != 0) co_await Latch(request.n());
      events.Add("end", request.n());
      co_return Make<Receipt>(request.n());
    };
  }

  // Adds "left CODE" when a session has ended.
  void NoteLeaving(Scene& scene) {
    scene.OnDisconnect([this](Session, const Status& why) { events.Add("left", why.code); });
  }

  // Adds `line` when the current flow ends, however it does.
  void NoteEnd(std::string line) {
    AddCleanup([this, line = std::move(line)] { events.Add(line); });
  }
};

inline std::string Repeated(const std::string& bytes, size_t times) {
  std::string all;
  while (times-- > 0) all += bytes;
  return all;
}

}  // namespace troupe::test
