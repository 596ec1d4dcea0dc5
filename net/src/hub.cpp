#include "hub.h"

#include <algorithm>

#include "bridge.h"
#include "lobby.h"

namespace troupe::net {
namespace {

// An id is, from the top: the slot's generation (32 bits), the slot (24) and the thread (8).
constexpr ConnectionId kNextGeneration = ConnectionId{1} << 32U;
uint32_t SlotOf(ConnectionId id) { return static_cast<uint32_t>(id) / Network::kMostThreads; }

}  // namespace

Hub::Hub(Platform& platform, Lobby& lobby, const Limits& share, const TransportConfig& transport, size_t index)
    : lobby(lobby),
      limits(share),
      platform_(platform),
      transport_(transport),
      index_(index),
      thread_(platform.StartNetThread("net-" + std::to_string(index), *this)),
      own_thread_(thread_.get()) {}

// An actor that shares this thread cannot wait, and need not: a step comes before it reads again.
void Hub::Post(Batch batch) {
  while (inbox_bytes_ > limits.outbound_total_bytes) {
    if (!own_thread_->LetCatchUp()) break;
  }
  inbox_bytes_ += batch.Size();
  {
    const std::scoped_lock lock(mutex_);
    inbox_.batches.push_back(std::move(batch));
  }
  own_thread_->Wake();
}

void Hub::PostTask(std::function<void(Hub&)> task) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  inbox_.tasks.push_back(std::move(task));
  own_thread_->Wake();
}

void Hub::PostDial(DialRequest request) {
  PostTask([request = std::move(request)](Hub& hub) mutable { hub.Create().Dial(std::move(request)); });
}

void Hub::PostToAll(void (Connection::*action)()) {
  PostTask([action](Hub& hub) { hub.ForEach(std::mem_fn(action)); });
}

Instant Hub::Step() {
  TakeInbox();
  if (deadlines.Next() != kNever) {
    const Instant now = Now();
    while (auto* connection = deadlines.PopDue<Connection>(now)) connection->OnDeadline();
  }
  WriteAllGathered();
  EnforceReplayBudget();
  DeliverAll();
  Reap();
  slow_readers_.EndStep();
  slow_senders_.EndStep();
  return deadlines.Next();
}

void Hub::OnAccepted(std::unique_ptr<Link> link) { Create().Accept(std::move(link)); }

void Hub::OnStop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  slots_.clear();
  for (const auto& bridge : bridges) bridge->CloseLink();
  bridges.clear();
  dead_links_.clear();
}

Connection& Hub::Create() {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(slots_.size()));
    slots_.push_back({kNextGeneration + (slots_.size() * Network::kMostThreads) + index_, nullptr});
  }
  Slot& slot = slots_[free_slots_.back()];
  free_slots_.pop_back();
  slot.connection = std::make_unique<Connection>(*this, slot.id);
  return *slot.connection;
}

Connection* Hub::Find(ConnectionId id) {
  if (SlotOf(id) >= slots_.size()) return nullptr;
  const Slot& slot = slots_[SlotOf(id)];
  return slot.id == id ? slot.connection.get() : nullptr;
}

void Hub::Bury(HeldLink link) {
  link.ReportTo(nullptr);
  dead_links_.push_back(std::move(link));
}

void Hub::Reap() {
  for (; !dead_links_.empty(); lobby.LinkClosed()) {
    dead_links_.pop_back();
    stats.connections.Subtract();
  }
  for (const ConnectionId id : dead_) {
    Connection* connection = Find(id);
    if (connection == nullptr || !connection->Reap()) continue;
    slots_[SlotOf(id)] = {id + kNextGeneration, nullptr};
    free_slots_.push_back(SlotOf(id));
  }
  dead_.clear();
}

void Hub::TakeInbox() {
  constexpr size_t kMostPieces = size_t{1} << 20;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(inbox_, taken_);
  }
  size_t bytes = 0;
  for (Batch& batch : taken_.batches) {
    while (batch.HasNext()) Apply(batch.Next());
    if (gather_.Pieces() >= kMostPieces) WriteAllGathered();
    bytes += batch.Size();
  }
  WriteAllGathered();
  taken_.batches.clear();
  if (bytes != 0) inbox_bytes_ -= bytes;

  for (const auto& task : taken_.tasks) task(*this);
  taken_.tasks.clear();
}

