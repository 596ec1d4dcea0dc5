// The part of the combinators that does not depend on result types.
#pragma once

#include <troupe/flow/detail/node.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace troupe::detail {

enum class GroupKind : std::uint8_t { kRace, kTimeout, kWhenAll, kFinally };

/// Runs the branches of the combinator `self`. Their values stay in them until the combinator's own result is
/// received, so that each can still go back to its source.
class Group {
 public:
  Group(GroupKind kind, Node& self, std::span<NodeRef> branches) noexcept
      : kind_(kind), self_(self), branches_(branches) {}

  void Begin();
  void OnBranchEnded(Node& branch);
  bool ReadyToEnd();
  void Discard();
  [[nodiscard]] std::string Describe() const;
  /// The index of the branch that won a race.
  [[nodiscard]] std::size_t Winner() const noexcept { return winner_; }

 private:
  void StartBranch(std::size_t index);
  void Decide(CancelCause cause_for_the_rest);
  void OnFinallyPartEnded(Node& part);
  void StartCleanup();

  GroupKind kind_;
  bool cleanup_started_ = false;
  Node& self_;
  std::span<NodeRef> branches_;
  std::size_t started_ = 0;
  std::size_t succeeded_ = 0;
  std::size_t winner_ = 0;
};

/// `Collect` builds the result from the branches and the winner's index.
template <class T, class Branches, T (*Collect)(Branches&, std::size_t)>
class GroupNode final : public ValueNode<T> {
 public:
  GroupNode(GroupKind group_kind, Branches branches) noexcept
      : ValueNode<T>(NodeKind::kCombinator), branches_(std::move(branches)), group_(group_kind, *this, branches_) {
    this->late_value = true;
  }

 private:
  void Begin() override { group_.Begin(); }
  void OnBranchEnded(Node& branch) override { group_.OnBranchEnded(branch); }
  bool ReadyToEnd() override { return group_.ReadyToEnd(); }
  void DiscardValue() override { group_.Discard(); }
  [[nodiscard]] std::string Describe() const override { return group_.Describe(); }

  void ReceiveValue() override {
    if constexpr (std::is_void_v<T>) {
      Collect(branches_, group_.Winner());
      this->stored_value.emplace();
    } else {
      this->stored_value.emplace(Collect(branches_, group_.Winner()));
    }
  }

  Branches branches_;
  Group group_;
};

}  // namespace troupe::detail
