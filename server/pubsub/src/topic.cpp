#include <troupe/pubsub.h>
#include <troupe/pubsub.pb.h>

#include <algorithm>
#include <list>
#include <map>
#include <vector>

#include "broker.h"
#include "scene_core.h"

namespace troupe {
namespace pubsub {

using Listeners = std::list<std::shared_ptr<Listener>>;

struct Listener {
  Scene& scene;
  std::string topic;
  std::function<bool(const std::string&)> receive;
  OnMissed missed;
  bool cancelled = false;
  Listeners::iterator place;  // Among its topic's, until it is cancelled.
};

namespace {

constexpr size_t kMostNameBytes = 128;
constexpr size_t kHopBytes = 17;  // A broker passes a batch on as a request, with a type, a call and a sequence.

// A Scene's subscriptions, and its way to the broker.
class Desk {
 public:
  static Desk& Of(Scene& scene) {
    Desk* desk = scene.Core().objects.Find<Desk>();
    return desk != nullptr ? *desk : scene.Emplace<Desk>(scene);
  }

  // Scene::Find would leave a draining node for another.
  explicit Desk(Scene& scene) : scene_(scene) {
    const std::vector<Address> brokers = scene.Scenes(kBrokerScene).All();
    const auto own = std::ranges::find(brokers, scene.Self().Node(), &Address::Node);
    if (own == brokers.end()) throw FlowMisuse("a Topic needs a running broker: call EnableTopics(server) first");
    broker_ = *own;
    scene.OnInternal([this](const Caller&, const Batch& batch) { Receive(batch); });
  }

  template <class M>
  Result<> Tell(const M& message) const {
    // The broker knows a subscriber by the sender, and this may run in another Scene of its thread.
    const kernel::SceneCore::Entry entry(scene_.Core());
    return broker_.Send(message);
  }

  void Add(const std::shared_ptr<Listener>& listener) {
    if (!listeners_.contains(listener->topic)) SetInterest(listener->topic, true).value();
    Listeners& listeners = listeners_[listener->topic];
    listener->place = listeners.insert(listeners.end(), listener);
  }

  // If the broker does not hear of it, Receive tells it again.
  void Remove(const std::shared_ptr<Listener>& listener) {
    const auto found = listeners_.find(listener->topic);
    found->second.erase(listener->place);
    if (!found->second.empty()) return;
    listeners_.erase(found);
    SetInterest(listener->topic, false);
  }

 private:
  Result<> SetInterest(const std::string& topic, bool wanted) const {
    Interest interest;
    interest.set_topic(topic);
    interest.set_wanted(wanted);
    return Tell(interest);
  }

  void Receive(const Batch& batch) {
    if (batch.sequence() <= heard_) return;
    heard_ = batch.sequence();
    for (const Item& item : batch.items()) {
      for (const auto& listener : ListenersOf(item.topic())) {
        if (!listener->cancelled) Hand(item, *listener);
      }
    }
  }

  // A copy, since a callback may subscribe or cancel.
  std::vector<std::shared_ptr<Listener>> ListenersOf(const std::string& topic) const {
    if (const auto found = listeners_.find(topic); found != listeners_.end()) {
      return {found->second.begin(), found->second.end()};
    }
    std::vector<std::shared_ptr<Listener>> all;
    if (topic.empty()) {
      for (const auto& [name, some] : listeners_) all.insert(all.end(), some.begin(), some.end());
    } else {
      SetInterest(topic, false);
    }
    return all;
  }

  void Hand(const Item& item, const Listener& listener) {
    try {
      if (item.missed() == 0 && listener.receive(item.body())) return;
      const uint64_t count = std::max<uint64_t>(item.missed(), 1);
      if (listener.missed) return listener.missed(count);
      scene_.Core().Warn("a subscription missed {} published messages", count);
    } catch (...) {
      kernel::LogException(std::current_exception(), "a Topic's subscriber");
    }
  }

  Scene& scene_;
  Address broker_;
  std::map<std::string, Listeners> listeners_;  // By topic.
  uint64_t heard_ = 0;
};

}  // namespace

Channel::Channel(TypeId type, std::string_view name) : topic_(fmt::format("{:08x}{}", type, name)) {
  if (name.size() > kMostNameBytes) throw RpcError(Code::kInvalidArgument, "a topic's name is at most 128 bytes");
}

Result<> Channel::Publish(Scene& scene, const google::protobuf::Message& message) const {
  Batch batch;
  Item& item = *batch.add_items();
  item.set_topic(topic_);
  if (!message.SerializeToString(item.mutable_body()) ||
      batch.ByteSizeLong() + kHopBytes > scene.Core().limits.frame_bytes) {
    return RpcError(Code::kResourceExhausted, "the message is too large to publish");
  }
  return Desk::Of(scene).Tell(batch);
}

TopicSubscription Channel::Subscribe(Scene& scene, std::function<bool(const std::string&)> receive,
                                     OnMissed missed) const {
  const auto listener = std::make_shared<Listener>(Listener{scene, topic_, std::move(receive), std::move(missed)});
  Desk::Of(scene).Add(listener);
  return TopicSubscription(listener);
}

}  // namespace pubsub

void TopicSubscription::Cancel() const {
  const std::shared_ptr<pubsub::Listener> listener = listener_.lock();
  if (listener && !std::exchange(listener->cancelled, true)) pubsub::Desk::Of(listener->scene).Remove(listener);
}

}  // namespace troupe
