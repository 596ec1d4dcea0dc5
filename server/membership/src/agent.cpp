#include "agent.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace troupe {
namespace {

using Kind = etcd::Operation::Kind;

void Log(Standing before, Standing now) {
  if (now == Standing::kUnsure) spdlog::warn("this node's lease was not renewed in time, so it leads nothing for now");
  if (now == Standing::kMember && before == Standing::kUnsure) spdlog::info("this node's lease is renewed");
  if (now == Standing::kExpelled) spdlog::warn("this node's lease has ended, so it is out of the cluster");
}

}  // namespace

Membership::Agent::Agent(net::Platform& platform, std::unique_ptr<etcd::Client> etcd, MembershipConfig config,
                         MembershipEvents events)
    : platform_(platform),
      config_(std::move(config)),
      events_(std::move(events)),
      line_(platform, std::move(etcd)),
      lease_(line_, config_.lease),
      follower_(line_, keys_, config_.lease / 2) {
  line_.Notify(thread_.get());
}

// An event that is under way may still call Update, and so wake the thread.
Membership::Agent::~Agent() {
  line_.Notify(nullptr);
  std::unique_lock lock(mutex_);
  const std::unique_ptr<net::Thread> thread = std::move(thread_);
  lock.unlock();
}

void Membership::Agent::Join(NodeId id, NodeInfo info, const std::function<bool()>& give_up) {
  constexpr std::chrono::milliseconds kAskAgain(100);  // A signal handler may be the cause, and can wake nothing here.
  std::unique_lock lock(mutex_);
  if (id == 0 || id_ != 0) throw std::invalid_argument("a node joins once, with an id other than 0");
  id_ = id;
  info_ = std::move(info);
  Wake();
  lock.unlock();
  const auto settled = [this] {
    const std::scoped_lock again(mutex_);
    return phase_ != Standing::kJoining;
  };
  const Instant deadline = After(platform_.Now(), config_.join_timeout);
  bool given_up = false;
  while (!given_up && !host_->RunUntil(settled, std::min(deadline, platform_.Now() + kAskAgain))) {
    if (platform_.Now() >= deadline || platform_.Crashed()) break;
    given_up = give_up && give_up();
  }
  lock.lock();
  if (phase_ == Standing::kMember) return;
  phase_ = Standing::kLeft;
  Wake();
  if (given_up) throw std::runtime_error("asked to stop before etcd had let this node join");
  const std::string& why = refusal_.empty() ? line_.LastFailure().message : refusal_;
  throw std::runtime_error("cannot join the cluster: " + (why.empty() ? "etcd did not answer in time" : why));
}

void Membership::Agent::Leave(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  if (phase_ != Standing::kExpelled) phase_ = Standing::kLeft;
  Wake();
  lock.unlock();
  const auto given_back = [this] {
    const std::scoped_lock again(mutex_);
    return given_back_;
  };
  host_->RunUntil(given_back, After(platform_.Now(), limit));
}

