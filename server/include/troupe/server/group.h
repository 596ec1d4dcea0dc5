#pragma once

#include <troupe/server/session.h>

#include <memory>
#include <vector>

namespace troupe {
namespace kernel {
struct GroupState;
}

// A set of one Scene's sessions, for broadcasts. A session that ends leaves its groups before its disconnect hooks run.
// Use it where its sessions can be used.
class Group {
 public:
  Group();
  Group(Group&& other) noexcept;
  Group& operator=(Group&& other) noexcept;
  ~Group();

  // Each returns whether it changed anything.
  bool Add(Session session);
  bool Remove(Session session);

  bool Contains(Session session) const;
  size_t Size() const;
  bool Empty() const { return Size() == 0; }
  // A copy, in no particular order.
  std::vector<Session> Members() const;

  // Encodes the message once and sends it to every member but `except`, in order with what else each is sent. Fails if
  // the message is too large.
  template <ProtoMessage M>
  Result<> Broadcast(const M& message, Session except = {}) const {
    return BroadcastMessage(TypeIdOf<M>(), message, except, true);
  }

  // The same, in the manner of Session::SendUnreliable.
  template <ProtoMessage M>
  Result<> BroadcastUnreliable(const M& message, Session except = {}) const {
    return BroadcastMessage(TypeIdOf<M>(), message, except, false);
  }

 private:
  Result<> BroadcastMessage(TypeId type, const google::protobuf::Message& message, Session except, bool reliable) const;

  std::unique_ptr<kernel::GroupState> state_;
};

}  // namespace troupe
