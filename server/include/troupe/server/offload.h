#pragma once

#include <troupe/flow/callback.h>

#include <exception>
#include <memory>
#include <stop_token>
#include <type_traits>

namespace troupe {
namespace kernel {

// Queues `job` on the current Scene's pool, or throws. While the result is held, a stop drops a job that has not begun.
std::shared_ptr<void> StartOffload(UniqueFunction<void()> job, std::stop_token stop);

template <class F>
auto CallWithStop(F& work, [[maybe_unused]] const std::stop_token& stop) {
  if constexpr (std::is_invocable_v<F&, std::stop_token>) {
    return work(stop);
  } else {
    return work();
  }
}

template <class T, class F>
void RunOffloaded(F& work, const Completer<T>& done, const std::stop_token& stop) {
  std::exception_ptr error;
  try {
    if constexpr (std::is_void_v<T>) {
      CallWithStop(work, stop);
      done.Complete();
    } else {
      done.Complete(CallWithStop(work, stop));
    }
  } catch (...) {
    error = std::current_exception();
  }
  if (error) done.Fail(std::move(error));
}

}  // namespace kernel

// Runs `work()` or `work(std::stop_token)` on the pool for blocking work, and resumes on the Scene's thread with its
// result or its exception. Throws RpcError with RESOURCE_EXHAUSTED if the pool's queue is full.
//
// `work` may point into the flow, and is destroyed on the Scene's thread. Cancelling drops it if it has not begun;
// otherwise it fires the stop token and keeps the flow's frames until `work` has returned.
template <class F>
auto Offload(F work) {
  using T = decltype(kernel::CallWithStop(work, {}));
  return FromBorrowingCallback<T>([work = std::move(work), queued = std::shared_ptr<void>()](
                                      Completer<T> done, std::stop_token stop) mutable {
    queued =
        kernel::StartOffload([&work, done = std::move(done), stop] { kernel::RunOffloaded(work, done, stop); }, stop);
  });
}

}  // namespace troupe
