#include "courier.h"

#include <troupe/flow/root.h>

#include <algorithm>
#include <optional>

#include "host.h"
#include "runtime.h"

namespace troupe::entities {
namespace {

constexpr size_t kLeastRoutes = 32768;
constexpr int kSendPatience = 6;       // In call timeouts.
constexpr size_t kEnvelopeBytes = 32;  // The frame's fields, and the epoch that is filled in later.

}  // namespace

struct Courier::Route {
  explicit Route(EntityId id) : id(std::move(id)) {}

  const EntityId id;
  // In the order sent. Each is either flying or waiting.
  boost::intrusive::list<Parcel, boost::intrusive::base_hook<kernel::ListHook>,
                         boost::intrusive::constant_time_size<false>>
      parcels;
  size_t flying = 0;
  size_t waiting = 0;
  Ownership at;       // Nobody owns it while it is not known.
  Ownership forward;  // What a bounce said, for when nothing is flying.
  bool doubted = false;
  bool finding = false;
  int failures = 0;
};

class Courier::Parcel final : public kernel::ListHook, public detail::Pooled {
 public:
  Parcel(Courier& courier, Letter letter, std::optional<std::chrono::milliseconds> timeout)
      : letter(std::move(letter)),
        bytes(this->letter.ByteSizeLong() + kEnvelopeBytes),
        courier_(courier),
        timeout_(timeout),
        deadline_(timeout ? After(courier.host_.scene.Now(), *timeout)
                          : courier.host_.core.worker.Now() + courier.host_.CallTimeout()) {}

  bool Flying() const { return flight_.has_value(); }

  // Gives the error if the kernel did not even take it.
  Result<> Fly() {
    letter.set_epoch(route->at.epoch);
    if (alarm_) timeout_ = std::chrono::ceil<std::chrono::milliseconds>(Left());
    if (Result<> taken = flight_.emplace(*this, route->at.owner, CallOptions{timeout_}).TakeOff(); !taken) {
      flight_.reset();
      return taken;
    }
    ++route->flying;
    if (alarm_) --route->waiting;
    alarm_.reset();
    return {};
  }

  void Wait() {
    Leave();
    ++route->waiting;
    alarm_ = std::make_unique<Alarm>(*this);
    alarm_->Start(courier_.host_.core.world, courier_.host_.Sleep(Left()), "a message for an entity");
  }

  void Leave() {
    route->flying -= flight_ ? 1 : 0;
    route->waiting -= alarm_ ? 1 : 0;
    flight_.reset();
    alarm_.reset();
  }

  Letter letter;
  const size_t bytes;
  Route* route = nullptr;
  ParcelWait* wait = nullptr;  // Null for a one-way message.

 private:
  class Flight final : kernel::Call {
   public:
    Flight(Parcel& parcel, Address to, CallOptions options)
        : Call({to.Id(), 0}, false, parcel.letter, TypeIdOf<Letter>(), TypeIdOf<Receipt>(), options), parcel_(parcel) {}
    ~Flight() { Withdraw(); }

    Result<> TakeOff() {
      Result<> taken;
      refusal_ = &taken;
      Start();
      refusal_ = nullptr;
      return taken;
    }

   private:
    uint32_t OnResponse(std::string_view body) override {
      Receipt receipt;
      if (!ParseBody(body, receipt)) receipt.set_code(Code::kInternal);
      const uint32_t code = receipt.code();
      parcel_.courier_.OnReceipt(parcel_, receipt);
      return code;
    }
    void OnFailure(RpcError error) override {
      if (refusal_ == nullptr) return parcel_.courier_.OnFailure(parcel_, error);
      *refusal_ = std::move(error);
    }

    Parcel& parcel_;
    Result<>* refusal_ = nullptr;
  };

  class Alarm final : public FlowRoot<void> {
   public:
    explicit Alarm(Parcel& parcel) : parcel_(parcel) {}

   private:
    void OnValue() override {
      parcel_.courier_.Finish(parcel_, RpcError::OfCall({Code::kDeadlineExceeded, "the entity was not found in time"}));
    }
    void OnError(std::exception_ptr /*error*/, std::string_view /*path*/) override {}
    void OnCanceled() override {}

