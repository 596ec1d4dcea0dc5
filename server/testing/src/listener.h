// How simulated links come to be: listening and dialing.
#pragma once

#include <vector>

#include "link.h"
#include "threads.h"

namespace troupe::sim {

class Listener final : public net::Listener, public Event {
 public:
  // Throws std::runtime_error if the address is taken.
  Listener(Machine& machine, net::Url url, std::span<net::NetThread* const> threads);
  ~Listener() override;

  // Null if nothing listens there.
  static Listener* Find(const Core& core, const net::Url& url);
  // Queues the listening end of a new link.
  void Offer(std::unique_ptr<Link> link);

  net::Url Bound() const override { return url_; }
  void Start() override;

  Machine& machine;

 private:
  void Happen() override;
  Instant HeldUntil() const override { return threads_[next_thread_]->stepper.HeldUntil(); }
  bool OnEveryAddress() const { return url_.host == "0.0.0.0" || url_.host == "::"; }
  bool Taken() const;

  net::Url url_;
  std::vector<NetThread*> threads_;
  size_t next_thread_ = 0;
  bool started_ = false;
  std::deque<std::unique_ptr<Link>> waiting_;
};

std::unique_ptr<net::Dialing> StartDial(NetThread& thread, const net::Url& url, const std::string& source,
                                        NetThread::OnDialed done);

}  // namespace troupe::sim
