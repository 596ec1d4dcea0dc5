#include <troupe/server/session.h>

#include "locate.h"

namespace troupe {

using kernel::Located;

// Two pooled Scenes may share a thread by chance. Refusing them too keeps a game from working only in its tests.
void Located::FindHome(SceneId id) {
  const SceneCore* current = home_;
  home_ = current != nullptr ? current->worker.Find(id) : nullptr;
  if (home_ == nullptr || home_->family != current->family) {
    const std::shared_ptr<Mailbox> mailbox = Mailbox::Find(id);
    home_ = mailbox && current == nullptr ? mailbox->SceneOnThisThread() : nullptr;
    if (!mailbox) return;
    if (home_ == nullptr) {
      throw FlowMisuse(fmt::format("this Session belongs to the Scene '{}': send that Scene a message", mailbox->name));
    }
  }
  entry_.emplace(*home_);
}

Result<> Session::SendMessage(TypeId type, const google::protobuf::Message& message, bool reliable) const {
  const Located found(target_);
  if (!found || !found->CanSend()) return Gone();
  const OutFrame frame({FrameKind::kMessage, type}, message);
  if (frame.Size() > found.Home().limits.frame_bytes) return found.Home().RefuseLarge(frame, message);
  net::Outbox& outbox = found.Home().worker.outbox;
  reliable ? outbox.Send(found->id, frame) : outbox.Broadcast(net::RecordKind::kUnreliable, {&found->id, 1}, 0, frame);
  return {};
}

bool Session::IsOpen() const {
  const Located found(target_);
  return found && found->CanAnswer();
}

std::string Session::RemoteAddress() const {
  const Located found(target_);
  return found ? found->peer.ToString() : "";
}

std::string Session::Token() const {
  const Located found(target_);
  return found ? found->token : "";
}

UserId Session::User() const {
  const Located found(target_);
  return found ? found->user : "";
}

void Session::SetUser(UserId user) const {
  if (const Located found(target_); found) found->user = std::move(user);
}

kernel::TypeMap* Session::DataMap() const {
  const Located found(target_);
  return found ? &found->data : nullptr;
}

Result<> Session::RunTask(FlowTask<> task) const {
  const Located found(target_);
  if (!found || !found->CanAnswer()) return Gone();
  StartFlow(found.Home(), found->flows, std::move(task), {"Session::Run", &*found});
  return {};
}

void Session::Kick(uint32_t code, std::string message) const {
  const Located found(target_);
  if (found) found.Home().sessions.Close(*found, {code, std::move(message)}, code == Code::kOk);
}

FlowTask<Status> Session::Closed() const {
  return Bind([target = target_]() -> FlowTask<Status> {
    const Located found(target);
    if (!found) return FromResult(Status{Gone().code(), Gone().message()});
    if (!found->CanAnswer()) return FromResult(found->reason);
    if (!found->ended) found->ended = std::make_unique<Once<Status>>();
    return found->ended->Wait();
  });
}

}  // namespace troupe
