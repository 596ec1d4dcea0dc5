#include "hogs.h"

#include <algorithm>

#include "hub.h"

namespace troupe::net {

Connection& Hogs::Worst() {
  while (true) {
    if (ranking_.empty()) hub_.ForEach([this](const Connection& connection) { Rank(connection); });
    const auto [bytes, id] = ranking_.front();
    Connection* connection = hub_.Find(id);
    if (connection != nullptr && (connection->*held_)() >= bytes) return *connection;
    std::ranges::pop_heap(ranking_);
    ranking_.pop_back();
    if (connection != nullptr) Note(*connection);
  }
}

void Hogs::Rank(const Connection& connection) {
  const size_t bytes = (connection.*held_)();
  if (bytes == 0) return;
  ranking_.emplace_back(bytes, connection.id);
  std::ranges::push_heap(ranking_);
}

}  // namespace troupe::net
