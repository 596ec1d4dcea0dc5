#include "hub.h"

#include <fmt/format.h>
#include <google/protobuf/descriptor.h>
#include <troupe/flow/errors.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "interest.h"

namespace troupe::replication {
namespace {

// A collection of up to so many objects is fetched whole before a tick.
constexpr size_t kMostPrefetched = 48;
// Objects are fetched so many at a time, a batch ahead of their encoding.
constexpr size_t kEncodingBatch = 8;
constexpr size_t kEditsAhead = 8;

// Its size is not known here, but most messages are small.
void PrefetchMessage(const google::protobuf::Message* message) { detail::Prefetch(message, 40); }

}  // namespace

// Lends the thread's Workspace. A flush that begins inside another collection's makes its own.
class Hub::Flushing {
 public:
  explicit Flushing(Hub& hub) : hub_(hub) { hub.flushing_ = true; }
  Flushing(const Flushing&) = delete;
  Flushing& operator=(const Flushing&) = delete;
  ~Flushing() {
    hub_.flushing_ = false;
    hub_.work_ = nullptr;
    if (work_) Spare() = std::move(work_);
  }

  void BeginServing() {
    work_ = Spare() ? std::move(Spare()) : std::make_unique<Workspace>();
    hub_.work_ = work_.get();
  }

 private:
  static std::unique_ptr<Workspace>& Spare() {
    thread_local std::unique_ptr<Workspace> spare;
    return spare;
  }

