#include <deque>
#include <utility>

#include "etcd_service.h"

namespace troupe {
namespace {

using etcd::Reply;

// The network between one machine and the service. What is on its way keeps it alive.
class Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(std::shared_ptr<sim::EtcdService> service, SimMachine& machine)
      : service(std::move(service)), machine(machine) {}

  void ToService(UniqueFunction<void()> work) {
    if (!Carries(service->faults.lost_request)) return;
    service->machine.After(Delay(), [self = shared_from_this(), work = std::move(work)] {
      ++self->service->requests;
      work();
    });
  }

  bool ToClient(UniqueFunction<void()> work) {
    if (!Carries(service->faults.lost_reply)) return false;
    Later(Delay(), std::move(work));
    return true;
  }

  void Later(Duration delay, UniqueFunction<void()> work) {
    machine.After(delay, [self = shared_from_this(), work = std::move(work)] {
      if (self->open) work();
    });
  }

  const std::shared_ptr<sim::EtcdService> service;
  SimMachine& machine;
  bool open = true;

 private:
  bool Carries(double loss) const {
    return open && machine.Reaches(service->machine) && !service->simulation.Chance(loss);
  }

  Duration Delay() const {
    Simulator& dice = service->simulation;
    const bool late = dice.Chance(service->faults.late);
    return machine.Latency() +
           (late ? dice.Between(Duration::zero(), service->faults.longest_delay) : Duration::zero());
  }
};

class SimulatedClient final : public etcd::Client {
 public:
  explicit SimulatedClient(std::shared_ptr<Wire> wire) : wire_(std::move(wire)) {}
  ~SimulatedClient() override { wire_->open = false; }

  void Grant(std::chrono::seconds ttl, Callback done) override {
    Ask([ttl](sim::EtcdService& service) { return service.Grant(ttl); }, std::move(done));
  }
  void KeepAlive(etcd::LeaseId lease, Callback done) override {
    Ask([lease](sim::EtcdService& service) { return service.KeepAlive(lease); }, std::move(done));
  }
  void Revoke(etcd::LeaseId lease, Callback done) override {
    Ask([lease](sim::EtcdService& service) { return service.Revoke(lease); }, std::move(done));
  }
  void Commit(etcd::Transaction transaction, Callback done) override {
    Ask([transaction](sim::EtcdService& service) { return service.Commit(transaction); }, std::move(done));
  }

  void Watch(std::string prefix, etcd::Revision first, Callback changed) override {
    stream_ = std::make_shared<Stream>(Stream{std::move(changed)});
    wire_->ToService([wire = wire_.get(), prefix, first, stream = std::weak_ptr(stream_)] {
      auto watcher = [weak_wire = wire->weak_from_this(), stream](Reply reply) {
        return !stream.expired() && !weak_wire.expired() && Push(*weak_wire.lock(), stream.lock(), std::move(reply));
      };
      if (wire->service->Running()) return wire->service->Watch(prefix, first, std::move(watcher));
      watcher(sim::EtcdService::Refusal());
    });
  }

 private:
  struct Stream {
    Callback changed;
    std::deque<Reply> replies;  // Each arrival takes the oldest, so that none overtakes another.
  };

  static bool Push(Wire& wire, const std::shared_ptr<Stream>& stream, Reply reply) {
    if (reply.ok() && reply.entries.empty()) return true;
    stream->replies.push_back(std::move(reply));
    return wire.ToClient([stream] {
      Reply oldest = std::move(stream->replies.front());
      stream->replies.pop_front();
      stream->changed(std::move(oldest));
    });
  }

  void Ask(std::function<Reply(sim::EtcdService&)> request, Callback done) {
    const auto finish = [waiting = std::make_shared<Callback>(std::move(done))](Reply reply) {
      if (const Callback first = std::exchange(*waiting, nullptr)) first(std::move(reply));
    };
    wire_->Later(etcd::Config().timeout, [finish] { finish({.status = {Code::kUnavailable, "etcd did not answer"}}); });
    wire_->ToService([wire = wire_.get(), request = std::move(request), finish] {
      sim::EtcdService& service = *wire->service;
      const Reply reply = service.Running() ? service.Stamped(request(service)) : sim::EtcdService::Refusal();
      wire->ToClient([finish, reply] { finish(reply); });
    });
  }

  std::shared_ptr<Wire> wire_;
  std::shared_ptr<Stream> stream_;
};

}  // namespace

SimEtcd::SimEtcd(Simulator& simulation) : service_(std::make_shared<sim::EtcdService>(simulation)) {}
SimEtcd::~SimEtcd() = default;

std::unique_ptr<etcd::Client> SimEtcd::Connect(SimMachine& machine) {
  return std::make_unique<SimulatedClient>(std::make_shared<Wire>(service_, machine));
}

void SimEtcd::Stop() { service_->Stop(); }
void SimEtcd::Start() { service_->Start(); }

void SimEtcd::Compact() {
  service_->simulation.Note("etcd compacts");
  service_->store.Compact();
}

std::function<void(bool)> SimEtcd::Snapshot() { return service_->Snapshot(); }
void SimEtcd::SetFaults(const EtcdFaults& faults) { service_->faults = faults; }
SimMachine& SimEtcd::machine() { return service_->machine; }
uint64_t SimEtcd::Requests() const { return service_->requests; }

}  // namespace troupe
