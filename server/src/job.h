#pragma once

#include <troupe/flow/scope.h>
#include <troupe/server/address.h>

#include <boost/intrusive/list.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::kernel {

class SceneCore;
struct SessionState;

using ListHook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class T>
using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

using LaneId = uint32_t;
inline constexpr LaneId kNoLane = 0;
inline constexpr LaneId kDefaultLane = 1;
inline constexpr LaneId kEveryLane = UINT32_MAX;

// A handler, hook or top-level flow that is running. It is the context that its child flows inherit, and it sits in
// the list of whatever must wait for it.
class Job : public FlowContext, public ListHook {
 public:
  virtual void Cancel() = 0;
  virtual std::string_view Name() const = 0;
  // On whose behalf it runs.
  virtual std::string_view User() const = 0;
  // Whether it is the handler of a request, and has opted in to its caller's cancel.
  virtual bool CancelsWithCaller() const { return false; }

  SessionState* state = nullptr;  // The session that it keeps alive, if any.
  LaneId lane = kNoLane;
  uint64_t serial = 0;
  uint64_t trace = 0;               // Of the job that began it, if there was one.
  std::vector<uint64_t> ancestors;  // The serials of the jobs whose calls to the client led to this one.
  bool answers = false;             // Whether it serves a request, which is then `call`.
  uint32_t call = 0;
  mutable std::string
      chain;  // Who awaits it, in the terms of the entities. Its calls pass it on, and its sends do not.

 protected:
  ~Job() = default;
};

// Cancels the jobs for which `chosen` holds, newest first. A job may end meanwhile.
template <class Chosen>
void CancelJobs(List<Job>& jobs, Chosen chosen) {
  List<Job> left;
  left.swap(jobs);
  while (!left.empty()) {
    Job& job = left.back();
    left.pop_back();
    jobs.push_front(job);
    if (chosen(job)) job.Cancel();
  }
}

inline void CancelJobs(List<Job>& jobs) {
  CancelJobs(jobs, [](const Job&) { return true; });
}

struct FlowPlan {
  std::string_view name;  // A literal.
  SessionState* state = nullptr;
  LaneId lane = kNoLane;
};

// Starts a job that frees itself when it ends, and logs what it throws.
void StartFlow(SceneCore& scene, List<Job>& list, FlowTask<> task, FlowPlan plan);

// Logs an exception that nobody else will see.
void LogException(const std::exception_ptr& error, std::string_view path);

// The refusal that an exception from a game's code stands for: itself if it is an RpcError, and otherwise INTERNAL,
// once it has been logged.
RpcError Explain(const std::exception_ptr& error, std::string_view path);

}  // namespace troupe::kernel
