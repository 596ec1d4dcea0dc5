#pragma once

#include <troupe/net/bytes.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "held_link.h"

namespace troupe::net {

class Hub;

// Lends a link to another network thread. A client that resumes may be accepted by any thread, and neither its link
// nor its session can move. The near hub keeps the real link; the far hub accepts a stand-in, which sends everything
// reliably.
class Bridge final : public std::enable_shared_from_this<Bridge>, private LinkEvents {
 public:
  // On the near thread. The far hub reads `first` before anything else.
  static void Lend(Hub& near, Hub& far, HeldLink link, std::string_view first);

  Bridge(Hub& near, Hub& far, HeldLink link) : near_(near), far_(far), link_(std::move(link)) {}

  // On the near thread.
  void CloseLink();

 private:
  class StandIn;

  void OnBytes(std::string_view bytes) override;
  void OnUnreliable(std::string_view frame) override;
  void OnWritable() override { SignalNear(); }
  void OnEnd(bool clean) override;

  void SignalNear();
  void SignalFar();
  void PumpNear();

  Hub& near_;
  Hub& far_;
  HeldLink link_;                // The near thread's.
  Bytes writing_;                // The near thread's.
  StandIn* stand_in_ = nullptr;  // The far thread's.

  std::mutex mutex_;
  Bytes inbound_;
  Bytes outbound_;
  std::vector<std::string> unreliable_;
  std::optional<bool> end_;
  bool shut_down_ = false;
  bool closed_ = false;
  bool flushed_ = true;
  bool broken_ = false;
  bool near_signalled_ = false;
  bool far_signalled_ = false;
};

}  // namespace troupe::net
