// The part of etcd v3 that membership uses: the seam between it and a real or simulated etcd.
#pragma once

#include <troupe/proto/status.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace troupe::etcd {

using Revision = int64_t;
using LeaseId = int64_t;

struct Entry {
  bool operator==(const Entry&) const = default;

  std::string key;
  std::string value;
  Revision created = 0;  // 0 in a change that deletes the key.
  Revision modified = 0;
  int64_t version = 0;  // How many times it was put since it was created.
  LeaseId lease = 0;
};

struct Operation {
  enum class Kind : uint8_t { kGet, kGetPrefix, kPut, kDelete };

  Kind kind = Kind::kGet;
  std::string key;
  std::string value;
  LeaseId lease = 0;  // A put key is deleted when this lease ends.
};

// Holds if the key was last put at that revision. 0 asks that it does not exist.
struct Condition {
  std::string key;
  Revision modified = 0;
};

// Does all of `then` at one revision if every condition holds, and else nothing. It may write each key once.
// The connection may send it twice, so a write needs a condition that the write itself makes false.
struct Transaction {
  std::vector<Condition> conditions;
  std::vector<Operation> then;
};

struct Reply {
  bool ok() const { return status.code == Code::kOk; }

  // NOT_FOUND: the lease has ended. UNAVAILABLE: no answer in time, and the request may yet take effect. OUT_OF_RANGE:
  // a watch's revision is compacted. UNAUTHENTICATED and PERMISSION_DENIED: the credentials were refused.
  Status status;
  uint64_t cluster = 0;  // Names the etcd cluster that answered.
  // A transaction's is at least any that etcd gave before it was sent. Another reply's is its member's, which may lag.
  Revision revision = 0;
  bool succeeded = false;      // Whether a transaction's conditions held.
  std::vector<Entry> entries;  // What a transaction got, each get in key order; or a watch's changes, oldest first.
  LeaseId lease = 0;
  std::chrono::seconds ttl{};  // Of a lease. etcd may grant more than was asked.
};

// A connection to etcd. Any thread may call it. A request's callback is called once, on any thread and never inline,
// unless the Client is destroyed first. It must not destroy the Client.
class Client {
 public:
  using Callback = std::function<void(Reply)>;

  virtual ~Client() = default;

  virtual void Grant(std::chrono::seconds ttl, Callback done) = 0;
  // Starts the lease's time again.
  virtual void KeepAlive(LeaseId lease, Callback done) = 0;
  virtual void Revoke(LeaseId lease, Callback done) = 0;
  virtual void Commit(Transaction transaction, Callback done) = 0;
  // Reports every change under `prefix` from revision `first` on, whole revisions at a time, until it reports a
  // failure. A Client has one watch: this ends the last one, whose callback may still get a reply that was on its way.
  // A watch can also fall silent with no failure, and misses the deletions of `first` if that is where etcd compacted.
  virtual void Watch(std::string prefix, Revision first, Callback changed) = 0;
};

struct Config {
  std::vector<std::string> endpoints;  // http:// or https://. A failure moves on to the next.
  std::string ca;                      // A PEM file to trust instead of the system's authorities.
  std::string certificate;             // PEM files, for an etcd that asks clients for a certificate.
  std::string key;
  std::string user;
  std::string password;
  std::chrono::milliseconds timeout = std::chrono::seconds(2);  // Of one request.
};

// A Client of a real etcd, 3.4 or later, with a thread of its own. Throws std::invalid_argument for a bad Config.
std::unique_ptr<Client> Connect(Config config);

}  // namespace troupe::etcd
