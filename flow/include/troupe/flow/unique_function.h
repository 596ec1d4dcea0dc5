#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

namespace troupe {

template <class Signature>
class UniqueFunction;

/// A move-only std::function. A callable of up to kInlineSize bytes that moves without throwing needs no allocation.
/// Calling an empty one throws std::bad_function_call.
template <class R, class... Args>
class UniqueFunction<R(Args...)> {
 public:
  static constexpr std::size_t kInlineSize = 56;

  UniqueFunction() noexcept = default;
  UniqueFunction(std::nullptr_t) noexcept {}

  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, UniqueFunction> &&
             std::is_invocable_r_v<R, std::decay_t<F>&, Args...>)
  UniqueFunction(F&& callable) {  // NOLINT(bugprone-forwarding-reference-overload)
    using Target = std::decay_t<F>;
    if constexpr (std::is_pointer_v<std::remove_cvref_t<F>> || std::is_same_v<Target, std::function<R(Args...)>>) {
      if (!callable) return;
    }
    if constexpr (kFitsInline<Target>) {
      ::new (storage_.data()) Target(std::forward<F>(callable));
    } else {
      ::new (storage_.data()) Target*(new Target(std::forward<F>(callable)));
    }
    operations_ = &kOperations<Target>;
  }

  UniqueFunction(UniqueFunction&& other) noexcept { TakeFrom(other); }
  UniqueFunction& operator=(UniqueFunction&& other) noexcept {
    UniqueFunction incoming(std::move(other));  // `other` may live inside the callable being replaced.
    Reset();
    TakeFrom(incoming);
    return *this;
  }
  UniqueFunction(const UniqueFunction&) = delete;
  UniqueFunction& operator=(const UniqueFunction&) = delete;
  ~UniqueFunction() { Reset(); }

  explicit operator bool() const noexcept { return operations_ != nullptr; }

  R operator()(Args... args) const {
    if (operations_ == nullptr) throw std::bad_function_call();
    return operations_->call(storage_.data(), std::forward<Args>(args)...);
  }

 private:
  struct Operations {
    R (*call)(void* storage, Args&&... args);
    void (*relocate)(void* from, void* to) noexcept;
    void (*destroy)(void* storage) noexcept;
  };

  template <class F>
  static constexpr bool kFitsInline =
      sizeof(F) <= kInlineSize && alignof(F) <= alignof(void*) && std::is_nothrow_move_constructible_v<F>;

  template <class F>
  static F& Stored(void* storage) {
    if constexpr (kFitsInline<F>) {
      return *std::launder(static_cast<F*>(storage));
    } else {
      return **std::launder(static_cast<F**>(storage));
    }
  }

  template <class F>
  static R Call(void* storage, Args&&... args) {
    return static_cast<R>(std::invoke(Stored<F>(storage), std::forward<Args>(args)...));
  }

  template <class F>
  static void Relocate(void* from, void* to) noexcept {
    if constexpr (kFitsInline<F>) {
      ::new (to) F(std::move(Stored<F>(from)));
      Destroy<F>(from);
    } else {
      ::new (to) F*(&Stored<F>(from));
    }
  }

  template <class F>
  static void Destroy(void* storage) noexcept {
    if constexpr (kFitsInline<F>) {
      Stored<F>(storage).~F();
    } else {
      delete &Stored<F>(storage);
    }
  }

  template <class F>
  static constexpr Operations kOperations{&Call<F>, &Relocate<F>, &Destroy<F>};

  void TakeFrom(UniqueFunction& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    if (operations_ != nullptr) operations_->relocate(other.storage_.data(), storage_.data());
  }

  void Reset() noexcept {
    if (const Operations* operations = std::exchange(operations_, nullptr)) operations->destroy(storage_.data());
  }

  const Operations* operations_ = nullptr;
  alignas(void*) mutable std::array<std::byte, kInlineSize> storage_;
};

}  // namespace troupe