void Membership::Agent::Update(const std::function<void(NodeInfo&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(info_);
  Wake();
}

void Membership::Agent::Stand(const std::string& election, bool stands) {
  const std::scoped_lock lock(mutex_);
  if (stands) {
    candidacies_.insert(election);
  } else {
    candidacies_.erase(election);
  }
  Wake();
}

bool Membership::Agent::Sync(std::function<void()> done) {
  constexpr size_t kMostWaiting = 4096;
  const std::scoped_lock lock(mutex_);
  if (Out() || syncs_.size() >= kMostWaiting) return false;
  syncs_.emplace(follower_.Refresh(), std::move(done));
  Wake();
  return true;
}

std::shared_ptr<const ClusterView> Membership::Agent::View() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

Standing Membership::Agent::CurrentStanding() const {
  const Standing phase = phase_;
  return phase == Standing::kMember && platform_.Now() >= lease_.CertainUntil() ? Standing::kUnsure : phase;
}

std::optional<int64_t> Membership::Agent::Leads(const std::string& election) const {
  const std::scoped_lock lock(mutex_);
  return CurrentStanding() == Standing::kMember ? TermIn(election) : std::nullopt;
}

std::optional<int64_t> Membership::Agent::TermIn(const std::string& election) const {
  const auto found = view_->leaders.find(election);
  if (found == view_->leaders.end() || found->second.node != id_ || !candidacies_.contains(election)) return {};
  const auto given_up = given_up_.find(election);
  if (given_up != given_up_.end() && given_up->second == found->second.term) return {};
  return found->second.term;
}

Instant Membership::Agent::Step() {
  std::unique_lock lock(mutex_);
  line_.Deliver();
  const bool waited_for = phase_ != Standing::kMember;
  const bool changed = std::exchange(view_, follower_.replica.View()) != follower_.replica.View();
  Advance();
  std::vector<std::function<void()>> events = TakeEvents();
  if (changed && events_.on_view) events.emplace(events.begin(), [this, view = view_] { events_.on_view(view); });
  const Instant next = line_.NextStep();
  lock.unlock();
  for (const auto& event : events) event();
  if (waited_for) host_->Wake();
  return next;
}

void Membership::Agent::Advance() {
  if (id_ != 0 && !Out()) Judge();
  if (Out()) {
    given_back_ = lease_.GiveBack();
  } else if (id_ != 0) {
    lease_.Keep();
    follower_.Follow();
    Write();
    line_.Reached(lease_.CertainUntil());
  }
}

void Membership::Agent::Judge() {
  if (line_.HistoryLost()) {
    refusal_ = "etcd has been restored or replaced, or its endpoints are not of one cluster";
    spdlog::warn("{}", refusal_);
    phase_ = phase_ == Standing::kMember ? Standing::kExpelled : Standing::kLeft;
    return;
  }
  const etcd::Entry* own = follower_.replica.Find(keys_.Node(id_));
  const bool present = own != nullptr && own->lease == lease_.Id();
  if (phase_ == Standing::kMember) {
    if (!present) phase_ = Standing::kExpelled;
    return;
  }
  const Status& failure = line_.LastFailure();
  if (const auto least = lease_.LeastFailover()) {
    refusal_ = fmt::format("this etcd grants no lease so short: set cluster.lease to {}s or more", least->count());
    phase_ = Standing::kLeft;
  } else if (present) {
    phase_ = Standing::kMember;
  } else if (id_taken_ && follower_.HasRead(reread_)) {
    refusal_ = fmt::format("the node id {} has been used before", id_);
    phase_ = Standing::kLeft;
  } else if (failure.code == Code::kUnauthenticated || failure.code == Code::kPermissionDenied) {
    refusal_ = failure.message;
    phase_ = Standing::kLeft;
  }
}

void Membership::Agent::Write() {
  const bool current = follower_.replica.Revision() >= written_ && follower_.HasRead(reread_);
  if (lease_.Id() == 0 || !current || !line_.Ready(writing_)) return;
  if (phase_ == Standing::kJoining) {
    Commit({keys_.UsedId(id_), 0},
           {{Kind::kPut, keys_.UsedId(id_)}, {Kind::kPut, keys_.Node(id_), membership::Encode(info_), lease_.Id()}});
  } else if (!WriteElection()) {
    WriteEntry();
  }
}

bool Membership::Agent::WriteElection() {
  for (const auto& [election, leader] : view_->leaders) {
    if (leader.node != id_ || TermIn(election)) continue;
    given_up_[election] = leader.term;
    const std::string key = keys_.Leaders() + election;
    Commit({key, follower_.replica.Find(key)->modified}, {{Kind::kDelete, key}});
    return true;
  }
  for (const std::string& election : candidacies_) {
    if (view_->leaders.contains(election)) continue;
    const std::string key = keys_.Leaders() + election;
    Commit({key, 0}, {{Kind::kPut, key, std::to_string(id_), lease_.Id()}});
    return true;
  }
  return false;
}

void Membership::Agent::WriteEntry() {
  NodeInfo stored = *view_->Find(id_);
  if (stored == info_) return;
  stored.load = info_.load;
  if (stored == info_ && !line_.Reached(next_load_)) return;
  next_load_ = After(platform_.Now(), config_.load_interval);
  const std::string key = keys_.Node(id_);
  Commit({key, follower_.replica.Find(key)->modified}, {{Kind::kPut, key, membership::Encode(info_), lease_.Id()}});
}

void Membership::Agent::Commit(etcd::Condition condition, std::vector<etcd::Operation> then) {
  auto done = line_.Begin(writing_, [this, lease = lease_.Id()](const etcd::Reply& reply) {
    if (reply.status.code == Code::kNotFound) lease_.Ended(lease);
    if (!reply.ok()) return;
    if (reply.succeeded) {
      written_ = reply.revision;
    } else {
      reread_ = follower_.Refresh();
      id_taken_ = phase_ == Standing::kJoining;
    }
  });
  line_.Client().Commit({{std::move(condition)}, std::move(then)}, std::move(done));
}

std::vector<std::function<void()>> Membership::Agent::TakeEvents() {
  std::vector<std::function<void()>> events;
  const Standing standing = CurrentStanding();
  if (const Standing before = std::exchange(told_standing_, standing); before != standing) {
    Log(before, standing);
    if (events_.on_standing) events.emplace_back([this, standing] { events_.on_standing(standing); });
  }
  AddElectionEvents(standing, events);
  while (!syncs_.empty() && follower_.HasRead(syncs_.begin()->first)) {
    events.push_back(std::move(syncs_.extract(syncs_.begin()).mapped()));
  }
  return events;
}

void Membership::Agent::AddElectionEvents(Standing standing, std::vector<std::function<void()>>& events) {
  std::map<std::string, int64_t> terms;
  for (const std::string& election : candidacies_) {
    if (const auto term = TermIn(election); term && standing == Standing::kMember) terms[election] = *term;
  }
  const auto holds = [](const auto& in, const auto& led) {
    return in.contains(led.first) && in.at(led.first) == led.second;
  };
  for (const auto& led : told_terms_) {
    if (!holds(terms, led) && events_.on_deposed) events.emplace_back([this, led] { events_.on_deposed(led.first); });
  }
  for (const auto& led : terms) {
    if (holds(told_terms_, led) || !events_.on_elected) continue;
    events.emplace_back([this, led] { events_.on_elected(led.first, led.second); });
  }
  told_terms_ = std::move(terms);
}

}  // namespace troupe
