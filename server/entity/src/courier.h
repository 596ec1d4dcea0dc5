#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "common.h"
#include "job.h"

namespace troupe::entities {

class Host;

// Carries one Scene's messages to entities, and remembers where those live.
//
// Order needs no sequence numbers. A letter stays here until its receipt comes, and nobody forwards one. An owner that
// bounces a letter bounces all that follow it, so once those are back they go out again in their first order. A letter
// whose fate is unknown is never sent twice.
class Courier {
 public:
  explicit Courier(Host& host);
  ~Courier();

  Result<> Send(Letter letter);
  static FlowTask<Result<std::string>> Call(Letter letter, CallOptions options);

  // One-way messages that have no receipt yet.
  size_t Undelivered() const { return undelivered_; }
  // For a Scene that is being destroyed.
  void Clear();

 private:
  class Parcel;
  class ParcelWait;
  struct Route;

  Result<> Post(std::unique_ptr<Parcel> parcel);
  // Null for an id that is not well formed, which may be a client's text of any length.
  Route* RouteTo(const std::string& id);
  void Advance(Route& route);
  FlowTask<> Find(Route& route);
  void OnReceipt(Parcel& parcel, Receipt& receipt);
  void OnFailure(Parcel& parcel, const RpcError& error);
  void OnBounce(Parcel& parcel, Ownership forward);
  void Finish(Parcel& parcel, Result<std::string> outcome);
  void Discard(Parcel& parcel);

  Host& host_;
  std::unordered_map<std::string, std::unique_ptr<Route>> routes_;
  size_t sweep_at_ = 0;
  size_t parcels_ = 0;
  size_t bytes_ = 0;
  size_t undelivered_ = 0;
};

}  // namespace troupe::entities
