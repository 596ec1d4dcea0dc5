#include "scene_core.h"

#include "mix.h"
#include "runtime.h"

namespace troupe::kernel {
namespace {

// Any call or commit can fail just as its flow is cancelled, and no code can prevent that.
bool IsNoLongerOfInterest(const FlowReport& report) {
  if (report.kind != FlowReport::Kind::kUndelivered) return false;
  try {
    std::rethrow_exception(report.error);
  } catch (const RpcError&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

constinit thread_local SceneCore* SceneCore::current_ = nullptr;

SceneCore::Entry::Entry(SceneCore& scene) : scene_(scene), outer_(current_) {
  if (!scene.worker.IsThisThread()) {
    throw FlowMisuse(fmt::format("the Scene '{}' runs on another thread: send it a message", scene.mailbox->name));
  }
  current_ = &scene;
  ++scene.worker.depth;
  if (!std::exchange(scene.bound_, true)) scene.world.BindToThisThread();
  if (!scene.stepping_ && !scene.Destroyed()) scene.ReadClock();
}

SceneCore::Entry::~Entry() {
  current_ = outer_;
  if (--scene_.worker.depth == 0) scene_.worker.Flush();
}

SceneCore::SceneCore(Runtime& runtime, Worker& worker, ScenePlan plan, SceneId family)
    : runtime(runtime),
      worker(worker),
      limits(runtime.config.limits),
      family(family),
      mailbox(std::make_shared<Mailbox>(plan.id, std::move(plan.name), limits, runtime.remote != nullptr)),
      id_(plan.id),
      setup_(std::move(plan.setup)),
      metronome_(world, plan.options.tick_rate > 0 ? plan.options.tick_rate : runtime.config.tick_rate,
                 runtime.platform.Now()) {
  world.OnWake([this] { Wake(); });
  world.OnUnhandledException([this](const FlowReport& report) {
    if (IsNoLongerOfInterest(report)) return Warn("{}", ToString(report));
    spdlog::error("{}", ToString(report));
  });
  world.OnWarning([](const FlowWarning& warning) { spdlog::warn("{}", warning.message); });
}

SceneCore::~SceneCore() = default;

SceneCore& SceneCore::Require(std::string_view what) {
  if (current_ != nullptr) return *current_;
  throw FlowMisuse(fmt::format("{} needs a Scene: use it in a handler, Scene::Run or Client::Wait", what));
}

void SceneCore::Wake() {
  if (MarkScheduled()) worker.Schedule(id_);
}

Instant SceneCore::Step() {
  constexpr std::chrono::milliseconds kSlice(2);
  if (Destroyed()) return kNever;
  stepping_ = true;
  const Entry entry(*this);
  const Instant began = worker.Now();
  if (setup_) SetUp();
  metronome_.Advance(worker, stats);
  DoWork(worker.Now() + kSlice);
  // An answer that has arrived is not late, however long the Scene took to look at it; but a flood cannot put off a
  // deadline for ever.
  calls.Expire(work_.empty() ? began : began - (50 * kSlice));
  if (world.HasWork()) Flush();
  Instant next = lifecycle.Advance();
  mail.Relieve();
  lifecycle.Report(std::exchange(mail_taken_, 0));
  const Duration busy = worker.ReadClock() - began;
  stats.busy_nanoseconds.Add(busy.count());
  worker.stats.busy_nanoseconds.Add(busy.count());
  stepping_ = false;
  if (Destroyed()) return kNever;

  scheduled_ = false;
  if (!work_.empty() || world.HasWork()) Wake();
  return std::min({next, metronome_.Plan(), calls.Plan(worker.Now())});
}

void SceneCore::SetUp() {
  ReadClock();
  SceneSetup setup = std::move(setup_);
  setup_ = {};
  // What the function captured lasts as long as the handlers that it adds.
  objects.Emplace<SceneSetup>(std::move(setup))(facade);
  ReadClock();
}

void SceneCore::Flush() {
  settled_ = false;
  TimeHandlers();
  world.Flush();
  ReadClock();
}

void SceneCore::Take(net::Batch batch, bool is_mail) {
  work_.push_back({std::move(batch), is_mail});
  mail_waiting_ += is_mail ? 1 : 0;
  mail_taken_ += is_mail ? 1 : 0;
}

void SceneCore::QueueTurn(net::ConnectionId session) {
  work_.push_back({.turn = session});
  WakeIfAsleep();
}

// The count bounds a step in a simulation, where time stands still while a Scene runs.
void SceneCore::DoWork(Instant until) {
  constexpr int kMostItems = 1024;
  for (int item = 0; item < kMostItems && !work_.empty() && DoNext(until); ++item) {
    if (world.HasWork()) Flush();
  }
}

// False when the time is up.
bool SceneCore::DoNext(Instant until) {
  Work& work = work_.front();
  if (work.turn != 0) sessions.Turn(work.turn);
  if (work.close) lifecycle.RequestClose();
  while (work.batch.HasNext()) {
    Receive(work.batch.Next());
    if (worker.Now() >= until && work.batch.HasNext()) return false;
  }
  mail_waiting_ -= work.is_mail ? 1 : 0;
  work_.pop_front();
  TimeHandlers();
  return worker.Now() < until;
}

void SceneCore::Receive(const net::Record& record) {
  if (record.kind != net::RecordKind::kFrames && record.kind < net::RecordKind::kMail) TimeHandlers();
  switch (record.kind) {
    case net::RecordKind::kRoute: {
      const RouteMail route(record);
      if (route.head.op != RouteOp::kFrames) TimeHandlers();
      return IsForGate(route.head.op) ? sessions.bindings.Receive(route) : sessions.guests.Receive(route);
    }
    case net::RecordKind::kMail:
      return mail.Receive(record);
    case net::RecordKind::kLinkLost:
      return OnLinkLost(static_cast<NodeId>(record.id));
    case net::RecordKind::kConnected:
    case net::RecordKind::kDialFailed:
      return dialer.Receive(record);
    default:
      return sessions.Receive(record);
  }
}

void SceneCore::OnLinkLost(NodeId node) {
  if (Destroyed()) return;
  calls.FailAll(node, LinkLost());
  mail.CancelFrom(node);
  NoteSettled();
  ResumeSettled();
  sessions.bindings.EndAll(node, LinkLost());
  sessions.guests.EndAll(node, LinkLost());
}

void SceneCore::Settle(Target from, const Frame& answer) {
  calls.Settle(from, answer);
  settled_ = !Destroyed();
}

Instant SceneCore::ReadClock() {
  const Instant now = worker.ReadClock();
  if (!Destroyed()) metronome_.Mark(now);
  return now;
}

const Job* SceneCore::CurrentJob() const {
  const FlowContext* context = CurrentFlowContext();
  return context != nullptr ? static_cast<const Job*>(context) : inline_job;
}

std::string_view SceneCore::CurrentUser() const {
  const Job* job = CurrentJob();
  return job != nullptr ? job->User() : std::string_view();
}

// A job that no other began names its trace after itself, so one that is never asked pays nothing.
uint64_t SceneCore::CurrentTrace() const {
  const Job* job = CurrentJob();
  if (job == nullptr) return 0;
  return job->trace != 0 ? job->trace : Mix(Mix(id_) + job->serial);
}

std::string_view SceneCore::CurrentChain() const {
  const Job* job = CurrentJob();
  return job != nullptr ? std::string_view(job->chain) : std::string_view();
}

RpcError SceneCore::RefuseLarge(const OutFrame& frame, const google::protobuf::Message& message) {
  RpcError error = TooLarge(frame, limits.frame_bytes);
  Warn("{} was not sent: {}", message.GetTypeName(), error.message());
  return error;
}

void SceneCore::WarnOf(const RpcError& error, std::string_view where) {
  Warn("{} ended with {}: {}", where, CodeName(error.code()), error.message());
}

void SceneCore::CloseNow() {
  const Entry entry(*this);
  lifecycle.CloseNow();
  lifecycle.Report(std::exchange(mail_taken_, 0));
  Wake();  // The worker forgets it.
}

void SceneCore::Destroy() {
  settled_ = false;
  worker.Flush();  // Or a gate or a caller could learn that the Scene is gone ahead of what it has said.
  mailbox->Close();
  PauseGuard pause;
  if (runtime.IsClient() && !runtime.platform.Crashed()) {
    // Its owner may be half destroyed. The cancel stops flows on any clock, and the pause those that are shielded.
    pause = world.DefaultClock().Pause();
    sessions.CloseAll(net::ShuttingDown(), true);
    lifecycle.CancelEverything();
  }
  // Takes in the last batches, so that each request in them is refused.
  if (!runtime.platform.Crashed()) world.Flush();
  sessions.CloseAll(net::ShuttingDown(), true);
  world.Dispose();
  calls.FailAll({Code::kUnavailable, "the Scene has closed"});
  for (; !work_.empty(); work_.pop_front()) {
    while (work_.front().batch.HasNext()) Receive(work_.front().batch.Next());
  }
  sessions.Clear();
  mail.handlers.Clear();
  lifecycle.stop_hooks.clear();
  objects.Clear();
  if (SceneCore* above = lifecycle.parent != 0 ? worker.Find(lifecycle.parent) : nullptr) {
    above->lifecycle.children.erase(id_);
    above->WakeIfAsleep();
  }
}

}  // namespace troupe::kernel
