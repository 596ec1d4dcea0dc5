#pragma once

#include <troupe/flow/world.h>
#include <troupe/server/scene.h>

#include <atomic>
#include <list>
#include <memory>

#include "call_table.h"
#include "dialer.h"
#include "lifecycle.h"
#include "mail_in.h"
#include "mailbox.h"
#include "metronome.h"
#include "sessions.h"
#include "throttle.h"
#include "worker.h"

namespace troupe::kernel {

struct ScenePlan {
  SceneId id = 0;
  std::string name;
  SceneSetup setup;  // Run in the Scene's first step, if there is one.
  SceneOptions options;
  bool listed = false;  // Whether other nodes can find it by name.
};

// The inside of a Scene: its World, the parts that feed it, and the step that runs them in turn. After it is made, only
// its Worker's thread touches it.
class SceneCore final : public net::DeadlineEntry {
 public:
  // Makes a Scene the current one while its code runs. Entered from outside its own step, it also does what the step
  // would: brings the time up to date first, and sends what was written afterwards.
  class Entry {
   public:
    explicit Entry(SceneCore& scene);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    SceneCore& scene_;
    SceneCore* outer_;
  };

  // Scenes of one `family` share a thread by construction, and so may share sessions.
  SceneCore(Runtime& runtime, Worker& worker, ScenePlan plan, SceneId family);
  ~SceneCore();

  static SceneCore* Current() { return current_; }
  // The current Scene, or FlowMisuse that names `what` needed one.
  static SceneCore& Require(std::string_view what);

  SceneId Id() const { return id_; }
  bool Destroyed() const { return lifecycle.Closed(); }

  // Returns when it next needs a step, unless it is woken.
  Instant Step();
  // False if a step is already coming.
  bool MarkScheduled() { return !scheduled_.exchange(true); }
  bool Stepping() const { return stepping_; }
  void WakeIfAsleep() {
    if (!stepping_) Wake();
  }

  // Work is done in the order that it was queued, in slices, so that neither ticks nor other Scenes wait for all of it.
  void Take(net::Batch batch, bool is_mail);
  void QueueTurn(net::ConnectionId session);
  void QueueClose() { work_.push_back({.close = true}); }
  bool HasMailWaiting() const { return mail_waiting_ != 0; }

  // A flow whose call was answered resumes before the handler of any message that came after the answer.
  void Settle(Target from, const Frame& answer);
  void NoteSettled() { settled_ = true; }
  void ResumeSettled() {
    if (settled_) Flush();
  }

  Instant ReadClock();
  uint64_t NextSerial() { return ++serial_; }
  const Job* CurrentJob() const;
  std::string_view CurrentUser() const;
  std::string_view CurrentChain() const;
  // 0 outside any job.
  uint64_t CurrentTrace() const;
  double TickSeconds() const { return metronome_.Period(); }

  template <class... Args>
  void Warn(fmt::format_string<Args...> format, Args&&... args) {
    warnings_.Warn(worker.Now(), format, std::forward<Args>(args)...);
  }
  RpcError RefuseLarge(const OutFrame& frame, const google::protobuf::Message& message);

  // Logs a failure whose text nobody else will see.
  void WarnOf(const RpcError& error, std::string_view where);

  // For the Lifecycle. CloseNow skips the remaining phases; Destroy is the last.
  void CloseNow();
  void Destroy();

  Runtime& runtime;
  Worker& worker;
  const Limits& limits;
  const SceneId family;
  const std::shared_ptr<Mailbox> mailbox;
  SceneStats& stats = mailbox->stats;
  Scene facade{*this};
  FlowWorld world;
  TypeMap objects;
  Lifecycle lifecycle{*this};
  CallTable calls{*this};
  Sessions sessions{*this};
  MailIn mail{*this};
  Dialer dialer{*this};
  Job* inline_job = nullptr;  // A handler that is running and is not, or not yet, a flow.

 private:
  // A batch, a session's turn or a request to close.
  struct Work {
    net::Batch batch;
    bool is_mail = false;
    net::ConnectionId turn = 0;
    bool close = false;
  };

  void Wake();
  void SetUp();
  void Flush();
  void TimeHandlers() {
    if (worker.stopwatch.Untimed() != 0) ReadClock();
  }
  void DoWork(Instant until);
  bool DoNext(Instant until);
  void Receive(const net::Record& record);
  void OnLinkLost(NodeId node);

  static constinit thread_local SceneCore* current_;

  const SceneId id_;
  SceneSetup setup_;
  Metronome metronome_;
  std::list<Work> work_;
  size_t mail_waiting_ = 0;
  int64_t mail_taken_ = 0;
  uint64_t serial_ = 0;
  bool bound_ = false;
  bool stepping_ = false;
  bool settled_ = false;
  std::atomic<bool> scheduled_ = true;
  Throttle warnings_;
};

}  // namespace troupe::kernel
