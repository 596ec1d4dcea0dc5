#pragma once

#include <troupe/net/bytes.h>
#include <troupe/net/link.h>

#include <functional>
#include <memory>
#include <string>

namespace troupe::net {

class AsioThread;

// A link that speaks a protocol over another link. A subclass only turns bytes into bytes; this class does the flow
// control and keeps Link's promises about events. It is made, used and destroyed on its network thread.
class Layer : public Link, private LinkEvents {
 public:
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  ~Layer() override;

  // A client's handshake, before Start. `done` gets the cause of a failure, or an empty string. It is called outside
  // any event, so it may destroy the layer.
  void Connect(std::function<void(const std::string& error)> done);

  void Start(LinkEvents& events) final;
  void SetReading(bool reading) final;
  size_t Write(std::string_view bytes) final;
  void ShutdownWrite() final;
  bool Flushed() const final { return unsent_.Empty() && below_->Flushed(); }
  bool Broken() const final { return output_ != Output::kFlowing || below_->Broken(); }
  Peer RemotePeer() const override { return below_->RemotePeer(); }
  bool IsProxied() const override { return below_->IsProxied(); }

 protected:
  // What a subclass produces. One thread's layers of one kind share it, so that an idle link holds no buffer.
  struct Scratch {
    Bytes up;
    Bytes down;
  };

  // The most that Encode should take at once, and so about the most that waits here for a slow reader.
  static constexpr size_t kPortionBytes = size_t{64} << 10;

  Layer(AsioThread& thread, std::unique_ptr<Link> below, Scratch& scratch)
      : thread_(thread), below_(std::move(below)), scratch_(scratch) {}

  // Begins a client's handshake.
  virtual void Greet() {}
  // Takes all of the bytes.
  virtual void Decode(std::string_view bytes) = 0;
  // Returns how many bytes it took: at least one.
  virtual size_t Encode(std::string_view bytes) = 0;
  // Tells the peer that nothing follows. EndOutput must be called now or later.
  virtual void EncodeEnd() { EndOutput(); }

  // For use inside the four methods above.
  Bytes& Up() const { return scratch_.up; }
  Bytes& Down() const { return scratch_.down; }
  void Open() { open_ = true; }
  void EndInput() { input_ = std::max(input_, Input::kEnded); }
  void EndOutput() { output_ = std::max(output_, Output::kEnding); }
  // Ends both directions.
  void Fail(const std::string& why);

  bool IsOpen() const { return open_; }
  bool InputEnded() const { return input_ != Input::kFlowing; }

 private:
  enum class Input : uint8_t { kFlowing, kEnded, kBroken, kReported };
  enum class Output : uint8_t { kFlowing, kSaidEnd, kEnding, kEnded };

  struct Connecting {
    std::function<void(const std::string&)> done;
    std::string error;
  };

  void OnBytes(std::string_view bytes) override;
  void OnUnreliable(std::string_view /*frame*/) override {}
  void OnWritable() override;
  void OnEnd(bool clean) override;

  void SendDown();
  void ShutDownIfDue();
  void AfterInput();
  void DeliverHeld();
  void UpdateReading();
  void Later(void (Layer::*step)());
  void FinishConnect();

  AsioThread& thread_;
  std::unique_ptr<Link> below_;
  Scratch& scratch_;
  LinkEvents* events_ = nullptr;
  std::unique_ptr<Connecting> connecting_;
  std::shared_ptr<Layer*> self_;  // For posted steps, which may outlive the layer.
  Bytes held_;                    // Decoded while reading was off.
  Bytes unsent_;
  uint32_t unsent_replies_ = 0;  // Bytes of unsent_ that the peer provoked, such as pongs.
  Input input_ = Input::kFlowing;
  Output output_ = Output::kFlowing;
  bool started_ = false;
  bool open_ = false;
  bool reading_ = false;
  bool reading_below_ = true;
  bool write_waits_ = false;  // For the handshake.
};

}  // namespace troupe::net
