#include <troupe/server/address.h>

#include "scene_core.h"

namespace troupe {

Address::operator bool() const { return kernel::Mailbox::Find(Id()) != nullptr; }

Result<> Address::SendMessage(TypeId type, const google::protobuf::Message& message) const {
  const OutFrame frame({FrameKind::kMessage, type}, message);
  kernel::SceneCore* scene = kernel::SceneCore::Current();
  if (scene == nullptr) {
    kernel::Counter refused;
    kernel::MailOut mail(refused);
    Result<> sent = mail.Send(0, Id(), {}, frame);
    mail.Flush();
    return sent && refused.Get() != 0 ? RpcError::OfCall({Code::kNotFound, "the Scene has closed"}) : sent;
  }
  Result<> sent = scene->worker.mail.Send(scene->Id(), Id(), scene->CurrentUser(), frame);
  if (!sent) scene->Warn("{} was not sent: {}", message.GetTypeName(), sent.error().message());
  return sent;
}

}  // namespace troupe
