#include <algorithm>

#include "hub.h"
#include "interest.h"
#include "kernel.h"

namespace troupe::replication {

bool Hub::AddViewer(Session session) {
  if (!session.IsOpen() || viewer_indexes_.contains(session)) return false;
  WillChange();
  viewer_indexes_.emplace(session, viewers_.size());
  viewers_.push_back({session, std::make_shared<Feed>(session, options_, [this] { Wake(); })});
  viewers_.back().feed->Open(name);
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
  viewers_[index].feed->Close();
  viewer_indexes_[viewers_.back().session] = index;
  viewer_indexes_.erase(viewers_[index].session);
  std::swap(viewers_[index], viewers_.back());
  viewers_.pop_back();
}

bool Hub::HasViewer(Session session) const {
  const auto found = viewer_indexes_.find(session);
  return found != viewer_indexes_.end() && !viewers_[found->second].feed->HasEnded();
}

void Hub::SeeOut(Session session) {
  const auto found = viewer_indexes_.find(session);
  if (found == viewer_indexes_.end()) return;
  WillChange();
  viewers_[found->second].feed->SeeOut();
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

void Hub::ServeViewers() {
  for (size_t index = 0; index < viewers_.size();) {
    if (index + 2 < viewers_.size()) Prefetch(viewers_[index + 2]);
    Viewer& viewer = viewers_[index];
    if (viewer.feed->HasEnded()) {
      EraseViewer(index);
      continue;
    }
    if (viewer.feed->IsReady()) {
      Serve(viewer);
    } else {
      viewer.looks_again = true;
    }
    ++index;
  }
}

void Hub::Prefetch(const Viewer& viewer) const {
  __builtin_prefetch(viewer.feed.get());
  PrefetchSlots(viewer.near);
  if (interest != nullptr) PrefetchSlots(interest->ViewOf(viewer.eye).slots);
}

void Hub::Serve(Viewer& viewer) {
  changes_.clear();
  if (viewer.looks_again) viewer.user = viewer.session.User();
  CompareUnplaced(viewer);
  CompareNear(viewer);
  if (!changes_.empty() || viewer.synced == 0) {
    viewer.feed->Send(update_);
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
  for (const Slot slot : for_all_) Compare(viewer, slot);
  if (for_owners_.empty()) return;
  const auto compare_owned = [&](size_t owner) {
    for (const Owned& owned : std::ranges::equal_range(for_owners_, owner, {}, &Owned::owner)) {
      Compare(viewer, owned.slot);
    }
  };
  const size_t user = std::hash<UserId>()(viewer.user);
  compare_owned(user);
  if (viewer.session.Id() != user) compare_owned(viewer.session.Id());
}

// At most once for each slot, viewer and flush.
void Hub::Compare(Viewer& viewer, Slot slot) {
  const Stamp& stamp = stamps_[slot];
  const bool visible = stamp.alive && !stamp.placed && (!stamp.restricted || Allows(slot, viewer));
  if (viewer.held.contains(slot)) {
    if (visible && stamp.born <= viewer.synced) return AddIfChanged(slot, viewer);
    AppendRemoval(slot, changes_);
    viewer.held.erase(slot);
  }
  if (!visible) return;
  viewer.held.insert(slot);
  AddWhole(slot);
}

void Hub::CompareNear(Viewer& viewer) {
  const Interest::View view = interest != nullptr ? interest->ViewOf(viewer.eye) : Interest::View();
  if (view.slots.empty() ? viewer.near.empty() : !(view.changed || touched_placed_ || viewer.looks_again)) return;
  const bool current = viewer.synced + 1 == flush_;
  for (const Slot slot : viewer.near) briefs_[slot].held = true;
  near_.clear();
  for (const Slot slot : view.slots) {
    Brief& brief = briefs_[slot];
    const Stamp& stamp = stamps_[slot];
    if (current && brief.held && brief.usual) {
      brief.held = false;
      if (brief.patch_size != 0) changes_.append(patches_.data() + brief.patch_at, brief.patch_size);
    } else if (!stamp.alive || (stamp.restricted && !Allows(slot, viewer))) {
      continue;
    } else if (brief.held && stamp.born <= viewer.synced) {
      brief.held = false;
      AddIfChanged(slot, viewer);
    } else {
      AddWhole(slot);
    }
    near_.push_back(slot);
  }
  for (const Slot slot : viewer.near) {
    if (std::exchange(briefs_[slot].held, false)) AppendRemoval(slot, changes_);
  }
  viewer.near = near_;
}

bool Hub::Allows(Slot slot, const Viewer& viewer) const {
  const Audience::Who& who = objects_[slot].audience.who_;
  if (const auto* session = std::get_if<Session>(&who)) return *session == viewer.session;
  if (const auto* user = std::get_if<UserId>(&who)) return !user->empty() && *user == viewer.user;
  try {
    return std::get<std::function<bool(Session)>>(who)(viewer.session);
  } catch (...) {
    LogCaught("an Audience's rule");
    return false;
  }
}

void Hub::AddWhole(Slot slot) {
  const Object& object = objects_[slot];
  AppendWhole(slot, object.id.type, object.id.key, object.encoded, changes_);
}

// A viewer that missed a flush may have missed a patch.
void Hub::AddIfChanged(Slot slot, const Viewer& viewer) {
  const Stamp& stamp = stamps_[slot];
  if (stamp.changed <= viewer.synced) return;
  if (viewer.synced + 1 != flush_) return AddWhole(slot);
  changes_.append(patches_.data() + stamp.patch_at, stamp.patch_size);
}

}  // namespace troupe::replication
