#include <troupe/flow/combinators.h>
#include <troupe/state/replica.h>

#include "receiver.h"

namespace troupe {
namespace {

using replication::Copy;

FlowTask<> AwaitUpdate(std::shared_ptr<Copy> copy) {
  if (!copy->session.IsOpen()) throw Session::Gone();
  if (!copy->next_update) copy->next_update = std::make_unique<Once<>>();
  if ((co_await Race(copy->next_update->Wait(), copy->session.Closed())).index() == 1) throw Session::Gone();
}

FlowTask<> AwaitSync(std::shared_ptr<Copy> copy) {
  while (!copy->synced) co_await AwaitUpdate(copy);
}

}  // namespace

Replica Replica::Of(Session session, std::string_view name) {
  return Replica(session.Data<replication::Receiver>().CopyNamed(session, name));
}

Replica::Replica(ReceiveOptions options) : copy_(std::make_shared<Copy>()) { copy_->options = options; }

void Replica::Listen(TypeId type, const Message& prototype, Change change, Callback callback) const {
  copy_->Listen(type, prototype, change, std::move(callback));
}

void Replica::OnUpdate(std::function<void()> callback) const { copy_->OnUpdate(std::move(callback)); }

const Replica::Message* Replica::Lookup(ObjectId id, const Message& prototype) const {
  return copy_->Find(id, prototype);
}

std::vector<ObjectKey> Replica::KeysOf(TypeId type) const { return copy_->KeysOf(type); }
size_t Replica::Size() const { return copy_->Size(); }
bool Replica::IsSynced() const { return copy_->synced; }
FlowTask<> Replica::Synced() const { return AwaitSync(copy_); }
FlowTask<> Replica::NextUpdate() const { return AwaitUpdate(copy_); }
uint64_t Replica::Updates() const { return copy_->updates; }
uint64_t Replica::Bytes() const { return copy_->bytes; }

void Replica::Forget() const {
  copy_->least_stream = copy_->newest_offer + 1;
  copy_->Close();
}

Result<> Replica::Apply(std::string_view changes) const { return copy_->Apply(changes, false); }

}  // namespace troupe
