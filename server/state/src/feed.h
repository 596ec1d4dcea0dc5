#pragma once

#include <troupe/state.pb.h>
#include <troupe/state/collection.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace troupe::replication {

// One viewer's stream. It opens the stream, cuts changes into frames, and keeps what is unconfirmed within the window.
// Its flows share it, so it may outlive the viewer.
class Feed : public std::enable_shared_from_this<Feed> {
 public:
  // Calls `wake` when it is worth asking IsReady again after a no.
  Feed(Session session, CollectionOptions options, std::function<void()> wake)
      : session_(session), options_(options), wake_(std::move(wake)) {}

  void Open(const std::string& name);
  // It calls `wake` no more.
  void Close();
  // From now on it waits for neither the window nor the link.
  void SeeOut();

  bool HasEnded() const { return ended_ || (!session_.IsOpen() && !parting_); }
  bool IsReady();
  // Only when it is ready. `update` holds a whole StateChanges in its part, and is left with any contents.
  void Send(wire::StateUpdate& update);

 private:
  template <class Response, class Request>
  FlowTask<std::optional<Response>> Ask(Request request);
  static FlowTask<> RunOpen(std::shared_ptr<Feed> self, std::string name);
  static FlowTask<> RunChecks(std::shared_ptr<Feed> self);

  bool IsFull() const { return (updates_ >= options_.window_updates || bytes_ >= options_.window_bytes) && !parting_; }
  bool WantsCheck() const;
  void CheckIfWanted();
  bool SendPart(wire::StateUpdate& update, bool more);
  void SendBacklog();
  void WakeIfAwaited();

  Session session_;
  CollectionOptions options_;
  uint32_t stream_ = 0;
  uint32_t updates_ = 0;  // Sent and unconfirmed, as are the bytes.
  size_t bytes_ = 0;
  size_t part_bytes_ = 0;
  bool checking_ = false;
  bool awaited_ = true;  // Whether IsReady has said no since the last wake.
  bool ended_ = false;
  bool parting_ = false;
  std::string backlog_;  // One StateChanges that has not all been sent.
  size_t backlog_sent_ = 0;
  bool has_backlog_ = false;
  std::function<void()> wake_;
};

}  // namespace troupe::replication
