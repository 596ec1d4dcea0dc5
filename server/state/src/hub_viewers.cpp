#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "hub.h"
#include "interest.h"
#include "kernel.h"

namespace troupe::replication {
namespace {

// How many viewers ahead of the one being served each thing is fetched.
constexpr size_t kListsAhead = 2;
constexpr size_t kViewersAhead = 12;
constexpr size_t kBriefsAhead = 208;
// Each session is on a page of its own. Even a prefetch waits for the page to be found, but those made together
// overlap.
constexpr size_t kSessionBatch = 32;

}  // namespace

bool Hub::AddViewer(Session session) {
  if (!session.IsOpen() || viewer_indexes_.contains(session)) return false;
  WillChange();
  viewer_indexes_.emplace(session, viewers_.size());
  viewers_.push_back({Feed(*this, session, options_), SessionMemory(session)});
  has_strangers_ = true;
  viewers_.back().feed.Open(name);
  return true;
}

bool Hub::RemoveViewer(Session session) {
  const auto found = viewer_indexes_.find(session);
  if (found == viewer_indexes_.end()) return false;
  WillChange();
  EraseViewer(found->second);
  return true;
}

void Hub::EraseViewer(size_t index) {
  viewers_[index].feed.Close();
  near_lists_.Assign(viewers_[index].near, {});
  viewer_indexes_[viewers_.back().feed.session()] = index;
  viewer_indexes_.erase(viewers_[index].feed.session());
  std::swap(viewers_[index], viewers_.back());
  viewers_.pop_back();
}

bool Hub::HasViewer(Session session) const {
  const auto found = viewer_indexes_.find(session);
  return found != viewer_indexes_.end() && !viewers_[found->second].feed.HasEnded();
}

void Hub::SeeOut(Session session) {
  const auto found = viewer_indexes_.find(session);
  if (found == viewer_indexes_.end()) return;
  WillChange();
  viewers_[found->second].feed.SeeOut();
}

void Hub::Reconsider(Session session) {
  WillChange();
  const auto found = viewer_indexes_.find(session);
  if (found != viewer_indexes_.end()) viewers_[found->second].looks_again = true;
}

void Hub::Reconsider() {
  WillChange();
  for (Viewer& viewer : viewers_) viewer.looks_again = true;
}

void Hub::SetEye(Session session, Eye eye) {
  AddViewer(session);
  Reconsider(session);
  const auto found = viewer_indexes_.find(session);
  if (found != viewer_indexes_.end()) viewers_[found->second].eye = eye;
}

void Hub::NoticeLogins() {
  has_strangers_ = false;
  bool noticed = false;
  for (Viewer& viewer : viewers_) {
    if (!viewer.user.empty()) continue;
    viewer.user = viewer.feed.session().User();
    if (viewer.user.empty()) {
      has_strangers_ = true;
    } else {
      viewer.looks_again = noticed = true;
    }
  }
  needs_flush_ = needs_flush_ || noticed;
}

// In the Grid's order, in which each viewer needs much the same objects as the one before.
void Hub::ArrangeViewers() {
  std::vector<std::pair<uint64_t, size_t>> order;
  order.reserve(viewers_.size());
  for (const Viewer& viewer : viewers_) order.emplace_back(interest->RankOf(viewer.eye), order.size());
  std::ranges::sort(order);
  std::vector<Viewer> arranged;
  arranged.reserve(viewers_.size());
  for (const auto& [rank, index] : order) {
    viewer_indexes_[viewers_[index].feed.session()] = arranged.size();
    arranged.push_back(std::move(viewers_[index]));
  }
  viewers_ = std::move(arranged);
  PackNearLists();
}

void Hub::PackNearLists() {
  near_lists_.Pack(viewers_, [](Viewer& viewer) -> SlotLists::List& { return viewer.near; });
}

void Hub::PrefetchFirstViewers() const {
  const auto first = std::span(viewers_).first(std::min(kViewersAhead, viewers_.size()));
  PrefetchAll(first);
  for (const Viewer& viewer : first) {
    PrefetchSession(viewer.session_memory);
    std::ignore = SessionMemory(viewer.feed.session());  // For the Scene's table of sessions.
  }
}

void Hub::PrefetchAhead(size_t index) {
  const std::span<Viewer> rest = std::span(viewers_).subspan(index);
  if (index % kSessionBatch == 0 && rest.size() > kViewersAhead) {
    const auto batch = rest.subspan(kViewersAhead, std::min(kSessionBatch, rest.size() - kViewersAhead));
    for (Viewer& viewer : batch) viewer.session_memory = SessionMemory(viewer.feed.session());
    for (const Viewer& viewer : batch) PrefetchSession(viewer.session_memory);
  }
  if (interest == nullptr) return;
  if (rest.size() > kViewersAhead) interest->PrefetchWatcher(rest[kViewersAhead].eye);
  if (rest.size() > kListsAhead) {
    PrefetchAll(near_lists_[rest[kListsAhead].near]);
    PrefetchAll(interest->ViewOf(rest[kListsAhead].eye).slots);
  }
  // The viewers are in the order of the map, so the objects of those further on are about to come into sight.
  if (rest.size() > kBriefsAhead + kViewersAhead && !briefs_.empty()) {
    PrefetchOne(rest[kBriefsAhead + kViewersAhead]);
    __builtin_prefetch(&briefs_[rest[kBriefsAhead].eye.slot]);
  }
}

void Hub::ServeViewers() {
  for (size_t index = 0; index < viewers_.size();) {
    PrefetchAhead(index);
    Viewer& viewer = viewers_[index];
    const Feed::Readiness readiness = viewer.feed.Poll();
    if (readiness == Feed::Readiness::kEnded) {
      EraseViewer(index);
      continue;
    }
    if (readiness == Feed::Readiness::kReady) {
      Serve(viewer);
    } else {
      viewer.looks_again = true;
    }
    ++index;
  }
  if (near_lists_.NeedsPacking()) PackNearLists();
}

void Hub::Serve(Viewer& viewer) {
  work_->changes.clear();
  if (viewer.looks_again) viewer.user = viewer.feed.session().User();
  CompareUnplaced(viewer);
  CompareNear(viewer);
  if (!work_->changes.empty() || viewer.synced == 0) {
    viewer.feed.Send(work_->update);
    ++sent_;
  }
  viewer.synced = flush_;
  viewer.looks_again = false;
}

void Hub::CompareUnplaced(Viewer& viewer) {
  if (viewer.looks_again) {
    for (const Slot slot : unplaced_) Compare(viewer, slot);
    return;
  }
  for (const auto& [slot, usual] : work_->for_all) usual ? AddIfChanged(slot, viewer) : Compare(viewer, slot);
  if (work_->for_owners.empty()) return;
  const auto compare_owned = [&](size_t owner) {
    for (const Owned& owned : std::ranges::equal_range(work_->for_owners, owner, {}, &Owned::owner)) {
      Compare(viewer, owned.slot);
    }
  };
  const size_t user = std::hash<UserId>()(viewer.user);
  compare_owned(user);
  if (viewer.feed.session().Id() != user) compare_owned(viewer.feed.session().Id());
}

// At most once for each slot, viewer and flush.
void Hub::Compare(Viewer& viewer, Slot slot) {
  const Object& object = objects_[slot];
  const bool visible = object.alive && !object.placed && Allows(object, viewer);
  if (viewer.held.contains(slot)) {
    if (visible && object.born <= viewer.synced) return AddIfChanged(slot, viewer);
    AppendRemoval(slot, work_->changes);
    viewer.held.erase(slot);
  }
  if (!visible) return;
  viewer.held.insert(slot);
  AddWhole(slot);
}

void Hub::CompareNear(Viewer& viewer) {
  const Interest::View view = interest != nullptr ? interest->ViewOf(viewer.eye) : Interest::View();
  const std::span<const Slot> before = near_lists_[viewer.near];
  Workspace& work = *work_;
  if (view.slots.empty() ? before.empty() : !(view.changed || work.touched_placed || viewer.looks_again)) return;
  const bool current = viewer.synced + 1 == flush_;
  Brief* const briefs = briefs_.data();
  const char* const patches = work.patches.data();
  for (const Slot slot : before) briefs[slot].held = true;
  // Each short patch is copied whole, which takes no call, and the next overwrites what follows its end.
  work.short_patches.resize(std::max(work.short_patches.size(), view.slots.size() * sizeof(Brief::ShortPatch)));
  char* short_end = work.short_patches.data();
  work.near.clear();
  work.unusual.clear();
  for (const Slot slot : view.slots) {
    Brief& brief = briefs[slot];
    if (current && brief.held && brief.usual) {
      brief.held = false;
      if (const size_t size = brief.patch_size; size <= sizeof brief.short_patch) {
        std::memcpy(short_end, &brief.short_patch, sizeof brief.short_patch);
        short_end += size;
      } else {
        work.changes.append(patches + brief.patch_at, size);
      }
      work.near.push_back(slot);
    } else {
      PrefetchOne(objects_[slot]);
      work.unusual.push_back(slot);
    }
  }
  work.changes.append(work.short_patches.data(), short_end - work.short_patches.data());
  for (const Slot slot : work.unusual) CompareUnusual(viewer, slot);
  for (const Slot slot : before) {
    if (std::exchange(briefs_[slot].held, false)) AppendRemoval(slot, work.changes);
  }
  near_lists_.Assign(viewer.near, work.near);
}

void Hub::CompareUnusual(const Viewer& viewer, Slot slot) {
  const Object& object = objects_[slot];
  if (!object.alive || !Allows(object, viewer)) return;
  if (briefs_[slot].held && object.born <= viewer.synced) {
    briefs_[slot].held = false;
    AddIfChanged(slot, viewer);
  } else {
    AddWhole(slot);
  }
  work_->near.push_back(slot);
}

bool Hub::Allows(const Object& object, const Viewer& viewer) {
  if (!object.audience) return true;
  const Audience::Who& who = object.audience->who_;
  if (const auto* session = std::get_if<Session>(&who)) return *session == viewer.feed.session();
  if (const auto* user = std::get_if<UserId>(&who)) return !user->empty() && *user == viewer.user;
  try {
    return std::get<std::function<bool(Session)>>(who)(viewer.feed.session());
  } catch (...) {
    LogCaught("an Audience's rule");
    return false;
  }
}

void Hub::AddWhole(Slot slot) {
  const Object& object = objects_[slot];
  AppendWhole(slot, object.id.type, object.id.key, object.Encoded(), work_->changes);
}

// A viewer that missed a flush may have missed a patch.
void Hub::AddIfChanged(Slot slot, const Viewer& viewer) {
  const Object& object = objects_[slot];
  if (object.changed <= viewer.synced) return;
  if (viewer.synced + 1 != flush_) return AddWhole(slot);
  work_->changes.append(work_->patches.data() + object.patch_at, object.patch_size);
}

}  // namespace troupe::replication