  Hub& hub_;
  std::unique_ptr<Workspace> work_;
};

Hub::Hub(std::string name, CollectionOptions options) : name(std::move(name)), options_(options) {
  if (options.window_updates == 0 || options.window_bytes == 0) {
    throw std::invalid_argument("a Collection's windows must be above 0");
  }
}

Hub::~Hub() {
  for (Viewer& viewer : viewers_) viewer.feed.Close();
}

void Hub::WillChange() {
  if (work_ != nullptr) throw FlowMisuse("an Audience's rule may not change its Collection");
  Wake();
}

void Hub::Wake() {
  if (!std::exchange(needs_flush_, true) && wake) wake();
}

Hub::Message& Hub::Insert(ObjectId id, const Message& prototype, Audience audience) {
  WillChange();
  auto kind = std::ranges::find(kinds_, id.type, &Kind::type);
  if (kind == kinds_.end()) kind = kinds_.insert(kind, {id.type, &prototype, 0});
  if (kind->prototype != &prototype) {
    throw FlowMisuse(fmt::format("{} and {} have one type id: set (troupe.type_id) on either",
                                 kind->prototype->GetTypeName(), prototype.GetTypeName()));
  }
  const Slot slot = free_.empty() ? static_cast<Slot>(objects_.size()) : free_.back();
  if (!slots_.emplace(id, slot).second) {
    throw RpcError(Code::kAlreadyExists, fmt::format("there is already a {} {}", prototype.GetTypeName(), id.key));
  }
  if (free_.empty()) {
    objects_.emplace_back();
  } else {
    free_.pop_back();
  }
  ++kind->count;
  Object& object = objects_[slot];
  object.id = id;
  object.prototype = &prototype;
  object.value.reset(prototype.New());
  object.born = flush_ + 1;
  object.alive = true;
  SetAudience(object, std::move(audience));
  return Touch(slot);
}

void Hub::SetAudience(Object& object, Audience audience) {
  const bool everyone = std::holds_alternative<std::monostate>(audience.who_);
  asks_for_users_ = asks_for_users_ || !(everyone || std::holds_alternative<Session>(audience.who_));
  object.audience = everyone ? nullptr : std::make_unique<const Audience>(std::move(audience));
}

// Games mostly ask for one object again, or for the next, and then the table can stay out of the cache.
std::optional<Slot> Hub::Find(ObjectId id) const {
  for (const Slot slot : {last_found_, last_found_ + 1}) {
    if (slot < objects_.size() && objects_[slot].id == id && objects_[slot].alive) return last_found_ = slot;
  }
  const auto found = slots_.find(id);
  return found != slots_.end() ? std::optional(last_found_ = found->second) : std::nullopt;
}

void Hub::MarkDirty(Slot slot) {
  WillChange();
  if (std::exchange(objects_[slot].dirty, true)) return;
  // A game that edits objects in the order in which it added them will want these next.
  if (!dirty_.empty() && dirty_.back() + 1 == slot && slot + (2 * kEditsAhead) < objects_.size()) {
    __builtin_prefetch(&objects_[slot + (2 * kEditsAhead)]);
    PrefetchMessage(objects_[slot + kEditsAhead].value.get());
  }
  dirty_.push_back(slot);
}

Hub::Message& Hub::Touch(Slot slot) {
  MarkDirty(slot);
  return *objects_[slot].value;
}

void Hub::Restrict(Slot slot, Audience audience) {
  MarkDirty(slot);
  Object& object = objects_[slot];
  SetAudience(object, std::move(audience));
  object.recast = !object.placed || object.recast;
}

// Those who hold it already lose it, and get it anew if they are near.
void Hub::MarkPlaced(Slot slot) {
  Object& object = objects_[slot];
  if (object.placed) return;
  MarkDirty(slot);
  object.recast = object.born <= flush_;
  object.placed = true;
  object.born = flush_ + 1;
  if (slot >= briefs_.size()) briefs_.resize(slot + 1);
}

bool Hub::Remove(ObjectId id) {
  const auto found = slots_.find(id);
  if (found == slots_.end()) return false;
  const Slot slot = found->second;
  MarkDirty(slot);
  slots_.erase(found);
  --std::ranges::find(kinds_, id.type, &Kind::type)->count;
  objects_[slot].alive = false;
  removed_.push_back(slot);
  if (interest != nullptr) interest->Remove(slot);
  return true;
}

void Hub::Visit(const Message& prototype, const std::function<void(ObjectKey, const Message&)>& visit) const {
  for (const Object& object : objects_) {
    if (object.alive && object.prototype == &prototype) visit(object.id.key, *object.value);
  }
}

size_t Hub::Count(TypeId type) const {
  const auto kind = std::ranges::find(kinds_, type, &Kind::type);
  return kind != kinds_.end() ? kind->count : 0;
}

void Hub::Prefetch() const {
  PrefetchOne(*this);
  if (objects_.size() > kMostPrefetched) return;
  PrefetchAll(std::span(objects_));
  PrefetchAll(std::span(kinds_));
  __builtin_prefetch(dirty_.data());
  PrefetchFirstViewers();
  for (const auto& entry : slots_) __builtin_prefetch(&entry);
  for (const Object& object : objects_) PrefetchMessage(object.value.get());
}

size_t Hub::Flush() {
  if (flushing_) return 0;
  if (asks_for_users_ && has_strangers_) NoticeLogins();
  if (!needs_flush_) return 0;
  Flushing flushing(*this);
  needs_flush_ = false;
  // What the Grid's events remove is still in its views, so those slots wait for the next flush.
  const size_t releasable = removed_.size();
  const bool rearranged = interest != nullptr && interest->Update();
  flushing.BeginServing();
  ++flush_;
  if (rearranged) ArrangeViewers();
  PrefetchFirstViewers();
  EncodeChanges();
  ServeViewers();
  Release(releasable);
  return std::exchange(sent_, 0);
}

void Hub::EncodeChanges() {
  work_->patches.clear();
  work_->for_all.clear();
  work_->for_owners.clear();
  work_->touched_placed = false;
  for (const Slot slot : patched_) briefs_[slot] = {.usual = briefs_[slot].open, .open = briefs_[slot].open};
  patched_.clear();
  const auto batch = [this](size_t first) {
    const auto rest = std::span(dirty_).subspan(std::min(first, dirty_.size()));
    return rest.first(std::min(kEncodingBatch, rest.size()));
  };
  for (size_t first = 0; first < dirty_.size(); first += kEncodingBatch) {
    for (const Slot slot : batch(first + (2 * kEncodingBatch))) PrefetchOne(objects_[slot]);
    for (const Slot slot : batch(first + kEncodingBatch)) {
      PrefetchMessage(objects_[slot].value.get());
      __builtin_prefetch(objects_[slot].encoded.data());
    }
    // Sizing reads what a message points to. In a loop of its own, the messages wait for that together.
    for (const Slot slot : batch(first)) std::ignore = objects_[slot].value->ByteSizeLong();
    for (const Slot slot : batch(first)) Encode(slot);
  }
  dirty_.clear();
  std::ranges::sort(work_->for_owners);
}

void Hub::Encode(Slot slot) {
  Object& object = objects_[slot];
  std::string& patches = work_->patches;
  const std::string_view encoded = object.alive ? work_->differ.EncodeSized(*object.value) : object.Encoded();
  if (encoded != object.Encoded()) {
    object.changed = flush_;
    object.patch_at = static_cast<uint32_t>(patches.size());
    if (object.born != flush_) work_->differ.AppendPatch(slot, object.Encoded(), encoded, patches);
    object.patch_size = static_cast<uint32_t>(patches.size()) - object.patch_at;
    object.encoded.assign(encoded.data(), encoded.data() + encoded.size());
  }
  Announce(slot);
  if (object.placed) UpdateBrief(slot);
  object.dirty = object.recast = false;
}

// Each of a thousand players may have a bag that changes, and no other viewer should have to look at it.
void Hub::Announce(Slot slot) {
  Object& object = objects_[slot];
  work_->touched_placed = work_->touched_placed || object.placed;
  if (!object.placed && !std::exchange(object.listed, true)) unplaced_.push_back(slot);
  if (!object.recast) {
    if (object.placed) return;
    const Audience::Who* who = object.audience ? &object.audience->who_ : nullptr;
    std::vector<Owned>& owned = work_->for_owners;
    if (const auto* session = std::get_if<Session>(who)) return owned.push_back({session->Id(), slot});
    if (const auto* user = std::get_if<UserId>(who)) return owned.push_back({std::hash<UserId>()(*user), slot});
  }
  work_->for_all.push_back({slot, object.alive && !object.audience && !object.recast && object.born < flush_});
}

void Hub::UpdateBrief(Slot slot) {
  const Object& object = objects_[slot];
  const uint32_t size = object.changed == flush_ ? object.patch_size : 0;
  const bool open = object.alive && !object.audience;
  Brief& brief = briefs_[slot] = {{},
                                  size != 0 ? object.patch_at : 0,
                                  static_cast<uint16_t>(size),
                                  open && object.born < flush_ && size <= UINT16_MAX,
                                  open};
  if (size <= brief.short_patch.size()) work_->patches.copy(brief.short_patch.data(), size, brief.patch_at);
  patched_.push_back(slot);
}

void Hub::Release(size_t count) {
  for (const Slot slot : std::span(removed_).first(count)) {
    objects_[slot] = {.listed = objects_[slot].listed};
    free_.push_back(slot);
  }
  removed_.erase(removed_.begin(), removed_.begin() + static_cast<ptrdiff_t>(count));
}

}  // namespace troupe::replication
