#pragma once

#include <set>

#include "follower.h"
#include "lease.h"

namespace troupe {

// Compares what the node wants with what etcd holds, and makes one conditional write at a time until they agree. So a
// write that is lost, repeated or late does no harm.
class Membership::Agent final : net::Actor {
 public:
  Agent(net::Platform& platform, std::unique_ptr<etcd::Client> etcd, MembershipConfig config, MembershipEvents events);
  ~Agent();

  // Any thread.
  void Join(NodeId id, NodeInfo info, const std::function<bool()>& give_up);
  void Leave(std::chrono::milliseconds limit);
  void Update(const std::function<void(NodeInfo&)>& change);
  void Stand(const std::string& election, bool stands);
  bool Sync(std::function<void()> done);
  std::shared_ptr<const ClusterView> View() const;
  Standing CurrentStanding() const;
  std::optional<int64_t> Leads(const std::string& election) const;

 private:
  struct Idle final : net::Actor {
    Instant Step() override { return kNever; }
  };

  Instant Step() override;
  // These are called with the lock held.
  void Wake() {
    if (thread_) thread_->Wake();
  }
  void Advance();
  void Judge();
  void Write();
  bool WriteElection();
  void WriteEntry();
  void Commit(etcd::Condition condition, std::vector<etcd::Operation> then);
  std::optional<int64_t> TermIn(const std::string& election) const;
  std::vector<std::function<void()>> TakeEvents();
  void AddElectionEvents(Standing standing, std::vector<std::function<void()>>& events);
  bool Out() const { return phase_ == Standing::kExpelled || phase_ == Standing::kLeft; }

  net::Platform& platform_;
  const MembershipConfig config_;
  const MembershipEvents events_;
  const membership::Keys keys_{config_.prefix};

  mutable std::mutex mutex_;
  std::atomic<Standing> phase_ = Standing::kJoining;  // Never kUnsure, which the clock decides.
  NodeId id_ = 0;
  NodeInfo info_;
  std::set<std::string> candidacies_;
  std::map<std::string, int64_t> given_up_;               // Terms whose keys may be deleted at any moment.
  std::multimap<uint64_t, std::function<void()>> syncs_;  // By the read that each waits for.
  std::string refusal_;
  bool given_back_ = false;

  membership::Line line_;
  membership::Lease lease_;
  membership::Follower follower_;
  membership::Errand writing_{.transaction = true};
  etcd::Revision written_ = 0;  // The next write waits until the copy has this revision,
  uint64_t reread_ = 1;         // and this read.
  bool id_taken_ = false;
  Instant next_load_;

  std::shared_ptr<const ClusterView> view_ = follower_.replica.View();
  Standing told_standing_ = Standing::kJoining;
  std::map<std::string, int64_t> told_terms_;

  Idle idle_;
  std::unique_ptr<net::HostThread> host_ = platform_.AdoptThread(idle_);
  std::unique_ptr<net::Thread> thread_ = platform_.StartThread("membership", *this);
};

}  // namespace troupe