    Parcel& parcel_;
  };

  Duration Left() const { return std::max(deadline_ - courier_.host_.scene.Now(), Duration::zero()); }

  Courier& courier_;
  std::optional<std::chrono::milliseconds> timeout_;
  const Instant deadline_;
  std::optional<Flight> flight_;
  std::unique_ptr<Alarm> alarm_;
};

class Courier::ParcelWait final : public FlowWait<Result<std::string>> {
 public:
  ParcelWait(Letter letter, CallOptions options) : letter_(std::move(letter)), options_(options) {}

  Parcel* parcel = nullptr;

 private:
  void Begin() override {
    kernel::SceneCore& core = kernel::SceneCore::Require("EntityId::Call");
    letter_.set_chain(std::string(core.CurrentChain()));
    if (Chain(letter_.chain()).Size() >= Chain::kMostLinks) {
      return Resolve(RpcError::OfCall({Code::kResourceExhausted, "the chain of calls between entities is too long"}));
    }
    courier_ = &Host::Of(core).courier;
    auto made = std::make_unique<Parcel>(*courier_, std::move(letter_), options_.timeout);
    made->wait = this;
    if (const Result<> posted = courier_->Post(std::move(made)); !posted) Resolve(posted.error());
  }
  void Abandon() noexcept override {
    if (parcel == nullptr) return;
    Route& route = *parcel->route;
    courier_->Discard(*parcel);
    courier_->Advance(route);
  }
  std::string Describe() const override { return "Call(" + (parcel != nullptr ? parcel->letter.id() : "") + ")"; }

