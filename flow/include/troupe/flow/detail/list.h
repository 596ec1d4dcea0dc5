#pragma once

namespace troupe::detail {

/// A place in at most one List. It can leave without knowing which.
struct Link {
  Link* before = nullptr;
  Link* after = nullptr;

  void Unlink() noexcept {
    if (after == nullptr) return;
    before->after = after;
    after->before = before;
    before = after = nullptr;
  }
};

/// An intrusive list of T, which derives from Link. It owns nothing, and must be empty when destroyed.
template <class T>
class List {
 public:
  List() noexcept { head_.before = head_.after = &head_; }
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() = default;

  [[nodiscard]] bool Empty() const noexcept { return head_.after == &head_; }
  [[nodiscard]] T* Front() const noexcept { return Item(head_.after); }
  [[nodiscard]] T* After(const Link& item) const noexcept { return Item(item.after); }

  void PushBack(Link& item) noexcept {
    item.before = head_.before;
    item.after = &head_;
    head_.before->after = &item;
    head_.before = &item;
  }

  T* PopFront() noexcept {
    Link* first = head_.after;
    if (first == &head_) return nullptr;
    first->Unlink();
    return static_cast<T*>(first);
  }

  /// Moves all of `other`, in order, to the front of this list.
  void SpliceFront(List& other) noexcept {
    if (other.Empty()) return;
    other.head_.before->after = head_.after;
    head_.after->before = other.head_.before;
    head_.after = other.head_.after;
    head_.after->before = &head_;
    other.head_.before = other.head_.after = &other.head_;
  }

 private:
  T* Item(Link* link) const noexcept { return link == &head_ ? nullptr : static_cast<T*>(link); }

  Link head_;
};

}  // namespace troupe::detail
