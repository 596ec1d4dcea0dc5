#include <troupe/server/users.h>

#include "runtime.h"
#include "scene_core.h"

namespace troupe {

using kernel::SceneCore;
using kernel::Target;

bool Users::IsOnline(const UserId& user) const { return !scene_.runtime.logins.Find(user).empty(); }

Session Users::Find(const UserId& user) const {
  const SceneCore::Entry entry(scene_);
  Session newest;
  for (const Target session : scene_.runtime.logins.Find(user)) {
    const SceneCore* home = scene_.worker.Find(session.scene);
    if (home != nullptr && home->family == scene_.family) newest = Session(session);
  }
  return newest;
}

// It goes straight to the network thread, so it neither waits for the gate nor fills its mailbox.
Result<> Users::SendMessage(const UserId& user, TypeId type, const google::protobuf::Message& message) const {
  const SceneCore::Entry entry(scene_);
  const std::vector<Target> sessions = scene_.runtime.logins.Find(user);
  if (sessions.empty()) return RpcError::OfCall({Code::kNotFound, "the user is not online"});
  const OutFrame frame({FrameKind::kMessage, type}, message);
  if (frame.Size() > scene_.limits.frame_bytes) return scene_.RefuseLarge(frame, message);
  for (const Target session : sessions) scene_.worker.outbox.Send(session.connection, frame);
  return {};
}

bool Users::Kick(const UserId& user, uint32_t code, std::string message) const {
  const SceneCore::Entry entry(scene_);
  const std::vector<Target> sessions = scene_.runtime.logins.Find(user);
  scene_.worker.Flush();  // What was sent before the kick arrives before it.
  for (const Target session : sessions) {
    const auto kick = [session, status = Status{code, message}](SceneCore& home) {
      if (kernel::SessionState* state = home.sessions.Find(session.connection)) home.sessions.Close(*state, status);
    };
    if (SceneCore* home = scene_.worker.Find(session.scene)) {
      kick(*home);
    } else if (const auto mailbox = kernel::Mailbox::Find(session.scene)) {
      mailbox->Post(kick);
    }
  }
  return !sessions.empty();
}

}  // namespace troupe
