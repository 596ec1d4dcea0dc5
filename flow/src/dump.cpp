// Scope paths and the dump of a World's tree.
#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <span>
#include <sstream>
#include <utility>
#include <vector>

#include "scheduler.h"

namespace troupe {
namespace detail {
namespace {

constexpr std::size_t kDeepestIndent = 32;

/// Empty for a wait or combinator that was not named.
std::string_view NameOf(const Node& node) noexcept {
  if (node.label == nullptr) return {};
  if (node.label_size != 0) return {node.label, node.label_size};
  const std::string_view function = node.label;
  return function.starts_with("operator()") ? "lambda" : function.substr(0, function.find('<'));
}

std::size_t PathSize(const Node* node) noexcept {
  std::size_t size = 0;
  for (; node != nullptr; node = node->parent) {
    if (const std::size_t name = NameOf(*node).size(); name != 0) size += name + (size != 0 ? 1 : 0);
  }
  return size;
}

/// Writes from the leaf backwards, leaving out what lies beyond `out`.
std::size_t WritePath(const Node* node, std::span<char> out) noexcept {
  const std::size_t size = PathSize(node);
  std::size_t at = size;
  const auto prepend = [&](char character) {
    if (at == 0) return;
    if (--at < out.size()) out[at] = character;
  };
  for (; node != nullptr; node = node->parent) {
    const std::string_view name = NameOf(*node);
    if (!name.empty() && at != size) prepend('/');
    std::for_each(name.rbegin(), name.rend(), prepend);
  }
  return std::min(size, out.size());
}

/// Calls `use` with the running node, or with a stand-in if the running coroutine is bare.
template <class F>
auto WithCurrent(const F& use) {
  const BareRun* run = current_node != nullptr ? current_node->bare_child : nullptr;
  if (run == nullptr || run->promise == nullptr || current_node == &current_node->scheduler->launcher)
    return use(current_node);
  Node stand_in(NodeKind::kCoroutine);
  stand_in.label = run->promise->FunctionName();
  stand_in.parent = current_node;
  return use(&stand_in);
}

std::string Title(const Node& node) {
  const std::string name(NameOf(node));
  if (node.kind != NodeKind::kWait && node.kind != NodeKind::kCombinator) return name.empty() ? "a task" : name;
  const std::string what =
      node.kind == NodeKind::kWait && (node.holds != 0 || node.Finished()) ? "a wait" : node.Describe();
  return name.empty() ? what : name + ": " + what;
}

const Node* AwaitedBy(const Node& node) {
  const Node* child = node.newest_child;
  while (child != nullptr && child->role != NodeRole::kAwaited) child = child->older;
  return child;
}

void WriteLine(std::ostream& out, const Node& node, std::size_t depth) {
  out << std::string(2 * std::min(depth, kDeepestIndent), ' ') << Title(node) << " [clock " << node.lives_on->name
      << (node.lives_on->paused ? ", paused]" : "]");
  const Node* awaited = AwaitedBy(node);
  if (awaited != nullptr) {
    out << " awaits " << Title(*awaited) << " at " << node.await_site.file_name() << ':' << node.await_site.line();
  }
  out << " for " << node.scheduler->clocks.Now() - (awaited != nullptr ? *awaited : node).started_at << " s";
  if (node.shielded) out << ", non-cancelable";
  if (node.Marked()) out << ", cancelled (" << ToString(node.cause) << ')';
  if (node.Finished()) out << ", queued";
  out << '\n';
}

}  // namespace

std::string PathOf(const Node* node) {
  std::string path(PathSize(node), ' ');
  WritePath(node, path);
  return path;
}

std::string DumpTree(const Scheduler& world) {
  EnsureCurrentHasNode();
  std::ostringstream out;
  out << std::fixed << std::setprecision(3);
  std::vector<std::pair<const Node*, std::size_t>> stack;
  const auto push_children = [&](const Node& node, std::size_t depth) {
    for (const Node* child = node.newest_child; child != nullptr; child = child->older) {
      const bool on_parents_line = child->role == NodeRole::kAwaited && child->kind == NodeKind::kWait;
      if (!on_parents_line) stack.emplace_back(child, depth);
    }
  };
  push_children(world.root, 0);
  while (!stack.empty()) {
    const auto [node, depth] = stack.back();
    stack.pop_back();
    WriteLine(out, *node, depth);
    push_children(*node, depth + 1);
  }
  return out.str();
}

}  // namespace detail

std::string CurrentScopePath() { return detail::WithCurrent(detail::PathOf); }

std::size_t WriteCurrentScopePath(std::span<char> out) noexcept {
  return detail::WithCurrent([out](const detail::Node* node) { return detail::WritePath(node, out); });
}

}  // namespace troupe
