// A message is removed by the commit that holds its effect, and that commit is fenced and checks the message's version.
// So it takes effect once, however many times it is read.
#include <spdlog/spdlog.h>

#include <span>

#include "draft.h"

namespace troupe::persistence {
namespace {

using Letter = Record<DurableMessage>;

constexpr size_t kMessagesInACommit = 32;

void Handle(const StoreKeeper& keeper, const Letter& letter, Draft& draft) {
  const auto handler = keeper.handlers.find(letter.value.type());
  if (handler == keeper.handlers.end()) throw std::runtime_error("its kind has no OnDurable handler for it");
  const std::unique_ptr<google::protobuf::Message> body(handler->second.prototype->New());
  Parse(letter.value.body(), *body);
  draft.changes.Delete(keeper.shared->inbox, letter.key, {.version = letter.version});
  Transaction transaction(draft);
  handler->second.run(transaction, *body);
}

// Gives why, if the messages are to blame. Throws RpcError if the database is, or if this copy is out of date.
FlowTask<std::optional<std::string>> TakeIn(Entity entity, std::span<const Letter> letters) {
  const Exclusive held = co_await Exclusive::Take(entity);
  Draft draft(entity, *held.stay);
  try {
    for (const Letter& letter : letters) Handle(held.stay->keeper, letter, draft);
  } catch (...) {
    co_return ErrorMessage(std::current_exception());
  }
  try {
    co_await draft.Commit();
  } catch (const RpcError& error) {
    const std::optional<size_t> refused = draft.changes.Refused();
    // The first write removes a message, and the last saves the entity.
    const bool theirs =
        refused ? *refused != 0 && *refused + 1 != draft.changes.Size() : error.code() == Code::kInvalidArgument;
    if (!theirs) throw;
    co_return error.what();
  }
  co_return std::nullopt;
}

FlowTask<> TakeInOneByOne(Entity entity, const StoreKeeper& keeper, std::vector<Letter> letters) {
  for (Letter& letter : letters) {
    const std::optional<std::string> why = co_await TakeIn(entity, {&letter, 1});
    if (!why) continue;
    DurableMessage& message = letter.value;
    message.set_failures(message.failures() + 1);
    message.set_last_error(why->substr(0, kMostErrorBytes));
    spdlog::error("the durable message {} to {} failed, {} times so far, and is kept: {}", message.type(),
                  entity.Id().Text(), message.failures(), message.last_error());
    co_await keeper.shared->Postpone(keeper.scene, letter, message.failures());
  }
}

// It pages only past messages that have failed, which come last. So the others are always read from the start, and none
// that arrives meanwhile can be overtaken.
FlowTask<> EmptyInbox(Entity entity, const StoreKeeper& keeper) {
  Range range{.key_prefix = InboxPrefix(entity.Id()), .limit = kMessagesInACommit};
  for (bool more = true; more;) {
    Page<DurableMessage> page = co_await keeper.shared->inbox.ListSound(range);
    const int64_t now = UnixMilliseconds(keeper.scene);
    std::erase_if(page.records,
                  [now](const Letter& letter) { return letter.value.failures() != 0 && letter.value.due_ms() > now; });
    more = !page.next.empty();
    if (page.records.empty()) range.after = page.next;
    // Together they cost one commit. Only when that fails is it worth finding out which one is to blame.
    if (page.records.size() > 1) {
      const std::optional<std::string> why = co_await TakeIn(entity, page.records);
      if (!why) continue;
    }
    co_await TakeInOneByOne(entity, keeper, std::move(page.records));
  }
}

FlowTask<> DeliverWhileWoken(Entity entity, std::shared_ptr<Stay> stay) {
  AddCleanup([stay] { stay->delivering = false; });
  while (std::exchange(stay->woken, false)) {
    try {
      co_await EmptyInbox(entity, stay->keeper);
    } catch (const RpcError& error) {
      // The messages are still due, so a sweep wakes the entity again.
      if (error.code() == Code::kDataLoss)
        spdlog::error("cannot read the inbox of {}: {}", entity.Id().Text(), error.what());
    }
  }
}

}  // namespace

void Deliver(const Entity& entity) {
  const std::shared_ptr<Stay> stay = Stay::Of(entity);
  stay->woken = true;
  if (std::exchange(stay->delivering, true)) return;
  if (!entity.Run(DeliverWhileWoken, entity, stay)) stay->delivering = false;
}

}  // namespace troupe::persistence
