// Runs a kind's handlers in their entity's turns, inside the kernel's own handlers.
#include <google/protobuf/empty.pb.h>

#include <algorithm>

#include "host.h"
#include "runtime.h"

namespace troupe::entities {

// One run of a handler. It ends its turn, then tells its Listener, which may destroy it.
class HandlerRun final : public Turn, private kernel::Outcome {
 public:
  class Listener {
   public:
    // False to turn the run away after all.
    virtual bool OnGranted() { return true; }
    virtual void OnReply(TypeId type, const google::protobuf::Message& response) = 0;
    virtual void OnRefusal(const RpcError& error) = 0;
    virtual void OnDenied(const Denial& denial) = 0;

   protected:
    ~Listener() = default;
  };

  explicit HandlerRun(KindHandler& of) : of(of), runner_(of.handler->MakeRunner(*this)) { exclusive = of.exclusive; }

  google::protobuf::Message& Request() { return runner_->Request(); }
  using Outcome::caller;
  using Outcome::session;

  // For a handler that cannot suspend, and so needs no turn.
  void RunAtOnce(const Entity& served, FlowWorld& world) {
    of.kind.served = &served;
    runner_->Launch(world, {}, nullptr);
  }

  void Interrupt() override { entity && !running ? OnCanceled() : runner_->Interrupt(); }

  KindHandler& of;
  Listener* listener = nullptr;

 private:
  void Grant() override {
    if (!listener->OnGranted()) return;
    kernel::SceneCore& core = of.kind.host.core;
    auto* const own = const_cast<kernel::Job*>(job);
    kernel::Job* const outer = std::exchange(core.inline_job, own);
    const std::string_view name = of.handler->request->full_name();
    of.kind.served = &entity;
    try {
      runner_->Launch(core.world, name, own);
    } catch (...) {
      OnException(std::current_exception(), name);
    }
    core.inline_job = outer != own ? outer : nullptr;
  }
  void Deny(const Denial& denial) override { listener->OnDenied(denial); }

  void OnReply(TypeId type, const google::protobuf::Message& response) override {
    if (is_linked()) Turns::End(*this);
    listener->OnReply(type, response);
  }
  void OnNoReply() override {
    using google::protobuf::Empty;
    OnReply(TypeIdOf<Empty>(), Empty::default_instance());
  }
  void OnRefusal(const RpcError& error) override {
    if (is_linked()) Turns::End(*this);
    listener->OnRefusal(error);
  }
  void OnException(std::exception_ptr error, std::string_view path) override {
    OnRefusal(kernel::Explain(error, path));
  }
  void OnCanceled() override {
    OnRefusal(of.kind.host.stopping ? RpcError(Code::kUnavailable, "the Scene closed while the handler ran")
                                    : RpcError(Code::kCancelled, "the handler was cancelled"));
  }

  const std::unique_ptr<kernel::Runner> runner_;
};

KindHandler::KindHandler(Kind& kind, std::unique_ptr<kernel::Handler> handler, HandlerOptions options, bool suspends)
    : kind(kind),
      handler(std::move(handler)),
      response(this->handler->response != nullptr ? kind.host.core.runtime.RegisterType(*this->handler->response)
                                                  : TypeIdOf<google::protobuf::Empty>()),
      exclusive(!options.concurrent),
      suspends(suspends) {}

KindHandler::~KindHandler() = default;

namespace {

class ClientRunner final : public kernel::Runner, HandlerRun::Listener {
 public:
  ClientRunner(KindHandler& handler, kernel::Outcome& outcome) : outcome_(outcome), run_(handler) {
    run_.listener = this;
    run_.source = Turn::Source::kClient;
  }

  google::protobuf::Message& Request() override { return run_.Request(); }
  void Interrupt() override { run_.Interrupt(); }

  void Launch(FlowWorld& world, std::string_view /*name*/, FlowContext* context) override {
    const Seat* seat = outcome_.session.FindData<Seat>();
    if (seat == nullptr || seat->resident == nullptr || seat->resident->gone) {
      return outcome_.OnRefusal(RpcError(Code::kEntityGone, "the entity has gone"));
    }
    Resident& resident = *seat->resident;
    run_.session = outcome_.session;
    if (!run_.of.suspends && resident.phase == Phase::kLive && !(run_.exclusive && resident.turns.Locked())) {
      resident.last_used = resident.host.core.worker.Now();
      return run_.RunAtOnce(seat->entity, world);
    }
    const auto& job = *static_cast<const kernel::Job*>(context);
    // A request that the client makes while it serves a handler's call is awaited by that handler.
    job.chain.clear();
    for (const Turn& turn : resident.turns.Running()) {
      if (turn.source == Turn::Source::kClient && std::ranges::binary_search(job.ancestors, turn.job->serial)) {
        job.chain = turn.job->chain;
      }
    }
    run_.callers = job.chain;
    run_.job = &job;
    resident.turns.Admit(run_);
  }

 private:
  void OnReply(TypeId type, const google::protobuf::Message& response) override { outcome_.OnReply(type, response); }
  void OnRefusal(const RpcError& error) override { outcome_.OnRefusal(error); }
  void OnDenied(const Denial& denial) override { outcome_.OnRefusal(denial.error); }

