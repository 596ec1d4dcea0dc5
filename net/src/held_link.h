#pragma once

#include <troupe/net/link.h>

#include <memory>

namespace troupe::net {

// A started link that can change hands: its events go to whoever holds it, or nowhere.
class HeldLink {
 public:
  HeldLink() = default;
  HeldLink(std::unique_ptr<Link> link, LinkEvents& events) : relay_(std::make_unique<Relay>()) {
    relay_->link = std::move(link);
    relay_->to = &events;
  }

  explicit operator bool() const { return relay_ != nullptr; }
  Link* operator->() const { return relay_->link.get(); }

  void Start() const { relay_->link->Start(*relay_); }
  void ReportTo(LinkEvents* events) const {
    if (relay_) relay_->to = events;
  }

 private:
  struct Relay final : LinkEvents {
    void OnBytes(std::string_view bytes) override {
      if (to != nullptr) to->OnBytes(bytes);
    }
    void OnUnreliable(std::string_view frame) override {
      if (to != nullptr) to->OnUnreliable(frame);
    }
    void OnWritable() override {
      if (to != nullptr) to->OnWritable();
    }
    void OnEnd(bool clean) override {
      if (to != nullptr) to->OnEnd(clean);
    }

    LinkEvents* to = nullptr;
    std::unique_ptr<Link> link;
  };

  std::unique_ptr<Relay> relay_;
};

}  // namespace troupe::net
