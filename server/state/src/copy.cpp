#include "copy.h"

#include <troupe/flow/errors.h>

#include <algorithm>

#include "kernel.h"

namespace troupe::replication {
namespace {

// What an object costs besides its bytes, so that empty ones count too.
constexpr size_t kEntryBytes = 160;

RpcError Malformed(const std::string& what) { return RpcError(Code::kInvalidArgument, "a state update " + what); }

bool ParseInto(google::protobuf::Message& message, std::string_view bytes) {
  return bytes.size() <= INT32_MAX && message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

template <class F, class... Args>
void Guarded(const F& callback, Args... args) {
  try {
    callback(args...);
  } catch (...) {
    LogCaught("a Replica's callback");
  }
}

}  // namespace

Result<> Copy::Apply(std::string_view changes, bool snapshot) {
  ++updates;
  bytes += changes.size();
  if (snapshot) Clear();
  Result<> result = options.count_only ? Result<>() : Decode(changes);
  synced = result.ok();
  Notify();
  return result;
}

void Copy::Close() {
  Clear();
  if (std::exchange(synced, false) || !events_.empty()) Notify();
}

// Objects are parsed one at a time, since a short record can make a large message.
Result<> Copy::Decode(std::string_view changes) {
  std::string others;
  std::vector<std::string_view> objects;
  while (!changes.empty()) {
    std::string_view payload;
    const Field record = TakeRecord(changes, &payload);
    if (record.number == 0) return Malformed("does not parse");
    if (record.number == wire::StateChanges::kObjectsFieldNumber && payload.data() != nullptr) {
      objects.push_back(payload);
    } else if (record.number == wire::StateChanges::kRemovedFieldNumber) {
      others += record.bytes;
    }
  }
  wire::StateChanges removals;
  if (!ParseInto(removals, others)) return Malformed("does not parse");
  for (const Slot slot : removals.removed()) {
    if (!entries_.contains(slot)) return Malformed("removes an empty slot");
    Erase(slot);
  }
  wire::StateObject object;
  for (const std::string_view encoded : objects) {
    if (!ParseInto(object, encoded)) return Malformed("does not parse");
    if (Result<> put = Put(object); !put) return put;
  }
  return {};
}

Result<> Copy::Put(const wire::StateObject& object) {
  const ObjectId id{object.type(), object.key()};
  const auto found = entries_.find(object.slot());
  const bool known = found != entries_.end();
  if (!known && !object.has_type()) return Malformed("patches an empty slot");
  if (!known && slots_.contains(id)) return Malformed("adds an object twice");
  if (known && object.has_type() && found->second.id != id) return Malformed("puts another object in a slot");
  if (known && found->second.update == updates) return Malformed("names a slot twice");

  std::string next = object.has_type() ? object.fields() : found->second.bytes;
  if (!object.has_type() && !differ_.Apply(object, next)) return Malformed("has a patch that does not fit");
  const size_t held = held_bytes_ + next.size() + (known ? 0 : kEntryBytes) - (known ? found->second.bytes.size() : 0);
  if (held > options.most_bytes) return RpcError(Code::kResourceExhausted, "the state is larger than most_bytes");
  held_bytes_ = held;

  if (!known) slots_.emplace(id, object.slot());
  Entry& entry = known ? found->second : entries_.emplace(object.slot(), Entry{id}).first->second;
  entry.update = updates;
  if (known && next == entry.bytes) return {};
  Value before = known ? ParseForCallbacks(entry) : nullptr;
  entry.bytes = std::move(next);
  entry.parsed_as = nullptr;
  Value now = ParseForCallbacks(entry);
  if (now || before) events_.push_back({entry.id, std::move(now), std::move(before)});
  return {};
}

void Copy::Erase(Slot slot) {
  const auto found = entries_.find(slot);
  Entry& entry = found->second;
  if (Value last = ParseForCallbacks(entry)) events_.push_back({entry.id, nullptr, std::move(last)});
  held_bytes_ -= entry.bytes.size() + kEntryBytes;
  slots_.erase(entry.id);
  entries_.erase(found);
}

void Copy::Clear() {
  while (!slots_.empty()) Erase(slots_.begin()->second);
}

const Copy::Value& Copy::Parse(Entry& entry, const Message& prototype) {
  if (std::exchange(entry.parsed_as, &prototype) != &prototype) {
    std::shared_ptr<Message> value(prototype.New());
    entry.value = ParseInto(*value, entry.bytes) ? std::move(value) : nullptr;
  }
  return entry.value;
}

Copy::Value Copy::ParseForCallbacks(Entry& entry) const {
  const auto listener = std::ranges::find(listeners_, entry.id.type, &Listener::type);
  return listener != listeners_.end() ? Parse(entry, *listener->prototype) : nullptr;
}

const Copy::Message* Copy::Find(ObjectId id, const Message& prototype) {
  const auto slot = slots_.find(id);
  return slot != slots_.end() ? Parse(entries_.find(slot->second)->second, prototype).get() : nullptr;
}

std::vector<ObjectKey> Copy::KeysOf(TypeId type) const {
  std::vector<ObjectKey> keys;
  for (auto at = slots_.lower_bound({type, 0}); at != slots_.end() && at->first.type == type; ++at) {
    keys.push_back(at->first.key);
  }
  return keys;
}

void Copy::Listen(TypeId type, const Message& prototype, Change change, Callback callback) {
  const auto same = std::ranges::find(listeners_, type, &Listener::type);
  if (same != listeners_.end() && same->prototype != &prototype) {
    throw FlowMisuse(prototype.GetTypeName() + " has the type id of " + same->prototype->GetTypeName());
  }
  const Listener& listener =
      listeners_.emplace_back(Listener{type, &prototype, change, std::move(callback), events_done_ + events_.size()});
  if (change != Change::kAdd) return;
  for (const ObjectKey key : KeysOf(type)) {
    const auto slot = slots_.find({type, key});
    if (slot == slots_.end()) continue;
    const Value value = Parse(entries_.find(slot->second)->second, prototype);
    if (value) Guarded(listener.callback, key, value.get(), nullptr);
  }
}

// A callback may call Forget, whose events then wait their turn.
// NOLINTBEGIN(modernize-loop-convert): a callback may add another, which would invalidate an iterator.
void Copy::Notify() {
  if (next_update) std::exchange(next_update, nullptr)->Set();
  if (std::exchange(notifying_, true)) return;
  do {
    for (; !events_.empty(); events_.pop_front(), ++events_done_) {
      const Event& event = events_.front();
      const Change change = !event.before ? Change::kAdd : event.now ? Change::kChange : Change::kRemove;
      for (size_t i = 0, count = listeners_.size(); i < count; ++i) {
        const Listener& listener = listeners_[i];
        if (listener.type != event.id.type || listener.change != change || listener.first_event > events_done_)
          continue;
        Guarded(listener.callback, event.id.key, event.now.get(), event.before.get());
      }
    }
    for (size_t i = 0, count = update_callbacks_.size(); i < count; ++i) Guarded(update_callbacks_[i]);
  } while (!events_.empty());
  notifying_ = false;
}
// NOLINTEND(modernize-loop-convert)

void Copy::DropCallbacks() {
  listeners_.clear();
  update_callbacks_.clear();
}

}  // namespace troupe::replication
