#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace troupe::kernel {

// Owns objects of any types, finds the first of a type, and destroys the newest first.
class TypeMap {
 public:
  TypeMap() = default;
  TypeMap(const TypeMap&) = delete;
  TypeMap& operator=(const TypeMap&) = delete;
  ~TypeMap() { Clear(); }

  template <class T, class... Args>
  T& Emplace(Args&&... args) {
    T* object = new T(std::forward<Args>(args)...);
    Owner owner(object, [](void* erased) { delete static_cast<T*>(erased); });
    entries_.push_back({&key<T>, std::move(owner)});
    return *object;
  }

  template <class T>
  T* Find() const {
    for (const Entry& entry : entries_) {
      if (entry.key == &key<T>) return static_cast<T*>(entry.object.get());
    }
    return nullptr;
  }

  // A destructor may still find the objects that are older than its own.
  void Clear() {
    while (!entries_.empty()) {
      const Owner newest = std::move(entries_.back().object);
      entries_.pop_back();
    }
  }

 private:
  using Owner = std::unique_ptr<void, void (*)(void*)>;
  struct Entry {
    const char* key;
    Owner object;
  };

  template <class T>
  static inline char key = 0;

  std::vector<Entry> entries_;
};

}  // namespace troupe::kernel