  Letter letter_;
  CallOptions options_;
  Courier* courier_ = nullptr;
};

Courier::Courier(Host& host) : host_(host) {}
Courier::~Courier() = default;

Result<> Courier::Send(Letter letter) {
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(kSendPatience * host_.CallTimeout());
  Result<> posted = Post(std::make_unique<Parcel>(*this, std::move(letter), patience));
  if (!posted) host_.core.Warn("a message for an entity was not sent: {}", posted.error().message());
  return posted;
}

FlowTask<Result<std::string>> Courier::Call(Letter letter, CallOptions options) {
  return MakeWait<ParcelWait>(std::move(letter), options);
}

Result<> Courier::Post(std::unique_ptr<Parcel> parcel) {
  const Limits& limits = host_.core.limits;
  if (host_.core.Destroyed()) return RpcError::OfCall({Code::kUnavailable, "the Scene has closed"});
  parcel->letter.set_user(std::string(host_.core.CurrentUser()));
  if (parcel->bytes + parcel->letter.user().size() > limits.frame_bytes) {
    return RpcError::OfCall({Code::kResourceExhausted, fmt::format("a message of {} bytes is over the limit of {}",
                                                                   parcel->bytes, limits.frame_bytes)});
  }
  if (parcels_ >= limits.mailbox_messages || bytes_ >= limits.mailbox_bytes) {
    return RpcError::OfCall({Code::kResourceExhausted, "too many messages for entities are on their way"});
  }
  parcel->route = RouteTo(parcel->letter.id());
  if (parcel->route == nullptr) return Gone(EntityId(parcel->letter.id()));
  Route& route = *parcel->route;
  // A letter that met the node's exit would have an unknown fate, and the entity has probably left it.
  if (route.flying == 0 && host_.core.runtime.roster.IsDraining(route.at.owner.Node())) route.at = {};
  if (IsOwned(route.at) && route.waiting == 0) {
    Result<> taken = parcel->Fly();
    if (taken.code() == Code::kResourceExhausted) return taken;
    if (!taken) route.at = {};
  }
  if (!parcel->Flying()) parcel->Wait();
  ++parcels_;
  bytes_ += parcel->bytes;
  undelivered_ += parcel->wait == nullptr ? 1 : 0;
  if (parcel->wait != nullptr) parcel->wait->parcel = parcel.get();
  route.parcels.push_back(*parcel.release());
  Advance(route);
  return {};
}

Courier::Route* Courier::RouteTo(const std::string& id) {
  if (const auto found = routes_.find(id); found != routes_.end()) return found->second.get();
  EntityId to(id);
  if (!to.IsWellFormed()) return nullptr;
  if (routes_.size() >= std::max(sweep_at_, kLeastRoutes)) {
    std::erase_if(routes_, [](const auto& entry) { return entry.second->parcels.empty() && !entry.second->finding; });
    sweep_at_ = 2 * routes_.size();
  }
  return routes_.emplace(id, std::make_unique<Route>(std::move(to))).first->second.get();
}

void Courier::Advance(Route& route) {
  if (route.flying == 0) {
    if (std::exchange(route.doubted, false)) route.at = {};
    if (IsOwned(route.forward)) route.at = std::exchange(route.forward, {});
  }
  if (route.waiting == 0 || route.finding || host_.core.Destroyed()) return;
  for (auto next = route.parcels.begin(); IsOwned(route.at) && next != route.parcels.end(); ++next) {
    if (!next->Flying() && !next->Fly()) route.at = {};
  }
  if (route.waiting == 0 || route.flying != 0) return;
  route.finding = true;
  host_.Start(Find(route));
}

// Nothing that waits has been delivered, so it is safe to try again. Only one-way messages do: a caller hears at once.
FlowTask<> Courier::Find(Route& route) {
  co_await (++route.failures > 2 ? host_.BackOff(route.failures - 3) : host_.Yield());
  const Result<Ownership> entry = co_await Resolve(host_, route.id);
  if (entry) {
    route.at = *entry;
  } else {
    const bool lasting = IsLasting(entry.error()) || host_.stopping;
    for (auto next = route.parcels.begin(); next != route.parcels.end();) {
      Parcel& parcel = *next++;
      if (lasting || parcel.wait != nullptr) Finish(parcel, entry.error());
    }
  }
  if (route.parcels.empty()) route.failures = 0;
  route.finding = false;
  Advance(route);
}

void Courier::OnReceipt(Parcel& parcel, Receipt& receipt) {
  Route& route = *parcel.route;
  if (receipt.bounced()) return OnBounce(parcel, Decode(receipt.forward()));
  route.failures = 0;
  if (receipt.code() == Code::kOk) {
    Finish(parcel, std::move(*receipt.mutable_body()));
  } else {
    Finish(parcel, RpcError::OfCall({receipt.code(), receipt.body()}));
  }
  Advance(route);
}

// What a handler throws comes in a receipt, so these errors are the kernel's own.
void Courier::OnFailure(Parcel& parcel, const RpcError& error) {
  Route& route = *parcel.route;
  if (error.code() == Code::kNotFound || IsClosing(error)) return OnBounce(parcel, {});
  route.doubted = true;
  Finish(parcel, error);
  Advance(route);
}

void Courier::OnBounce(Parcel& parcel, Ownership forward) {
  Route& route = *parcel.route;
  route.at = {};
  if (IsOwned(forward)) route.forward = forward;
  parcel.Wait();
  Advance(route);
}

void Courier::Finish(Parcel& parcel, Result<std::string> outcome) {
  if (parcel.wait != nullptr) {
    std::exchange(parcel.wait->parcel, nullptr)->wait->Resolve(std::move(outcome));
  } else if (!outcome) {
    host_.core.Warn("a message for {} ended with {}: {}", parcel.letter.id(), CodeName(outcome.code()),
                    outcome.error().message());
  }
  Discard(parcel);
}

void Courier::Discard(Parcel& parcel) {
  const std::unique_ptr<Parcel> owned(&parcel);
  parcel.Leave();
  --parcels_;
  bytes_ -= parcel.bytes;
  if (parcel.wait == nullptr && --undelivered_ == 0 && host_.stopping) host_.changed.Emit();
}

void Courier::Clear() {
  size_t lost = 0;
  for (const auto& [id, route] : routes_) {
    while (!route->parcels.empty()) {
      Parcel& parcel = route->parcels.front();
      lost += parcel.wait == nullptr && !parcel.Flying() ? 1 : 0;
      if (parcel.wait != nullptr) parcel.wait->parcel = nullptr;
      Discard(parcel);
    }
  }
  if (lost != 0) spdlog::warn("the Scene closed before {} messages had found their entities", lost);
}

}  // namespace troupe::entities
