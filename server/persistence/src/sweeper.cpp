#include "sweeper.h"

#include <spdlog/spdlog.h>
#include <troupe/flow/combinators.h>
#include <troupe/flow/waits.h>

#include <map>

namespace troupe::persistence {
namespace {

constexpr size_t kPage = 256;

// A receiver that does not exist may be long in coming, so its messages are put off. One that is out of reach for now
// is tried at the next sweep.
FlowTask<> WakeOrPostpone(Scene& scene, const Shared& shared, EntityId to,
                          std::vector<Record<DurableMessage>> messages) {
  const Result<CheckInbox> answer = co_await to.TryCall<CheckInbox>(CheckInbox());
  const uint32_t code = answer.code();
  if (answer || code == Code::kUnavailable || code == Code::kDeadlineExceeded || code == Code::kResourceExhausted)
    co_return;
  spdlog::warn("durable messages wait for {}: {}", to.Text(), CodeName(code));
  std::vector<FlowTask<>> writes;
  for (Record<DurableMessage>& message : messages) {
    message.value.set_misses(message.value.misses() + 1);
    writes.push_back(shared.Postpone(scene, message, message.value.misses()));
  }
  co_await WhenAll(std::move(writes));
}

FlowTask<> WakeReceivers(Scene& scene, const Shared& shared) {
  Range range{.index = kByDue, .to = UnixMilliseconds(scene), .limit = kPage};
  do {
    Page<DurableMessage> page = co_await shared.inbox.ListSound(range);
    std::map<std::string, std::vector<Record<DurableMessage>>> by_receiver;
    for (const Record<DurableMessage>& message : page.records) by_receiver[message.value.to()].push_back(message);
    std::vector<FlowTask<>> calls;
    calls.reserve(by_receiver.size());
    for (auto& [to, messages] : by_receiver)
      calls.push_back(WakeOrPostpone(scene, shared, EntityId(to), std::move(messages)));
    co_await WhenAll(std::move(calls));
    range.after = std::move(page.next);
  } while (!range.after.empty());
}

FlowTask<> PruneKeys(Scene& scene, const Shared& shared) {
  Range range{.index = kByExpiry, .to = UnixMilliseconds(scene), .limit = kPage};
  do {
    Page<UsedKey> page = co_await shared.keys.ListSound(range);
    Changes changes;
    for (const Record<UsedKey>& key : page.records) changes.Delete(shared.keys, key.key, {.version = key.version});
    co_await shared.storage.Commit(changes);
    range.after = std::move(page.next);
  } while (!range.after.empty());
}

FlowTask<> Repeat(Scene& scene, const Shared& shared, FlowTask<> (*chore)(Scene&, const Shared&)) {
  for (;;) {
    co_await Delay(shared.config.sweep_interval);
    try {
      co_await chore(scene, shared);
    } catch (const RpcError& error) {
      // Storage logs its own failures, and a conflict means that another node is at the same work.
      if (error.code() == Code::kDataLoss) spdlog::error("a sweep failed: {}", error.what());
    }
  }
}

}  // namespace

FlowTask<> Sweep(Scene& scene, std::shared_ptr<Shared> shared) {
  co_await WhenAll(Repeat(scene, *shared, WakeReceivers), Repeat(scene, *shared, PruneKeys));
}

}  // namespace troupe::persistence
