#pragma once

#include <troupe/net/batch.h>
#include <troupe/proto/frame.h>

#include <map>
#include <utility>

#include "handler_table.h"
#include "mailbox.h"

namespace troupe::kernel {

// Starts a Scene's handlers for the mail of other Scenes, in the order that it arrives.
class MailIn {
 public:
  explicit MailIn(SceneCore& scene) : handlers(scene, true), scene_(scene) {}

  void Receive(const net::Record& record);
  void OnHandlerEnded(const Invocation& invocation);
  // Cancels the handlers that have opted in, and whose callers on that node have given up.
  void CancelFrom(NodeId node);
  // Gives back the room of the mail that has been dealt with.
  void Relieve();
  bool Busy() const { return !running_.empty(); }

  HandlerTable handlers;

 private:
  using CallKey = std::pair<SceneId, uint32_t>;

  void Dispatch(SceneId from, std::string_view user, const Frame& frame, std::string_view trailer);
  void Refuse(SceneId from, const Frame& frame, const Status& status);

  SceneCore& scene_;
  List<Job> running_;
  std::map<CallKey, Job*> cancellable_;
  MailLoad done_;
};

}  // namespace troupe::kernel
