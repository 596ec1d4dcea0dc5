#pragma once

#include <troupe/state.pb.h>
#include <troupe/state/collection.h>

#include <memory>
#include <optional>
#include <string>

namespace troupe::replication {

// One viewer's stream. It opens the stream, cuts changes into frames, and keeps what is unconfirmed within the window.
// It is a movable value, so its flows find it through its owner after each await.
class Feed {
 public:
  // It must Close its feeds before it drops them.
  class Owner {
   public:
    virtual Feed& FeedOf(Session session) = 0;
    // It is worth calling Poll again.
    virtual void Wake() = 0;

   protected:
    ~Owner() = default;
  };

  enum class Readiness : uint8_t { kReady, kBusy, kEnded };

  Feed(Owner& owner, Session session, CollectionOptions options)
      : session_(session), options_(options), shared_(std::make_shared<Shared>(Shared{&owner, session})) {}

  void Open(const std::string& name);
  // It uses its owner no more.
  void Close();
  // From now on it waits for neither the window nor the link.
  void SeeOut();

  Session session() const { return session_; }
  bool HasEnded() const { return ended_ || (!session_.IsOpen() && !parting_); }
  Readiness Poll();
  // Only when it is ready. `update` holds a whole StateChanges in its part, and is left with any contents.
  void Send(wire::StateUpdate& update);

 private:
  // What the flows keep, and what an ordinary update does not touch.
  struct Shared {
    Feed* Find() const { return owner != nullptr ? &owner->FeedOf(session) : nullptr; }
    Feed* FindLive() const;

    Owner* owner;
    Session session;
    std::string backlog;  // One StateChanges that has not all been sent.
    size_t backlog_sent = 0;
  };

  template <class Response, class Request>
  static FlowTask<std::optional<Response>> Ask(const Shared& shared, Request request);
  static FlowTask<> RunOpen(std::shared_ptr<Shared> shared, std::string name);
  static FlowTask<> RunChecks(std::shared_ptr<Shared> shared);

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
  uint16_t part_bytes_ = 0;
  bool checking_ = false;
  bool awaited_ = true;  // Whether Poll has said busy since the last wake.
  bool ended_ = false;
  bool parting_ = false;
  bool has_backlog_ = false;
  std::shared_ptr<Shared> shared_;
};

}  // namespace troupe::replication
