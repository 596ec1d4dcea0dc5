#pragma once

#include <troupe/net/deadline_heap.h>
#include <troupe/net/network.h>
#include <troupe/proto/status.h>

#include <memory>
#include <optional>

#include "backlog.h"
#include "gather.h"
#include "rate_limiter.h"

namespace troupe::net {

class Hub;
struct Route;

// The wire protocol and the limits of one link, on its network thread. It does no IO of its own: it is handed bytes,
// records and time. connection_input.cpp has what arrives; connection.cpp has what leaves, and the life cycle.
class Connection final : public LinkEvents, public DeadlineEntry {
 public:
  Connection(Hub& hub, ConnectionId id) : id(id), hub_(hub) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void Accept(std::unique_ptr<Link> link);
  void Dial(DialRequest request);

  // Records from the Scene.
  void Admit();
  void Credit(size_t bytes);
  void SetAwaited(bool awaited);
  void Close(const Status& status, bool patient = false);
  void Release();

  // Whole frames.
  void Write(std::string_view frames);
  bool WriteUnreliable(std::string_view frame) { return state_ == State::kOpen && link_->WriteUnreliable(frame); }
  void OnDeadline();
  void OnShutdown();
  void AbandonDial();

  // Closes at once to give back the memory that the peer is holding.
  void Evict(const char* why);
  size_t UnsentBytes() const { return unsent_.Size(); }
  size_t UnframedBytes() const { return unframed_.Size(); }

  // Outside any event: destroys a dead link. True if nothing needs this object any more.
  bool Reap();

  void OnBytes(std::string_view bytes) override;
  void OnUnreliable(std::string_view frame) override;
  void OnWritable() override;
  void OnEnd(bool clean) override;

  const ConnectionId id;
  Gather::Chain gathered;

 private:
  enum class State : uint8_t {
    kGreeting,  // Waiting for Hello; if dialed, for a link and then Welcome.
    kKnocking,  // The Scene has the Hello and has not yet answered.
    kOpen,
    kEnded,    // No more input. The Scene may still answer.
    kClosing,  // Close is written or queued.
    kGone,
  };

  // Why whole frames are waiting in unframed_.
  enum class Hold : uint8_t { kNone, kAdmission, kRate, kBacklog };
  enum class Verdict : uint8_t { kForward, kHandle, kRefuse, kHold };

  struct PendingDial {
    std::unique_ptr<Dialing> attempt;
    uint32_t ticket = 0;
  };

  size_t Consume(std::string_view bytes);
  void ConsumeUnframed();
  void KeepUnframed(std::string_view bytes);
  void DropUnframed(size_t count);
  std::optional<Status> Check(FrameHead head) const;
  Verdict Judge(FrameKind kind, size_t waiting);
  void Handle(const Frame& frame);
  void Refuse(const Frame& frame);
  void OnHello(std::string_view body);
  void OnWelcome();
  void Forward(std::string_view frames);
  void UpdateReading();

  void Attach(std::unique_ptr<Link> link);
  void WriteControl(FrameFields fields, std::string_view body = {});
  void AfterWrite();
  void End(RecordKind how, const Status& status);
  void CountClose(uint32_t code);
  void CheckSilence(Instant now);
  void CheckBacklog(Instant now);
  Instant NextDeadline() const;
  void Schedule();
  void Drop();

  Hub& hub_;
  std::unique_ptr<Link> link_;
  std::unique_ptr<PendingDial> dial_;
  Route* route_ = nullptr;  // Set while a Scene knows of the connection or waits for its dial.
  Bytes unframed_;
  Backlog unsent_;
  RateLimiter rate_;
  size_t waiting_bytes_ = 0;  // Forwarded and not yet credited.
  size_t unsent_peak_ = 0;
  Instant heard_;
  Instant pinged_;
  Instant phase_deadline_ = kNever;    // For the greeting, a hold on the rate, or the close.
  Instant backlog_deadline_ = kNever;  // Set while unsent_ is over its limit.
  Peer peer_;
  State state_ = State::kGreeting;
  Hold hold_ = Hold::kNone;
  bool dialed_ = false;
  bool in_lobby_ = false;
  bool turned_away_ = false;
  bool awaited_ = false;
  bool reading_ = true;
  bool at_eof_ = false;
  bool patient_ = false;
  bool close_counted_ = false;
};

}  // namespace troupe::net