  kernel::Outcome& outcome_;
  HandlerRun run_;
};

class ClientHandler final : public kernel::Handler {
 public:
  explicit ClientHandler(std::unique_ptr<KindHandler> handler) : handler_(std::move(handler)) {
    request = handler_->handler->request;
    response = handler_->handler->response;
  }
  std::unique_ptr<kernel::Runner> MakeRunner(kernel::Outcome& outcome) override {
    return std::make_unique<ClientRunner>(*handler_, outcome);
  }

 private:
  std::unique_ptr<KindHandler> handler_;
};

// A letter that waits for its turn still counts in the Scene's mailbox, which bounds the queues of its entities.
class LetterRunner final : public kernel::Runner, HandlerRun::Listener {
 public:
  LetterRunner(Host& host, kernel::Outcome& outcome) : host_(host), outcome_(outcome) {}

  google::protobuf::Message& Request() override { return letter_; }
  void Interrupt() override {
    if (run_) run_->Interrupt();
  }

  void Launch(FlowWorld& /*world*/, std::string_view /*name*/, FlowContext* context) override {
    Resident* resident = host_.Find(letter_.id());
    if (resident == nullptr || letter_.epoch() < resident->first_epoch) return Bounce({});
    Prove(*resident, letter_.epoch());
    if (const Result<> ready = Prepare(resident->kind); !ready) return OnRefusal(ready.error());
    outcome_.caller = Caller(outcome_.caller.From(), letter_.user());
    run_->caller = outcome_.caller;
    run_->job = static_cast<const kernel::Job*>(context);
    run_->callers = run_->job->chain = letter_.chain();
    resident->turns.Admit(*run_);
  }

 private:
  Result<> Prepare(Kind& kind) {
    const auto found = kind.internal_handlers.find(letter_.type());
    if (found == kind.internal_handlers.end()) {
      return RpcError(Code::kUnimplemented,
                      fmt::format("the kind '{}' has no handler for type {:#010x}", kind.name, letter_.type()));
    }
    KindHandler& handler = *found->second;
    const std::string_view name = handler.handler->request->full_name();
    if (letter_.response() != 0 && letter_.response() != handler.response) {
      return RpcError(Code::kInvalidArgument, fmt::format("{} is not answered with the type that is awaited", name));
    }
    if (handler.spare.empty()) handler.spare.push_back(std::make_unique<HandlerRun>(handler));
    run_ = std::move(handler.spare.back());
    handler.spare.pop_back();
    run_->listener = this;
    run_->source = Turn::Source::kLetter;
    if (ParseBody(letter_.body(), run_->Request())) return {};
    return RpcError(Code::kInvalidArgument, fmt::format("{} does not parse", name));
  }

  // The first epoch of an entity that was loading is known only now.
  bool OnGranted() override {
    if (letter_.epoch() >= run_->entity.Resident().first_epoch) return true;
    Turns::End(*run_);
    Bounce({});
    return false;
  }

  void OnReply(TypeId /*type*/, const google::protobuf::Message& response) override {
    receipt_.Clear();
    if (letter_.response() != 0 && !response.SerializeToString(receipt_.mutable_body())) {
      return OnRefusal(TooLarge(response));
    }
    Answer();
  }
  void OnRefusal(const RpcError& error) override {
    receipt_.Clear();
    receipt_.set_code(error.code());
    receipt_.set_body(error.message());
    Answer();
  }
  void OnDenied(const Denial& denial) override { denial.elsewhere ? Bounce(denial.forward) : OnRefusal(denial.error); }

  void Bounce(Ownership forward) {
    ++host_.bounces;
    receipt_.Clear();
    receipt_.set_bounced(true);
    if (IsOwned(forward)) *receipt_.mutable_forward() = Encode(forward);
    Answer();
  }

  // Objects that have held large messages are let go, and their memory with them.
  void Answer() {
    constexpr size_t kMostSpares = 64;
    constexpr size_t kMostKeptBytes = size_t{16} << 10;
    std::unique_ptr<HandlerRun> run = std::move(run_);
    if (run && letter_.body().size() <= kMostKeptBytes && run->of.spare.size() < kMostSpares) {
      KindHandler& handler = run->of;
      handler.spare.push_back(std::move(run));
    }
    if (receipt_.body().size() <= kMostKeptBytes) return outcome_.OnReply(TypeIdOf<Receipt>(), receipt_);
    const Receipt large = std::move(receipt_);
    outcome_.OnReply(TypeIdOf<Receipt>(), large);
  }

  Host& host_;
  kernel::Outcome& outcome_;
  Letter letter_;
  Receipt receipt_;
  std::unique_ptr<HandlerRun> run_;
};

class LetterHandler final : public kernel::Handler {
 public:
  explicit LetterHandler(Host& host) : host_(host) {
    request = Letter::descriptor();
    response = Receipt::descriptor();
  }
  std::unique_ptr<kernel::Runner> MakeRunner(kernel::Outcome& outcome) override {
    return std::make_unique<LetterRunner>(host_, outcome);
  }

 private:
  Host& host_;
};

}  // namespace

void ServeLetters(Host& host) { host.core.mail.handlers.Add(std::make_unique<LetterHandler>(host), {}); }

void ServeClients(std::unique_ptr<KindHandler> handler, HandlerOptions options) {
  Service& service = handler->kind.service;
  service.AddHandler(std::make_unique<ClientHandler>(std::move(handler)), options);
}

}  // namespace troupe::entities