void Hub::Apply(const Record& record) {
  if (record.kind == RecordKind::kBroadcast || record.kind == RecordKind::kUnreliable) {
    const std::string_view frame = record.payload.substr(record.extra * sizeof(ConnectionId));
    for (const char* id = record.payload.data(); id != frame.data(); id += sizeof(ConnectionId)) {
      Connection* member = Find(Batch::Load<ConnectionId>(id));
      if (member == nullptr || (record.kind == RecordKind::kUnreliable && member->WriteUnreliable(frame))) continue;
      Queue(*member, frame);
    }
    return;
  }
  Connection* connection = Find(record.id);
  if (connection == nullptr) return;
  switch (record.kind) {
    case RecordKind::kFrames:
      if (!record.payload.empty()) Queue(*connection, record.payload);
      if (record.extra != 0) connection->Credit(record.extra);
      return;
    case RecordKind::kAdmit:
      return connection->Admit();
    case RecordKind::kAwaited:
      return connection->SetAwaited(record.extra != 0);
    case RecordKind::kClose:
      return connection->Close(DecodeStatus(record.payload), record.extra != 0);
    case RecordKind::kReconnect:
      return connection->Reconnect(record.payload);
    case RecordKind::kRelease:
      return connection->Release();
    default:
      return;
  }
}

void Hub::Queue(Connection& connection, std::string_view frames) {
  if (connection.gathered.Empty()) {
    if (!connection.Welcomed()) connection.Admit();  // Another Scene's push to a new user has passed the gate's word.
    gathering_.push_back(&connection);
  }
  gather_.Add(connection.gathered, frames);
}

void Hub::WriteGathered(Connection& connection) {
  if (!connection.gathered.Empty()) connection.Send(gather_.Take(connection.gathered));
}

void Hub::WriteAllGathered() {
  const auto enforce_budget = [this] {
    while (stats.outbound_backlog_bytes.Get() > limits.outbound_total_bytes) {
      slow_readers_.Worst().Evict("the server is short of memory, and this connection reads too slowly");
    }
  };
  for (Connection* connection : gathering_) {
    WriteGathered(*connection);
    slow_readers_.Note(*connection);
    enforce_budget();
  }
  enforce_budget();  // Pongs and refusals are written without being gathered.
  gathering_.clear();
  gather_.Clear();
}

// Frames that are half received cannot be worked off by waiting, as a Scene's backlog can.
void Hub::EnforceUnframedBudget(const Connection& grown) {
  slow_senders_.Note(grown);
  while (unframed_bytes > std::max(limits.inbound_total_bytes, 2 * (limits.frame_bytes + Batch::kFullBytes))) {
    slow_senders_.Worst().Evict("the server is short of memory, and this connection sends too much");
  }
}

// One cap for all takes from the largest holders, and leaves the others what they have.
void Hub::EnforceReplayBudget() {
  constexpr size_t kAlwaysKept = size_t{16} << 10;
  if (replay_bytes < limits.outbound_total_bytes / 4) replay_share = limits.resume_bytes;
  while (replay_bytes > limits.outbound_total_bytes && replay_share / 2 >= kAlwaysKept) {
    replay_share /= 2;
    ForEach([this](Connection& connection) { connection.TrimReplay(replay_share); });
  }
}

Route& Hub::OpenRoute(std::shared_ptr<Sink> sink) {
  Route& route = routes_[sink.get()];
  route.sink = std::move(sink);
  ++route.connections;
  return route;
}

void Hub::CloseRoute(Route& route) {
  if (--route.connections == 0) BatchOf(route);  // DeliverAll forgets it.
}

Batch& Hub::BatchOf(Route& route) {
  if (!std::exchange(route.listed, true)) listed_routes_.push_back(&route);
  return route.batch;
}

void Hub::DeliverEarly(Route& route) { route.sink->Deliver(route.batch); }

// A closing Scene releases the connections that it knows, after last words that may still be on their way here.
void Hub::ReleaseUnannounced(Batch refused) {
  while (refused.HasNext()) {
    const Record record = refused.Next();
    if (record.kind != RecordKind::kAccepted && record.kind != RecordKind::kConnected) continue;
    if (Connection* connection = Find(record.id)) connection->Release();
  }
}

void Hub::DeliverAll() {
  while (!listed_routes_.empty()) {
    Route& route = *listed_routes_.back();
    listed_routes_.pop_back();
    if (!route.batch.Empty() && !route.sink->Deliver(route.batch)) {
      lobby.ForgetGate(*route.sink);
      ReleaseUnannounced(std::move(route.batch));
    }
    route.listed = false;
    if (route.connections == 0) routes_.erase(route.sink.get());
  }
}

}  // namespace troupe::net
