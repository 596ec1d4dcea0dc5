#include "logins.h"

namespace troupe::kernel {

Logins::Claimed Logins::Claim(const UserId& user, Target session, uint64_t rank) {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry>& entries = entries_[user];
  Claimed claimed;
  if (!several_per_user_ && !entries.empty()) {
    if (entries.back().open && entries.back().rank > rank) return {Verdict::kOutranked};
    if (entries.size() >= kMostInLine) return {Verdict::kLineTooLong};
    entries.back().open = false;
    claimed.replaced = entries.back().session;
  }
  entries.push_back({session, rank});
  return claimed;
}

void Logins::MarkClosed(const UserId& user, Target session) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(user);
  if (found == entries_.end()) return;
  for (Entry& entry : found->second) {
    if (entry.session == session) entry.open = false;
  }
}

void Logins::Release(const UserId& user, Target session) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(user);
  if (found == entries_.end()) return;
  std::erase_if(found->second, [&](const Entry& entry) { return entry.session == session; });
  if (found->second.empty()) entries_.erase(found);
}

std::vector<Target> Logins::Find(const UserId& user) {
  std::vector<Target> sessions;
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(user);
  if (found == entries_.end()) return sessions;
  for (const Entry& entry : found->second) {
    if (entry.open) sessions.push_back(entry.session);
  }
  return sessions;
}

}  // namespace troupe::kernel
